"""One search as every step sees it. All of a call's time limits are worked out here."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Mapping
from typing import TYPE_CHECKING, Self

from msgspec import Struct
from msgspec.structs import replace

from search_broker.model.clock import now
from search_broker.model.contracts import Vector
from search_broker.model.filter_syntax import Scope
from search_broker.model.filters import And, Filter
from search_broker.model.keys import owner_of, spelling
from search_broker.ranking.paging import Cursor
from search_broker.resilience.outcome import CallLimits
from search_broker.search.arguments import SearchArguments
from search_broker.search.federation.layout import Layout
from search_broker.telemetry.observer import Observer

if TYPE_CHECKING:
    from search_broker.search.stages.plan import Plan
    from search_broker.settings.schema import BrokerSettings
    from search_broker.settings.services import ServiceSettings

# Work is counted in documents loaded. Ranking one costs half as much, and highlighting twice.
_ORDINARY_WORK = 200
_WORK_A_PLACE = 40
_CANDIDATES_AT_ONCE = 1700


def cost_of(work: int) -> int:
    return 1 + max(work - _ORDINARY_WORK, 0) // _WORK_A_PLACE


def tenant_of(scope: Scope, required: Collection[str]) -> Hashable:
    """Whose share of the broker a call uses. A narrower scope does not earn another share."""
    return tuple([(name, frozenset(scope[name])) for name in required or sorted(scope)])


class SearchContext(Struct, frozen=True, kw_only=True):
    """The checked arguments, with the settings filling in for those that were left out."""

    arguments: SearchArguments
    settings: BrokerSettings
    layout: Layout
    observer: Observer
    plan: Plan
    text: str
    variants: tuple[str, ...]
    filter: Filter | None
    filters: Mapping[str, Filter]
    """The further filters of single corpora."""
    caps: Mapping[str, int]
    """The most hits of a page that each of these corpora may take."""
    counters: frozenset[str]
    """The backends that are to count."""
    scope: Scope
    vectors: Mapping[str, Vector]
    """The caller's own vectors, by backend."""
    weights: Mapping[str, float]
    """The backends to ask, in configuration order."""
    method: str
    k: float
    group_by: str | None
    highlight: bool
    cursor: Cursor
    fields: tuple[str, ...] | None
    loaded_fields: tuple[str, ...] | None
    """`fields`, and those that the stages read."""
    window: int
    """How many hits will need their fields: the page, or the widest stage's window."""
    timeout: float
    arrived: float = 0.0
    started: float = 0.0
    """When it was admitted, or when the present step began."""
    deadline: float = 0.0
    """On the clock of `anyio.current_time()`."""
    bypass_breaker: bool = False
    is_repeat: bool = False
    is_streamed: bool = False

    @property
    def depth(self) -> int:
        return self.cursor.depth

    @property
    def time_left(self) -> float:
        return self.deadline - now()

    @property
    def calls_at_once(self) -> int:
        """Deep lists are asked for in turn, so that one search cannot take all of an engine."""
        return max(_CANDIDATES_AT_ONCE // self.depth, 1)

    def filter_of(self, corpus: str) -> Filter | None:
        own = self.filters.get(corpus)
        return And((self.filter, own)) if self.filter and own else own or self.filter

    def cost(self) -> int:
        """How many places it is worth. Anything near the configured depth is worth one."""
        ranked = sum([self.depth + len(text) // 10 for text in (self.text, *self.variants)])
        loaded = self.arguments.limit * (1 + 2 * self.highlight + 2 * self.arguments.neighbours)
        counted = len(self.arguments.facets or ()) * (
            _WORK_A_PLACE + self.arguments.facet_limit // 10
        )
        if self.is_streamed:  # Each backend brings a response.
            loaded *= len(self.weights)
        if self.arguments.boost or self.arguments.diversity:  # They read every hit.
            loaded += self.depth
        return cost_of(loaded + counted + ranked // 2 - self.settings.depth)

    def owner(self) -> str:
        """That of the documents which were written in the tenant's scope."""
        names = self.settings.scope.required or self.scope
        values = {name: set(map(spelling, self.scope.get(name, ()))) for name in names}
        return owner_of({name: each.pop() for name, each in values.items() if len(each) == 1})

    def admitted(self, arrived: float) -> Self:
        """Waiting counts against a caller's timeout. The configured one starts after admission."""
        started = now()
        origin = started if self.arguments.timeout is None else arrived
        return replace(self, arrived=arrived, started=started, deadline=origin + self.timeout)

    def next_step(self, timeout: float | None = None) -> Self:
        """For a step that starts now. Each service's own timeout starts afresh."""
        started = now()
        deadline = self.deadline if timeout is None else min(self.deadline, started + timeout)
        return replace(self, started=started, deadline=deadline)

    def limits(self, service: ServiceSettings, is_required: bool = False) -> CallLimits:
        own, configured = service.timeout or math.inf, self.settings.timeout
        return CallLimits(
            min(self.deadline, self.started + own),
            min(configured, own),
            self.bypass_breaker or is_required,
            self.is_repeat,
        )

    def timeout_of(self, service: ServiceSettings) -> float:
        return min(self.timeout, service.timeout or math.inf)

    def shared_timeout_of(self, service: ServiceSettings) -> float:
        """How long a call can run that searches with more time may come to share."""
        return min(max(self.timeout, self.settings.timeout), service.timeout or math.inf)
