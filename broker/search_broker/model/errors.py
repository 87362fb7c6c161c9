"""Every exception that the broker raises.

BrokerError
├── ConfigError    the settings cannot be used
├── InvalidQuery   the caller's arguments cannot be used
├── Overloaded     too many searches at once
├── SearchFailed   no backend answered, or a required one did not
├── WriteFailed    a write did not reach every backend
└── BackendError   raised by plug-ins; a caller sees it only as a report in the response
    ├── UnusableIndex
    └── Unenforceable
"""

from collections.abc import Mapping
from enum import Enum, auto

from search_broker.model.results import Report


class BrokerError(Exception):
    """The base of every error that the broker raises."""


class ConfigError(BrokerError):
    """The settings cannot be used. The message says where and why."""


class InvalidQuery(BrokerError):
    """An argument cannot be used, and nothing was done. The message names it."""


class Overloaded(BrokerError):
    """The search was refused, unstarted, because too many others are running or waiting."""


class _Failed(BrokerError):
    def __init__(self, message: str, backends: Mapping[str, Report] | None = None) -> None:
        super().__init__(message)
        self.backends = dict(backends or {})


class SearchFailed(_Failed):
    """No backend answered, or a required one did not. `backends` has every report."""


class WriteFailed(_Failed):
    """A write did not reach every backend. `backends` has every report. Repeat it to finish it."""


class Fault(Enum):
    """What kind of failure a call met, and so who is to blame for it."""

    UNAVAILABLE = auto()
    """No connection, or 502, 503, 504. Another attempt may well succeed."""
    THROTTLED = auto()
    """429. Another attempt is in order only after `retry_after`."""
    BROKEN = auto()
    """Another 5xx, an unreadable reply, refused credentials, a missing index."""
    REJECTED = auto()
    """This request's own fault. It says nothing about the service's health."""


class BackendError(BrokerError):
    """A call to a backend, embedder or reranker failed.

    `reason` may be shown to anyone, so it holds no address and nothing that the service wrote.
    Those belong in `detail`, which is for the operator.
    """

    def __init__(
        self,
        reason: str,
        fault: Fault = Fault.BROKEN,
        *,
        detail: str | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(f"{reason}: {detail}" if detail else reason)
        self.reason = reason
        self.fault = fault
        self.detail = detail
        self.retry_after = retry_after


class UnusableIndex(BackendError):
    """The service answers, but the index is missing or does not fit the setting `key`."""

    def __init__(self, key: str, reason: str, fix: str | None = None) -> None:
        super().__init__(reason, detail=fix)
        self.key, self.fix = key, fix


class Unenforceable(BackendError):
    """A backend cannot apply this filter exactly, so it is skipped."""

    def __init__(self, why: str) -> None:
        super().__init__(f"cannot enforce the filter: {why}", Fault.REJECTED)
