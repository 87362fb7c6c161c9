"""A real Meilisearch."""

import os
import time
from contextlib import contextmanager

import httpx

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


def fill(url, index, documents, *, key=None, primary_key="id", **settings):
    """Create an index, and wait until it can be searched."""
    headers = {"authorization": f"Bearer {key}"} if key else {}
    with httpx.Client(base_url=url, headers=headers, timeout=60) as client:
        client.patch(f"/indexes/{index}/settings", json=settings).raise_for_status()
        path = f"/indexes/{index}/documents?primaryKey={primary_key}"
        task = client.post(path, json=documents).json()
        for _ in range(6000):
            task = client.get(f"/tasks/{task.get('taskUid', task.get('uid'))}").json()
            if task["status"] not in ("enqueued", "processing"):
                break
            time.sleep(0.02)
    assert task["status"] == "succeeded", task
