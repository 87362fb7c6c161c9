"""Everything that the author of an adapter or embedder imports."""

from search_broker.model.contracts import (
    Adapter,
    BackendQuery,
    Candidate,
    CandidateList,
    Embedder,
    Vector,
)
from search_broker.model.errors import BackendError, ConfigError, Fault
from search_broker.settings.schema import (
    BackendSettings,
    EmbedderSettings,
    RemoteSettings,
    Section,
)

__all__ = [
    "Adapter",
    "BackendError",
    "BackendQuery",
    "BackendSettings",
    "Candidate",
    "CandidateList",
    "ConfigError",
    "Embedder",
    "EmbedderSettings",
    "Fault",
    "RemoteSettings",
    "Section",
    "Vector",
]
