"""`search-broker serve` as a real process."""

import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager

import httpx

from tests.support.process import free_ports

PATIENCE = 30


class Sidecar:
    def __init__(self, file, port, process, log):
        self.file, self.process, self._log = file, process, log
        self.port = port
        self.url = f"http://127.0.0.1:{port}"
        self.http = httpx.AsyncClient(base_url=self.url, timeout=PATIENCE, trust_env=False)

    async def search(self, query="q", headers=None, **arguments):
        return await self.http.post(
            "/v1/search", json={"query": query, **arguments}, headers=headers
        )

    def events(self, name):
        events = map(json.loads, self._log.read_text().split("\n")[:-1])
        return [event for event in events if event["event"].startswith(name)]

    async def _is_ready(self):
        assert self.process.returncode is None, self._log.read_text()
        try:
            return (await self.http.get("/readyz")).is_success
        except httpx.TransportError:
            return False


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not (await met if asyncio.iscoroutine(met := condition()) else met):
            await asyncio.sleep(0.02)


@asynccontextmanager
async def sidecar(folder, settings, *options, env=None, port=None):
    """`settings` is a mapping, or the text of a file."""
    port = port or free_ports(1)[0]
    file, log = folder / f"{port}.yaml", folder / f"{port}.log"
    file.write_text(settings if isinstance(settings, str) else json.dumps(settings))
    command = [sys.executable, "-m", "search_broker", "serve", "-c", file, f"--port={port}"]
    with log.open("wb") as stderr:
        process = await asyncio.create_subprocess_exec(
            *command, *options, stderr=stderr, env=os.environ | (env or {})
        )
    running = Sidecar(file, port, process, log)
    try:
        await until(running._is_ready)
        yield running
    finally:
        await running.http.aclose()
        if process.returncode is None:
            # Workers are stopped by their parent. A single process need not drain here.
            process.terminate() if "--workers" in options else process.kill()
        await process.wait()
