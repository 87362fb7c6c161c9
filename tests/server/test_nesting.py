"""A broker in front of a sidecar that has two corpora, and in front of other services."""

import pytest

from search_broker import Broker
from tests.fakes import Fake, broker_of
from tests.support.patience import long_deadline  # noqa: F401
from tests.support.sidecar import sidecar
from tests.support.stub import Stub

ACME, GLOBEX = {"tenant": "acme"}, {"tenant": "globex"}


@pytest.fixture(scope="module")
async def inner(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nesting")
    backends = {
        name: {"type": "local-keyword", "path": str(folder / name), "corpus": name}
        for name in ("shop", "help")
    }
    async with Broker.from_dict({"backends": backends}) as writer:
        for corpus, scope, count in (("shop", ACME, 70), ("help", ACME, 8), ("shop", GLOBEX, 9)):
            documents = [{"id": n, "text": f"pump {corpus}", "odd": n % 2} for n in range(count)]
            await writer.upsert(documents, scope=scope, corpus=corpus)
    server = {"scope_headers": {"tenant": "X-Tenant"}, "max_limit": 500}
    async with sidecar(folder, {"backends": backends, "server": server, "timeout": "20s"}) as up:
        url = f"{up.url}/v1/search"
        yield {"type": "http", "url": url, "filters": True, "scope_headers": {"tenant": "X-Tenant"}}


@pytest.mark.parametrize("method", ["GET", "POST"])
async def test_counts_come_through_within_the_scope_and_the_filter(inner, method):
    async with broker_of(europe=inner | {"method": method}) as outer:
        whole = await outer.search("pump", scope=ACME, total=True, facets=["odd", "tenant"])
        odd = await outer.search("pump", scope=GLOBEX, filter={"odd": 1}, total=True)
    assert (whole.total.value, odd.total.value, whole.degraded) == (78, 4, False)
    assert whole.to_dict()["facets"] == {
        "odd": [{"value": 0, "count": 39}, {"value": 1, "count": 39}],
        "tenant": [{"value": "acme", "count": 78}],
    }


async def test_a_count_that_is_refused_costs_no_hits(inner):
    async with broker_of(europe=inner) as outer:
        response = await outer.search("pump", scope=ACME, facets=["odd"], facet_limit=501)
    assert (len(response.hits), response.facets) == (10, {})
    assert response.stages["count"].reason == "europe: it refused to count"


async def test_equal_ids_of_two_inner_corpora_are_two_hits(inner):
    async with broker_of(europe=inner) as outer:
        hits = (await outer.search("pump", scope=ACME, limit=20)).hits
    assert {hit.fields["text"] for hit in hits if hit.id == "0"} == {"pump shop", "pump help"}
    async with broker_of(
        europe=inner | {"corpus": "help"},
        own={"adapter": Fake("0", enforces_filters=True), "corpus": "help"},
    ) as outer:
        best = (await outer.search("pump", scope=ACME)).hits[0]
    assert (best.fields["text"], list(best.sources)) == ("pump help", ["europe", "own"])


@pytest.mark.parametrize("path", ["/search", "/v1/search"])
async def test_another_service_is_sent_no_new_key(path):
    async with (
        Stub({"hits": [{"id": "a"}], "total": {"value": 1, "is_exact": True}}) as service,
        broker_of(other={"type": "http", "url": service.url + path}) as outer,
    ):
        for _ in range(2):
            response = await outer.search("q", total=True, facets=["a"])
    assert [set(each.json) for each in service.requests] == [{"query", "limit"}] * 2
    assert (response.total, response.backends["other"].status) == (None, "ok")


async def test_what_an_inner_broker_could_not_count_is_absent_and_its_list_is_whole():
    reason = "only the first 1 values of 'a' could be counted"
    values = [{"value": "x", "count": 5}]
    answer = {
        "hits": [{"id": "7"}, {"id": "7"}],
        "degraded": True,
        "backends": {"k": {"status": "ok", "took_ms": 1}},
        "stages": {"count": {"status": "partial", "reason": reason, "took_ms": 1}},
        "total": {"value": 9, "is_exact": True},
        "facets": {"a": values, "b": values},
    }
    async with (
        Stub(answer) as service,
        broker_of(inner={"type": "http", "url": service.url, "counts": True}) as outer,
    ):
        response = await outer.search("q", total=True, facets=["a", "b"])
    assert (response.total.is_exact, list(response.facets)) == (True, ["b"])
    assert (response.backends["inner"].status, len(response.hits)) == ("ok", 2)
    assert reason in response.stages["count"].reason


async def test_a_backend_whose_hits_are_verified_does_not_count(inner):
    async with broker_of(europe=inner | {"filters": "verify"}) as outer:
        response = await outer.search("pump", scope=ACME, filter={"odd": 1}, total=True)
    assert (response.total, response.stages["count"].status) == (None, "skipped")
