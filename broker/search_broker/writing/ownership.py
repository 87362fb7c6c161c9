"""Which stored documents a write may replace or delete. None ever reaches into another scope."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from search_broker.model.errors import InvalidQuery
from search_broker.model.filter_syntax import Scope
from search_broker.model.keys import owner_of, spelling, split_key
from search_broker.model.writing import Record, Selection
from search_broker.writing.records import values_of


class Held(Struct, eq=False):
    """A stored document. In an index that something else wrote, several can have one id."""

    id: str
    record: Record
    backend: str | None = None
    """None if it is about to be stored in them all."""

    @property
    def owner(self) -> str:
        return split_key(self.record.id)[1]


class Placement(Struct):
    """Where a record goes."""

    id: str
    """Its key."""
    scope_fields: tuple[str, ...]
    twins: list[Held] = []
    """The same document as it was stored with no scope, which is to go."""
    replaced: list[Held] = []
    """Every stored copy that it takes the place of, twins included."""


def namesakes(records: Sequence[Record], has_id_field: bool) -> list[Selection]:
    """The stored documents that `Placer` must be shown. Keys are the quicker way to them."""
    scoped = [record.id for record in records if record.scope_fields]
    plain = [split_key(key)[0] for key in scoped]
    ids = [record.id for record in records if not record.scope_fields]
    keys = scoped + plain
    if has_id_field:  # A document may have the field, or the key, or both.
        keys, ids = keys + ids, ids + plain
    return [each for each in (Selection(keys=keys), Selection(ids=ids)) if each.keys or each.ids]


class Placer:
    """Places one write after another, each as if those before it had been stored."""

    def __init__(self, stored: Iterable[Held], required: Collection[str]) -> None:
        self._required = required
        self._by_id: dict[str, list[Held]] = defaultdict(list)
        for held in stored:
            self._by_id[held.id].append(held)

    def place(self, records: Sequence[Record], within: Scope) -> list[Placement]:
        """Raises `InvalidQuery`, and forgets the whole write, if any of it is refused."""
        placements = [self._place(record, within) for record in records]
        for record, placement in zip(records, placements, strict=True):
            id, gone = split_key(record.id)[0], self._replaced_by(placement)
            placed = replace(record, id=placement.id, scope_fields=placement.scope_fields)
            self._by_id[id] = [held for held in self._by_id[id] if held not in gone]
            self._by_id[id].append(Held(id, placed))
        return placements

    def _place(self, record: Record, within: Scope) -> Placement:
        id, owner = split_key(record.id)
        known = self._by_id[id]
        placement = Placement(record.id, record.scope_fields)
        if not owner:
            # It belongs to the scope that its fields match: the narrowest, if there are several.
            for held in sorted(known, key=lambda each: len(each.record.scope_fields)):
                if held.owner and belongs(record, held.record):
                    placement = Placement(held.record.id, held.record.scope_fields)
        if placement.scope_fields:
            placement.twins = [h for h in known if not h.owner and belongs(h.record, placement)]
        placement.replaced = self._replaced_by(placement)
        for held in placement.replaced:
            self._require_replaceable(held.record, record, within)
        for field, allowed in within.items():
            if values_of(record.fields, field).isdisjoint(map(spelling, allowed)):
                raise InvalidQuery(f"document {id!r:.60} has no {field!r} that the writer may see")
        return placement

    def _replaced_by(self, placement: Placement) -> list[Held]:
        id, owner = split_key(placement.id)
        return [held for held in self._by_id[id] if held.owner == owner] + placement.twins

    def _require_replaceable(self, old: Record, new: Record, within: Scope) -> None:
        require_unshared(old, within)
        for field in self._required:
            was = values_of(old.fields, field)
            if len(was) == 1 and was.isdisjoint(values_of(new.fields, field)):
                raise InvalidQuery(
                    f"the id {split_key(new.id)[0]!r:.60} is taken by a document of another "
                    f"{field!r}: to keep both, write with a scope; to move it, delete it first"
                )


def require_unshared(record: Record, scope: Scope) -> None:
    for field, allowed in scope.items():
        values = values_of(record.fields, field)
        if not values or not values.issubset(map(spelling, allowed)):
            raise InvalidQuery(
                f"document {split_key(record.id)[0]!r:.60} is shared outside the scope's "
                f"{field!r}, so only a wider scope may change or delete it"
            )


def require_one_owner_each(found: Iterable[tuple[str, str]]) -> None:
    """`found` has the id and the key of each document."""
    owners: dict[str, str] = {}
    for id, key in found:
        if owners.setdefault(id, owner := split_key(key)[1]) != owner:
            raise InvalidQuery(
                f"the id {id!r:.60} has several owners: pass the scope that it was written in, "
                "or delete by a filter"
            )


def belongs(record: Record, scoped: Record | Placement) -> bool:
    """Whether the record's single-valued fields match the scope that owns the other."""
    scope = {}
    for field in scoped.scope_fields:
        if len(values := values_of(record.fields, field)) != 1:
            return False
        scope[field] = values.pop()
    return owner_of(scope) == split_key(scoped.id)[1]
