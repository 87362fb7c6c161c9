"""A few documents behind a function that enforces filters."""

from search_broker.model.filter_syntax import parse_filter
from search_broker.model.filters import matches
from tests.fakes import broker_of

DOCUMENTS = {
    "a": {"text": "alpha", "tenant": "acme", "year": 2020, "tags": ["x", "y"], "score": "own"},
    "b": {"text": "beta", "tenant": "acme", "year": 2024, "tags": ["y"], "at": "2024-03-01"},
    "c": {"text": "gamma", "tenant": "bolt", "year": 2024, "at": "2024-03-01T10:00:00"},
    "d": {"text": "delta", "tenant": "cord", "search_broker": "own"},
}


async def corpus(query, filter):
    kept = [id for id in DOCUMENTS if not filter or matches(parse_filter(filter), DOCUMENTS[id])]
    return [{"id": id, "fields": DOCUMENTS[id]} for id in kept]


def corpus_broker(**others):
    return broker_of(corpus=corpus, **others)
