"""Running a stage: its fields, span, deadline and report."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import anyio

from search_broker.model.clock import now
from search_broker.model.errors import BackendError
from search_broker.resilience.outcome import contained
from search_broker.search.context import SearchContext
from search_broker.search.moves import Move
from search_broker.search.outcome import Outcome
from search_broker.search.results import ResultSet

if TYPE_CHECKING:
    from search_broker.search.stages.stage import Stage


class StageRunner:
    """`window` and `fields` replace the stage's own."""

    def __init__(
        self,
        name: str,
        stage: Stage,
        timeout: float | None = None,
        window: int | None = None,
        fields: Sequence[str] | None = None,
    ) -> None:
        self.name, self.stage, self._timeout = name, stage, timeout
        self.window = stage.window = stage.window if window is None else window
        self.fields = stage.fields = stage.fields if fields is None else fields

    async def run(self, results: ResultSet, context: SearchContext) -> None:
        if not self.stage.applies_to(results, context):
            return
        before, window = results.keys, results.keys[: self.window]
        # The stage may run to the deadline, so the page that stands without it is filled too.
        page = results.page()
        await results.fill(list(dict.fromkeys([*window, *page])))
        context, order = context.next_step(self._timeout), results.order
        results.keys, results.stage_values = list(before), {}
        outcome, is_applied = Outcome(0, "timeout", "ran out of time"), False
        with context.observer.span(self.name), anyio.CancelScope(deadline=context.deadline):
            try:
                if context.time_left > 0 or self.stage.is_instant:
                    applied = await contained(self._apply(results, context))
                    outcome, is_applied = applied or Outcome(len(window)), True
            except BackendError as error:
                outcome = Outcome.of(error)
        if not is_applied:
            results.keys = before
        elif self.stage.ranks:
            results.moves.append(Move(self.name, order, results.order, results.stage_values))
        report = outcome.report(now() - context.started, context.observer.scrub)
        results.stage_reports[self.name] = report

    async def _apply(self, results: ResultSet, context: SearchContext) -> Outcome | None:
        outcome = await self.stage.apply(results, context)
        results.require_valid_keys()
        return outcome
