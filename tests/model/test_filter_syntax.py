from datetime import date, datetime
from functools import reduce

import pytest

from search_broker import InvalidQuery
from search_broker.model.filter_syntax import parse_filter, parse_scope, restricted, to_syntax
from search_broker.model.filters import matches

NOON = "2024-03-01T12:00:00Z"


@pytest.mark.parametrize(
    ("test", "kept", "dropped"),
    [
        ("en", ["en", ["de", "en"]], ["en-US", "EN", None, []]),
        (2, [2, 2.0, [1, 2]], ["2", 2.5]),
        (1, [1], [True]),
        (True, [True], [1, "true"]),
        ({"$ne": "a"}, ["b", None, [], [None]], ["a", ["a", "b"]]),
        ({"$in": ["a", 1, False]}, ["a", 1.0, False], ["1", 0, True]),
        ({"$in": []}, [], ["a", None]),
        ({"$nin": []}, ["a", None], []),
        ({"$gte": 4, "$lte": 6}, [4, [1, 5]], [[1, 10], "5", None]),
        ({"$exists": True}, ["", 0, False, [None, 1]], [None, [], [None]]),
        ("2024-03-01", [NOON, "2024-03-01", "2024-03-02 00:30+01:00"], ["2024-03-02", 1709294400]),
        ({"$lte": "2024-03-01"}, ["2024-03-01T23:59:59.999Z"], ["2024-03-02T00:00:00Z", "soon"]),
        ({"$gt": date(2024, 3, 1)}, ["2024-03-02"], [NOON]),
        ({"$gt": datetime(2024, 3, 1, 11)}, [NOON], ["2024-03-01T12:00:00+01:00"]),
        ({"$lte": "9999-12-31"}, [NOON], [None]),
    ],
)
def test_what_each_test_keeps(test, kept, dropped):
    filter = parse_filter({"a.b": test})
    for tree in (filter, parse_filter(to_syntax(filter))):
        assert [v for v in kept + dropped if matches(tree, {"a": {"b": v}})] == kept


@pytest.mark.parametrize(
    ("filter", "message"),
    [
        ("year > 1", "expected an object"),
        ({"$or": []}, "at least one"),
        ({"$or": [{}]}, "expected an object"),
        ({"$nor": [{"a": 1}]}, "neither a field"),
        ({"a*": 1}, "neither a field"),
        ({"a": {}}, "no test"),
        ({"a": {"gte": 1}}, "unknown operator 'gte'"),
        ({"a": None}, r"\$exists"),
        ({"a": [1]}, r"\$in"),
        ({"a": {"$in": "abc"}}, "needs a list"),
        ({"a": {"$exists": 1}}, "true or false"),
        ({"a": {"$gt": "01/02/2024"}}, "ISO 8601"),
        ({"a": {"$gt": True}}, "needs a number"),
        ({"a": {"$gt": 1, "$lt": "2024-01-01"}}, "mixes"),
        ({"a": float("nan")}, "64-bit"),
        ({"a": "x" * 9000}, "longer than"),
        ({"a": {"$in": list(range(10_001))}}, "10,000 values"),
        ({"$or": [{"a": 1}] * 257}, "256 clauses"),
        (reduce(lambda inner, _: {"$not": inner}, range(5000), {"a": 1}), "nested"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_and_oversized_filters(filter, message):
    with pytest.raises(InvalidQuery, match=message):
        parse_filter(filter)


@pytest.mark.parametrize(
    "scope", [{"t": None}, {"t": ""}, {"t": {"$ne": "a"}}, {"$or": []}, "acme"]
)
def test_a_scope_holds_only_values(scope):
    with pytest.raises(InvalidQuery, match="scope"):
        parse_scope(scope)


@pytest.mark.parametrize(
    "filter", [{"t": "b"}, {"$or": [{"t": "b"}, {"n": 1}]}, {"$not": {"t": "a"}}]
)
def test_no_filter_widens_a_scope(filter):
    assert not matches(
        restricted(parse_filter(filter), parse_scope({"t": "a"})), {"t": "b", "n": 1}
    )


def test_a_scope_of_no_values_allows_nothing_and_dates_in_it_are_literal():
    assert not matches(restricted(None, parse_scope({"t": []})), {"t": "a"})
    assert not matches(restricted(None, parse_scope({"t": "2024-03-01"})), {"t": NOON})
