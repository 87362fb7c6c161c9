"""BM25 on SQLite: CREATE VIRTUAL TABLE docs USING fts5(id UNINDEXED, text, json UNINDEXED)"""

import json
import sqlite3
from contextlib import closing
from itertools import islice

from anyio import to_thread

from search_broker import plugin

SQL = "SELECT id, -rank, json FROM docs WHERE docs MATCH ? ORDER BY rank"


class SqliteSettings(plugin.BackendSettings):
    path: plugin.ConfigPath
    """The database file."""


class SqliteAdapter(plugin.Adapter):
    Settings = SqliteSettings
    enforces_filters = True

    def __init__(self, settings: SqliteSettings) -> None:
        self._uri = f"{settings.path.absolute().as_uri()}?mode=ro"

    async def search(self, query: plugin.BackendQuery) -> plugin.CandidateList:
        try:
            # Unless the thread may be abandoned, the search would wait past its deadline for it.
            found = await to_thread.run_sync(self._rank, query, abandon_on_cancel=True)
        except sqlite3.Error as error:
            raise plugin.BackendError("the database cannot be read", detail=str(error)) from None
        return plugin.CandidateList(found)

    def _rank(self, query: plugin.BackendQuery) -> list[plugin.Candidate]:
        # In quotes, a word is never an operator.
        words = query.text.replace('"', " ").replace("\0", " ").split()
        any_word = '"' + '" OR "'.join(words) + '"'
        with closing(sqlite3.connect(self._uri, uri=True)) as database:
            rows = database.execute(SQL, [any_word])
            hits = (plugin.Candidate(id, score, json.loads(fields)) for id, score, fields in rows)
            kept = (h for h in hits if not query.filter or plugin.matches(query.filter, h.fields))
            return list(islice(kept, query.limit))
