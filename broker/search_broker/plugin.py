"""Everything that the author of an adapter, embedder or reranker imports."""

from search_broker.model.contracts import (
    MATCH_END,
    MATCH_START,
    Adapter,
    BackendQuery,
    Candidate,
    CandidateList,
    Deferral,
    Embedder,
    Fetches,
    HoldsVectors,
    Reranker,
    Vector,
    require_same_model,
)
from search_broker.model.errors import BackendError, ConfigError, Fault, Unenforceable
from search_broker.model.naming import Naming
from search_broker.model.writing import RESERVED, Plan, Record, Writer
from search_broker.settings.section import Section
from search_broker.settings.services import (
    BackendSettings,
    EmbedderSettings,
    RemoteSettings,
    RerankSettings,
)
from search_broker.settings.values import ConfigPath, Duration

__all__ = [
    "MATCH_END",
    "MATCH_START",
    "RESERVED",
    "Adapter",
    "BackendError",
    "BackendQuery",
    "BackendSettings",
    "Candidate",
    "CandidateList",
    "ConfigError",
    "ConfigPath",
    "Deferral",
    "Duration",
    "Embedder",
    "EmbedderSettings",
    "Fault",
    "Fetches",
    "HoldsVectors",
    "Naming",
    "Plan",
    "Record",
    "RemoteSettings",
    "RerankSettings",
    "Reranker",
    "Section",
    "Unenforceable",
    "Vector",
    "Writer",
    "require_same_model",
]
