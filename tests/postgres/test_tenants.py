"""A table or a schema for each tenant, on a real PostgreSQL."""

import asyncio

import pytest

from search_broker import InvalidQuery
from tests.fakes import broker_of, ids
from tests.support.patience import long_deadline  # noqa: F401
from tests.support.tenants import TenantsOfAnEngine, TenantsThatWrite


class TestTenants(TenantsOfAnEngine, TenantsThatWrite):
    key = "table"

    @pytest.fixture
    def plain(self, section):
        return section()

    @pytest.fixture
    def keyword(self, section, table):
        return section(table=table + "-{scope.tenant}")

    @pytest.fixture
    def semantic(self, keyword):
        return keyword | {"embedder": "e"}


async def test_a_schema_for_each_tenant_on_the_same_few_connections(sql, url, table):
    tenants = [f"{table}_{n}" for n in range(12)]
    for tenant in tenants:
        await sql.execute(f"""CREATE SCHEMA {tenant};
            CREATE TABLE {tenant}.docs AS SELECT '{tenant}' AS id, 'pump' AS text""")
    backend = {"type": "postgres", "url": f"{url}?application_name={table}", "max_connections": 2}
    backend |= {"table": "{scope.tenant}.docs", "scope_filter": False}
    async with broker_of(docs=backend) as broker:
        found = await asyncio.gather(*(broker.search("pump", scope={"tenant": t}) for t in tenants))
        assert list(map(ids, found)) == [[tenant] for tenant in tenants]
        count = "SELECT count(*) FROM pg_stat_activity WHERE application_name = $1"
        assert await sql.fetchval(count, table) <= 2
        with pytest.raises(InvalidQuery, match="one of PostgreSQL's own"):
            await broker.search("pump", scope={"tenant": "pg_catalog"})
