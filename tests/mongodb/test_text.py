"""`$text` on a real MongoDB."""

import logging
from functools import partial

import pytest
from bson import ObjectId

from search_broker import Broker, ConfigError, SearchFailed
from search_broker.diagnosis.run import check
from search_broker.plugin import BackendError, BackendQuery, Fault, now
from search_broker.settings.load import load_dict
from search_broker.testing.contract import AdapterContract
from search_broker.testing.corpus import RECORDS
from tests.fakes import ids
from tests.support.process import free_ports

DOCUMENTS = [{"_id": record.id, **record.fields} for record in RECORDS]
PASSWORD = "hunter2-swordfish"


def broker_on(settings):
    return Broker.from_dict({"backends": {"docs": settings}})


@pytest.fixture(scope="module")
def docs(fill):
    return fill(DOCUMENTS, collation={"locale": "en", "strength": 2})


class TestContract(AdapterContract):
    @pytest.fixture
    async def adapter(self, docs, open_adapter):
        return await open_adapter(docs)

    @pytest.fixture
    async def broken(self, docs, open_adapter):
        return await open_adapter(docs | {"collection": "missing"})


async def test_a_scope_and_chosen_fields(docs):
    async with broker_on(docs) as broker:
        response = await broker.search('-pump "zebra"', scope={"tenant": "Acme"}, fields=["year"])
        assert [(hit.id, hit.fields) for hit in response.hits] == [("c", {"year": 2020})]
        odd = await broker.search("pump", fields=["tags", "tags.$", "a.$where"], limit=1)
        assert odd.hits[0].fields == {"tags": ["y"]}


async def test_a_text_index_that_starts_with_the_tenant(fill):
    owner = ObjectId()
    documents = [*DOCUMENTS, {"_id": "e", "tenant": owner, "text": "pump"}]
    async with broker_on(fill(documents, [("tenant", 1), ("text", "text")])) as broker:
        search = partial(broker.search, "pump")
        assert ids(await search(scope={"tenant": "acme"})) == ["a", "b"]
        assert ids(await search(scope={"tenant": str(owner)})) == ["e"]
        assert ids(await search(scope={"tenant": ["acme", "Acme"]})) == ["c", "a", "b"]
        assert ids(await search(filter={"$or": [{"tenant": "acme"}] * 2})) == ["a", "b"]
        with pytest.raises(SearchFailed, match=r"needs a scope or filter .* 'tenant'"):
            await search()


@pytest.mark.parametrize(
    ("remove", "message"),
    [("drop", "there is no collection '{}'"), ("drop_indexes", "'{}' .* has no text index")],
)
async def test_what_is_missing_is_named(fill, database, open_adapter, remove, message):
    settings, query = fill(DOCUMENTS), BackendQuery(text="pump", limit=1)
    running = await open_adapter(settings)
    await running.search(query)
    getattr(database[settings["collection"]], remove)()
    for adapter in (running, await open_adapter(settings)):
        with pytest.raises(BackendError, match=message.format(settings["collection"])):
            await adapter.search(query)


async def test_the_server_stops_at_the_deadline(docs, database, open_adapter):
    adapter = await open_adapter(docs)
    await adapter.search(BackendQuery(text="pump", limit=1))
    expire = partial(database.client.admin.command, "configureFailPoint", "maxTimeAlwaysTimeOut")
    expire(mode="alwaysOn")  # It fails only the commands that have a time limit.
    try:
        with pytest.raises(BackendError, match="ran out of time"):
            await adapter.search(BackendQuery(text="pump", limit=1, deadline=now() + 30))
    finally:
        expire(mode="off")


async def test_a_server_that_is_down(docs, open_adapter):
    url = f"mongodb://127.0.0.1:{free_ports(1)[0]}/?serverSelectionTimeoutMS=50"
    with pytest.raises(BackendError) as caught:
        await (await open_adapter(docs | {"url": url})).search(BackendQuery(text="a", limit=1))
    assert (caught.value.reason, caught.value.fault) == ("cannot connect", Fault.UNAVAILABLE)


async def test_a_refused_password_is_not_shown(docs, caplog):
    caplog.set_level(logging.DEBUG)
    async with broker_on(docs | {"url": docs["url"].replace("//", f"//me:{PASSWORD}@")}) as broker:
        with pytest.raises(SearchFailed, match="credentials were refused") as caught:
            await broker.search("pump")
        assert PASSWORD not in f"{caught.value!r} {caplog.text} {broker.settings!r}"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"url": f"http://me:{PASSWORD}@127.0.0.1"}, "should start with mongodb://"),
        ({"url": f"mongodb://me:1/{PASSWORD}@127.0.0.1"}, "percent-encoded"),
        ({"url": f"mongodb://me:{PASSWORD}"}, "cannot use the hosts or options"),
        ({"vector_field": "embedding"}, "needs both `search_index` and `vector_field`"),
        ({"search_fields": ["body"]}, "`search_fields` needs `search_index`"),
    ],
)
def test_bad_settings(docs, change, message):
    with pytest.raises(ConfigError, match=message) as caught:
        broker_on(docs | change)
    assert PASSWORD not in f"{caught.value} {caught.value.__context__}"


async def test_check(docs, fill):
    async def faults(**backends):
        findings = await check(load_dict({"backends": backends}))
        return [f"{each.key}: {each.message} {each.fix}" for each in findings if each.level != "ok"]

    assert await faults(one=docs, other=fill(DOCUMENTS)) == []
    [typo] = await faults(docs=docs | {"collection": docs["collection"] + "s"})
    assert typo.startswith("backends.docs.collection: there is no")
    assert f"{docs['collection']}'?" in typo.replace("`", "'")
    assert "is empty" in (await faults(docs=fill([])))[0]
    assert "has no Atlas search" in (await faults(docs=docs | {"search_index": "default"}))[0]
