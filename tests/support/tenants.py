"""What every engine must do with an index for each tenant."""

import asyncio
import inspect

import pytest

from search_broker import InvalidQuery, SearchFailed, WriteFailed
from search_broker.diagnosis.run import check
from search_broker.settings.load import load_dict
from tests.fakes import broker_of, ids
from tests.support.embedding_service import EmbeddingService

# One is the start of another, and one is a number.
TENANTS = ("a", "a-b", "42")


def documents_of(tenant):
    return [
        {"id": "own", "text": f"pump of {tenant}", "tenant": tenant, "team": "red"},
        {"id": "stray", "text": f"pump of {tenant}", "tenant": "other", "team": "red"},
        {"id": "bare", "text": f"pump of {tenant}", "team": "blue"},
    ]


class _WithAnEmbedder:
    @pytest.fixture
    async def service(self):
        async with EmbeddingService() as service:
            yield service


class TenantsOfAnEngine(_WithAnEmbedder):
    """A subclass gives `plain`, a backend that can be written, or else overrides `make`."""

    key, counts = "index", True

    @pytest.fixture
    def make(self, plain, service):
        async def make(name, documents):
            async with broker_of(service.settings(), docs=plain | {self.key: name}) as broker:
                await broker.upsert(documents)
            return plain

        return make

    @pytest.fixture
    async def backend(self, make, unique_name):
        for tenant in TENANTS:
            section = make(f"{unique_name}-{tenant}", documents_of(tenant))
            section = await section if inspect.isawaitable(section) else section
        return section | {self.key: unique_name + "-{scope.tenant}"}

    async def test_an_index_for_each_tenant(self, backend, unique_name, service):
        """One test, since indexes are slow to make."""
        settings = {"timeout": "60s", **service.settings()}
        await self.no_hit_crosses_over(broker_of(settings, docs=backend | {"cache": True}))
        await self.missing(broker_of(settings, docs=backend), unique_name)
        await self.unfiltered(broker_of(settings, docs=backend | {"scope_filter": False}))
        for tenant, problems in (("a", []), ("nobody", [f"backends.docs.{self.key}"])):
            found = await check(
                load_dict(settings | {"backends": {"docs": backend}}), scope={"tenant": tenant}
            )
            assert [each.key for each in found if each.level == "problem"] == problems, found

    async def no_hit_crosses_over(self, broker):
        async def search(tenant):
            response = await broker.search("pump", scope={"tenant": tenant}, total=True)
            assert [(hit.id, hit.fields["text"]) for hit in response.hits] == [
                ("own", f"pump of {tenant}")
            ]
            assert (response.total and response.total.value) == (1 if self.counts else None)

        async with broker:
            await asyncio.gather(*map(search, TENANTS * 10))
            assert ids(await broker.search("pump", scope={"tenant": ["42", 42]})) == ["own"]

    async def missing(self, broker, prefix):
        async with broker:
            for _ in range(12):
                with pytest.raises(SearchFailed, match=f"'{prefix}-nobody'") as failed:
                    await broker.search("pump", scope={"tenant": "nobody"})
                assert f"{prefix}-a" not in repr(failed.value.backends)
            [replica] = broker._components.backends["docs"].guard.replicas
            assert not replica.breaker.is_suspect
            # The engine takes the longest name that the broker does.
            for length in range(400, 0, -1):
                with pytest.raises((InvalidQuery, SearchFailed)) as failed:
                    await broker.search("pump", scope={"tenant": "x" * length})
                if failed.type is SearchFailed:
                    break
            assert f"'{prefix}-{'x' * 30}" in str(failed.value)

    async def unfiltered(self, broker):
        async with broker:
            for tenant in TENANTS:
                hits = (await broker.search("pump", scope={"tenant": tenant})).hits
                assert [hit.fields["text"] for hit in hits] == [f"pump of {tenant}"] * 3
            red = await broker.search("pump", scope={"tenant": "a", "team": "red"})
            assert sorted(ids(red)) == ["own", "stray"]


class TenantsThatWrite(_WithAnEmbedder):
    """`keyword` and `semantic` are backends whose names have {scope.tenant}."""

    async def test_a_first_write_makes_the_index_and_no_step_leaves_it(
        self, keyword, semantic, service
    ):
        async def live(tenant):
            scope, texts = (
                {"tenant": tenant},
                [f"{word} {tenant}" for word in ("pump", "fan", "ox")],
            )
            with pytest.raises(SearchFailed, match=f"-{tenant}'"):
                await broker.search("pump", scope=scope)
            assert await broker.get(["f#0"], scope=scope) == []
            chunks = [{"id": f"f#{n}", "parent": "f", "text": t} for n, t in enumerate(texts)]
            await broker.upsert(chunks, scope=scope)
            options = {"scope": scope, "limit": 1, "feedback": True, "neighbours": 1}
            response = await broker.search(texts[0], **options, facets=["tenant"])
            assert not response.degraded, response
            assert response.stages["feedback"].count
            assert ("fetch" in response.stages) == bool(late)
            [hit] = response.hits
            assert [each.fields["text"] for each in (hit, *hit.neighbours)] == texts[:2]
            assert [each.value for each in response.facets["tenant"]] == [tenant]
            assert (await broker.delete(["f#1"], scope=scope)).count == 1
            left = await broker.get(["f#0", "f#1", "f#2"], scope=scope)
            assert [each.fields["text"] for each in left] == texts[::2]

        late = {} if keyword["type"] == "postgres" else {"late_fetch": True}
        backends = {"keyword": keyword | late, "semantic": semantic | late}
        async with broker_of(service.settings(), **backends) as broker:
            await asyncio.gather(*(live(f"t{n}") for n in range(6)))
            for scope in (None, {"tenant": "T0"}):
                with pytest.raises(InvalidQuery, match="names the index"):
                    await broker.upsert([{"id": "1", "text": "x", "tenant": "t0"}], scope=scope)

    async def test_each_index_has_its_own_verdict_on_the_model(self, semantic, service):
        for service.weights in ("old", "new"):
            async with broker_of(service.settings(), semantic=semantic) as broker:
                await broker.upsert(
                    [{"id": "1", "text": "pump"}], scope={"tenant": service.weights}
                )
        async with broker_of(service.settings(), semantic=semantic) as broker:
            with pytest.raises(WriteFailed, match="is not the model"):
                await broker.upsert([{"id": "2", "text": "fan"}], scope={"tenant": "old"})
            with pytest.raises(SearchFailed, match="is not the model"):
                async with asyncio.timeout(30):  # A search waits only briefly for the verdict.
                    while True:
                        await broker.search("pump", scope={"tenant": "old"})
            assert ids(await broker.search("pump", scope={"tenant": "new"})) == ["1"]
