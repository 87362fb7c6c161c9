"""One backend under examination, and the ways of reading it."""

from collections.abc import Awaitable, Mapping, Sequence

from msgspec.structs import replace

from search_broker.diagnosis.calls import within
from search_broker.diagnosis.specimen import Specimen
from search_broker.model.clock import now
from search_broker.model.contracts import BackendQuery, Embedder, Vector
from search_broker.model.diagnosing import Diagnosable, Diagnostician, Inventory, Stored
from search_broker.model.errors import BackendError, Fault
from search_broker.model.filter_syntax import Scope
from search_broker.model.shortening import embed_start
from search_broker.search.backend.backend import Backend
from search_broker.search.backend.translation import translate
from search_broker.search.context import SearchContext
from search_broker.writing.choosing import holding
from search_broker.writing.targets import Target

SAMPLE_SIZE = 50
# Strict Qdrant collections often cap a request's limit near here.
_MOST_FOUND = 100
_MOST_SEARCHES = 8


class Subject:
    """Calls go straight to the plug-ins: a retry or a cache would hide a fault."""

    def __init__(
        self, backend: Backend, target: Target | None, context: SearchContext, patience: float
    ) -> None:
        self.name = backend.name
        self.key = f"backends.{backend.name}"
        self.settings = backend.settings
        self.tenant = backend.tenant
        self.holds = (*holding(backend.settings), *backend.tenant)
        """Equal where the documents should be. A shared index has more than one tenant's own."""
        self.engine, self.documents = backend.engine, backend.documents
        self.broker, self._context = context.settings, context
        self.patience = patience
        self.adapters = backend.engine.adapters
        self.diagnosticians = [
            adapter.diagnostician() for adapter in self.adapters if isinstance(adapter, Diagnosable)
        ]
        self.target = target
        """Set if its records can be listed."""
        self.is_same_model = False
        """Its embedder is known to have made its vectors, whatever the models' names."""
        self.has_own_digests = False
        """They were made with the configured prefix, too."""
        self.replica = 0
        """The healthy replica that is examined in depth."""
        self.embedder: Embedder | None = None
        """Set if it has one that works."""
        self.inventory = Inventory()
        self.sample: list[Specimen] = []
        self.scope: Scope = {}
        """What to search under when a document does not say."""
        self._searches: dict[str, list[Specimen]] = {}

    @property
    def diagnostician(self) -> Diagnostician | None:
        return self.diagnosticians[self.replica] if self.diagnosticians else None

    @property
    def can_search(self) -> bool:
        has_vector = self.embedder or any(specimen.vector for specimen in self.sample)
        return bool(has_vector) or not self.adapters[0].needs_vector

    def stored(self, name: str) -> str:
        return self.documents.naming.stored(name)

    def scope_of(self, specimen: Specimen) -> Scope:
        """The required scope under which one of its own documents can be found."""
        found = {name: specimen.values(self.stored(name)) for name in self.broker.scope.required}
        return {name: (values[0],) for name, values in found.items() if values}

    async def query(self, text: str, scope: Scope) -> BackendQuery:
        """What the broker would ask. Without an embedder, a stored vector stands in."""
        vector = next((specimen.vector for specimen in self.sample if specimen.vector), None)
        if self.embedder and self.settings.embedder:
            prefix = self.broker.embedders[self.settings.embedder].query_prefix
            [vector] = await within(self.patience, self.embedder.embed_queries([prefix + text]))
        context = replace(self._context, text=text, scope=scope)
        query = self.engine.as_sent(translate(context, self.engine, now() + self.patience))
        model = self.embedder.model if self.embedder and not self.is_same_model else None
        return replace(query, vector=vector, model=model)

    async def embed(self, texts: Sequence[str]) -> list[Vector]:
        assert self.embedder
        vectors: list[Vector] = []
        for text in texts:  # One at a time, since the time limit is made for a query.
            made, _ = await within(self.patience, embed_start(self.embedder.embed, text))
            vectors += made
        return vectors

    async def search(self, query: BackendQuery, replica: int | None = None) -> list[Specimen]:
        adapter = self.adapters[self.replica if replica is None else replica]
        found = await within(self.patience, adapter.search(query))
        return [Specimen(candidate) for candidate in found.candidates]

    async def holders(self, path: str) -> list[Specimen]:
        """Some documents that have the field, even if it is too rare to be in the sample."""
        found = [specimen for specimen in self.sample if specimen.has(path)]
        if not found and self.diagnostician:
            stored = await self._if_allowed(self.diagnostician.sample(1, having=path))
            found = [specimen for specimen in stored or () if specimen.has(path)]
        return found

    async def look_up(
        self, path: str | None, wanted: Mapping[str, Specimen], owner: "Subject"
    ) -> list[Specimen] | None:
        """Documents among which are any that have the wanted values, or None if it cannot tell.

        Each value comes with the document of `owner` that has it. If there is no direct way, that
        document's text is searched for.
        """
        if self.diagnostician and not (path and self.documents.naming.is_packed(path)):
            found = await self._if_allowed(self.diagnostician.find(path, list(wanted), _MOST_FOUND))
            if found is not None:
                return found + self.sample
        if self.diagnostician and self.inventory.count <= len(self.sample):
            return self.sample
        clues = [specimen for specimen in wanted.values() if specimen.query][:_MOST_SEARCHES]
        if not clues or (self.adapters[0].needs_vector and not self.embedder):
            return None
        for clue in clues:
            if clue.query not in self._searches:
                scope = self.scope and {**self.scope, **owner.scope_of(clue)}
                self._searches[clue.query] = await self.search(await self.query(clue.query, scope))
        return [hit for clue in clues for hit in self._searches[clue.query]] + self.sample

    async def _if_allowed(self, call: Awaitable[Sequence[Stored]]) -> list[Specimen] | None:
        try:
            return [Specimen(stored) for stored in await within(self.patience, call)]
        except BackendError as error:
            if error.fault is not Fault.REJECTED:
                raise
            return None
