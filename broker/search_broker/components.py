"""Building from the settings everything of a broker that belongs to one event loop."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack
from itertools import count, islice
from typing import Any

from search_broker.functions.backend import FunctionAdapter
from search_broker.functions.reranker import FunctionReranker
from search_broker.functions.stage import FunctionStage
from search_broker.model.contracts import Adapter, Plugin, Reranker
from search_broker.resilience.admission import Admission
from search_broker.resilience.guard import Guard
from search_broker.search.backend.answer import Answer
from search_broker.search.backend.backend import Backend
from search_broker.search.backend.embedding import QueryEmbedder
from search_broker.search.context import SearchContext
from search_broker.search.federation.layout import Layout
from search_broker.search.overlap import OverlapWatch
from search_broker.search.resolve import Resolver
from search_broker.search.stages.estimate import Estimate
from search_broker.search.stages.feedback import takes_feedback
from search_broker.search.stages.plan import BUILT_IN, Planner
from search_broker.search.stages.rerank import Rerank
from search_broker.search.stages.runner import StageRunner
from search_broker.search.stages.stage import Stage
from search_broker.settings.references import Reference
from search_broker.settings.registry import plugin_class
from search_broker.settings.remote import RemoteSettings
from search_broker.settings.schema import BrokerSettings
from search_broker.settings.services import AdapterInstance, RerankerInstance, ServiceSettings
from search_broker.settings.stages import StageInstance, StageSettings
from search_broker.telemetry.observer import Observer
from search_broker.writing.neighbours import Neighbours
from search_broker.writing.writes import Writes


class Components:
    def __init__(
        self, settings: BrokerSettings, on_lists: Callable[[Sequence[Answer]], None] | None = None
    ) -> None:
        self.guards: list[Guard[Any]] = []
        self._imported: list[object] = []
        """These are their modules', and stay open: a reload will use them again."""
        self.admission = Admission(settings.admission.max_in_flight, settings.admission.max_waiting)
        self.layout = Layout(settings.backends)
        used = {section.embedder for section in settings.backends.values()}
        if self.layout.is_federated and used == {None}:  # to estimate similarities with
            used = set(islice(settings.embedders, 1))
        self.embedders = {
            name: QueryEmbedder(section, self._guard("embedders", name, section))
            for name, section in settings.embedders.items()
            if name in used
        }
        self.backends = {
            name: Backend(
                section,
                self._guard("backends", name, section),
                self.embedders.get(section.embedder or ""),
            )
            for name, section in settings.backends.items()
        }
        self._has_tenants = any(backend.tenants for backend in self.backends.values())
        overlap = OverlapWatch(settings.backends)
        self.observer = Observer(
            log_queries=settings.log_queries,
            metrics=settings.metrics,
            traces=settings.traces,
            secrets=settings.secrets(),
            watchers=[overlap.observe, *filter(None, [on_lists])],
        )
        self.writes = Writes(settings, self.backends, self.admission, self.observer.scrub)
        planner = self._planner(settings)
        self.stages = planner.configured.runners
        self.resolver = Resolver(settings, self.observer, self.layout, self.backends, planner)

    @property
    def plugins(self) -> list[Plugin]:
        services = [plugin for guard in self.guards for plugin in guard.plugins]
        return [*services, *self.tenants_adapters, *(runner.stage for runner in self.stages)]

    @property
    def tenants_adapters(self) -> list[Adapter]:
        tenants = [each for backend in self.backends.values() for each in backend.tenants_alive()]
        return [adapter for each in tenants for adapter in each.engine.adapters]

    def backends_for(self, context: SearchContext) -> Mapping[str, Backend]:
        """Each that the search asks is on the scope's own index, or `InvalidQuery` says why not."""
        if not self._has_tenants:
            return self.backends
        return {name: self.backends[name].for_scope(context.scope) for name in context.weights}

    async def aclose(self) -> None:
        async with AsyncExitStack() as closing:
            for plugin in self.plugins:
                if not any(plugin is each for each in self._imported):
                    closing.push_async_callback(plugin.aclose)
            closing.push_async_callback(self.writes.aclose)

    def _planner(self, settings: BrokerSettings) -> Planner:
        estimate = rerank = None
        if self.layout.is_federated and self.embedders:
            estimate = StageRunner("estimate", Estimate(self.embedders))
        if section := settings.rerank:
            guard = self._guard("rerankers", "rerank", section)
            rerank = StageRunner("rerank", Rerank(section, guard), section.timeout)
        can_feed_back = any(map(takes_feedback, self.backends.values()))
        return Planner(settings, can_feed_back, estimate, rerank, list(self._last_stages(settings)))

    def _last_stages(self, settings: BrokerSettings) -> Iterator[StageRunner]:
        taken = {*BUILT_IN, "fetch", "count"}
        for section in settings.stages:
            name, stage = self._stage(section)
            names = (f"{name}-{number}" if number > 1 else name for number in count(1))
            taken.add(name := next(each for each in names if each not in taken))
            yield StageRunner(name, stage, section.timeout, section.window, section.fields)
        yield StageRunner("neighbours", Neighbours(self.writes.stores_of))

    def _guard(self, kind: str, name: str, section: ServiceSettings) -> Guard[Any]:
        plugins: list[Any]
        if isinstance(section, AdapterInstance):
            given = self._object(section.adapter)
            plugins = [given if isinstance(given, Adapter) else FunctionAdapter(name, given)]
        elif isinstance(section, RerankerInstance):
            given = self._object(section.function)
            plugins = [given if isinstance(given, Reranker) else FunctionReranker(given)]
        else:
            copies = section.for_each_url() if isinstance(section, RemoteSettings) else [section]
            plugins = [plugin_class(kind, section.type)(copy) for copy in copies]
        self.guards.append(
            Guard(name, plugins, hedge=section.hedge, is_busy=self.admission.is_busy)
        )
        return self.guards[-1]

    def _stage(self, section: StageSettings) -> tuple[str, Stage]:
        if not isinstance(section, StageInstance):
            name = section.name or section.type.rpartition(":")[2]
            return name, plugin_class("stages", section.type)(section)
        given = self._object(section.function)
        name = section.name or getattr(given, "__name__", type(given).__name__).strip("<>")
        return name, given if isinstance(given, Stage) else FunctionStage(name, given)

    def _object(self, given: Any) -> Any:
        if isinstance(given, Reference):
            self._imported.append(given := given.load())
        return given
