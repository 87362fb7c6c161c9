"""A reused connection never costs an answer or gives another's, over real sockets."""

import asyncio
import socket

import pytest

from search_broker.plugin.http import connections, connector
from tests.adapters.protocols import REPLIES, SETTINGS, VECTOR
from tests.fakes import broker_of, ids
from tests.support.stub import Stub, raw, reply, reset, wire

every_kind = pytest.mark.parametrize("kind", SETTINGS)


def own_reply(kind, request, headers=None):
    """Its one hit is named after the request's number."""
    sent = request.json
    if kind == "opensearch":
        body = {"hits": {"hits": [{"_id": sent["query"]["multi_match"]["query"]}]}}
    elif kind == "qdrant":
        body = {"result": {"points": [{"id": str(int(sent["query"][0])), "score": 1}]}}
    else:
        body = {"hits": [{"id": sent["query"]}]}
    return wire(body, headers=headers)


async def each_gets_its_own(kind, handler, searches=20, pause=0):
    async with Stub(handler) as stub, broker_of(a={**SETTINGS[kind], "url": stub.url}) as broker:
        for number in range(searches):
            response = await broker.search(str(number), vector=[number, 1])
            assert (ids(response), response.degraded) == ([str(number)], False)
            await asyncio.sleep(pause)
    return stub.requests


@every_kind
@pytest.mark.parametrize("early", [0, 20, -5, 10_000], ids="{} bytes early".format)
@pytest.mark.usefixtures("only_searches")
async def test_a_copy_that_ends_after_the_next_request_answers_nobody(kind, early):
    def handler(request):
        own = own_reply(kind, request)
        rest, request.connection["rest"] = request.connection.get("rest", b""), own[early:]
        return raw(rest, 0.002, own + own[:early])

    await each_gets_its_own(kind, handler)


@every_kind
@pytest.mark.usefixtures("only_searches")
async def test_a_copy_of_an_older_reply_answers_nobody(kind):
    def handler(request):
        earlier = request.connection.setdefault("replies", [])
        earlier.append(own_reply(kind, request))
        return raw(earlier[0] if len(earlier) == 4 else b"", 0.002, earlier[-1])

    await each_gets_its_own(kind, handler)


@pytest.mark.parametrize(
    ("kind", "header"), [("opensearch", "x-opaque-id"), ("http", "x-request-id")]
)
async def test_a_second_different_reply_is_known_by_the_id_that_it_echoes(kind, header):
    def handler(request):
        echo = {header: request.headers[header]}
        late = request.connection.get("late", b"")
        request.connection["late"] = own_reply(kind, request, echo | {"x-took": "2"})
        return raw(late, 0.002, own_reply(kind, request, echo))

    await each_gets_its_own(kind, handler)


@every_kind
@pytest.mark.usefixtures("only_searches")
async def test_no_connection_is_reused_after_stray_bytes(kind, monkeypatch):
    monkeypatch.setattr(connections, "_KEEP_ALIVE", 600)
    monkeypatch.setattr(connections, "_QUARANTINE", 600)
    stray = asyncio.Event()

    def handler(request):
        if not stray.is_set():
            stray.set()
            return raw(own_reply(kind, request), 0.05, wire(REPLIES[kind]))
        return raw(own_reply(kind, request))

    async with Stub(handler) as stub, broker_of(a={**SETTINGS[kind], "url": stub.url}) as broker:
        await broker.search("0", vector=VECTOR)
        async with asyncio.timeout(60):
            while stub.open_connections:
                await asyncio.sleep(0.01)
        for number in range(3):
            assert ids(await broker.search(str(number), vector=[number, 1])) == [str(number)]
    assert len({id(request.connection) for request in stub.requests}) == 4


async def test_a_reply_that_many_queries_rightly_get_is_doubted_once():
    async with Stub({"hits": []}) as stub, broker_of(a={"type": "http", "url": stub.url}) as broker:
        for number in range(20):
            assert not (await broker.search(str(number))).degraded
    assert len(stub.requests) == 21


async def test_a_reply_that_is_usual_for_one_tenant_is_still_doubted_for_another():
    def handler(request):
        own = wire({"hits": [{"id": request.headers["x-tenant"]}]})
        last, request.connection["last"] = request.connection.get("last", own), own
        return raw(last) if last == own else raw(last, 0.002, own)

    async with Stub(handler) as stub:
        backend = {"type": "http", "url": stub.url, "scope_headers": {"tenant": "x-tenant"}}
        async with broker_of(a=backend) as broker:
            for number, tenant in enumerate(5 * ["acme"] + ["globex"]):
                assert ids(await broker.search(str(number), scope={"tenant": tenant})) == [tenant]


@every_kind
@pytest.mark.parametrize("death", [reset, raw(then_close=True)], ids=["reset", "closed"])
async def test_stale_connections_cost_no_answer(kind, death):
    all_open = asyncio.Barrier(32)

    async def before(request):
        request.connection["is_stale"] = True
        await all_open.wait()
        return REPLIES[kind]

    async with Stub(before) as stub, broker_of(a={**SETTINGS[kind], "url": stub.url}) as broker:
        await asyncio.gather(*(broker.search("q", vector=VECTOR) for _ in range(32)))
        stub.handler = lambda request: death if request.connection else reply(REPLIES[kind])
        for _ in range(40):
            response = await broker.search("q", vector=VECTOR)
            assert (ids(response), response.degraded) == (["theirs"], False)


@every_kind
async def test_a_name_that_moves_is_followed_under_steady_traffic(kind, monkeypatch):
    monkeypatch.setattr(connector, "_MAX_AGE", 0.1)
    monkeypatch.setattr(connections, "_DNS_SECONDS", 0.05)
    address, look_up = "127.0.0.1", socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest: look_up(address, *rest))
    async with Stub(REPLIES[kind]) as old:
        port = int(old.url.rpartition(":")[2])
        async with (
            Stub(REPLIES[kind], host="127.0.0.2", port=port) as new,
            broker_of(a={**SETTINGS[kind], "url": f"http://search.test:{port}"}) as broker,
            asyncio.timeout(60),
        ):
            while not new.requests:
                assert not (await broker.search("q", vector=VECTOR)).degraded
                address = "127.0.0.2"
    assert old.requests


async def test_connection_close_rules_out_reuse():
    async with Stub(REPLIES["http"]) as stub:
        backend = {"type": "http", "url": stub.url, "headers": {"connection": "close"}}
        async with broker_of(a=backend) as broker:
            for _ in range(3):
                await broker.search("q")
    assert len({id(request.connection) for request in stub.requests}) == 3
