"""What one backend keeps for each tenant, where each has an index of its own."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar
from weakref import WeakValueDictionary

from search_broker.model.errors import InvalidQuery
from search_broker.model.filter_syntax import Scope
from search_broker.model.index_names import value_in_name

if TYPE_CHECKING:
    from search_broker.settings.services import BackendSettings

T = TypeVar("T")

# One that was forgotten only has to read its mapping again.
MOST_KEPT = 1000


class NamesNoIndex(InvalidQuery):
    """The scope cannot fill in a backend's name."""


class Tenant(NamedTuple):
    values: Mapping[str, str]
    """Those of the scope's fields that name its index."""
    names: Mapping[str, str]
    """The settings that they fill in."""


class Tenants(Generic[T]):
    def __init__(self, name: str, settings: BackendSettings, make: Callable[[Tenant], T]) -> None:
        self._name, self._settings, self._make = name, settings, make
        self._fields = settings.named_by()
        self._recent: OrderedDict[tuple[str, ...], T] = OrderedDict()
        # One that is still in use gets no twin, whose cache would not hear of its writes.
        self._alive: WeakValueDictionary[tuple[str, ...], T] = WeakValueDictionary()

    def alive(self) -> list[T]:
        return list(self._alive.values())

    def of(self, scope: Scope) -> T:
        try:
            key = tuple([value_in_name(scope, field) for field in self._fields])
        except InvalidQuery as error:
            raise NamesNoIndex(f"{error}: it names the index of backend {self._name!r}") from None
        if (found := self._alive.get(key)) is None:
            found = self._alive[key] = self._make(
                self._tenant(dict(zip(self._fields, key, strict=True)))
            )
        self._recent[key] = found
        self._recent.move_to_end(key)
        if len(self._recent) > MOST_KEPT:
            self._recent.popitem(last=False)
        return found

    def _tenant(self, values: Mapping[str, str]) -> Tenant:
        try:
            return Tenant(values, self._settings.names_for(values))
        except ValueError as error:
            whose = f"the index name that it gives backend {self._name!r}"
            raise NamesNoIndex(f"scope: {whose} {error}") from None
