import json
import sqlite3
from contextlib import closing

import pytest
from search_broker_sqlite import SqliteAdapter, SqliteSettings

from search_broker import Broker
from search_broker.testing.contract import AdapterContract
from search_broker.testing.corpus import RECORDS


class TestSqlite(AdapterContract):
    @pytest.fixture
    def path(self, tmp_path):
        rows = [(each.id, each.fields["text"], json.dumps(each.fields)) for each in RECORDS]
        with closing(sqlite3.connect(tmp_path / "docs.db")) as database, database:
            database.execute(
                "CREATE VIRTUAL TABLE docs USING fts5(id UNINDEXED, text, json UNINDEXED)"
            )
            database.executemany("INSERT INTO docs VALUES (?, ?, ?)", rows)
        return tmp_path / "docs.db"

    @pytest.fixture
    def adapter(self, path):
        return SqliteAdapter(SqliteSettings(type="sqlite", path=path))

    @pytest.fixture
    def broken(self, tmp_path):
        return SqliteAdapter(SqliteSettings(type="sqlite", path=tmp_path / "missing.db"))

    async def test_the_broker_finds_it_by_its_entry_point(self, path):
        settings = {"backends": {"notes": {"type": "sqlite", "path": str(path)}}}
        async with Broker.from_dict(settings) as broker:
            response = await broker.search("fan", scope={"tenant": "acme"})
        assert [hit.id for hit in response.hits] == ["b", "a"]
