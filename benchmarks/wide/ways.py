"""The ways in. Each has `ask(call, **arguments)`, for a method of `Broker` and its arguments."""

import ctypes
import json
import subprocess
import sys
import time
from contextlib import asynccontextmanager
from functools import partial

import aiohttp
import msgspec

from benchmarks.contenders import whole
from search_broker import Broker
from search_broker.model.results import SearchResponse
from tests.support.sidecar import sidecar as running_sidecar

_KEY = "a-key-for-the-benchmark-only"
_decode = msgspec.json.Decoder(SearchResponse).decode


class Library:
    cpu_clock = time.process_time

    def __init__(self, broker):
        self._broker = broker

    async def ask(self, call, **arguments):
        if call == "stream":
            return whole([each async for each in self._broker.stream(**arguments)][-1])
        answer = await getattr(self._broker, call)(**arguments)
        return whole(answer) if call == "search" else answer


@asynccontextmanager
async def library(settings):
    async with Broker.from_dict(settings) as broker:
        yield Library(broker)


class Sidecar:
    """Counts the CPU of the serving process, since that is where the broker runs."""

    def __init__(self, server, http):
        self._url, self._http = server.url, http
        # Linux only. psutil counts in ticks of 10 ms, which is too coarse for a few searches.
        clock = ctypes.c_int()
        if error := ctypes.CDLL(None).clock_getcpuclockid(server.process.pid, ctypes.byref(clock)):
            raise OSError(error, "no CPU clock for the sidecar")
        self.cpu_clock = partial(time.clock_gettime, clock.value)

    async def ask(self, call, scope=(), **arguments):
        headers = {"content-type": "application/json", "authorization": f"Bearer {_KEY}"}
        if call == "stream":
            call, headers["accept"] = "search", "text/event-stream"
        url, body = f"{self._url}/v1/{call}", msgspec.json.encode(arguments)
        async with self._http.post(url, data=body, headers=headers | dict(scope)) as response:
            answer = await response.read()
        if not response.ok:
            raise RuntimeError(f"The sidecar refused {call}: {answer}")
        if "accept" in headers:
            answer = answer.rpartition(b"\ndata:")[2].removeprefix(b"data:")
        return whole(_decode(answer)) if call == "search" else answer


@asynccontextmanager
async def sidecar(folder, settings, scope_fields=()):
    headers = {name: name for name in scope_fields}
    server = {"behind_gateway": True, "scope_headers": headers, "write_keys": [_KEY]}
    async with (
        running_sidecar(folder, settings | {"server": server}) as running,
        aiohttp.ClientSession() as http,
    ):
        yield Sidecar(running, http)


def search_command_ms(folder, settings, call, *, query, variants=(), facets=(), **arguments):
    options = [f"--variant={text}" for text in variants] + [f"--facet={name}" for name in facets]
    for name, value in (arguments | ({"stream": True} if call == "stream" else {})).items():
        option = f"--{name.replace('_', '-')}"
        text = value if isinstance(value, str) else json.dumps(value)
        options.append(option if value is True else f"{option}={text}")
    output, took = command(folder, settings, "search", "--json", *options, "--", query)
    whole(_decode(output.splitlines()[-1] if call == "stream" else output))
    return took


def command(folder, settings, name, *arguments):
    """The output of one run of the CLI, and the milliseconds from its start to its exit."""
    file = folder / "broker.yaml"
    file.write_text(json.dumps(settings))
    line, started = [sys.executable, "-m", "search_broker", name, "-c", file], time.perf_counter()
    done = subprocess.run([*line, *arguments], capture_output=True)
    if done.returncode:
        raise RuntimeError(f"`{name}` failed:\n{done.stderr.decode()}")
    return done.stdout, 1000 * (time.perf_counter() - started)
