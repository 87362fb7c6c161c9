"""`http` backends in their own process, so that serving never delays the loop being timed.

Each path is a backend. POST searches it, PUT gives it a `Script`, and GET counts its calls.
"""

import asyncio
import json
import random
import sys
import time
from collections import Counter, defaultdict, deque
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache

import httpx

from tests.support.process import CHECKOUT, ServerProcess, free_ports, scratch_folder
from tests.support.stub import Stub, cut_off, drip, hang, reply, reset

STALL_SECONDS = 0.3
FAULTS = {
    "hang": hang,
    "drip": drip,
    "reset": reset,
    "cut_off": cut_off,
    "garbage": reply("<html>"),
    "429": reply("", 429, {"retry-after": "0"}),
    "500": reply("", 500),
    "503": reply("", 503),
}


@dataclass
class Script:
    latency: float = 0
    per_second: float = 0  # its capacity, if it has one; abandoned calls use it up too
    stalls: float = 0  # the share of calls that take STALL_SECONDS longer
    faults: dict[str, float] = field(default_factory=dict)  # the share of calls for each


class Backends:
    def __init__(self, url, http):
        self._url, self._http = url, http

    def script(self, name, **script):
        """Set how a backend behaves from its next call on, and return its settings."""
        url = f"{self._url}/{name}"
        self._http.put(url, json=script).raise_for_status()
        return {"type": "http", "url": url}

    def calls(self, name):
        """How many calls it has had since it was last scripted."""
        return self._http.get(f"{self._url}/{name}").json()


@contextmanager
def stub_backends():
    [port] = free_ports(1)
    command = [sys.executable, "-m", __name__, port]
    with (
        scratch_folder("stub") as folder,
        ServerProcess(command, port=port, folder=folder, cwd=CHECKOUT) as server,
        httpx.Client(trust_env=False) as http,
    ):
        yield Backends(server.url, http)


class _Handler:
    def __init__(self):
        self._scripts = defaultdict(Script)
        self._calls = Counter()
        self._free_at = defaultdict(float)
        self._chance = random.Random(0)

    def __call__(self, request):
        name = request.path
        if request.method == "POST":
            self._calls[name] += 1
            return self._search(name, request.json["limit"])
        if request.method == "PUT":
            self._scripts[name] = Script(**request.json)
            self._calls[name] = self._free_at[name] = 0
        return self._calls[name]

    def _search(self, name, limit):
        script, draw = self._scripts[name], self._chance.random()
        for fault, share in script.faults.items():
            if (draw := draw - share) < 0:
                return FAULTS[fault]
        delay = script.latency * self._chance.uniform(0.8, 1.2)
        if self._chance.random() < script.stalls:
            delay += STALL_SECONDS
        if script.per_second:
            now = time.monotonic()
            self._free_at[name] = max(self._free_at[name], now) + 1 / script.per_second
            delay += self._free_at[name] - now
        return reply(_hits(limit), delay=delay)


@cache
def _hits(limit):
    return json.dumps({"hits": [{"id": f"doc-{rank}"} for rank in range(limit)]}).encode()


async def _serve(port):
    async with Stub(_Handler(), port=port) as stub:
        stub.requests = deque(maxlen=0)
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_serve(int(sys.argv[1])))
