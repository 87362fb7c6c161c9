"""Building the parts of a broker from its settings."""

from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from typing import Any

from search_broker.model.contracts import Adapter, Plugin
from search_broker.model.errors import ConfigError
from search_broker.resilience.guard import Guard
from search_broker.search.backend import Answer, Backend
from search_broker.search.embedding import QueryEmbedder
from search_broker.search.feedback import takes_feedback
from search_broker.search.functions import FunctionAdapter
from search_broker.search.overlap import OverlapWatch
from search_broker.search.rerank import Rerank
from search_broker.settings.registry import plugin_class
from search_broker.settings.schema import BrokerSettings
from search_broker.settings.services import AdapterInstance, RemoteSettings, ServiceSettings
from search_broker.telemetry.observer import Observer
from search_broker.telemetry.secrets import Scrubber


class Parts:
    def __init__(self, settings: BrokerSettings, is_busy: Callable[[], bool]) -> None:
        self.guards: list[Guard[Any]] = []
        self.scrub = Scrubber(settings.secrets())
        self.settings = settings
        self._is_busy = is_busy
        used = {section.embedder for section in settings.backends.values()}
        embedders = {name: self._embedder(name) for name in settings.embedders if name in used}
        self.backends = {
            name: Backend(
                section,
                self._guard("backends", name, section),
                embedders[section.embedder] if section.embedder else None,
                self._fair(section),
                self.scrub,
            )
            for name, section in settings.backends.items()
        }
        if settings.feedback and not any(map(takes_feedback, self.backends.values())):
            raise ConfigError("feedback needs a qdrant or local-vector backend without min_score")
        self.rerank: Rerank | None = None
        if rerank := settings.rerank:
            self.rerank = Rerank(
                rerank, self._guard("rerankers", "rerank", rerank), self._fair(rerank)
            )
        overlap = OverlapWatch({name: b.id_prefix for name, b in settings.backends.items()})
        self.watchers: list[Callable[[Sequence[Answer]], None]] = [overlap.observe]
        """Each is shown every search's lists, before feedback can replace any."""
        self.observer = Observer(
            log_queries=settings.log_queries, metrics=settings.metrics, traces=settings.traces
        )

    @property
    def plugins(self) -> list[Plugin]:
        return [replica.plugin for guard in self.guards for replica in guard.replicas]

    async def aclose(self) -> None:
        async with AsyncExitStack() as closing:
            for plugin in self.plugins:
                closing.push_async_callback(plugin.aclose)

    def _embedder(self, name: str) -> QueryEmbedder:
        section = self.settings.embedders[name]
        users = [user for user in self.settings.backends.values() if user.embedder == name]
        # Nobody waits for it longer than its most patient backend does.
        fair = min(self._fair(section), max(map(self._fair, users)))
        return QueryEmbedder(section, self._guard("embedders", name, section), fair)

    def _fair(self, section: ServiceSettings) -> float:
        return min(section.timeout or self.settings.timeout, self.settings.timeout)

    def _guard(self, kind: str, name: str, section: ServiceSettings) -> Guard[Any]:
        plugins: list[Any]
        if isinstance(section, AdapterInstance):
            given = section.adapter
            plugins = [given if isinstance(given, Adapter) else FunctionAdapter(name, given)]
        else:
            copies = section.for_each_url() if isinstance(section, RemoteSettings) else [section]
            plugins = [plugin_class(kind, section.type)(copy) for copy in copies]
        self.guards.append(Guard(name, plugins, hedge=section.hedge, is_busy=self._is_busy))
        return self.guards[-1]
