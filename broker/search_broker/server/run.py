"""Running the sidecar, in one process or several."""

import gc
import math
import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import structlog
import uvicorn

from search_broker.broker import Broker
from search_broker.model.errors import ConfigError
from search_broker.server.access import Access
from search_broker.server.connections import Connections
from search_broker.server.output import export_traces, log_as_json
from search_broker.server.signals import ignore_hangups
from search_broker.server.source import Source
from search_broker.server.workers import Supervisor

# A gateway must close an idle connection first, or its next request may meet a reset. Envoy keeps
# one the longest: for an hour. At `max_connections`, the longest idle make room anyway.
_KEEP_ALIVE = 3660
# The longest URL, and as much again for headers.
_MAX_HEAD_SIZE = 128 << 10
# The kernel would otherwise keep megabytes for each client that does not read.
_MAX_UNSENT_IN_KERNEL = 32 << 10
_BACKLOG = 2048
# Python's default is fewer than the searches in flight hold, so it keeps examining live objects.
_YOUNG_OBJECTS = 20_000


def serve(
    file: Path,
    host: str | None = None,
    port: int | None = None,
    workers: int = 1,
    log_level: str = "info",
    on_listening: Callable[[str], object] | None = None,
) -> None:
    source = Source.read(file)
    settings = source.settings
    host = host or settings.server.host
    Access(settings, host)
    with ExitStack() as stack:
        if workers > 1:
            # Workers count into files here, and whichever is scraped adds them up.
            folder = stack.enter_context(TemporaryDirectory(prefix="search-broker-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        log_as_json(log_level)
        if workers == 1:
            server = _server(host, source, lambda _: None)
        else:
            Broker(settings)  # so that a mistake is told once, not by every worker
        listener = stack.enter_context(
            _listen(host, settings.server.port if port is None else port)
        )
        name = f"[{host}]" if ":" in host else host
        url = f"http://{name}:{listener.getsockname()[1]}"
        structlog.get_logger().info("listening", url=url, workers=workers)
        if on_listening:
            on_listening(url)
        if workers == 1:
            server.run([listener])
        else:
            Supervisor(partial(_work, listener, host, log_level), source).run(workers)


def _work(
    listener: socket.socket,
    host: str,
    log_level: str,
    source: Source,
    on_serving: Callable[[Source], None],
) -> None:
    ignore_hangups()
    log_as_json(log_level)
    try:
        server = _server(host, source, on_serving)
    except ConfigError as error:
        structlog.get_logger().error("worker cannot start", error=str(error))
        sys.exit(1)
    server.run([listener])


def _server(host: str, source: Source, on_serving: Callable[[Source], None]) -> uvicorn.Server:
    # Imported late: prometheus-client reads its mode from the environment on import.
    from search_broker.server.app import Sidecar
    from search_broker.server.reloading import Reloader

    settings = source.settings
    connections = Connections(settings.server, _affordable(settings.server.max_connections))
    config = uvicorn.Config(
        Sidecar(Reloader(source, host, on_serving), connections),
        # With httptools, uvicorn bounds neither headers nor pipelining, and loses the body of a
        # request that offers HTTP/2. So this wraps its h11 protocol.
        http=cast(Any, connections.protocol),
        h11_max_incomplete_event_size=_MAX_HEAD_SIZE,
        ws="none",
        workers=1,
        lifespan="on",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=_BACKLOG,
        timeout_keep_alive=_KEEP_ALIVE,
        timeout_lame_duck=math.ceil(settings.server.drain),
        timeout_graceful_shutdown=math.ceil(settings.timeout) + 5,
    )
    if settings.traces:
        export_traces()
    gc.freeze()  # A full collection would otherwise stall searches to walk every module.
    gc.set_threshold(_YOUNG_OBJECTS)
    server = uvicorn.Server(config)
    # uvicorn raises the signal again once it has drained. By then it means success.
    signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
    return server


def _affordable(connections: int) -> int:
    """Half of the process's file descriptors are kept for backends and indexes."""
    if sys.platform == "win32":
        return connections
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * connections if hard < 0 else min(2 * connections, hard)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            soft = wanted
    return connections if soft < 0 else min(connections, soft // 2)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        why = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise ConfigError(f"cannot listen on {host} port {port}: {why}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with suppress(AttributeError, OSError):  # Not every system has it.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _MAX_UNSENT_IN_KERNEL)
    return listener
