"""A backend that does as it is told."""

import anyio

from search_broker.plugin import Adapter, BackendQuery, Candidate, CandidateList


class FakeBackend(Adapter):
    """After `delay` seconds, raises `error` or answers with `hits`, each an id or a Candidate.

    Assign to any of these between searches to script an outage and a recovery. `traits` are those
    of `Adapter`, such as `needs_vector=True`. With `enforces_filters=True` it is sent filters,
    which it records and does not apply.
    """

    def __init__(
        self,
        *hits: str | int | Candidate,
        delay: float = 0,
        error: BaseException | None = None,
        partial: str | None = None,
        **traits: object,
    ) -> None:
        self.hits = [hit if isinstance(hit, Candidate) else Candidate(hit) for hit in hits]
        self.delay, self.error, self.partial = delay, error, partial
        self.queries: list[BackendQuery] = []
        """Every query so far."""
        self.running = 0
        """How many calls are under way."""
        self.closed = False
        vars(self).update(traits)

    async def search(self, query: BackendQuery) -> CandidateList:
        self.queries.append(query)
        self.running += 1
        try:
            await anyio.sleep(self.delay)
        finally:
            self.running -= 1
        if self.error:
            raise self.error
        return CandidateList(self.hits[: query.limit], self.partial)

    async def aclose(self) -> None:
        self.closed = True
