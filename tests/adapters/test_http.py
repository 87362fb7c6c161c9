import pytest

from search_broker import ConfigError, SearchFailed
from search_broker.plugin import plain_words
from tests.fakes import broker_of, ids
from tests.support.stub import Stub

AWKWARD = '"}, {limit} & a=b + 100% \\ ${HOME} ü #'


async def exchange(answer, vector=None, **settings):
    async with (
        Stub(answer) as stub,
        broker_of(api={"type": "http", "url": stub.url, **settings}) as b,
    ):
        return await b.search(AWKWARD, vector=vector), stub.requests[0]


async def test_the_default_protocol():
    hits = [{"id": 7, "score": 2, "fields": {"title": "T"}}, {"id": "b"}]
    response, sent = await exchange({"hits": hits})
    assert (sent.method, sent.json) == ("POST", {"query": AWKWARD, "limit": 50})
    found = [(hit.id, hit.sources["api"].score, hit.fields) for hit in response.hits]
    assert found == [("7", 2, {"title": "T"}), ("b", None, {})]


async def test_a_template_keeps_types_and_text():
    body = {"q": ["{query}"], "n": {"limit": None}, "near": {"v": "{{vector}}"}, "on": True}
    _, sent = await exchange({"hits": []}, vector=[0.5], body=body)
    assert sent.json == {"q": [AWKWARD], "n": 50, "near": {"v": [0.5]}, "on": True}


async def test_get_sends_parameters():
    params = {"q": "{query}", "rows": "{limit}", "prefix": False}
    _, sent = await exchange({"hits": []}, method="get", params=params)
    assert (sent.method, sent.body) == ("GET", b"")
    assert sent.query == {"q": AWKWARD, "rows": "50", "prefix": "false"}


VESPA = {
    "hits": "root.children",
    "id": "fields.key",
    "score": "relevance",
    "partial": "!(root.coverage.full)",
    "empty": "root.fields.totalCount == `0`",
}


async def test_paths_describe_another_api():
    children = [{"relevance": "-Infinity", "fields": {"key": "k", "t": "T"}}]
    answer = {"root": {"coverage": {"full": False}, "children": children}}
    response, _ = await exchange(answer, reply=VESPA)
    assert (ids(response), response.hits[0].fields["t"]) == (["k"], "T")
    assert response.backends["api"].status == "partial"


async def test_a_missing_list_is_empty_only_when_the_reply_says_so():
    answer = {"root": {"coverage": {"full": True}, "fields": {"totalCount": 0}}}
    response, _ = await exchange(answer, reply=VESPA)
    assert (response.hits, response.degraded) == ([], False)
    with pytest.raises(SearchFailed, match=r"no list at 'root\.children'"):
        await exchange({"root": {}}, reply=VESPA)


@pytest.mark.parametrize(
    "hit", ["a", {"id": None}, {"id": True}, {"id": 1, "score": "high"}, {"id": 1, "fields": []}]
)
async def test_a_malformed_hit_is_an_error(hit):
    with pytest.raises(SearchFailed, match="wrong shape"):
        await exchange({"hits": [hit]})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"body": {"q": "title:{query}"}}, "whole value"),
        ({"body": {"q": "{qurey}"}}, "not a placeholder"),
        ({"body": {"q": "fixed"}}, "must use"),
        ({"method": "GET", "body": {"q": "{query}"}}, "no body"),
        ({"reply": {"hits": "a[["}}, "JMESPath"),
    ],
)
def test_unusable_templates_are_refused_at_load(settings, message):
    with pytest.raises(ConfigError, match=message):
        broker_of(api={"type": "http", "url": "http://localhost", **settings})


ARRAYS = {"hits": {"fields.text": "texts", "id": "ids", "fields": "metadata"}}


async def test_parallel_arrays_make_hits():
    answer = {"ids": [1, 2, 3], "texts": ["a", "b", None], "metadata": [{"n": 1}, None, None]}
    response, _ = await exchange(answer, reply=ARRAYS)
    assert [(hit.id, hit.fields) for hit in response.hits] == [
        ("1", {"n": 1, "text": "a"}),
        ("2", {"text": "b"}),
        ("3", {}),
    ]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({"ids": [1, 2], "texts": ["a"], "metadata": [{}, {}]}, "differ in length"),
        ({"ids": [1], "metadata": [{}]}, "no list at 'texts'"),
        ({"ids": [1], "texts": ["a"], "metadata": [7]}, "no object to hold 'text'"),
        ({"ids": [None], "texts": [None], "metadata": [None]}, "no text or whole number at 'id'"),
        ({}, "no list at"),
    ],
)
async def test_arrays_that_are_not_parallel(answer, message):
    with pytest.raises(SearchFailed, match=message):
        await exchange(answer, reply=ARRAYS)


@pytest.mark.parametrize(("hits", "message"), [({}, "at least one"), ({"id": "["}, "JMESPath")])
def test_bad_arrays(hits, message):
    with pytest.raises(ConfigError, match=message):
        broker_of(api={"type": "http", "url": "http://127.0.0.1", "reply": {"hits": hits}})


@pytest.mark.parametrize(
    "text",
    ["don't e-mail v1.2 snake_case", "हिन्दी 泵 می\u200cروم", "10,000 3,14 \u0663\u066b\u0661"],
)
def test_words_are_left_whole(text):
    assert plain_words(text) == text


def test_other_commas_divide_words():
    assert plain_words("a,b 1, 2,x ,3") == "a b 1 2 x 3"
