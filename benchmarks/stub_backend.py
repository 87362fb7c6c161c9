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
from tests.support.stub import Stub, cut_off, drip, hang, raw, reply, reset, wire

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
# What to do with a right reply's bytes, given a place inside them. Each gives the steps to take
# now, and the bytes to send once the connection's next request has come.
MISFRAMINGS = {
    "split": lambda own, at: ([own[:at], 0.002, own[at:]], b""),
    "repeat": lambda own, at: ([own + own], b""),
    "repeat_soon": lambda own, at: ([own, at % 20 / 1000, own], b""),
    "repeat_split": lambda own, at: ([own + own[:at]], own[at:]),
    "repeat_late": lambda own, at: ([own], own),
    "length_short": lambda own, at: ([own.replace(b"\r\n\r\n", b"\r\n\r\n  ", 1)], b""),
    "length_long": lambda own, at: ([own[:-2]], b""),
}


@dataclass
class Script:
    latency: float = 0
    per_second: float = 0  # its capacity, if it has one; abandoned calls use it up too
    stalls: float = 0  # the share of calls that take STALL_SECONDS longer
    faults: dict[str, float] = field(default_factory=dict)  # the share of calls for each
    echoes: bool = False  # whether it returns X-Request-Id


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
def module_process(module, *arguments):
    """The URL of a server that `python -m MODULE PORT ARGUMENTS` runs."""
    [port] = free_ports(1)
    command = [sys.executable, "-m", module, port, *arguments]
    with (
        scratch_folder("service") as folder,
        ServerProcess(command, port=port, folder=folder, cwd=CHECKOUT) as server,
    ):
        yield server.url


@contextmanager
def stub_backends():
    with module_process(__name__) as url, httpx.Client(trust_env=False) as http:
        yield Backends(url, http)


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
            return self._search(name, request)
        if request.method == "PUT":
            self._scripts[name] = Script(**request.json)
            self._calls[name] = self._free_at[name] = 0
        return self._calls[name]

    def _search(self, name, request):
        script, draw = self._scripts[name], self._chance.random()
        fault = next((f for f, share in script.faults.items() if (draw := draw - share) < 0), None)
        if fault in FAULTS:
            return FAULTS[fault]
        delay = script.latency * self._chance.uniform(0.8, 1.2)
        if self._chance.random() < script.stalls:
            delay += STALL_SECONDS
        if script.per_second:
            now = time.monotonic()
            self._free_at[name] = max(self._free_at[name], now) + 1 / script.per_second
            delay += self._free_at[name] - now
        own = _own_reply(request, script.echoes)
        steps, late = [own], b""
        if fault:
            steps, late = MISFRAMINGS[fault](own, self._chance.randrange(1, len(own)))
        owed, request.connection["owed"] = request.connection.get("owed"), late
        return raw(*([owed, 0.001] if owed else []), delay, *steps)


def _own_reply(request, echoes):
    """For a tenant, each id says whose search it answers."""
    sent = request.json
    body = _hits(sent["limit"])
    if tenant := request.headers.get("x-tenant"):
        body = body.replace(b"doc-", f"{tenant}/{sent['query']}/".encode())
    return wire(body, headers={"x-request-id": request.headers["x-request-id"]} if echoes else None)


@cache
def _hits(limit):
    return json.dumps({"hits": [{"id": f"doc-{rank}"} for rank in range(limit)]}).encode()


async def _serve(port):
    async with Stub(_Handler(), port=port) as stub:
        stub.requests = deque(maxlen=0)
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_serve(int(sys.argv[1])))
