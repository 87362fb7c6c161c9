"""The ways in. Each takes `Broker.search`'s arguments, and returns a response that is whole."""

import asyncio
import ctypes
import json
import resource
import subprocess
import sys
import time
from contextlib import asynccontextmanager

import aiohttp
import msgspec

from benchmarks import contenders
from benchmarks.timing import Timing
from search_broker import Broker
from search_broker.model.results import SearchResponse
from tests.support.sidecar import sidecar as running_sidecar

_decode = msgspec.json.Decoder(SearchResponse).decode


def search(ask, query, **arguments):
    return ask(query=query.text, vector=query.vector, **arguments)


@asynccontextmanager
async def library(settings):
    async with Broker.from_dict(settings) as broker:

        async def ask(**arguments):
            return contenders.whole(await broker.search(**arguments))

        yield ask


@asynccontextmanager
async def plain(engines, size):
    """The plain clients, once for each pair of backends."""
    async with contenders.plain(engines, size.depth) as search:
        pairs = range(size.backends // 2)
        yield search if len(pairs) == 1 else lambda q: asyncio.gather(*(search(q) for _ in pairs))


class Sidecar:
    """Counts the CPU of the serving process, since that is where the broker runs."""

    def __init__(self, server, http):
        self._url, self._http = f"{server.url}/v1/search", http
        self._clock = _cpu_clock(server.process.pid)
        self.start_counting()

    def start_counting(self):
        self._searches, self._cpu_before = 0, time.clock_gettime(self._clock)

    def cpu_ms(self):
        return 1000 * (time.clock_gettime(self._clock) - self._cpu_before) / self._searches

    async def __call__(self, scope=(), **arguments):
        self._searches += 1
        headers = {"content-type": "application/json", **dict(scope)}
        body = msgspec.json.encode(arguments)
        async with self._http.post(self._url, data=body, headers=headers) as response:
            return contenders.whole(_decode(await response.read()))


@asynccontextmanager
async def sidecar(folder, settings, scope_fields):
    server = {"behind_gateway": True, "scope_headers": {name: name for name in scope_fields}}
    async with (
        running_sidecar(folder, settings | {"server": server}) as running,
        aiohttp.ClientSession(raise_for_status=True) as http,
    ):
        yield Sidecar(running, http)


def search_command(folder, settings, *, query, variants=(), highlight=False, **arguments):
    options = [f"--variant={text}" for text in variants] + ["--highlight"] * highlight
    for name, value in arguments.items():
        text = value if isinstance(value, str) else json.dumps(value)
        options.append(f"--{name.replace('_', '-')}={text}")
    output, took = command("search", *config(folder, settings), "--json", *options, "--", query)
    contenders.whole(_decode(output))
    return took


def config(folder, settings):
    file = folder / "broker.yaml"
    file.write_text(json.dumps(settings))
    return "-c", file


def command(*arguments):
    """The output of one run of the CLI, and what it cost from start to exit."""
    cpu_before, started = _children_cpu(), time.perf_counter()
    done = subprocess.run([sys.executable, "-m", "search_broker", *arguments], capture_output=True)
    if done.returncode:
        raise RuntimeError(f"`{arguments[0]}` failed:\n{done.stderr.decode()}")
    seconds = time.perf_counter() - started
    return done.stdout, Timing(1000 * (_children_cpu() - cpu_before), 1000 * seconds, 1 / seconds)


def _children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _cpu_clock(pid):
    """Linux only. psutil counts in ticks of 10 ms, which is too coarse for a few searches."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, f"no CPU clock for process {pid}")
    return clock.value
