"""`{scope.FIELD}` in an index's name, with a plug-in that needs no server."""

import asyncio
import gc
from itertools import product
from typing import Annotated

import pytest

from search_broker import ConfigError, InvalidQuery, SearchFailed
from search_broker.model.index_names import NameTemplate
from search_broker.plugin import (
    BackendError,
    Candidate,
    CandidateList,
    Fault,
    IndexAdapter,
    IndexName,
    IndexSettings,
    UnusableIndex,
)
from search_broker.search.backend import tenants
from tests.fakes import Fake, broker_of, ids, statuses


class Server:
    def __init__(self):
        self.asked, self.is_down, self.closed = [], False, 0

    async def aclose(self):
        self.closed += 1


class Engine(IndexAdapter):
    class Settings(IndexSettings):
        index: Annotated[str, IndexName(r"[\w.-]+", longest=20)]

    enforces_filters = True

    def __init__(self, settings, client=None):
        super().__init__(settings, client or Server())
        self.state = self.closing(Server())

    async def search(self, query):
        self.client.asked.append(name := self.settings.index)
        await asyncio.sleep(0)
        if self.client.is_down:
            raise BackendError("cannot connect", Fault.UNAVAILABLE)
        if "missing" in name:
            raise UnusableIndex("index", f"no index {name!r}", "Others: p-a")
        if "corrupt" in name:
            raise BackendError("HTTP 500")
        return CandidateList([Candidate(name, fields={"text": "x" * 1000})])


def broker_on(index="p-{scope.tenant}", **more):
    """The second backend answers, so that an open circuit is not bypassed."""
    docs = {"type": f"{__name__}:Engine", "index": index, **more}
    broker = broker_of(docs=docs, other=Fake(enforces_filters=True))
    return broker, broker._components.backends["docs"]


def ask(broker, tenant, **more):
    return broker.search("q", scope={"tenant": tenant}, **more)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        *((bad, "must match") for bad in ("A", "*", "a,b", "a/b", "..", "a.b", "_all", "-a", "é")),
        *((bad, "must match") for bad in ("a\n", " a", "a%2c", "{scope.x}", True, -1, 1.5, 1e30)),
        (["a", "b"], "exactly one value"),
        (["042", 42], "exactly one value"),
        ([], "exactly one value"),
        ("x" * 19, "limit of 20 bytes"),
    ],
)
async def test_a_value_that_is_no_plain_name_is_refused_before_any_request(value, message):
    broker, docs = broker_on()
    with pytest.raises(InvalidQuery, match=message):
        await ask(broker, value)
    with pytest.raises(InvalidQuery, match=message):
        await anext(broker.stream("q", scope={"tenant": value}))
    assert docs.adapter.client.asked == broker.settings.backends["other"].adapter.queries == []


async def test_the_field_is_needed_only_by_a_search_that_asks_the_backend():
    broker, _ = broker_on()
    with pytest.raises(InvalidQuery, match=r"scope must include 'tenant'.*'docs'"):
        await broker.search("q", filter={"tenant": "a"})
    assert statuses(await broker.search("q", backends=["other"]))["other"] == "ok"


@pytest.mark.parametrize("value", [42, "42", ["42", 42]])
async def test_a_number_and_its_text_are_one_value(value):
    assert ids(await ask(broker_on()[0], value)) == ["p-42"]


@pytest.mark.parametrize("between", ["-", "--", "_", "a", "a-a", "-a-", "."])
def test_two_scopes_never_give_one_name(between):
    template = NameTemplate(f"p{{scope.x}}{between}{{scope.y}}-{{scope.z}}a")
    values = ["a" + "".join(rest) for n in range(4) for rest in product("a-", repeat=n)]
    names = []
    for each in product([*values, "b"], repeat=3):
        try:
            names.append(template.filled(dict(zip("xyz", each, strict=True))))
        except ValueError:
            assert between != "." or "-" in each[1]
    assert len(set(names)) == len(names) > 50


async def test_only_the_last_field_may_hold_the_separator():
    broker, _ = broker_on("{scope.org}-{scope.team}")
    assert ids(await broker.search("q", scope={"org": "a", "team": "b-c"})) == ["a-b-c"]
    with pytest.raises(InvalidQuery, match="another scope's too"):
        await broker.search("q", scope={"org": "a-b", "team": "c"})


SECTIONS = {
    "opensearch": {"url": "http://localhost", "index": None},
    "elasticsearch": {"url": "http://localhost", "index": None},
    "meilisearch": {"url": "http://localhost", "index": None},
    "qdrant": {"url": "http://localhost", "collection": None},
    "solr": {"url": "http://localhost", "collection": None},
    "mongodb": {"url": "mongodb://localhost", "database": "app", "collection": None},
    "postgres": {"url": "postgresql://localhost", "table": None},
}


def load(type, name, **more):
    section = {key: value or name for key, value in SECTIONS[type].items()}
    return broker_of(docs={"type": type, **section, **more})


@pytest.mark.parametrize("type", SECTIONS)
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("p-{tenant}", r"write \{scope.tenant\}"),
        ("p-{{ tenant }}", r"write \{scope.tenant\}"),
        ("p-{scope[tenant]}", r"write \{scope.FIELD\}"),
        ("p-{scope.tenant", r"write \{scope.FIELD\}"),
        ("p-{scope.}", r"write \{scope.FIELD\}"),
        ("p-{scope.a}{scope.b}", "needs text between"),
        ("p" * 400 + "{scope.a}", "bytes"),
    ],
)
def test_other_braces_are_refused_at_load(type, name, message):
    with pytest.raises(ConfigError, match=message):
        load(type, name)


@pytest.mark.parametrize("name", ["logs-{scope.t}-*", "shared,p-{scope.t}", "_{scope.t}"])
def test_a_tenant_is_never_part_of_a_pattern(name):
    with pytest.raises(ConfigError, match="no pattern or list"):
        load("opensearch", name)


def test_the_filter_goes_only_where_a_name_takes_its_place():
    with pytest.raises(ConfigError, match="`scope_filter: false` needs"):
        load("qdrant", "products", scope_filter=False)
    with pytest.raises(ConfigError, match="needs a `type`"):
        broker_of(docs=Engine(Engine.Settings(type="x", index="p-{scope.tenant}")))


async def test_missing_indexes_open_no_circuit_even_before_any_answer(fake_clock):
    broker, _ = broker_on()
    for _ in range(30):
        report = (await ask(broker, "missing")).backends["docs"]
        assert (report.status, report.reason) == ("error", "no index 'p-missing'")
        assert not report.detail
    assert ids(await ask(broker, "a")) == ["p-a"]


async def test_the_canary_goes_to_an_index_that_works(fake_clock):
    broker, _ = broker_on()
    await ask(broker, "a")
    for _ in range(30):
        assert statuses(await ask(broker, "corrupt"))["docs"] == "error"
    assert ids(await ask(broker, "b")) == ["p-b"]


async def test_an_outage_is_learnt_once_for_all_tenants(fake_clock):
    broker, docs = broker_on()
    await ask(broker, "a")
    docs.adapter.client.is_down = True
    for n in range(30):
        await ask(broker, n)
    assert statuses(await ask(broker, "new"))["docs"] == "skipped"
    with pytest.raises(SearchFailed):
        await ask(broker, "new", backends=["docs"])


async def test_a_cache_is_each_names_own_within_one_limit(fake_clock):
    broker, docs = broker_on(cache={"max_size": "8KB"}, scope_filter=False)
    for tenant in "abab":
        assert ids(await ask(broker, tenant)) == [f"p-{tenant}"]
    docs.for_scope({"tenant": ("a",)}).saw_write(succeeded=True)
    for tenant in "ab":
        await ask(broker, tenant)
    assert docs.adapter.client.asked == ["p-a", "p-b", "p-a"]
    for n in range(20):
        await ask(broker, n)
    assert 0 < docs._lists.size <= 8192


async def test_few_tenants_are_kept_and_all_share_one_client(monkeypatch):
    monkeypatch.setattr(tenants, "MOST_KEPT", 5)
    broker, docs = broker_on()
    busy = docs.for_scope({"tenant": ("busy",)})
    found = await asyncio.gather(*(ask(broker, n) for n in range(100)))
    assert list(map(ids, found)) == [[f"p-{n}"] for n in range(100)]
    assert docs.for_scope({"tenant": ("busy",)}) is busy
    await asyncio.sleep(0)
    gc.collect()
    assert len(docs.tenants_alive()) == 5
    await broker.aclose()
    assert len(docs.adapter.client.asked) == 100
    assert (docs.adapter.client.closed, busy.adapter.state.closed) == (1, 1)
