"""Testing a backend's embedder beside its searches, which learn only of a verdict."""

from collections.abc import Callable
from contextlib import suppress

from search_broker.model.clock import now
from search_broker.model.contracts import Vector
from search_broker.model.errors import BackendError, InvalidQuery
from search_broker.model.refreshing import Refreshing
from search_broker.model.shortening import embed_start
from search_broker.resilience.outcome import contained
from search_broker.search.backend.backend import Backend
from search_broker.writing.patience import within
from search_broker.writing.same_model import TRUSTED_FOR, Verdict, judge, sample_of
from search_broker.writing.targets import Target

# While searches are refused, or after a test that could not be finished.
_TEST_AGAIN_AFTER = 10.0
_TIME_FOR_A_TEST = 8.0


class ModelWatch:
    """Its calls go straight to the plug-ins, so they spend no retry and open no circuit."""

    def __init__(self, backend: Backend, open: Callable[[Backend], Target]) -> None:
        self._backend, self._open = backend, open
        self._verdicts = Refreshing(self._load, TRUSTED_FOR)
        self._verdict = Verdict()
        self._has_failed = False

    @property
    def is_same(self) -> bool:
        return self._verdict.is_same

    async def start(self, deadline: float) -> None:
        await self.confirm(deadline if self._verdict.mismatch else now())

    async def confirm(self, deadline: float) -> None:
        if self._has_failed or self._verdict.mismatch:
            self._expire_early()
        await self._verdicts.get_or_none(deadline)
        self._verdict.require_no_mismatch()

    async def overrules_names(self, deadline: float) -> bool:
        if not self.is_same:
            self._expire_early()
            await self._verdicts.get(deadline)
        self._verdict.require_no_mismatch()
        return self.is_same

    async def aclose(self) -> None:
        await self._verdicts.aclose()

    def _expire_early(self) -> None:
        if self._verdicts.peek(_TEST_AGAIN_AFTER) is None:
            self._verdicts.expire(self._verdict)

    async def _load(self) -> Verdict:
        """A test that fails leaves the last verdict standing."""
        self._has_failed = False
        try:
            self._verdict = await within(_TIME_FOR_A_TEST, self._test())
        except BackendError:
            self._has_failed = True
        return self._verdict

    async def _test(self) -> Verdict:
        try:
            target = self._open(self._backend)
        except InvalidQuery:
            return Verdict()
        assert target.embedder
        name, prefix = target.embedder.name, target.embedder.prefix
        sample = await sample_of(target.store, prefix)
        verdict = await judge(sample, name, prefix, self._embed, only_searches=True)
        if bool(verdict.mismatch) != bool(self._verdict.mismatch):
            target.distrust_model()
            self._backend.forget_vectors()
        return verdict

    async def _embed(self, text: str) -> Vector:
        assert self._backend.embedder
        replicas = sorted(self._backend.embedder.guard.replicas, key=lambda r: r.last_call_failed)
        for replica in replicas[:-1]:
            with suppress(BackendError):
                return (await contained(embed_start(replica.plugin.embed, text)))[0][0]
        return (await embed_start(replicas[-1].plugin.embed, text))[0][0]
