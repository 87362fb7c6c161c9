import random
from itertools import product

import pytest

from search_broker import Broker
from search_broker.integrations.retrieval import Retrieval
from search_broker.plugin import Candidate
from tests.fakes import Fake
from tests.support.patience import long_deadline  # noqa: F401


def backend(*ids):
    return Fake(*(Candidate(n, None, {"text": f"{n}", "odd": n % 2}) for n in ids))


def model(query, texts):
    return [-float(text) for text in texts]


def backwards(query, hits):
    return hits[::-1]


async def passages(settings):
    async with Broker.from_dict(settings) as broker:
        return await Retrieval.of(broker, "text").narrowed(limit=30).arun("q", lambda each: each)


RERANKS = [None, *({"function": model, "window": 5, "blend": blend} for blend in (2, False))]
LATER = [
    {},
    {"boost": [{"filter": {"odd": 1}, "factor": 3}]},
    {"diversity": 0.5},
    {"stages": [backwards]},
]


async def test_sorting_by_score_keeps_the_order():
    rng = random.Random(0)
    for rerank, later, pins in product(RERANKS, LATER, (0, 3)):
        a, b, pinned = (backend(*rng.sample(range(20), count)) for count in (10, 10, pins))
        backends = {"a": {"adapter": a}, "b": {"adapter": b}}
        backends["sku"] = {"adapter": pinned, "pin": True}
        found = await passages({"rerank": rerank, **later, "backends": backends})
        scores = [each.score for each in found]
        assert len(scores) >= 10 and not found.degraded
        assert scores == sorted(scores, reverse=True), (rerank, later, pins)


@pytest.mark.parametrize(
    ("rerank", "scores"),
    list(zip(RERANKS, ([1 / 61, 1 / 62], [1, 11 / 12], [-3, -7]), strict=True)),
)
async def test_the_score_is_that_which_made_the_order(rerank, scores):
    found = await passages({"rerank": rerank, "backends": {"a": {"adapter": backend(7, 3)}}})
    assert [each.score for each in found] == pytest.approx(scores)
    assert found[0].metadata["search_broker"].get("rerank_score") == (rerank and -3)
