"""Log events. Nothing is printed unless the application asks.

Events go to structlog if the application has configured it, and otherwise to the standard
logger `search_broker`.
"""

import logging
import sys
from collections.abc import Mapping
from functools import cache
from typing import Any

import msgspec

from search_broker.model.results import Report

_standard = logging.getLogger("search_broker")
_standard.addHandler(logging.NullHandler())


def logger_for(level: int) -> Any | None:
    """The logger to use, or None if nobody would see an event of this level."""
    # Looked up, not imported: an application that never imported structlog has not set it up.
    structlog = sys.modules.get("structlog")
    if structlog is not None and structlog.is_configured():
        return _from_structlog()
    return _over_standard_logging() if _standard.isEnabledFor(level) and _is_heard() else None


def _is_heard() -> bool:
    return bool(logging.root.handlers) or len(_standard.handlers) > 1


@cache
def _from_structlog() -> Any:
    """Kept, since a logger is assembled on its first use, which costs more than an event."""
    import structlog

    return structlog.get_logger("search_broker")


@cache
def _over_standard_logging() -> Any:
    import structlog

    return structlog.wrap_logger(
        _standard,
        processors=[structlog.processors.KeyValueRenderer(key_order=["event"])],
        wrapper_class=structlog.stdlib.BoundLogger,
    )


def warn(event: str, **values: Any) -> None:
    if logger := logger_for(logging.WARNING):
        logger.warning(event, **values)


def log_search(
    outcome: str,
    backends: Mapping[str, Report],
    stages: Mapping[str, Report],
    hits: int,
    took_ms: float,
    query: str | None,
) -> None:
    """One event for one search. `query` is None unless queries may be logged."""
    level = logging.INFO if outcome == "ok" else logging.WARNING
    if not (logger := logger_for(level)):
        return
    event: dict[str, Any] = {"outcome": outcome, "hits": hits, "took_ms": took_ms}
    for name, reports in (("backends", backends), ("stages", stages)):
        if reports:
            event[name] = msgspec.to_builtins(reports)
            if query is None:
                # A service's error text often quotes the query.
                for report in event[name].values():
                    report.pop("detail", None)
    if query is not None:
        event["query"] = query
    logger.log(level, "search", **event)
