import pytest

from search_broker.testing.contract import AdapterContract
from search_broker.testing.corpus import write_corpus
from search_broker.testing.store_contract import StoreContract

each_search = pytest.fixture(params=[{}, {"vector_field": "embedding"}], ids=["text", "vector"])


class TestOurTable(AdapterContract):
    @each_search
    async def adapter(self, request, connect, sql):
        await write_corpus(adapter := connect(**request.param))
        return adapter

    @pytest.fixture
    def broken(self, connect):
        return connect(table="missing")


class TestUsersTable(AdapterContract):
    @each_search
    async def adapter(self, request, connect, sql, table):
        await sql.execute(f"""CREATE TABLE {table} (name varchar(9) PRIMARY KEY, text text,
            tenant text, year int, tags text[], day date, embedding vector(2))""")
        await write_corpus(connect(writable=True, **request.param))
        return connect(**request.param)

    @pytest.fixture
    def broken(self, connect, url):
        return connect(url=url + "_missing")


class TestStore(StoreContract):
    @each_search
    def adapter(self, request, connect, sql):
        return connect(**request.param)
