"""Real brokers behind real nginx."""

import asyncio
import json
import signal
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager
from types import SimpleNamespace

import httpx
import pytest

from tests.support.nginx import PASSWORDS, gateway
from tests.support.sidecar import PATIENCE, sidecar, until
from tests.support.stub import Stub, reply

CALLERS = 8


def settings_for(backend, name="docs"):
    return {
        "timeout": "20s",
        "backends": {name: {"type": "http", "url": backend.url, "filters": True}},
        "scope": {"required": ["tenant"]},
        "server": {"behind_gateway": True, "scope_headers": {"tenant": "X-Tenant-Id"}},
    }


def echo_the_tenant(request):
    [tenant] = request.json["filter"]["tenant"]["$in"]
    return reply({"hits": [{"id": tenant}]}, delay=0.03)


@asynccontextmanager
async def running_stack(folder):
    async with AsyncExitStack() as held:
        backend = await held.enter_async_context(Stub(echo_the_tenant))
        brokers = [
            await held.enter_async_context(sidecar(folder, settings_for(backend))) for _ in "12"
        ]
        url = held.enter_context(gateway(*(broker.port for broker in brokers)))
        http = httpx.AsyncClient(
            base_url=url, auth=("acme", PASSWORDS["acme"]), timeout=PATIENCE, trust_env=False
        )
        await held.enter_async_context(http)
        yield SimpleNamespace(backend=backend, brokers=brokers, http=http)


@pytest.fixture(scope="module")
async def stack(tmp_path_factory):
    async with running_stack(tmp_path_factory.mktemp("gateway")) as running:
        yield running


@pytest.mark.parametrize(
    "headers",
    [
        [],
        [("X-Tenant-Id", "globex")],
        [("x-TENANT-id", "globex")],
        [("X_Tenant_Id", "globex")],
        [("X-Tenant-Id", "globex"), ("x-tenant-id", "globex"), ("X-Tenant_Id", "globex")],
        [("X-Tenant-Id", "")],
        [("X-Tenant-Id", "globex"), ("Connection", "X-Tenant-Id")],
    ],
)
async def test_a_clients_tenant_header_has_no_effect(stack, headers):
    response = await stack.http.post("/v1/search", json={"query": "q"}, headers=headers)
    assert [hit["id"] for hit in response.json()["hits"]] == ["acme"]


async def test_the_credential_decides_the_tenant(stack):
    response = await stack.http.get("/v1/search?q=q", auth=("globex", PASSWORDS["globex"]))
    assert response.json()["hits"][0]["id"] == "globex"


@pytest.mark.parametrize("auth", [None, ("globex", PASSWORDS["acme"]), ("acme", ""), ("", "")])
async def test_a_wrong_credential_is_refused(stack, auth):
    response = await stack.http.get("/v1/search?q=q", auth=auth, headers={"x-tenant-id": "acme"})
    assert response.status_code == 401


@pytest.mark.parametrize("path", ["/metrics", "/%6detrics", "/v1/%2e%2e/metrics", "/%256detrics"])
async def test_metrics_are_hidden(stack, path):
    assert (await stack.http.get(path)).status_code == 404


async def test_a_request_id_goes_through(stack):
    response = await stack.http.get("/v1/search?q=q", headers={"x-request-id": "r-1"})
    assert response.headers["x-request-id"] == "r-1"
    assert stack.backend.requests[-1].headers["x-request-id"] == "r-1"


@asynccontextmanager
async def load(http):
    """Searches for as long as the block runs, and requires a whole answer to every one."""
    outcomes, is_over = Counter(), False

    async def caller():
        while not is_over:
            response = await http.post("/v1/search", json={"query": "q"})
            is_whole = response.is_success and not response.json()["degraded"]
            outcomes["whole" if is_whole else response.text] += 1

    async def some_more():
        enough = outcomes.total() + 5 * CALLERS
        await until(lambda: outcomes.total() >= enough)

    async with asyncio.TaskGroup() as callers:
        for _ in range(CALLERS):
            callers.create_task(caller())
        await some_more()
        yield
        await some_more()
        is_over = True
    assert list(outcomes) == ["whole"]


async def test_reloading_under_load_loses_no_request(stack):
    async with load(stack.http):
        for broker in stack.brokers:
            broker.process.send_signal(signal.SIGHUP)
        await until(lambda: all(broker.events("reloaded") for broker in stack.brokers))
        for broker, text in zip(
            stack.brokers, (json.dumps(settings_for(stack.backend, "new")), "{"), strict=True
        ):
            broker.file.write_text(text)
        changed, broken = stack.brokers
        await until(lambda: "new" in changed.events("search")[-1]["backends"])
        await until(lambda: broken.events("reload refused"))
    metrics = await broken.http.get("/metrics")
    assert 'search_broker_reloads_total{outcome="refused"} 1.0' in metrics.text


async def test_a_rolling_restart_under_load_loses_no_request(tmp_path):
    async with running_stack(tmp_path) as stack, AsyncExitStack() as held, load(stack.http):
        first, second = stack.brokers
        first.process.terminate()
        assert await first.process.wait() == 0
        successor = sidecar(tmp_path, settings_for(stack.backend), port=first.port)
        await held.enter_async_context(successor)
        second.process.terminate()
        assert await second.process.wait() == 0
