"""Prometheus metrics, in prometheus-client's default registry."""

from collections.abc import Mapping
from functools import cache

from prometheus_client import Counter, Histogram

from search_broker.model.results import Report

_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10)

# `cache` keeps each labelled series at hand: looking one up costs more than counting in it.
_searches = cache(Counter("search_broker_searches", "Searches, by outcome.", ["outcome"]).labels)
_seconds = Histogram("search_broker_search_seconds", "How long searches took.", buckets=_BUCKETS)
_calls = cache(
    Counter("search_broker_backend_calls", "Backends' reports.", ["backend", "status"]).labels
)
_backend_seconds = cache(
    Histogram(
        "search_broker_backend_seconds", "How long backends took.", ["backend"], buckets=_BUCKETS
    ).labels
)
_stages = cache(Counter("search_broker_stages", "Stages' reports.", ["stage", "status"]).labels)


def count_search(
    outcome: str, backends: Mapping[str, Report], stages: Mapping[str, Report], took_ms: float
) -> None:
    _searches(outcome).inc()
    if outcome != "overloaded":
        _seconds.observe(took_ms / 1000)
    for name, report in backends.items():
        _calls(name, report.status).inc()
        if report.status != "skipped":
            _backend_seconds(name).observe(report.took_ms / 1000)
    for name, report in stages.items():
        _stages(name, report.status).inc()
