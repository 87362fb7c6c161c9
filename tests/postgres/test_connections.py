import asyncio
import sys
import traceback

import pytest

from search_broker import Broker, ConfigError, SearchFailed
from search_broker.plugin import BackendError, BackendQuery, Fault
from tests.support.postgres import until

PUMP = BackendQuery(text="pump", limit=5)


@pytest.fixture
async def stalling(connect, sql, table, url):
    """An adapter whose searches sleep until `sql` unlocks, and a query for its connections."""
    await sql.execute(f"""CREATE VIEW {table} AS SELECT 1 AS id, 'pump' AS text
        FROM pg_sleep(CASE WHEN pg_try_advisory_xact_lock(1) THEN 0 ELSE 40 END);
        SELECT pg_advisory_lock(1)""")
    adapter = connect(url=f"{url}?application_name={table}", max_connections=1)
    return adapter, f"FROM pg_stat_activity WHERE application_name = '{table}'"


async def works(adapter, sql):
    await sql.execute("SELECT pg_advisory_unlock_all()")
    return (await adapter.search(PUMP)).candidates


async def test_a_cancelled_search_cancels_its_statement(stalling, sql):
    adapter, connections = stalling
    search = asyncio.create_task(adapter.search(PUMP))
    await until(sql, f"SELECT wait_event = 'PgSleep' {connections}")
    pid = await sql.fetchval(f"SELECT pid {connections}")
    search.cancel()
    await until(sql, f"SELECT state = 'idle' {connections}")
    assert search.cancelled()
    assert await works(adapter, sql)
    assert await sql.fetchval(f"SELECT array_agg(pid) {connections}") == [pid]


async def test_a_dropped_connection_fails_only_the_search_that_was_on_it(stalling, sql):
    adapter, connections = stalling
    search = asyncio.create_task(adapter.search(PUMP))
    await until(sql, f"SELECT wait_event = 'PgSleep' {connections}")
    await sql.execute(f"SELECT pg_terminate_backend(pid) {connections}")
    with pytest.raises(BackendError) as raised:
        await search
    assert raised.value.fault is Fault.UNAVAILABLE
    assert await works(adapter, sql)
    await sql.execute(f"SELECT pg_terminate_backend(pid, 10000) {connections}")
    assert await works(adapter, sql)
    await adapter.aclose()
    await until(sql, f"SELECT count(*) = 0 {connections}")


async def test_nothing_outlives_a_transaction_so_a_pooler_is_safe(connect, sql, table):
    await sql.execute(f"""CREATE VIEW {table} AS SELECT 1 AS id, 'pump' AS text,
        (SELECT count(*) FROM pg_prepared_statements) AS prepared,
        current_setting('statement_timeout') AS timeout""")
    adapter = connect(max_connections=1)
    soon = BackendQuery(text="pump", limit=5, deadline=asyncio.get_running_loop().time() + 60)
    first, second = [(await adapter.search(query)).candidates[0].fields for query in (soon, PUMP)]
    assert b'"timeout": "0"' not in bytes(first)
    assert b'"timeout": "0", "prepared": 0' in bytes(second)


@pytest.mark.parametrize(
    "password", ["hunter2", "hunter%402", "hunter2/x", "hunter2#x", "x@hunter2", "hunter2?x=y"]
)
async def test_a_password_is_never_shown(section, url, caplog, password):
    caplog.set_level("DEBUG")
    backend = section(url=url.replace("test@", f"nobody:{password}@"))
    with pytest.raises(
        (ConfigError, SearchFailed), match=r"credentials|percent-enc|invalid port"
    ) as raised:
        async with Broker.from_dict({"backends": {"pg": backend}, "timeout": "30s"}) as broker:
            await broker.search("pump")
    assert "hunter" not in "".join(traceback.format_exception(raised.value)) + caplog.text


async def test_a_user_who_may_read_only_some_columns(connect, sql, table, url):
    await sql.execute(f"""CREATE TABLE {table} AS SELECT 1 AS id, 'pump' AS a, 'x' AS secret;
        CREATE USER {table} PASSWORD 'p@ss/word'""")
    url = url.replace("test@", f"{table}:p%40ss%2Fword@").replace("://", "+asyncpg://")
    with pytest.raises(BackendError, match="lacks a privilege"):
        await connect(url=url).search(PUMP)
    await sql.execute(f"GRANT SELECT (id, a) ON {table} TO {table}")
    [hit] = (await connect(url=url).search(PUMP)).candidates
    assert bytes(hit.fields) == b'{"a": "pump", "id": 1}'


def test_a_missing_driver_names_the_extra(section, monkeypatch):
    monkeypatch.setitem(sys.modules, "asyncpg", None)
    with pytest.raises(ConfigError, match=r"search-broker\[postgres\]"):
        Broker.from_dict({"backends": {"pg": section()}})
