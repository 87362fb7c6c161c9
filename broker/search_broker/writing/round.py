"""One change on its way to several backends. One that fails drops out, and the rest go on."""

from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import TypeVar

from search_broker.model.errors import BackendError, Fault
from search_broker.model.writing import Plan, Store
from search_broker.resilience.group import gather
from search_broker.resilience.outcome import contained
from search_broker.writing.targets import Target

T = TypeVar("T")
Errors = dict[Target, BackendError]


class Skipped(BackendError):
    """A backend was left alone because of another's failure."""

    def __init__(self, culprit: str) -> None:
        super().__init__(f"not written, since {culprit} failed", Fault.REJECTED)


class Round:
    def __init__(self, targets: Iterable[Target]) -> None:
        self.live = list(targets)
        self.errors: Errors = {}

    async def each(self, step: Callable[[Target], Awaitable[T]]) -> dict[Target, T]:
        """Do the step on every live backend at once."""
        results: dict[Target, T] = {}

        async def do(target: Target) -> None:
            try:
                results[target] = await target.do(partial(step, target))
            except BackendError as error:
                self.fail([target], error)

        if self.live:
            await gather([partial(do, target) for target in self.live])
        return {target: results[target] for target in self.live}

    async def check(self, plan_for: Callable[[Target], Plan | None]) -> None:
        """A refusal will not pass by itself, so writing the others would leave them apart."""

        async def check(target: Target) -> None:
            if plan := plan_for(target):
                await target.store.check(plan)

        await self.each(check)
        for target, error in list(self.errors.items()):
            if error.fault is Fault.REJECTED and not isinstance(error, Skipped):
                self.fail(self.live, Skipped(f"backend {target.name!r}"))

    def fail(self, targets: Sequence[Target], error: BackendError) -> None:
        """The backends that commit together with these drop out too."""
        self.errors.update(dict.fromkeys(targets, error))
        for failed in targets:
            for other in self.live:
                if _commit_group(other) is _commit_group(failed):
                    self.errors.setdefault(other, Skipped(f"backend {failed.name!r}"))
        self.live = [target for target in self.live if target not in self.errors]

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[None]:
        groups = defaultdict(list)
        for target in self.live:
            groups[_commit_group(target)].append(target)
        async with AsyncExitStack() as stack:
            for group in groups.values():
                await stack.enter_async_context(self._transaction_of(group))
            yield

    @asynccontextmanager
    async def _transaction_of(self, group: list[Target]) -> AsyncIterator[None]:
        first, stores = group[0], [target.store for target in group]
        async with AsyncExitStack() as stack:
            try:
                await first.do(lambda: stack.enter_async_context(first.store.transaction(stores)))
            except BackendError as error:
                self.fail(group, error)
            yield
            failure = self.errors.get(first)
            try:
                await contained(stack.__aexit__(type(failure) if failure else None, failure, None))
            except BackendError as error:
                if not failure:
                    self.fail(group, error)


def _commit_group(target: Target) -> object:
    transaction = type(target.store).transaction
    return target if transaction is Store.transaction else transaction
