"""Engines start when a test first asks for one, and then serve the whole run."""

import uuid
from contextlib import ExitStack, contextmanager

import httpx
import hypothesis
import pytest

from tests.support.clock import virtual_time
from tests.support.conda import Unavailable, skip_outside_ci
from tests.support.meilisearch import meilisearch
from tests.support.opensearch import opensearch
from tests.support.process import ExternalServer
from tests.support.qdrant_front import qdrant

# The same examples on every run. For a wider search, pass --hypothesis-profile=thorough.
hypothesis.settings.register_profile("quick", max_examples=50, derandomize=True, deadline=None)
hypothesis.settings.register_profile(
    "thorough", max_examples=2000, derandomize=False, deadline=None
)
hypothesis.settings.load_profile("quick")

# Runs that share a server must not remove each other's data.
RUN_PREFIX = f"broker-test-{uuid.uuid4().hex[:8]}-"


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture
async def fake_clock():
    with virtual_time() as clock:
        yield clock


@pytest.fixture
def unique_name(new_name):
    """A fresh index or collection name. It is removed at the end, as is any that extends it."""
    return new_name()


@pytest.fixture(scope="session")
def new_name():
    """Makes names like `unique_name`, for fixtures that outlive one test."""
    return lambda: RUN_PREFIX + uuid.uuid4().hex[:8]


@pytest.fixture(scope="session")
def opensearch_url():
    with _running(opensearch, _opensearch_paths) as url:
        yield url


@pytest.fixture(scope="session")
def qdrant_url():
    with _running(qdrant, _qdrant_paths) as url:
        yield url


@pytest.fixture(scope="session")
def meilisearch_url():
    with _running(meilisearch, _meilisearch_paths) as url:
        yield url


@contextmanager
def _running(engine, list_paths):
    with ExitStack() as stack:
        try:
            server = stack.enter_context(engine())
        except Unavailable as reason:
            skip_outside_ci(reason)
        yield server.url
        if isinstance(server, ExternalServer):
            with httpx.Client(base_url=server.url, timeout=60) as client:
                for name, path in list_paths(client).items():
                    if name.startswith(RUN_PREFIX):
                        client.delete(path).raise_for_status()


def _opensearch_paths(client):
    rows = client.get(f"/_cat/indices/{RUN_PREFIX}*?format=json&expand_wildcards=all").json()
    return {row["index"]: f"/{row['index']}" for row in rows}


def _qdrant_paths(client):
    rows = client.get("/collections").json()["result"]["collections"]
    return {row["name"]: f"/collections/{row['name']}" for row in rows}


def _meilisearch_paths(client):
    rows = client.get("/indexes?limit=10000").json()["results"]
    return {row["uid"]: f"/indexes/{row['uid']}" for row in rows}
