"""Streams, corpora and counts, from a sidecar in front of a quick backend and a held one."""

import asyncio
import json
import signal
from contextlib import asynccontextmanager

import httpx
import pytest
from starlette.datastructures import Headers

from search_broker.server.events import are_accepted
from tests.support.nginx import PASSWORDS, gateway
from tests.support.sidecar import PATIENCE, sidecar, until
from tests.support.stub import Stub, hang, reply

HITS = {"hits": [{"id": "7", "fields": {"text": "two\n\nlines"}}]}
EVENTS = {"accept": "text/event-stream"}


@asynccontextmanager
async def serving(folder):
    async with Stub(HITS) as quick, Stub(HITS) as slow:
        http = {"type": "http", "filters": True}
        settings = {
            "timeout": "20s",
            "admission": {"max_in_flight": 1, "max_waiting": 0},
            "backends": {
                "quick": http | {"url": quick.url, "corpus": "shop", "shard_of": "stock"},
                "slow": http | {"url": slow.url, "corpus": "help", "role": "required"},
            },
            "server": {
                "behind_gateway": True,
                "scope_headers": {"tenant": "X-Tenant-Id"},
                "cors_origins": ["https://shop.example"],
                "max_limit": 200,
                "drain": "1ms",
            },
        }
        async with sidecar(folder, settings) as server:
            server.http.headers["x-tenant-id"] = "acme"
            server.quick, server.slow, server.settings = quick, slow, settings
            yield server


@pytest.fixture(scope="module")
async def running(tmp_path_factory):
    async with serving(tmp_path_factory.mktemp("events")) as server:
        yield server


@pytest.fixture
async def server(running):
    running.quick.handler = running.slow.handler = HITS
    await until(lambda: is_idle(running))
    return running


async def is_idle(server):
    return (await server.search()).is_success


def hold(stub, then=HITS):
    released = asyncio.Event()

    async def answer(request):
        await released.wait()
        return then

    stub.handler = answer
    return released


@asynccontextmanager
async def stream(http, **headers):
    async def events(response):
        name = "message"
        async for line in response.aiter_lines():
            if line.startswith("event: "):
                name = line.removeprefix("event: ")
            elif line:
                yield name, json.loads(line.removeprefix("data: "))

    async with http.stream("GET", "/v1/search?q=q", headers=EVENTS | headers) as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        yield response, events(response)


async def test_the_quick_backend_is_shown_first_and_the_last_event_is_the_answer(server):
    whole = await server.search()
    released = hold(server.slow)
    async with stream(server.http, origin="https://shop.example") as (response, events):
        _, first = await anext(events)
        assert (first["is_final"], first["backends"]["slow"]["status"]) == (False, "pending")
        assert (await server.search()).status_code == 503  # It holds the only place.
        released.set()
        [(name, last)] = [event async for event in events]
    assert (name, last["is_final"], last["hits"]) == ("message", True, whole.json()["hits"])
    assert "Accept" in whole.headers["vary"]
    assert response.headers["vary"] == "Accept, Origin"
    assert response.headers["cache-control"] == "no-store"
    assert server.slow.requests[-1].json["filter"] == {"tenant": {"$in": ["acme"]}}


async def test_an_error_is_a_status_before_the_first_event_and_an_event_after_it(server):
    assert (await server.search(headers=EVENTS, corpora=["nope"])).status_code == 400
    assert (await server.search(headers=EVENTS | {"x-tenant-id": ""})).status_code == 400
    released = hold(server.slow, reply("secret", 500))
    async with stream(server.http) as (_, events):
        await anext(events)
        released.set()
        [(name, problem)] = [event async for event in events]
    assert (name, problem["status"]) == ("error", 502)
    assert "secret" not in str(problem)
    server.quick.handler = hang
    assert (await server.search(headers=EVENTS)).status_code == 502


async def test_a_client_that_leaves_cancels_the_search_and_frees_its_place(server):
    server.slow.handler = hang
    server.slow.requests.clear()
    async with stream(server.http) as (_, events):
        await anext(events)
        await until(lambda: server.slow.requests)
        connections = server.slow.open_connections
    async with asyncio.timeout(10):  # Well before the deadline.
        await until(lambda: server.slow.open_connections < connections)
    server.slow.handler = HITS
    assert await is_idle(server)
    assert not server.events("request failed")


async def test_nginx_holds_no_event_back(server):
    released = hold(server.slow)
    with gateway(server.port, server.port) as url:
        auth = "acme", PASSWORDS["acme"]
        async with (
            httpx.AsyncClient(base_url=url, auth=auth, timeout=PATIENCE, trust_env=False) as http,
            stream(http) as (_, events),
        ):
            await anext(events)
            released.set()
            assert [event["is_final"] async for _, event in events] == [True]


async def test_a_stream_outlives_a_reload_and_a_stop(tmp_path):
    async with serving(tmp_path) as server:
        released = hold(server.slow)
        async with stream(server.http) as (_, events):
            await anext(events)
            assert (await server.reload(server.settings | {"depth": 7}))["event"] == "reloaded"
            server.process.send_signal(signal.SIGTERM)
            await asyncio.sleep(0.6)
            released.set()
            assert [len(event["hits"]) async for _, event in events] == [2]


@pytest.mark.parametrize(
    ("accept", "streams"),
    [
        ("*/*", False),
        ("text/*", False),
        ("Text/Event-Stream; charset=utf-8", True),
        ("application/json, text/event-stream", True),
        ("application/json, text/event-stream;q=0.5", False),
        ("text/event-stream; q=0", False),
        ("text/event-streams", False),
    ],
)
def test_events_must_be_asked_for_by_name(accept, streams):
    assert are_accepted(Headers({"accept": accept})) is streams


@pytest.mark.parametrize(
    ("given", "found"),
    [
        ("corpora=help", ["help"]),
        ("corpora=shop,help", ["help", "shop"]),
        ("corpora=shop&corpora=help", ["help", "shop"]),
        ('corpora=["shop"]', ["shop"]),
        ('corpora={"shop":{"limit":1,"filter":{"n":1}},"help":null}', ["help", "shop"]),
    ],
)
async def test_a_url_names_corpora_with_commas_or_in_json(server, given, found):
    hits = (await server.http.get(f"/v1/search?q=q&{given}")).json()["hits"]
    assert sorted(hit["corpus"] for hit in hits) == found


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ("corpora=", "corpora"),
        ("corpora={", "corpora is not valid JSON"),
        ('corpora={"shop":null}&corpora=help', "repeated"),
        ("facets=a&facet_limit=201", "at most 200"),
        ("facets=" + ",".join(f"f{n}" for n in range(33)), "more than 32"),
    ],
)
async def test_what_cannot_be_used_is_named(server, given, named):
    response = await server.http.get(f"/v1/search?q=q&{given}")
    assert response.status_code == 400
    assert named in response.json()["detail"]


async def test_the_setup_and_the_api_tell_of_corpora_shards_and_events(server):
    setup = (await server.http.get("/v1/setup")).json()
    places = [(each["corpus"], each["shard_of"]) for each in setup["backends"].values()]
    assert (setup["corpora"], places) == (["shop", "help"], [("shop", "stock"), ("help", None)])
    api = (await server.http.get("/openapi.json")).json()
    assert api["components"]["schemas"]["Search"]["properties"]["facet_limit"]["maximum"] == 200
    for operation in api["paths"]["/v1/search"].values():
        assert "text/event-stream" in operation["responses"]["200"]["content"]
