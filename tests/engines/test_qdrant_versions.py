"""Older servers, other languages, and collections with a graph for each tenant."""

import pytest

from search_broker import WriteFailed
from search_broker.diagnosis.run import check
from search_broker.model.filter_syntax import parse_filter
from search_broker.plugin import And, Fault, StatusError
from search_broker.settings.load import load_dict
from search_broker_adapters.qdrant.errors import explained
from search_broker_adapters.qdrant.filters import to_qdrant
from search_broker_adapters.qdrant.schema import Schema
from tests.elasticsearch.fronts import Front
from tests.engines.test_writers import BM25
from tests.fakes import broker_of, ids

DOCUMENTS = [{"id": "a", "text": "die alten Häuser"}]


class Old(Front):
    async def answer(self, request):
        return ({"version": "1.15.3"}, 200) if request.path == "/" else await self.forward(request)


async def faults(backend):
    findings = await check(load_dict({"backends": {"a": backend}}))
    return {each.key: each.message for each in findings if each.level != "ok"}


async def test_an_old_server_is_named_before_anything_is_created(collection, qdrant):
    async with Old(collection["url"]) as old:
        backend = collection | BM25 | {"url": old.url}
        async with broker_of(a=backend) as broker:
            with pytest.raises(WriteFailed, match=r"needs Qdrant 1.15.4, and this is 1.15.3"):
                await broker.upsert(DOCUMENTS)
        assert "1.15.4" in (await faults(backend))["backends.a.url"]
    assert not qdrant.collection_exists(collection["collection"])


@pytest.mark.parametrize(
    ("message", "fault"),
    [("Index required but not found for", Fault.REJECTED), ("Invalid key", Fault.BROKEN)],
)
def test_strict_modes_old_403_is_not_about_credentials(message, fault):
    body = b'{"status": {"error": "Forbidden: %s"}}' % message.encode()
    assert explained(StatusError(403, body, None)).fault is fault


async def test_bm25_in_another_language(collection):
    english = collection | BM25
    german = english | {"text_options": {"language": "german"}}
    async with broker_of(a=german) as broker:
        await broker.upsert(DOCUMENTS)
        assert (ids(await broker.search("Haus")), ids(await broker.search("die"))) == (["a"], [])
    async with broker_of(a=english) as broker:
        with pytest.raises(WriteFailed, match=r"written with .*german"):
            await broker.upsert([{"id": "b", "text": "houses"}])
    assert "german" in (await faults(english))["backends.a.text_options"]
    assert "backends.a.text_options" not in await faults(german)


def test_a_tenants_key_is_at_the_top_of_the_filter():
    filter = And((parse_filter({"a": 1, "b": "x"}), parse_filter({"tenant": "acme", "c": "y"})))
    assert {"key": "tenant", "match": {"any": ("acme",)}} in to_qdrant(filter, Schema())["must"]
