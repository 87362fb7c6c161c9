"""The contract of a step between fusion and the page."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from search_broker.model.contracts import Plugin
from search_broker.search.context import SearchContext
from search_broker.search.outcome import Outcome
from search_broker.search.results import ResultSet
from search_broker.settings.stages import StageSettings


class Stage(Plugin, ABC):
    """Reorders or drops hits. If it fails or is late, the order before it stands."""

    Settings: ClassVar[type[Any]] = StageSettings

    window: int | None = None
    """How many of the best hits it reads, or None for all. They are filled before it runs."""
    fields: Sequence[str] | None = None
    """The fields that it reads, or None for all."""
    is_instant = False
    """It calls no service and takes next to no time, so streamed responses get it too, and so
    does a search whose time is up."""
    ranks = True
    """If not, hits do not list it in their `stages`."""

    def __init__(self, settings: Any = None) -> None:
        self.settings = settings

    def applies_to(self, results: ResultSet, context: SearchContext) -> bool:
        """If not, it is neither run nor reported."""
        return True

    @abstractmethod
    async def apply(self, results: ResultSet, context: SearchContext) -> Outcome | None:
        """Assign to `results.keys`. An `Outcome` reports work that was done only in part."""
