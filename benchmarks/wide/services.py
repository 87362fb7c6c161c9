"""Stand-ins and relays, each in its own process so that its CPU is not counted."""

import asyncio
import random
import sys
from collections import deque

from benchmarks.relay import Relay
from benchmarks.stub_backend import module_process
from tests.support.stub import Stub

ROUND_TRIP = 0.02


def process(kind, *arguments):
    """Yields the URL of `models`, or of a `slow_link` that reaches its target ROUND_TRIP later."""
    return module_process(__name__, kind, *arguments)


def _models(request):
    """Reranks by length in Cohere's protocol, and embeds at random in OpenAI's."""
    asked = request.json if request.body else {}
    scores = enumerate(map(len, asked.get("documents", ())))
    chances = enumerate(map(random.Random, asked.get("input", ())))
    return {
        "results": [{"index": at, "relevance_score": score} for at, score in scores],
        "data": [
            {"index": at, "embedding": [chance.random() for _ in range(384)]}
            for at, chance in chances
        ],
    }


async def _serve(port, kind, target=None):
    if kind == "slow_link":
        service = Relay(target, round_trip=ROUND_TRIP, port=int(port))
    else:
        service = Stub(_models, port=int(port))
        service.requests = deque(maxlen=0)
    async with service:
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_serve(*sys.argv[1:]))
