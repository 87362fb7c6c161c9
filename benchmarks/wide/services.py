"""A stub reranker and a slow link, each in its own process so that its CPU is not counted."""

import asyncio
import sys
from collections import deque
from contextlib import contextmanager

from benchmarks.wide.relay import Relay
from tests.support.process import CHECKOUT, ServerProcess, free_ports, scratch_folder
from tests.support.stub import Stub

ROUND_TRIP = 0.02


def reranker():
    """Yields the URL of a service that speaks Cohere's protocol and scores by length."""
    return _process()


def slow_link(target):
    """Yields a URL that reaches `target`, ROUND_TRIP later."""
    return _process(target)


@contextmanager
def _process(*arguments):
    [port] = free_ports(1)
    command = [sys.executable, "-m", __name__, port, *arguments]
    with (
        scratch_folder("service") as folder,
        ServerProcess(command, port=port, folder=folder, cwd=CHECKOUT) as server,
    ):
        yield server.url


def _rerank(request):
    documents = enumerate(request.json["documents"] if request.body else ())
    return {"results": [{"index": at, "relevance_score": len(text)} for at, text in documents]}


async def _serve(port, target=None):
    if target:
        service = Relay(target, round_trip=ROUND_TRIP, port=int(port))
    else:
        service = Stub(_rerank, port=int(port))
        service.requests = deque(maxlen=0)
    async with service:
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_serve(*sys.argv[1:]))
