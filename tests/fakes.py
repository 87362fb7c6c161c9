"""Shorthand for testing the broker without sockets."""

from search_broker import Broker
from search_broker.testing import FakeBackend

Fake = FakeBackend


def broker_of(settings=None, /, **backends):
    return Broker.from_dict({**(settings or {}), "backends": backends})


def ids(response):
    return [hit.id for hit in response.hits]


def statuses(response):
    return {name: report.status for name, report in response.backends.items()}
