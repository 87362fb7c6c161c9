"""Tuning's one pass: a plain search for each query, and then the broker's stages on its lists."""

from collections.abc import Collection, Sequence

from search_broker.evaluation.choices import MODEL_ALONE, Choice, Fusion, Lists, Space, Trial
from search_broker.evaluation.dataset import Dataset, Query
from search_broker.evaluation.retrieval import Options, Outcome, Searcher
from search_broker.model.clock import now
from search_broker.search.arguments import SearchArguments
from search_broker.search.context import SearchContext
from search_broker.search.federation.layout import Layout
from search_broker.search.results import ResultSet
from search_broker.search.stages.feedback import takes_feedback
from search_broker.search.stages.rerank import Rerank
from search_broker.settings.schema import BrokerSettings


def space_of(settings: BrokerSettings) -> Space:
    layout, rerank = Layout(settings.backends), settings.rerank
    firsts = [settings.backends[shards[0]] for shards in layout.lists.values()]
    fusion = Fusion(settings.fusion.method, settings.fusion.k, tuple(b.weight for b in firsts))
    blend = None if rerank is None else MODEL_ALONE if rerank.blend is False else rerank.blend
    return Space(
        Choice(fusion, settings.feedback, blend),
        [each.corpus_name for each in firsts] if len(layout.corpora) > 1 else (),
        any(each.corpus for each in firsts),
        rerank.window if rerank else 0,
        rerank.min_score if rerank else None,
    )


class TrialSearcher(Searcher):
    def __init__(self, settings: BrokerSettings, dataset: Dataset, options: Options) -> None:
        bare = settings.model_copy(update={"boost": [], "diversity": 0, "stages": []})
        super().__init__(bare, dataset, options)
        self.space = space_of(settings)
        self.trials: dict[str, Trial] = {}
        self._components = self.broker.loop_owner.components
        self.tries_feedback = any(map(takes_feedback, self._components.backends.values()))
        # With equal weights, the hits' scores say how any corpora are merged.
        equal = dict.fromkeys(self.layout.lists, 1.0)
        self.overrides = {"feedback": False, "rerank": False, "weights": equal}
        self._notes = []
        if later := [name for name in ("boost", "diversity", "stages") if getattr(settings, name)]:
            self._notes.append(
                f"tuned with {' and '.join(later)} off: confirm a change with `search-broker eval`"
            )

    def findings(self) -> list[str]:
        return self._notes + super().findings()

    async def search(self, query: Query) -> Outcome:
        outcome = await super().search(query)
        trial = self.trials[query.id] = Trial(query.grades, Lists([{}] * len(self.layout.lists)))
        if outcome.fused.took_ms is None:  # The search failed.
            return outcome
        trial.took_ms["search"] = outcome.fused.took_ms
        results = ResultSet(self.answers, self._context(query))
        trial.first = self._lists(results, outcome.scores)
        faults = await self._rerank(query, results, trial, trial.first)
        if self.tries_feedback:
            faults += await self._feed_back(query, trial)
        outcome.faults.extend(dict.fromkeys(faults))
        return outcome

    async def _feed_back(self, query: Query, trial: Trial) -> list[str]:
        results = ResultSet(self.answers, self._context(query))
        faults = await self._run(query, results, {"feedback", "estimate"})
        if faults and not self.space.current.feedback:  # Nobody asked for it, so it may not fail.
            self.tries_feedback = False
            self._notes.append(f"feedback was left out, since it failed ({faults[0]})")
            return []
        if report := results.stage_reports.get("feedback"):
            trial.took_ms["feedback"] = report.took_ms
        placed: dict[str, list[float]] = {}
        for key in sorted(results.scores, key=results.scores.__getitem__, reverse=True):
            placed.setdefault(results.corpus_of(key), []).append(results.scores[key])
        trial.second = self._lists(results, placed)
        return faults + await self._rerank(query, results, trial, trial.second)

    async def _rerank(
        self, query: Query, results: ResultSet, trial: Trial, lists: Lists
    ) -> list[str]:
        """Each pair is scored once, a window at a time. The first is the current settings'."""
        window, stages = self.space.window, [runner.stage for runner in self._components.stages]
        if not (stage := next((each for each in stages if isinstance(each, Rerank)), None)):
            return []
        keys = {self._name(results, key): key for key in results.scores}
        wanted = self.space.windows(lists, feedback=lists is trial.second)
        unscored = [keys[name] for name in wanted if name not in trial.model]
        await results.fill(unscored)
        # The stage fails if none of its hits has text, which is right only for the real window.
        real = 0 if "rerank" in trial.took_ms else window
        unscored[real:] = [key for key in unscored[real:] if stage.text_of(results.fields(key))]
        faults = []
        for start in range(0, len(unscored), window):
            results.keys = unscored[start : start + window]
            faults += await self._run(query, results, {"rerank"})
            trial.took_ms.setdefault("rerank", results.stage_reports["rerank"].took_ms)
            trial.model |= {self._name(results, k): v for k, v in results.rerank_scores.items()}
        return faults

    async def _run(self, query: Query, results: ResultSet, stages: Collection[str]) -> list[str]:
        context = self._context(query)
        for runner in context.plan.runners:
            if runner.name in stages:
                await runner.run(results, context)
        reports = results.reports().items()
        return [f"{name}: {report}" for name, report in reports if report.status != "ok"]

    def _context(self, query: Query) -> SearchContext:
        """With the configured weights and reranker, and a whole `timeout` from now."""
        arguments = SearchArguments(**self.arguments(query), feedback=self.tries_feedback)
        return self._components.resolver.resolve(arguments).admitted(now())

    def _lists(self, results: ResultSet, placed: dict[str, list[float]]) -> Lists:
        found = {ballot.name: self.ranking_of(ballot) for ballot in results.ballots}
        pinned: Sequence[str] = [self._name(results, key) for key in results.pinned]
        return Lists([found.get(name, {}) for name in self.layout.lists], placed, pinned)

    def _name(self, results: ResultSet, key: str) -> str:
        return self.naming.name(results.id_of(key), results.corpus_of(key))
