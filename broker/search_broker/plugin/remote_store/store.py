"""A store on a server, where others may create, change or delete the index at any time."""

import math
from abc import abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import aclosing, suppress
from typing import Generic, TypeVar

from msgspec.structs import replace

from search_broker.model.clock import now
from search_broker.model.errors import BackendError, Fault
from search_broker.model.keys import split_key
from search_broker.model.paths import value_at
from search_broker.model.writing import FieldKind, Plan, Record, Selection, Store
from search_broker.plugin.remote_store.marks import refusal
from search_broker.plugin.remote_store.requests import PAGE
from search_broker.settings.services import BackendSettings

D = TypeVar("D")
Step = Callable[[], Awaitable[object]]

_MAX_AGE = 5.0
# Create the index, complete it, see that it is done; and once more if another writer interfered.
_MAX_ROUNDS = 6
_LISTS = ("keys", "ids", "files", "origins")


class RemoteStore(Store, Generic[D]):
    """`D` is the server's description of the index.

    A recent one may show that nothing needs doing. A refusal or a change goes by a fresh one.
    """

    def __init__(self, settings: BackendSettings, on_change: Callable[[], None]) -> None:
        self._id_path = settings.naming().stored_id(settings.id_field)
        self._on_change = on_change
        self._renames = bool(settings.field_map or getattr(settings, "layout", None))
        self._plan = Plan(kinds={})
        self._description: D | None = None
        self._described_at = -math.inf

    @abstractmethod
    async def _describe(self) -> D | None:
        """None if there is no index."""

    @abstractmethod
    def _require_usable_settings(self) -> None: ...

    @abstractmethod
    def _steps(self, description: D | None, plan: Plan) -> list[Step]:
        """What the index needs before it can take the plan, or a refusal."""

    @abstractmethod
    def _kinds(self, description: D) -> Mapping[str, FieldKind]: ...

    @abstractmethod
    def _is_ours(self, description: D) -> bool: ...

    @abstractmethod
    def _pages(
        self, selection: Selection, fields: bool, vectors: bool
    ) -> AsyncGenerator[list[Record], None]:
        """The records that meet the filter and the first list, which is short, among others."""

    @abstractmethod
    async def _send(
        self, description: D, records: Sequence[Record], deleted: Sequence[str]
    ) -> None: ...

    async def check(self, plan: Plan) -> None:
        await self._needed(plan)

    async def begin(self, plan: Plan) -> None:
        await self._prepare(plan)
        self._plan = plan

    async def kinds(self) -> Mapping[str, FieldKind]:
        description = await self._recent()
        return {} if description is None else self._kinds(description)

    async def find(
        self, selection: Selection, *, fields: bool = True, vectors: bool = False
    ) -> AsyncGenerator[Sequence[Record], None]:
        lists = {name: set(v) for name in _LISTS if (v := getattr(selection, name)) is not None}
        if not all(lists.values()):
            return
        fields = fields or bool(selection.filter or (selection.ids and self._id_path))
        for part in _parts(selection):
            # Parts that match loosely must not both return a record.
            wanted = lists | {name: set(v) for name in _LISTS if (v := getattr(part, name))}
            async with aclosing(self._pages(part, fields, vectors)) as pages:
                async for page in pages:
                    if kept := [record for record in page if self._is_listed(record, wanted)]:
                        yield kept

    async def apply(self, records: Sequence[Record], deleted: Sequence[str]) -> None:
        if not (records or deleted):
            return
        # Only a look shows that the index has been deleted or remade since `begin`.
        self._described_at = -math.inf
        await (self._prepare(self._plan) if records else self._needed(Plan(kinds={})))
        if (description := self._description) is None:
            if records:
                raise BackendError("the index was deleted during the write", Fault.UNAVAILABLE)
            return
        if self._id_path and not self._is_ours(description):
            deleted = list({*deleted, *await self._twins(records)})
        await self._send(description, records, deleted)

    async def _fresh(self) -> D | None:
        previous, self._description = self._description, await self._describe()
        self._described_at = now()
        if self._has_changed(previous, self._description):
            self._on_change()
        return self._description

    def _has_changed(self, old: D | None, new: D | None) -> bool:
        return old != new

    def _is_recent(self) -> bool:
        return now() - self._described_at <= _MAX_AGE

    async def _recent(self) -> D | None:
        return self._description if self._is_recent() else await self._fresh()

    async def _needed(self, plan: Plan) -> list[Step]:
        self._require_usable_settings()
        if self._renames:
            raise refusal(
                "`layout` and `field_map` are for indexes that something else writes, and fields "
                "are stored under their own names: remove them, or leave this backend out"
            )
        with suppress(BackendError):
            if self._is_recent() and not self._steps(self._description, plan):
                return []
        return self._steps(await self._fresh(), plan)

    async def _prepare(self, plan: Plan) -> None:
        for _ in range(_MAX_ROUNDS):
            if not (steps := await self._needed(plan)):
                return
            for step in steps:
                await step()
        raise BackendError("the index did not keep the changes to its fields", Fault.UNAVAILABLE)

    async def _twins(self, records: Sequence[Record]) -> list[str]:
        """The keys under which something else has stored these records' ids."""
        keys = {record.id for record in records}
        async with aclosing(self.find(Selection(keys=list(keys)))) as pages:
            async for page in pages:
                for stored in page:
                    if (id := self._id_of(stored)) not in (None, split_key(stored.id)[0]):
                        raise refusal(
                            f"{stored.id!r} is the engine's own id for document {id!r}, which "
                            "this write would replace: choose another id"
                        )
        unscoped = [key for key in keys if not split_key(key)[1]]
        return [
            stored.id
            async for page in self.find(Selection(ids=unscoped))
            for stored in page
            if stored.id not in keys and not split_key(stored.id)[1]
        ]

    def _id_of(self, record: Record) -> str | None:
        if self._id_path is None:
            return split_key(record.id)[0]
        value = value_at(record.fields, self._id_path)
        return str(value) if type(value) in (str, int) else None

    def _is_listed(self, record: Record, lists: Mapping[str, set[str]]) -> bool:
        values = {
            "keys": record.id,
            "ids": self._id_of(record),
            "files": record.chunk_of and record.chunk_of[0],
            "origins": record.origin,
        }
        return all(values[name] in wanted for name, wanted in lists.items())


def _parts(selection: Selection) -> Iterator[Selection]:
    """The filter with a piece of the most selective list. The others are applied afterwards."""
    rest = Selection(filter=selection.filter)
    for name in _LISTS:
        if values := list(dict.fromkeys(getattr(selection, name) or ())):
            for start in range(0, len(values), PAGE):
                yield replace(rest, **{name: values[start : start + PAGE]})
            return
    yield rest
