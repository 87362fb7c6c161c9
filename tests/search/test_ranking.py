"""Score fusion, variants and feedback."""

import math

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from search_broker import ConfigError
from search_broker.model.filters import OneOf
from search_broker.plugin import BackendError, Candidate, CandidateList
from tests.fakes import Fake, broker_of, ids


def scored(**scores):
    return Fake(*(Candidate(id.removeprefix("_"), score) for id, score in scores.items()))


async def test_the_minmax_example_in_weaviates_manual():
    a = scored(_1=5, _0=2.6, _2=2.3, _4=0.2, _3=0.09)
    b = scored(_2=0.6, _4=0.598, _0=0.596, _1=0.594, _3=0.009)
    broker = broker_of({"fusion": {"method": "minmax"}}, a=a, b=b)
    hits = (await broker.search("q", weights={"a": 0.5, "b": 0.5})).hits
    expected = [("1", 0.99492), ("0", 0.75222), ("2", 0.72505), ("4", 0.50951), ("3", 0)]
    assert [(hit.id, round(hit.score, 5)) for hit in hits] == expected


async def test_dbsf_measures_in_standard_deviations():
    response = await broker_of(a=scored(a=3, b=2, c=1)).search("q", fusion={"method": "dbsf"})
    assert [hit.score for hit in response.hits] == pytest.approx([4 / 6, 3 / 6, 2 / 6])


@pytest.mark.parametrize("method", ["rrf", "minmax", "dbsf"])
@given(
    scores=st.lists(st.none() | st.floats(), min_size=1, max_size=20)
    | st.lists(st.floats(allow_nan=False), min_size=1, max_size=20).map(sorted)
)
async def test_one_list_keeps_its_order_whatever_its_scores(method, scores):
    fake = Fake(*(Candidate(position, score) for position, score in enumerate(scores)))
    response = await broker_of(a=fake).search("q", limit=20, fusion={"method": method})
    assert ids(response) == [str(position) for position in range(len(scores))]
    assert 0 < response.hits[0].score < math.inf
    assert all(hit.score == hit.sources["a"].contribution for hit in response.hits)


class ByText(Fake):
    async def search(self, query):
        await super().search(query)
        if query.text == "!":
            raise BackendError("down")
        return CandidateList([Candidate(letter) for letter in query.text])


async def test_variants_are_asked_at_once_and_each_votes(fake_clock):
    semantic = Fake("z", needs_vector=True)
    broker = broker_of(a=ByText(delay=0.1), b=semantic)
    response = await broker.search("ab", variants=["bc", "ab", "bc"], vector=[1])
    assert (ids(response), response.took_ms, len(semantic.queries)) == (list("bazc"), 100, 1)
    source = response.hits[0].sources["a"]
    assert (source.rank, source.contribution) == (1, pytest.approx(response.hits[0].score))


async def test_one_failed_variant_leaves_the_others():
    response = await broker_of(a=ByText()).search("!", variants=["x"])
    assert (ids(response), response.backends["a"].reason) == (["x"], "1 of 2 phrasings: down")


class Vectors(Fake):
    needs_vector = enforces_filters = True
    STORED = {"near": [1, 0], "kw": [0, 1], "like-kw": [0.5, 0.86], "far": [0.7, -0.7]}.items()
    look_up_error = None

    async def search(self, query):
        best = sorted(self.STORED, key=lambda item: -sum(map(float.__mul__, query.vector, item[1])))
        self.hits = [Candidate(id) for id, _ in best[:2]]
        return await super().search(query)

    async def stored_vectors(self, field, ids, filter):
        self.looked_up = ids, filter
        if self.look_up_error:
            raise self.look_up_error
        return {id: vector for id, vector in self.STORED if id in ids}


def with_feedback(vectors):
    return broker_of({"feedback": True}, a=Fake("kw", "like-kw", enforces_filters=True), b=vectors)


async def test_feedback_follows_what_only_keywords_found_and_keeps_the_scope():
    vectors = Vectors()
    response = await with_feedback(vectors).search("q", vector=[1, 0], scope={"t": "x"})
    assert ids(response) == ["like-kw", "kw", "near"]
    scope = OneOf("t", ("x",))
    assert vectors.looked_up == (["kw", "near", "like-kw"], scope)
    assert [query.filter for query in vectors.queries] == [scope, scope]
    assert (response.stages["feedback"].status, response.degraded) == ("ok", False)


@pytest.mark.parametrize(
    ("options", "status"), [({"look_up_error": KeyError()}, "error"), ({"delay": 1.2}, "skipped")]
)
async def test_without_feedback_the_first_answer_stands(fake_clock, options, status):
    response = await with_feedback(Vectors(**options)).search("q", vector=[1, 0])
    assert ids(response) == ["kw", "near", "like-kw", "far"]
    assert (response.stages["feedback"].status, response.degraded) == (status, True)


async def test_feedback_does_not_wait_out_an_optional_backend(fake_clock):
    class Stalling(Vectors):
        async def stored_vectors(self, field, ids, filter):
            await anyio.sleep_forever()

    optional = {"adapter": Stalling(delay=0.01), "role": "optional"}
    response = await with_feedback(optional).search("q", vector=[1, 0])
    assert (response.stages["feedback"].status, response.took_ms) == ("timeout", 80)


def test_feedback_with_nothing_to_steer_is_a_mistake():
    with pytest.raises(ConfigError, match="feedback needs"):
        with_feedback(Fake())
