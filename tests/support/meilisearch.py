"""A real Meilisearch: a search API with no adapter of its own, for the `http` adapter to meet."""

import os
from contextlib import contextmanager

from tests.support import conda
from tests.support.process import ExternalServer, ServerProcess, free_ports, scratch_folder


@contextmanager
def meilisearch():
    """The server at MEILISEARCH_URL if that is set, or else a private one."""
    if url := os.environ.get("MEILISEARCH_URL"):
        yield ExternalServer(url.rstrip("/"))
    else:
        with private_meilisearch() as server:
            yield server


@contextmanager
def private_meilisearch(*, master_key=None):
    prefix = conda.install("meilisearch", url_variable="MEILISEARCH_URL")
    [port] = free_ports(1)
    command = [prefix / "bin" / "meilisearch", "--no-analytics", f"--http-addr=127.0.0.1:{port}"]
    env = {"MEILI_MASTER_KEY": master_key} if master_key else {}
    with (
        scratch_folder("meilisearch") as folder,
        ServerProcess(command, port=port, folder=folder, ready_path="/health", env=env) as server,
    ):
        yield server
