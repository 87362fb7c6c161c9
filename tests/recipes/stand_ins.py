"""Engines that do not run in CI. Each refuses what its original refuses, and names its sources.

Each takes the documents that match, best first, and a request. A `flaw` of "partial" or "error"
has it report an incomplete list or a failure in the engine's own way.
"""

import re

from tests.support.stub import reply

KEY = "a-long-test-key"


def typesense(documents, request, flaw=None):
    """github.com/typesense/typesense: `post_multi_search` in core_api.cpp, and collection.cpp."""
    assert (request.method, request.path) == ("POST", "/multi_search")
    assert request.headers["x-typesense-api-key"] == KEY
    [search] = request.json["searches"]
    assert (search["collection"], search["query_by"]) == ("docs", "title,text")
    if search["per_page"] > 250:
        return {"results": [{"code": 422, "error": "per_page is over 250"}]}
    if flaw == "error":
        return {"results": [{"code": 404, "error": "it broke"}]}
    # Here only the first document has every word. Words are dropped while too few have matched.
    found = documents if search.get("drop_tokens_threshold", 1) > 1 else documents[:1]
    hits = [{"document": each, "highlights": [], "text_match": 2} for each in found]
    result = {"found": len(hits), "hits": hits[: search["per_page"]]}
    return {"results": [result | {"search_cutoff": flaw == "partial"}]}


def vespa(documents, request, flaw=None):
    """github.com/vespa-engine/vespa: JsonRenderer, `buildTextInput` in YqlParser, and the check
    of `maxHits` in SearchHandler."""
    assert (request.method, request.path) == ("POST", "/search/")
    body = request.json
    assert body[re.search(r"userInput\(@(\w+)\)", body["yql"])[1]]
    root = {"id": "toplevel", "relevance": 1.0, "fields": {"totalCount": 0}}
    if body["hits"] > 400:
        return reply({"root": root | {"errors": [{"code": 3, "summary": "Illegal query"}]}}, 400)
    if flaw == "error":
        return {"root": root | {"errors": [{"code": 10, "summary": "", "message": "it broke"}]}}
    target = re.search(r"targetHits: (\d+)", body["yql"])
    found = documents[: int(target[1]) if target else 100]  # the least that weakAnd promises
    root |= {"fields": {"totalCount": len(found)}, "coverage": {"full": flaw is None}}
    if flaw == "partial":
        root["coverage"]["degraded"] = {"match-phase": False, "timeout": True}
    hits = [
        {"id": f"index:docs/0/{n:x}", "relevance": 2.0, "source": "docs", "fields": each}
        for n, each in enumerate(found[: body["hits"]])
    ]
    return {"root": root | ({"children": hits} if hits else {})}


def weaviate(documents, request, flaw=None):
    """github.com/weaviate/weaviate: `additionalScoreField`, the check of `QueryMaximumResults`,
    and the requests and replies recorded in its issue 8928."""
    assert (request.method, request.path) == ("POST", "/v1/graphql")
    assert request.headers["authorization"] == f"Bearer {KEY}"
    query, variables = request.json["query"], request.json["variables"]
    assert set(re.findall(r"\$(\w+)", query)) == variables.keys()
    error = None
    if not isinstance(variables["limit"], str):
        error = "interface conversion: interface {} is int64, not int"
    elif int(variables["limit"]) > 10_000:
        error = "query maximum results exceeded"
    if error or flaw == "error":
        return {"data": {"Get": {"Doc": None}}, "errors": [{"message": error or "it broke"}]}
    names = re.search(r"\{([\w ]+)_additional \{ id score \}", query)[1].split()
    hits = [
        {name: each.get(name) for name in names} | {"_additional": {"id": each["id"], "score": "2"}}
        for each in documents[: int(variables["limit"])]
    ]
    return {"data": {"Get": {"Doc": hits}}}


def azure(documents, request, flaw=None):
    """github.com/Azure/azure-rest-api-specs: `SearchDocumentsResult` and `SearchResult` in
    searchindex.json of 2024-07-01."""
    assert (request.method, request.path) == ("POST", "/indexes/docs/docs/search")
    assert (request.query, request.headers["api-key"]) == ({"api-version": "2024-07-01"}, KEY)
    if flaw == "error":
        return reply({"error": {"code": "", "message": "it broke"}}, 400)
    names, top = request.json["select"].split(","), request.json["top"]
    hits = [{"@search.score": 2.0} | {n: each.get(n) for n in names} for each in documents[:top]]
    has_more = flaw == "partial" or len(hits) > 1000
    return {"value": hits[:1000]} | ({"@odata.nextLink": request.path} if has_more else {})


def chroma(documents, request, flaw=None):
    """Replies recorded from Chroma 1.5.9. It also stands in for the recipe's embedder."""
    if request.path == "/embed":
        return [[0.6, 0.8]]
    assert request.path.endswith(f"/databases/default_database/collections/{KEY}/query")
    assert request.json["query_embeddings"] == [[0.6, 0.8]]
    if flaw == "error":
        return reply({"error": "NotFoundError", "message": "it broke"}, 404)
    found, include = documents[: request.json["n_results"]], request.json["include"]
    arrays = {
        "documents": [each["text"] for each in found],
        "metadatas": [{k: v for k, v in d.items() if k not in ("id", "text")} for d in found],
        "distances": [2.0] * len(found),
    }
    included = {name: [array] if name in include else None for name, array in arrays.items()}
    return {"ids": [[each["id"] for each in found]], "embeddings": None, **included}


ENGINES = {
    "typesense": typesense,
    "vespa": vespa,
    "weaviate": weaviate,
    "azure-ai-search": azure,
    "chroma": chroma,
}
