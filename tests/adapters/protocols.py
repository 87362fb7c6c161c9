"""Each remote adapter's least settings, and a reply that holds the one hit `theirs`."""

SETTINGS = {
    "opensearch": {"type": "opensearch", "index": "docs"},
    "qdrant": {"type": "qdrant", "collection": "docs"},
    "http": {"type": "http"},
}
REPLIES = {
    "opensearch": {"hits": {"hits": [{"_id": "theirs", "_source": {"title": "T"}}]}},
    "qdrant": {"result": {"points": [{"id": "theirs", "score": 1, "payload": {"title": "T"}}]}},
    "http": {"hits": [{"id": "theirs", "fields": {"title": "T"}}]},
}
VECTOR = [1.0, 0.0]
