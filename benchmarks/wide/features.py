"""The features of a search, each with the size that should strain it most."""

from dataclasses import dataclass, field

from benchmarks.wide.sizes import TENANTS, YEARS

# Together they keep 45% of the documents, so lists stay full at the usual depth.
RESTRICTION = {"filter": {"year": {"$gte": YEARS[2]}}, "scope": {"tenant": TENANTS[0]}}


@dataclass(frozen=True)
class Feature:
    name: str
    axis: str = ""
    arguments: dict = field(default_factory=dict)
    settings: dict = field(default_factory=dict)
    each_backend: dict = field(default_factory=dict)
    stage: str | None = None  # that every answer must report
    variants: int = 0
    is_second_page: bool = False
    needs_history: bool = False  # which a command that searches once never has

    def arguments_for(self, query):
        words = query.text.split()
        variants = [" ".join(words[cut + 1 :]) for cut in range(self.variants)]
        rephrased = {"variants": variants} if variants else {}
        return {"query": query.text, "vector": query.vector, **self.arguments, **rephrased}


PLAIN = Feature("plain")


def all_features(rerank_url):
    rerank = {"rerank": {"type": "cohere", "url": rerank_url}}
    return [
        Feature("filter and scope", "depth", arguments=RESTRICTION),
        Feature("group", "depth", arguments={"group_by": "parent"}),
        Feature("page 2", "depth", is_second_page=True),
        Feature("cache hit", "depth", each_backend={"cache": {"ttl": "1h"}}, needs_history=True),
        Feature("hedge", "backends", each_backend={"hedge": True}, needs_history=True),
        Feature("feedback", "dimensions", settings={"feedback": True}, stage="feedback"),
        Feature("rerank", "kilobytes", settings=rerank, stage="rerank"),
        Feature("variants", "backends", variants=2),
        Feature("highlight", "kilobytes", arguments={"highlight": True}),
    ]
