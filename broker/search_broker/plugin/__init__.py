"""Everything that the author of an adapter, embedder, reranker or stage imports."""

from importlib import import_module
from typing import TYPE_CHECKING

from search_broker.files.problems import counted, some_of
from search_broker.model.clock import now
from search_broker.model.contracts import (
    EXPECTED_TIMEOUT,
    MATCH_END,
    MATCH_START,
    Adapter,
    BackendQuery,
    Candidate,
    CandidateList,
    Counting,
    Counts,
    Deferral,
    Embedder,
    Fetches,
    HoldsVectors,
    Reranker,
    Tokenizer,
    Tokenizes,
    Vector,
    require_same_model,
)
from search_broker.model.diagnosing import (
    Diagnosable,
    Diagnostician,
    Finding,
    Inventory,
    ListingDiagnostician,
    Stored,
    empty,
    holding,
    unusable,
)
from search_broker.model.errors import (
    BackendError,
    ConfigError,
    Fault,
    Unenforceable,
    UnusableIndex,
)
from search_broker.model.extras import needs_extra
from search_broker.model.filter_syntax import MAX_TEXT_LENGTH, parse_filter, restricted, to_syntax
from search_broker.model.filters import (
    And,
    Exists,
    Filter,
    Not,
    OneOf,
    Or,
    Range,
    Test,
    Value,
    elements,
    fold,
    instant,
    matches,
    paths_in,
    tests_in,
)
from search_broker.model.index_adapter import IndexAdapter
from search_broker.model.keys import owner_of, split_key
from search_broker.model.kinds import leaves
from search_broker.model.naming import Naming
from search_broker.model.paths import covers, outer_paths, put_at, value_at, values_at
from search_broker.model.readings import readings
from search_broker.model.refreshing import Refreshing
from search_broker.model.results import Report
from search_broker.model.shortening import QUERY_CUT, TooLong, ask_shortening
from search_broker.model.writing import (
    CONTEXT_FIELDS,
    RESERVED,
    FieldKind,
    Plan,
    Record,
    Selection,
    Store,
    Writable,
    Writer,
)
from search_broker.plugin.alternatives import as_text, without_redundant
from search_broker.plugin.words import plain_words
from search_broker.search.context import SearchContext
from search_broker.search.outcome import Outcome
from search_broker.search.results import ResultSet
from search_broker.search.stages.stage import Stage
from search_broker.settings.credentials import BasicAuthSettings, ConnectionSettings, basic_auth
from search_broker.settings.index_names import IndexName, IndexSettings
from search_broker.settings.remote import HeaderName, RemoteSettings
from search_broker.settings.section import Section
from search_broker.settings.services import (
    BackendSettings,
    EmbedderSettings,
    RerankSettings,
    VerifiableSettings,
)
from search_broker.settings.spelling import suggest
from search_broker.settings.stages import StageSettings
from search_broker.settings.values import ConfigPath, Duration, FieldPath

if TYPE_CHECKING:
    from search_broker.plugin.http import HttpClient, StatusError, bearer, decode
else:

    def __getattr__(name):
        """The HTTP names load on first use, since aiohttp and httpx are slow to import."""
        if name in __all__:
            return getattr(import_module("search_broker.plugin.http"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "CONTEXT_FIELDS",
    "EXPECTED_TIMEOUT",
    "MATCH_END",
    "MATCH_START",
    "MAX_TEXT_LENGTH",
    "QUERY_CUT",
    "RESERVED",
    "Adapter",
    "And",
    "BackendError",
    "BackendQuery",
    "BackendSettings",
    "BasicAuthSettings",
    "Candidate",
    "CandidateList",
    "ConfigError",
    "ConfigPath",
    "ConnectionSettings",
    "Counting",
    "Counts",
    "Deferral",
    "Diagnosable",
    "Diagnostician",
    "Duration",
    "Embedder",
    "EmbedderSettings",
    "Exists",
    "Fault",
    "Fetches",
    "FieldKind",
    "FieldPath",
    "Filter",
    "Finding",
    "HeaderName",
    "HoldsVectors",
    "HttpClient",
    "IndexAdapter",
    "IndexName",
    "IndexSettings",
    "Inventory",
    "ListingDiagnostician",
    "Naming",
    "Not",
    "OneOf",
    "Or",
    "Outcome",
    "Plan",
    "Range",
    "Record",
    "Refreshing",
    "RemoteSettings",
    "Report",
    "RerankSettings",
    "Reranker",
    "ResultSet",
    "SearchContext",
    "Section",
    "Selection",
    "Stage",
    "StageSettings",
    "StatusError",
    "Store",
    "Stored",
    "Test",
    "Tokenizer",
    "Tokenizes",
    "TooLong",
    "Unenforceable",
    "UnusableIndex",
    "Value",
    "Vector",
    "VerifiableSettings",
    "Writable",
    "Writer",
    "as_text",
    "ask_shortening",
    "basic_auth",
    "bearer",
    "counted",
    "covers",
    "decode",
    "elements",
    "empty",
    "fold",
    "holding",
    "instant",
    "leaves",
    "matches",
    "needs_extra",
    "now",
    "outer_paths",
    "owner_of",
    "parse_filter",
    "paths_in",
    "plain_words",
    "put_at",
    "readings",
    "require_same_model",
    "restricted",
    "some_of",
    "split_key",
    "suggest",
    "tests_in",
    "to_syntax",
    "unusable",
    "value_at",
    "values_at",
    "without_redundant",
]
