"""A collection or a database for each tenant, on a real MongoDB."""

import pytest

from tests.fakes import broker_of, ids
from tests.support.tenants import TenantsOfAnEngine


class TestTenants(TenantsOfAnEngine):
    key, counts = "collection", False

    @pytest.fixture
    def make(self, fill):
        return lambda name, documents: fill([d | {"_id": d["id"]} for d in documents], name=name)


async def test_a_database_for_each_tenant(database, fill):
    for tenant in "ab":
        docs = database.client[f"app-{tenant}"]["docs"]
        docs.create_index([("text", "text")])
        docs.insert_one({"_id": tenant, "text": "pump"})
    names = {"database": "app-{scope.tenant}", "collection": "docs", "scope_filter": False}
    async with broker_of(docs=fill([]) | names) as broker:
        for tenant in "ab":
            assert ids(await broker.search("pump", scope={"tenant": tenant})) == [tenant]
