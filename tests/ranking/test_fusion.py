from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from search_broker import reciprocal_rank_fusion as rrf


def rounded(fused, digits):
    return [(id, round(score, digits)) for id, score in fused]


def test_a_top_hit_in_one_list_stays_near_the_top():
    fused = rrf([["errorcode", "generic1", "generic2"], ["generic1", "generic2", "errorcode"]])
    assert rounded(fused, 5) == [("generic1", 0.03252), ("errorcode", 0.03227), ("generic2", 0.032)]


def test_ties_go_to_the_earlier_list():
    fused = dict(rrf([list("BADC"), list("BEAF")]))
    assert list(fused) == list("BAEDCF")
    assert (fused["B"], fused["A"]) == (2 / 61, pytest.approx(1 / 62 + 1 / 63))
    assert fused["C"] == fused["F"]


def test_the_examples_in_elasticsearchs_manual():
    fused = rrf([[4, 3, 2, 1], [3, 2, 1, 5]], k=1)
    assert rounded(fused, 4) == [(3, 0.8333), (2, 0.5833), (4, 0.5), (1, 0.45), (5, 0.2)]
    assert [id for id, _ in rrf([[1, 2, 3, 4], [5, 4, 3, 1, 2]], k=1)] == [1, 4, 2, 3, 5]


def test_a_repeat_counts_once_and_later_ranks_close_up():
    assert rrf([["d1", "d2", "d2", "d3"]]) == [("d1", 1 / 61), ("d2", 1 / 62), ("d3", 1 / 63)]


def test_ids_compare_as_text_and_keep_their_first_spelling():
    uuid = "DD897599443E59D890494A56C809D37D"
    fused = rrf([[7, uuid, "007"], ["7", "dd897599-443e-59d8-9049-4a56c809d37d"]])
    assert fused == [(7, 2 / 61), (uuid, 2 / 62), ("007", 1 / 63)]


def test_only_uuids_lose_their_case_and_hyphens():
    name = "Not-A-Uuid-Though-It-Is-As-Long-As-1"
    assert len(rrf([[name, "A-1"], [name.lower(), "a1"]])) == 4


def test_weights_are_not_rescaled():
    assert rrf([["a"], ["b"]], weights=[1, 4]) == [("b", 4 / 61), ("a", 1 / 61)]


def test_top_k_and_nothing_to_fuse():
    assert rrf([["a", "b"]], top_k=1) == [("a", 1 / 61)]
    assert rrf([]) == rrf([[], []]) == rrf([["a"]], top_k=0) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"k": -1}, "k must"),
        ({"k": float("nan")}, "k must"),
        ({"weights": [1]}, "1 weights were given for 2"),
        ({"weights": [1, -1]}, "weight must"),
        ({"weights": [0, 0]}, "all be zero"),
        ({"top_k": -1}, "top_k"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        rrf([["a"], ["b"]], **arguments)


def test_one_flat_list_is_not_mistaken_for_lists_of_letters():
    with pytest.raises(ValueError, match="list of lists"):
        rrf(["ab", "cd"])


@given(
    st.lists(st.tuples(st.permutations(range(40)), st.integers(1, 9)), min_size=1, max_size=5),
    st.sampled_from([0, 1, 2, 60]),
)
def test_the_order_is_that_of_exact_arithmetic(lists, k):
    exact = {}
    for ranking, tenths in lists:
        for rank, id in enumerate(ranking, 1):
            exact[id] = exact.get(id, 0) + Fraction(tenths, 10) / (k + rank)
    fused = rrf([ranking for ranking, _ in lists], k, [tenths / 10 for _, tenths in lists])
    assert fused == [(id, float(exact[id])) for id in sorted(exact, key=lambda id: -exact[id])]
