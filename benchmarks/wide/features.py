"""The features of a search, each with the size that should strain it most."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from benchmarks.wide.sizes import HITS, PARTS, TEXT, VECTORS

# Together they keep 45% of the documents, so lists stay full at the usual depth.
RESTRICTION = {"filter": {"year": {"$gte": 2002}}, "scope": {"tenant": "t0"}}
BOOSTS = [
    {"filter": {"year": {"$gte": 2015}}, "factor": 1.5},
    {"recency": "updated", "half_life": "365d"},
]


@dataclass(frozen=True)
class Feature:
    name: str
    growth: tuple
    arguments: dict = field(default_factory=dict)
    configure: Callable | None = None  # changes the settings, given them and the bench
    shows: Callable = lambda response: response.hits  # that the feature was at work
    per_query: Callable = lambda query, size, first_page: {}
    call: str = "search"
    at_once: int = 1
    more_rounds: int = 1  # A difference of a few percent takes many turns to show.
    has_command: bool = True  # not if it needs the history that one search never has
    asks_one_part: bool = False


def setting(**values):
    return lambda settings, bench: settings.update(values)


def each_backend(**values):
    return lambda settings, bench: [each.update(values) for each in settings["backends"].values()]


def ran(stage):
    return lambda response: response.stages[stage].status == "ok"


def rerank(settings, bench):
    window = settings["depth"]
    settings["rerank"] = {"type": "cohere", "url": bench.service("models"), "window": window}


def pin(settings, bench):
    query = {"ids": {"values": ["{query}", "p1#0"]}}
    settings["backends"]["pin"] = settings["backends"]["keyword0"] | {"pin": True, "query": query}


def over_http(settings, bench):
    keyword = settings["backends"]["keyword0"]
    match = {"query": "{query}", "fields": keyword["search_fields"]}
    settings["backends"]["keyword0"] = {
        "type": "http",
        "url": f"{keyword['url']}/{keyword['index']}/_search",
        "body": {"size": "{limit}", "query": {"multi_match": match}},
        "reply": {"hits": "hits.hits", "id": "_id", "score": "_score", "fields": "_source"},
        "filters": "verify",
    }


def far_away(settings, bench, late_fetch):
    for backend in settings["backends"].values():
        backend.update(url=bench.service("slow_link", backend["url"]), late_fetch=late_fetch)


def shards(settings, bench):
    for backend in settings["backends"].values():
        backend["shard_of"] = backend["type"]


def corpora(settings, bench):
    settings["embedders"] = {"e": {"type": "openai", "url": bench.service("models"), "model": "m"}}
    for number, backend in enumerate(settings["backends"].values()):
        backend["corpus"] = f"c{number // 2}"
        if backend["type"] == "qdrant":
            backend["embedder"] = "e"


def estimates(settings, bench):
    """Only the first corpus has vectors."""
    corpora(settings, bench)
    for name, backend in list(settings["backends"].items()):
        if backend["type"] == "qdrant" and name != "semantic0":
            del settings["backends"][name]


def index_per_tenant(settings, bench):
    pair = {name: settings["backends"][name] for name in ("keyword0", "semantic0")}
    for backend, key in zip(pair.values(), ("index", "collection"), strict=True):
        backend[key] = backend[key].removesuffix("t0") + "{scope.tenant}"
    settings["backends"] = pair


def some_tenant(query, size, _):
    return {"scope": {"tenant": f"t{len(query.text) % size.parts}"}}


def variants(query, *_):
    return {"variants": [query.text.split(maxsplit=cut)[-1] for cut in (1, 2)]}


def second_page(query, size, first_page):
    return {"cursor": first_page.next_cursor}


def merged_by(way):
    return lambda response: way in str(response.merged_by)


def any_hit(part):
    return lambda response: any(getattr(hit, part) for hit in response.hits)


OWN_STAGE = setting(stages=["benchmarks.wide:reverse"])
FEATURES = [
    *(Feature("search", growth) for growth in (HITS, TEXT, VECTORS, PARTS)),
    Feature("filter and scope", HITS, RESTRICTION, more_rounds=6),
    Feature(
        "filter and scope, 16 at once",
        HITS,
        RESTRICTION,
        at_once=16,
        more_rounds=2,
        has_command=False,
    ),
    Feature("http backend", HITS, configure=over_http),
    Feature("http backend, filters: verify", HITS, RESTRICTION, over_http),
    Feature(
        "index per tenant", PARTS, {}, index_per_tenant, per_query=some_tenant, asks_one_part=True
    ),
    Feature("group", HITS, {"group_by": "parent"}),
    Feature("page 2", HITS, per_query=second_page),
    Feature("highlight", TEXT, {"highlight": True}, shows=any_hit("highlights")),
    Feature("neighbours", HITS, {"neighbours": 1}, shows=any_hit("neighbours")),
    Feature(
        "total and facets",
        HITS,
        {"total": True, "facets": ["tenant", "parent"]},
        shows=lambda r: r.facets,
    ),
    Feature("variants", HITS, per_query=variants),
    Feature("cache hit", HITS, configure=each_backend(cache={"ttl": "1h"}), has_command=False),
    Feature("hedge", PARTS, configure=each_backend(hedge=True), has_command=False),
    Feature("stream", PARTS, call="stream"),
    Feature("shards", PARTS, configure=shards),
    Feature("corpora", PARTS, configure=corpora, shows=merged_by("similarity")),
    Feature("corpora, estimated", PARTS, configure=estimates, shows=merged_by("estimate")),
    Feature("pin", HITS, configure=pin, shows=lambda r: "pin" in r.hits[0].sources),
    Feature("boost", HITS, {"boost": BOOSTS}, shows=ran("boost")),
    *(
        Feature("diversity", each, {"diversity": 0.3}, shows=ran("diversity"))
        for each in (HITS, TEXT)
    ),
    Feature("feedback", VECTORS, {"feedback": True}, shows=ran("feedback")),
    Feature("rerank and blend, on a stub", HITS, configure=rerank, shows=ran("rerank")),
    Feature("own stage", HITS, configure=OWN_STAGE, shows=any_hit("stages")),
    *(
        Feature(
            f"20 ms away, late_fetch: {each}",
            TEXT,
            {},
            partial(far_away, late_fetch=each),
            has_command=False,
        )
        for each in (False, "auto")
    ),
]
