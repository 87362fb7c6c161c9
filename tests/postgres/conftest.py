import uuid
from contextlib import AsyncExitStack, ExitStack

import asyncpg
import pytest

from search_broker_adapters.postgres import PostgresAdapter
from tests.support.conda import Unavailable, skip_outside_ci
from tests.support.postgres import private_postgres


@pytest.fixture(scope="session")
def url():
    with ExitStack() as stack:
        try:
            yield stack.enter_context(private_postgres())
        except Unavailable as reason:
            skip_outside_ci(reason)


@pytest.fixture
def table():
    return f"t{uuid.uuid4().hex[:8]}"


@pytest.fixture
async def sql(url):
    """The user's own connection. As on Supabase, pgvector is not on the broker's search path."""
    connection = await asyncpg.connect(url)
    await connection.execute(
        "CREATE SCHEMA IF NOT EXISTS extensions; SET search_path = public, extensions;"
        "CREATE EXTENSION IF NOT EXISTS vector SCHEMA extensions"
    )
    yield connection
    await connection.close()


@pytest.fixture
def section(url, table):
    return lambda **more: {"type": "postgres", "url": url, "table": table} | more


@pytest.fixture
async def connect(section):
    """Makes adapters, and closes them."""
    async with AsyncExitStack() as stack:

        def make(**more):
            adapter = PostgresAdapter(PostgresAdapter.Settings(**section(**more)))
            stack.push_async_callback(adapter.aclose)
            return adapter

        yield make
