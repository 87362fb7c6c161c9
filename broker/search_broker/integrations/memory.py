"""`remember` and `forget`: what a model may write, inside a scope that it cannot change."""

import secrets
from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import Meta, Struct

from search_broker.broker import Broker
from search_broker.model.errors import InvalidQuery, WriteFailed
from search_broker.model.filter_syntax import parse_scope
from search_broker.model.keys import spelling

REMEMBER_HELP = (
    "Store one note, which `search` finds from then on, and return its id. Keep each note short "
    "and able to stand alone. To correct a note, pass its id."
)
FORGET_HELP = (
    "Delete documents for good, by the ids that `search` or `remember` gave. Returns how many "
    "were deleted: an unknown id is no error."
)

_Id = Annotated[str, Meta(min_length=1)]
_Plain = str | int | float | bool


class Remember(Struct, forbid_unknown_fields=True):
    text: Annotated[str, Meta(min_length=1, max_length=100_000, description="What to remember.")]
    id: Annotated[
        _Id | None,
        Meta(description="Replaces the whole document that has it. Leave it out for a new note."),
    ] = None
    title: Annotated[
        Annotated[str, Meta(max_length=1000)] | None, Meta(description="A short heading.")
    ] = None
    fields: Annotated[
        dict[str, _Plain | list[_Plain]],
        Meta(max_length=32, description='Values to filter on, such as {"topic": "travel"}.'),
    ] = {}


class Forget(Struct, forbid_unknown_fields=True):
    ids: Annotated[list[_Id], Meta(min_length=1, max_length=100, description="What to delete.")]
    corpus: Annotated[
        str | None, Meta(description="The `corpus` that `search` gave with the ids, if any.")
    ] = None


class Memory:
    def __init__(self, broker: Broker, scope: Mapping[str, Any] | None, corpus: str | None) -> None:
        self._broker, self._corpus = broker, corpus
        self._scope = {} if scope is None else parse_scope(scope)

    async def open(self) -> None:
        """Refuse what would make every write fail, and create the stores that are missing."""
        for field, values in self._scope.items():
            if len(set(map(spelling, values))) != 1:
                raise InvalidQuery(f"--writable needs a scope with one value for {field!r}")
        if names := self._broker.needs_vectors_for:
            raise InvalidQuery(f"--writable needs an `embedder` for the backend {names[0]!r}")
        await self._broker.upsert([], scope=self._scope, corpus=self._corpus)

    async def remember(self, asked: Remember) -> dict[str, Any]:
        if own := asked.fields.keys() & {"id", "title", "text"}:
            raise InvalidQuery(f"{min(own)} is an argument of its own, not one of fields")
        if not asked.text.strip():
            raise InvalidQuery("text is blank")
        id = asked.id or secrets.token_hex(8)
        document = {**asked.fields, "id": id, "text": asked.text}
        if asked.title:
            document["title"] = asked.title
        try:
            await self._broker.upsert([document], scope=self._scope, corpus=self._corpus)
        except WriteFailed as error:
            # Under a new id, the backends that did take it would have it twice.
            error.add_note(f"Repeat the call with the id {id!r} to finish it.")
            raise
        return {"id": id}

    async def forget(self, asked: Forget) -> dict[str, Any]:
        # Another corpus's id may name an unrelated document here.
        own = {
            each.corpus_name
            for each in self._broker.settings.backends.values()
            if self._corpus in (each.corpus_name, each.id_prefix)
        }
        if self._corpus is not None and asked.corpus not in (None, *own):
            raise InvalidQuery(f"only documents of {self._corpus!r} can be deleted")
        corpus = asked.corpus if self._corpus is None else self._corpus
        response = await self._broker.delete(asked.ids, scope=self._scope, corpus=corpus)
        return {"deleted": response.count}
