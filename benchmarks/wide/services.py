"""Stand-ins and relays, each in its own process so that its CPU is not counted."""

import asyncio
import re
import sys
from collections import deque
from contextlib import contextmanager

import httpx

from benchmarks.wide.relay import Relay
from tests.support.process import CHECKOUT, ServerProcess, free_ports, scratch_folder
from tests.support.stub import Stub, reply

ROUND_TRIP = 0.02
_TIME_LEFT = re.compile(rb'"timeout":"\w+"')


def reranker():
    """Yields the URL of a service that speaks Cohere's protocol and scores by length."""
    return _process("reranker")


def slow_link(target):
    """Yields a URL that reaches `target`, ROUND_TRIP later."""
    return _process("slow_link", target)


def replayer(target):
    """Yields a URL that asks `target` each question once, and then repeats its answer."""
    return _process("replayer", target)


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


def _replay(target):
    engine, replies = httpx.Client(base_url=target, timeout=60, trust_env=False), {}

    def answer(request):
        key = request.path, _TIME_LEFT.sub(b"", request.body)
        if key not in replies:
            original = engine.request(
                request.method, request.path, params=request.query, json=request.json
            )
            replies[key] = reply(original.content, original.status_code)
        return replies[key]

    return answer


async def _serve(port, kind, target=None):
    if kind == "slow_link":
        service = Relay(target, round_trip=ROUND_TRIP, port=int(port))
    else:
        service = Stub(_replay(target) if kind == "replayer" else _rerank, port=int(port))
        service.requests = deque(maxlen=0)
    async with service:
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_serve(*sys.argv[1:]))
