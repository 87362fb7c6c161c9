"""Qdrant's REST API on a socket, in its own process.

conda-forge has no Qdrant server. Here the storing, filtering and ranking are done by Qdrant Edge,
which is built from the server's code, and requests are validated by qdrant-client's models.
Statuses, error texts, grouping, the key check and strict mode are our imitation. Search is always
exact, as no HNSW index is built. Set QDRANT_URL to run the same tests on a real server.
"""

import os
import sys
from contextlib import contextmanager

from tests.support.process import (
    CHECKOUT,
    ExternalServer,
    ServerProcess,
    free_ports,
    scratch_folder,
)


@contextmanager
def qdrant():
    """The server at QDRANT_URL if that is set, or else a private front."""
    if url := os.environ.get("QDRANT_URL"):
        yield ExternalServer(url.rstrip("/"))
    else:
        with private_qdrant() as server:
            yield server


@contextmanager
def private_qdrant(*, api_key=None):
    """An empty front. It forgets its collections when it is restarted."""
    [port] = free_ports(1)
    with scratch_folder("qdrant") as folder:
        command = [sys.executable, "-m", __name__, f"--port={port}", f"--storage={folder}"]
        if api_key:
            command.append(f"--api-key={api_key}")
        with ServerProcess(command, port=port, folder=folder, cwd=CHECKOUT) as server:
            yield server
