"""The embedded backend and the OpenSearch indexes that we create find the same documents."""

import random
import unicodedata
from contextlib import aclosing
from typing import get_args

import pytest

from search_broker.plugin import MATCH_END, MATCH_START, Plan
from search_broker.plugin.remote_store import MARK, new_mark
from search_broker_adapters.analysis import Language
from search_broker_adapters.local import keyword
from search_broker_adapters.opensearch import OpenSearchAdapter
from search_broker_adapters.opensearch.analyzers import index_settings
from tests.local import indexes
from tests.local.indexes import ids, record, search

PLAN = Plan(kinds={"text": "text", "headings": "keyword", "names": "keyword"})
TEXTS = {
    "camel": "Call fetchInvoiceTotals to sum them",
    "apart": "Fetch invoice totals",
    "cpp": "Memory in C++ programs",
    "cs": "Memory in C# programs",
    "v1": "Upgrade to 2.10.3",
    "v2": "Upgrade to 3.2.10",
    "a": "To be or not to be",
    "b": "IT helpdesk hours",
    "c": "Will Example runs the night shift",
    "th": "ช่างเปลี่ยนแบตเตอรี่ของรถยนต์เมื่อวาน",
    "ko": "서울에서 배터리를 교체했습니다",
    "zh": "東京都の天気",
    "cafe": "Lunch at the café",
    "snake": "Set max_retry_count here",
    "dot": "Rows go into billing.audit_trail",
    "client": "Open an httpx.AsyncClient",
    "dashed": "Fault E-4210 shows",
    "joined": "Fault F5300 shows",
}
FOUND = {
    "fetchInvoiceTotals": ["camel", "apart"],
    "invoice totals": ["apart", "camel"],
    "C++": ["cpp", "cs"],
    "C#": ["cs", "cpp"],
    "2.10.3": ["v1", "v2"],
    "3.2.10": ["v2", "v1"],
    "IT": ["b"],
    "Will": ["c"],
    "the zebra": [],
    "แบตเตอรี่": ["th"],
    "배터리": ["ko"],
    "cafe": ["cafe"],
    "retry": ["snake"],
    "maxRetryCount": ["snake"],
    "audit_trail": ["dot"],
    "AsyncClient": ["client"],
    "asyncclient": ["client"],
    "E4210": ["dashed"],
    "F-5300": ["joined"],
    "?!": [],
}
ALPHABETS = [
    "abcdeilnorstuy",
    "aeéèñöüçłøßİ\u0131st",
    "абвгдеёйклмно",
    "αβγάέήσςοι",
    "ابتحدرسكلمَُ",
    "אבגדהולמָ",
    "कखगतनमािीे्",
    "กขคงนมาำิี่้",
    "".join(map(chr, range(0x4E00, 0x4EC0))) + "𠮷",
    "あかがぱカガーｶﾞﾊﾟ",
    "가나다배터리서울한글",
    "\uff21\uff22\uff43\uff11ﬁ²",
]


def remote(index, **settings):
    return OpenSearchAdapter(OpenSearchAdapter.Settings(**index, **settings))


@pytest.fixture(params=["embedded", "opensearch"])
async def adapter(request, tmp_path, index):
    is_remote = request.param == "opensearch"
    async with aclosing(remote(index) if is_remote else indexes.backend("keyword", tmp_path)) as it:
        yield it


async def fill(adapter, texts=TEXTS):
    return await indexes.index(adapter, [record(*each) for each in texts.items()], PLAN)


async def rebuild_advice(adapter):
    async with aclosing(adapter.diagnostician()) as diagnostician:
        findings = (await diagnostician.inspect()).findings
    return [finding.fix for finding in findings if "would find more" in finding.message]


async def test_forms_and_parts_are_found_and_the_exact_one_first(adapter):
    await fill(adapter)
    assert {query: await ids(adapter, query) for query in FOUND} == FOUND
    assert (await ids(adapter, "to be or not to be"))[0] == "a"
    assert not await rebuild_advice(adapter)


async def test_highlights_mark_what_was_written(adapter):
    await fill(adapter)
    for query, marked in {
        "E4210": "Fault [E-4210] shows",
        "retry": "Set [max_retry_count] here",
        "cafe": "Lunch at the [café]",
        "it": "[IT] helpdesk hours",
        "東京": "[東京]都の天気",
    }.items():
        (hit,) = await search(adapter, query, highlight=True)
        assert hit.highlights == {
            "text": [marked.replace("[", MATCH_START).replace("]", MATCH_END)]
        }


async def test_headings_and_names_are_searched(adapter):
    plain = [record(n, f"pump {n}") for n in range(20)]
    await indexes.index(adapter, plain, Plan(kinds={"text": "text"}))
    assert await ids(adapter, "lisbon") == []
    await indexes.index(
        adapter, [record("n", "x", headings=["Trips"], names=["Lisbon", "IT"])], PLAN
    )
    assert [await ids(adapter, query) for query in ("trip", "lisbon", "it")] == [["n"]] * 3


async def test_the_names_in_an_index_of_anothers_are_not_searched(opensearch, index):
    opensearch.index(index=index["index"], body={"text": "pump", "names": "Ann"}, refresh=True)
    async with aclosing(remote(index)) as adapter:
        assert [len(await ids(adapter, query)) for query in ("pump", "ann")] == [1, 0]
        assert not await rebuild_advice(adapter)


async def test_an_older_opensearch_index_keeps_its_analysis(opensearch, index):
    text = {"type": "text", "analyzer": "english"}
    mappings = {"_meta": {MARK: new_mark()}, "dynamic": False, "properties": {"text": text}}
    opensearch.indices.create(index=index["index"], body={"mappings": mappings})
    async with aclosing(remote(index, language="english")) as adapter:
        await fill(adapter)
        assert [await ids(adapter, query) for query in ("run", "retry", "it")] == [["c"], [], []]
        assert "sync" in (await rebuild_advice(adapter))[0]


async def test_an_older_embedded_index_keeps_its_analysis_until_a_write(tmp_path, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr(keyword, "VERSION", 0)
        await fill(indexes.backend("keyword", tmp_path, search_fields=["title", "text"]))
    async with aclosing(indexes.backend("keyword", tmp_path)) as adapter:
        queries = ("audit_trail", "배터리", "E4210")
        assert [await ids(adapter, query) for query in queries] == [["dot"], ["ko"], []]
        assert await rebuild_advice(adapter)
        await fill(adapter, {"new": "pump"})
        assert await ids(adapter, "E4210") == ["dashed"]
        assert not await rebuild_advice(adapter)


def probe(rng):
    """A few words in one script, in some style of code."""
    letters = rng.choice(ALPHABETS)
    words = ["".join(rng.choices(letters, k=rng.randint(1, 6))) for _ in range(rng.randint(1, 3))]
    words += rng.choices(
        ["the", "It", "la", "und", "running", "HTTP", "42", "7"], k=rng.randint(0, 2)
    )
    rng.shuffle(words)
    return words


def styled(rng, words):
    case = rng.choice([str, str, str.title, str.upper])
    joiner = rng.choice([" ", " ", "", "", "_", "-", ".", "::", "__", "/", "'", ", "])
    text = joiner.join(map(case, words)) + rng.choice(["", "", "", "++", "#", "'s", "()", "."])
    is_hangul = any("가" <= each <= "힣" for each in text)
    return text if is_hangul else unicodedata.normalize(rng.choice(["NFC", "NFD"]), text)


@pytest.mark.parametrize(("language", "count"), [("english", 300), ("french", 60), ("none", 60)])
async def test_both_match_the_same_documents(tmp_path, index, language, count):
    rng = random.Random(language)
    probes = [probe(rng) for _ in range(count)]
    texts = {str(n): styled(rng, words) for n, words in enumerate(probes)}
    embedded = indexes.backend("keyword", tmp_path, language=language)
    async with aclosing(embedded), aclosing(remote(index, language=language)) as server:
        await fill(embedded, texts)
        await fill(server, texts)
        matched = 0
        for words in probes:
            query = styled(rng, words[rng.randrange(len(words)) :])
            here, there = [{texts[id] for id in await ids(it, query)} for it in (embedded, server)]
            assert here == there, query
            matched += bool(here)
        assert matched > count / 2


@pytest.mark.parametrize("language", get_args(Language))
def test_the_server_has_every_language(opensearch, unique_name, language):
    opensearch.indices.create(index=unique_name, body={"settings": index_settings(language)})
    body = {"analyzer": f"broker_{language}", "text": "X-42"}
    tokens = opensearch.indices.analyze(index=unique_name, body=body)["tokens"]
    assert tokens[0]["token"] == "x42"
