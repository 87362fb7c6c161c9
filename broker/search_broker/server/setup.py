"""What a client may know about the configuration: no address, index name or key."""

from hashlib import sha256

from msgspec import Struct

from search_broker.broker import Broker
from search_broker.search.backend.backend import Backend
from search_broker.search.federation.layout import Layout
from search_broker.search.stages.feedback import takes_feedback
from search_broker.settings.schema import BrokerSettings


class BackendSetup(Struct):
    type: str
    weight: float
    role: str
    corpus: str | None
    shard_of: str | None
    """The name that it votes under, in `sources` and `weights`, if it is a shard."""
    pin: bool
    can_count: bool
    """Whether it can give a `total` and `facets`."""
    takes_feedback: bool


class RerankSetup(Struct):
    blend: float | None
    """The model's weight against the fused score's 1, or null for the model alone."""


class Setup(Struct):
    """What a search does by default."""

    backends: dict[str, BackendSetup]
    method: str
    k: float
    depth: int
    max_limit: int
    scope_headers: list[str]
    corpora: list[str]
    """The names that a search's `corpora` can have."""
    feedback: bool
    rerank: RerankSetup | None
    boost_rules: int
    """How many there are. Their filters could name other tenants."""
    diversity: float
    revision: str
    """It changes with any setting but secrets and those of `server`."""


def setup_of(broker: Broker) -> Setup:
    settings, components = broker.settings, broker.loop_owner.components
    rerank = settings.rerank
    return Setup(
        {name: _backend(each, components.layout) for name, each in components.backends.items()},
        settings.fusion.method,
        settings.fusion.k,
        settings.depth,
        settings.server.max_limit,
        [each.header for each in settings.server.scope_headers.values()],
        list(filter(None, components.layout.corpora)),
        settings.feedback,
        RerankSetup(rerank.blend if rerank.blend is not False else None) if rerank else None,
        len(settings.boost),
        settings.diversity,
        _revision(settings),
    )


def _backend(backend: Backend, layout: Layout) -> BackendSetup:
    own, whole = backend.settings, layout.list_of[backend.name]
    return BackendSetup(
        own.type,
        own.weight,
        own.role,
        own.corpus_name or None,
        whole if whole != backend.name or len(layout.lists[whole]) > 1 else None,
        own.pin,
        backend.can_count,
        takes_feedback(backend),
    )


def _revision(settings: BrokerSettings) -> str:
    """Secrets are dumped masked, so it cannot confirm a guess at one."""
    dumped = settings.model_dump_json(exclude={"server"}, fallback=lambda _: None, warnings=False)
    return sha256(dumped.encode()).hexdigest()[:8]
