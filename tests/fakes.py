"""Backends that answer from a script, for testing the broker without sockets."""

import anyio

from search_broker import Broker
from search_broker.plugin import Adapter, Candidate, CandidateList


class Fake(Adapter):
    """Answers with `hits`, each an id or a Candidate, after `delay`; or raises `error`."""

    def __init__(self, *hits, delay=0, error=None, partial=None, **traits):
        self.hits = [hit if isinstance(hit, Candidate) else Candidate(hit) for hit in hits]
        self.delay, self.error, self.partial = delay, error, partial
        self.queries = []
        self.running = 0
        self.closed = False
        vars(self).update(traits)

    async def search(self, query):
        self.queries.append(query)
        self.running += 1
        try:
            await anyio.sleep(self.delay)
        finally:
            self.running -= 1
        if self.error:
            raise self.error
        return CandidateList(self.hits[: query.limit], self.partial)

    async def aclose(self):
        self.closed = True


def broker_of(settings=None, /, **backends):
    return Broker.from_dict({**(settings or {}), "backends": backends})


def ids(response):
    return [hit.id for hit in response.hits]


def statuses(response):
    return {name: report.status for name, report in response.backends.items()}
