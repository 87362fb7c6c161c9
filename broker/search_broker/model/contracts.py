"""What a plug-in is given and what it must give back.

A plug-in translates and nothing else. Deadlines, reports, identity and fusion are the broker's.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Protocol, runtime_checkable

from msgspec import Struct

from search_broker.model.errors import BackendError, Fault
from search_broker.model.filters import Filter, Value

Vector = Sequence[float]

EXPECTED_TIMEOUT = "x-envoy-expected-rq-timeout-ms"
"""The header in which Envoy, or another broker, tells a service how long it will wait."""

# From Unicode's private use area, so that no markup has to be told from a document's own.
MATCH_START, MATCH_END = "\ue000", "\ue001"


class Deferral(Struct, frozen=True):
    """The only stored paths that ranking needs."""

    id_path: str | None
    """None if the engine's own id is the shared one."""
    other_paths: tuple[str, ...] = ()


class Counting(Struct, frozen=True):
    """What to count among all the documents that match the text and the filter."""

    facets: tuple[str, ...] = ()
    """The stored paths whose values to count. The total is always wanted."""
    limit: int = 100
    """The most values to return for each."""


class Counts(Struct, frozen=True):
    total: int | None
    """None if it could not be counted."""
    is_exact: bool = True
    """False if `total` is only a lower bound."""
    facets: Mapping[str, Sequence[tuple[Value, int]]] = {}
    """For each path, its most frequent values as they are stored, and how many documents have
    each. A path that could not be counted exactly is left out."""
    problem: str | None = None
    """Why something is left out. It is shown to callers."""


class BackendQuery(Struct, frozen=True, kw_only=True):
    """One question to one backend. Field names are the backend's own."""

    text: str
    limit: int
    """The most candidates to return."""
    vector: Vector | None = None
    """Set exactly when the adapter has `needs_vector`."""
    model: str | None = None
    """The model that made `vector`, unless the caller brought it."""
    filter: Filter | None = None
    """The caller's filter and the scope together. It must apply before ranking."""
    scope: Mapping[str, tuple[Value, ...]] = {}
    """The trusted part of `filter`, for a service that takes it separately."""
    callers_filter: Filter | None = None
    """The rest of `filter`, for such a service."""
    highlight: bool = False
    """Whether the caller wants `Candidate.highlights`."""
    fields: tuple[str, ...] | None = None
    """The dotted paths worth loading, or None for all. The broker trims any surplus."""
    omit: tuple[str, ...] = ()
    """Paths known to hold vectors, which are not worth loading."""
    deferral: Deferral | None = None
    """If set, a `Fetches` adapter may load only these paths, and mark its list `is_thin`."""
    counting: Counting | None = None
    """Set only if the adapter has `can_count`. Failing to count must not fail the search."""
    deadline: float = float("inf")
    """When the call will be cancelled, on the clock of `anyio.current_time()`."""


class Candidate(Struct, gc=False):
    """One entry of a backend's list."""

    id: str | int
    score: float | None = None
    fields: Any = None
    """A mapping, a JSON object still undecoded as `msgspec.Raw`, or None."""
    highlights: Mapping[str, Sequence[str]] | None = None
    """Fragments by field, as plain text with each match between MATCH_START and MATCH_END."""


class CandidateList(Struct, frozen=True):
    """A backend's answer, best first. The broker never changes or re-sorts it."""

    candidates: Sequence[Candidate]
    partial: str | None = None
    """Why the list may lack documents that belong in it. It is shown to callers."""
    is_thin: bool = False
    """The candidates hold only what `deferral` named. The broker will fill in those it needs."""
    has_shared_ids: bool = False
    """Each candidate's `id` already is the value at the deferral's `id_path`."""
    is_capped: bool = False
    """`partial` only says that the engine gives no more hits, which is no loss if these suffice."""
    counts: Counts | None = None
    """The answer to the query's `counting`."""
    to_cosine: Callable[[float], float] | None = None
    """Turns a score into the cosine of the query's vector and the document's, if it is one."""


class Plugin:
    """Built as `cls(settings)`, which must not touch the network."""

    Settings: ClassVar[type[Any]]
    """The model that validates this plug-in's section of the YAML."""

    async def prepare(self) -> None:
        """Do one-time local work, such as loading a model, before any deadline runs.

        It is only a head start: if it fails, the plug-in is called all the same.
        """

    async def aclose(self) -> None:
        """Release connections and files."""


class Adapter(Plugin, ABC):
    """A search backend."""

    needs_vector: bool = False
    enforces_filters: bool = False
    """Unless this is true, the backend is skipped by any search with a filter or a scope.
    If it is true, `search` must raise `Unenforceable` for a filter that it cannot apply exactly."""
    needs_verifying: bool = False
    """True if its hits may lie outside the filter. The broker then tests each hit's fields, and
    asks deeper. With `enforces_filters` it is still given the filter, to narrow by as it can."""
    can_count: bool = False
    """True if it answers `BackendQuery.counting`."""
    scores_are_distances: bool = False
    """True if a lower score is a better one, which makes `min_score` a ceiling."""
    applies_min_score: bool = False
    """True if the engine is sent `min_score`, so that the broker need not apply it."""
    shares_fetches: bool = False
    """True if `fetch` needs only the candidates' ids, so that it can be given those of several
    searches that differ in text and vector."""
    is_embedded: bool = False
    """True if it runs in this process, so that a late fetch costs no round trip."""

    @abstractmethod
    async def search(self, query: BackendQuery) -> CandidateList:
        """Return the best candidates, or raise `BackendError`.

        Calls overlap, and may be cancelled at any `await`. Never turn a failure into an empty
        list: that would read as "no matches".
        """


class Embedder(Plugin, ABC):
    """A model that turns text into vectors."""

    model: str | None = None
    """Which model this is, if known. An index records it, for when its vectors cannot tell."""
    batch_size: int = 32
    """The most texts to pass at once."""

    @abstractmethod
    async def embed(self, texts: Sequence[str]) -> Sequence[Vector]:
        """Return one vector for each text, in order, or raise `BackendError`."""

    async def embed_queries(self, texts: Sequence[str]) -> Sequence[Vector]:
        """Override it for a model that treats a query otherwise than a document."""
        return await self.embed(texts)


class Reranker(Plugin, ABC):
    """A model that reads documents beside the query."""

    batch_size: int = 32
    """The most texts to pass at once."""
    is_embedded: bool = False
    """True if it runs in this process. Its batches then go in turn, best hits first, for as long
    as there is time."""

    @abstractmethod
    async def score(self, query: str, texts: Sequence[str]) -> Sequence[float | None]:
        """One score for each text, in order, higher for better; None for a text left unscored."""


@runtime_checkable
class Fetches(Protocol):
    """An adapter that can rank on ids and fetch fields later."""

    async def fetch(
        self, query: BackendQuery, candidates: Sequence[Candidate]
    ) -> Sequence[Candidate | None]:
        """Each of the query's thin candidates in full, or None if it has left the filter."""


@runtime_checkable
class HoldsVectors(Protocol):
    """An adapter that can take part in feedback and diversity."""

    async def stored_vectors(
        self, field: str | None, ids: Sequence[str], filter: Filter | None
    ) -> Mapping[str, Vector]:
        """The vectors of documents within the filter, by candidate id or by a field's value."""


class Tokenizer(Struct, frozen=True):
    count: Callable[[str], int]
    """The tokens in a text, special ones included. It may stop counting at `limit`."""
    limit: int
    """The most tokens that the model reads."""


@runtime_checkable
class Tokenizes(Protocol):
    """An embedder that can say how much of a text its model reads."""

    async def tokenizer(self) -> Tokenizer:
        """Load it, or raise `BackendError`."""


class OtherModelName(BackendError):
    """An index names another model than the embedder does. Their vectors may still agree."""


def require_same_model(stored: str | None, offered: str | None) -> None:
    """Vectors of two models can have the same size, and comparing them gives noise."""
    if stored and offered and _model_key(stored) != _model_key(offered):
        raise OtherModelName(
            f"the index holds vectors from {stored!r}, but the embedder is {offered!r}: "
            "use that model, or build a new index",
            Fault.REJECTED,
        )


def _model_key(name: str) -> str:
    """The same weights are published by several owners."""
    return name.rpartition("/")[2].lower()
