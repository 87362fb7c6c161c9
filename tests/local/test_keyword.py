import json
import random
from contextlib import aclosing

import msgspec
import pytest
from pydantic import ValidationError

from search_broker.model.filters import Range
from search_broker.plugin import BackendError, Plan
from tests.local.indexes import backend, ids, index, record, search


@pytest.mark.parametrize(
    ("language", "text", "query"),
    [
        ("english", "The pumps were running", "run pump"),
        ("english", "Fault E1234: overheating", 'e1234 AND ("title:[* TO \\ ^~ \ud800'),
        ("english", "A café résumé", "RESUME"),
        ("greek", "ίζα", "ίζα"),  # Its stem is empty.
        ("english", "cafe\u0301s", "café"),
        ("english", "\uff25\uff11\uff12", "e12"),
        ("english", "hy\u00adphen", "hyphen"),
        ("english", "東京都の天気予報", "天気"),
        ("english", "我的猫喜欢iPhone手机", "猫"),
        ("english", "我的猫喜欢iPhone手机", "iphone"),
        ("english", "서울에서 만나요", "서울"),
        ("english", "ภาษาไทยง่าย", "ไทย"),
        ("french", "Les élèves", "eleve"),
        ("spanish", "las informaciones", "información"),
        ("spanish", "la información", "informacion"),
        ("german", "Die Häuser", "Haus"),
        ("turkish", "İstanbul", "istanbul"),
        ("none", "to be", "be"),
    ],
)
async def test_finds(path, language, text, query):
    adapter = backend("keyword", path, language=language)
    await index(adapter, [record("wanted", text), record("other", "unrelated")])
    assert await ids(adapter, query) == ["wanted"]


@pytest.mark.parametrize("query", ["", "?!*", "the zebra", "Ann's"])
async def test_a_query_without_a_telling_word_finds_nothing(path, query):
    adapter = await index(backend("keyword", path), [record(1, "the pump's seal?")])
    assert await ids(adapter, query) == []


async def test_a_very_long_query_is_answered(path):
    adapter = await index(backend("keyword", path), [record(1)])
    assert await ids(adapter, " ".join(f"w{n}" for n in range(20_000)) + " pump") == ["1"]


async def test_the_best_field_counts_in_full_and_the_other_by_half(path):
    await index(backend("keyword", path), [record(1, title="pump"), record(2, "x", title="y")])

    async def score(*fields):
        return (await search(backend("keyword", path, search_fields=list(fields))))[0].score

    title, text = await score("title"), await score("text")
    assert await score("title^3", "text") == pytest.approx(3 * title + text / 2)


async def test_nested_fields_lists_and_numbers_are_searched(path):
    adapter = backend("keyword", path, search_fields=["parts.code"])
    await index(adapter, [record(1, parts=[{"code": 404}, {"code": "abc"}])])
    (hit,) = await search(adapter, "404")
    assert msgspec.json.decode(hit.fields)["parts"][1] == {"code": "abc"}


@pytest.mark.parametrize(
    "change", [{"language": "german"}, {"search_fields": ["text", "summary"]}], ids=str
)
async def test_changed_settings_are_refused_until_a_run_rebuilds_every_document(path, change):
    await index(backend("keyword", path), [record("old", "Häuser", summary="Haus")])
    changed = backend("keyword", path, **change)
    with pytest.raises(BackendError, match="run `search-broker index`"):
        await search(changed, "Haus")
    await index(changed, [record("new")])
    assert await ids(changed, "Haus") == ["old"]


async def test_documents_without_any_search_field_are_refused(path):
    with pytest.raises(BackendError, match="search_fields"):
        await index(backend("keyword", path), [], Plan(kinds={"body": "text"}))
    assert not path.exists()


@pytest.mark.parametrize("fields", [["a^"], ["a^0"], ["a^x"], ["^2"], ["a*"], ["a", "a^2"]])
def test_malformed_search_fields_are_refused(path, fields):
    with pytest.raises(ValidationError):
        backend("keyword", path, search_fields=fields)


async def test_highlights_show_the_text_as_written(path):
    long = "filler " * 100 + "<b>Pumps</b> \ue000leak " + "filler " * 100
    adapter = await index(backend("keyword", path), [record(1, long, title="Café 東京都")])
    (hit,) = await search(adapter, "pump cafe 東京", highlight=True)
    assert hit.highlights["title"] == ["\ue000Café\ue001 \ue000東京\ue001都"]
    (fragment,) = hit.highlights["text"]
    assert fragment.replace("filler", "").strip() == "<b>\ue000Pumps\ue001</b> leak"
    assert len(fragment) < 200
    assert (await search(adapter))[0].highlights is None


@pytest.mark.parametrize("language", ["english", "french"])
async def test_recent_documents_score_as_they_will_once_tantivy_has_them(tmp_path, language):
    rng = random.Random(0)

    def words(count):
        return " ".join(rng.choices(["pump", "valve", "élèves", "hose", "tank", "x"], k=count))

    lengths = [1, 7, 39, 41, 100, 300, 1000]  # Each batch has the same mean.
    records = [record(n, words(lengths[n % 7]), title=words(2), n=n) for n in range(147)]
    records[-1] = record("rare", "zebra " * 1000, title="zebra pump", n=1)
    settings = {"language": language, "search_fields": ["title^2", "text"]}
    whole = await index(backend("keyword", tmp_path / "whole", **settings), records)
    grown = await index(backend("keyword", tmp_path / "grown", **settings), records[:140])
    for each in records[140:]:
        await index(grown, [each])
    assert json.loads(next(tmp_path.glob("grown/*.json")).read_text())["written"]["indexed"] == 140
    for text in ("pump", "zebra valve valve", "eleve hose"):
        for filter in (None, Range("n", (("gt", 142),))):
            expected = {hit.id: hit.score for hit in await search(whole, text, filter=filter)}
            found = {hit.id: hit.score for hit in await search(grown, text, filter=filter)}
            assert found == pytest.approx(expected, rel=1e-4)


async def test_deleting_the_best_documents_leaves_a_full_list(path):
    adapter = await index(backend("keyword", path), [record(n) for n in range(500)])
    async with aclosing(adapter.writer()) as store:
        await store.apply([], [str(n) for n in range(20)])
    assert await ids(adapter, limit=2) == ["20", "21"]


async def test_words_are_found_after_the_vocabulary_has_overflowed(path, monkeypatch):
    adapter = backend("keyword", path)
    monkeypatch.setattr("search_broker_adapters.local.analysis._MOST_REMEMBERED_BYTES", 500)
    await index(adapter, [record(n, f"the running w{n}x") for n in range(20)])
    assert await ids(adapter, "w7x") == ["7"]
    assert len(await ids(adapter, "runs")) == len(await ids(adapter, "the")) == 20
