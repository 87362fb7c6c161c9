"""One sidecar, with a key and a tenant header, in front of two stand-in backends."""

import asyncio
import re
from contextlib import closing

import httpx
import pytest

from tests.fakes import Fake, broker_of, ids, statuses
from tests.support.sidecar import PATIENCE, sidecar, until
from tests.support.stub import Stub, hang, reply

HITS = {"hits": [{"id": "a", "score": 2, "fields": {"title": "T"}}, {"id": "b"}]}
CALLER = {"authorization": "Bearer sesame", "x-tenant": "acme"}
TRACE = "00-" + "1" * 32 + "-" + "2" * 16 + "-01"


@pytest.fixture(scope="module")
async def running(tmp_path_factory):
    async with Stub(HITS) as one, Stub(HITS) as two:
        settings = {
            "timeout": "10s",
            "backends": {
                name: {"type": "http", "url": stub.url, "filters": True}
                for name, stub in (("one", one), ("two", two))
            },
            "scope": {"required": ["tenant"]},
            "server": {
                "api_keys": ["sesame"],
                "scope_headers": {"tenant": "X-Tenant"},
                "cors_origins": ["https://shop.example"],
            },
        }
        async with sidecar(tmp_path_factory.mktemp("api"), settings) as server:
            server.http.headers.update(CALLER)
            server.one, server.two = one, two
            yield server


@pytest.fixture
async def server(running):
    running.one.handler = running.two.handler = HITS
    await running.search()  # so that one test's failures do not add to another's
    running.one.requests.clear()
    return running


def problem(response, status):
    assert (response.status_code, response.headers["content-type"]) == (
        status,
        "application/problem+json",
    )
    return response.json()["detail"]


async def test_post_and_get_give_the_librarys_response(server):
    posted = (await server.search(limit=1, filter={"n": 1}, fields=["title"])).json()
    got = await server.http.get('/v1/search?q=q&limit=1&filter={"n":1}&fields=title')
    assert list(posted) == ["hits", "degraded", "backends", "next_cursor", "took_ms", "is_final"]
    source = {"rank": 1, "score": 2, "contribution": 1 / 61}
    hit = {
        "id": "a",
        "score": 2 / 61,
        "fields": {"title": "T"},
        "sources": {"one": source, "two": source},
    }
    assert posted["hits"] == got.json()["hits"] == [hit]
    second = await server.search(filter={"n": 1}, cursor=posted["next_cursor"])
    assert [hit["id"] for hit in second.json()["hits"]] == ["b"]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"query": " "}, "query"),
        ({"query": "x" * 10_001}, "10,000"),
        ({"limit": "ten"}, "limit"),
        ({"limit": 1001}, "limit"),
        ({"limt": 1}, "limt"),
        ({"scope": {"tenant": "other"}}, "scope"),
        ({"filter": {"n": {"$regex": "."}}}, "filter"),
        ({"backends": ["three"]}, "backends"),
    ],
)
async def test_a_bad_argument_is_named(server, arguments, named):
    assert named in problem(await server.search(**arguments), 400)
    assert not server.one.requests


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"{", 400),
        (b'{"query": "\xff"}', 400),
        (b'{"filter":{"a":' + b"[" * 99_999, 400),
        (b" " * 2**21, 413),
    ],
    ids=["cut off", "not UTF-8", "deep", "large"],
)
async def test_a_bad_body(server, body, status):
    assert "body" in problem(await server.http.post("/v1/search", content=body), status)


@pytest.mark.parametrize("parameters", ["", "q=a&q=b", "q=a&scope=x", "q=a&filter={"])
async def test_bad_parameters(server, parameters):
    assert problem(await server.http.get(f"/v1/search?{parameters}"), 400)


@pytest.mark.parametrize(
    "text",
    ['{"n": 1, "n": 2}', '{"n": 1, "\\u006e": 2}', '{"$or": [{"a": {"n": 1, "x": 1.5, "n": 2}}]}'],
)
async def test_a_repeated_key_is_refused(server, text):
    posted = await server.http.post("/v1/search", content=f'{{"query": "q", "filter": {text}}}')
    got = await server.http.get("/v1/search", params={"q": "q", "filter": text})
    assert problem(posted, 400) == "the body repeats the key 'n'"
    assert problem(got, 400) == "filter repeats the key 'n'"


async def test_an_argument_cannot_repeat_but_a_key_can_in_another_object(server):
    twice = '{"query": "q", "filter": {"n": 1}, "filter": null}'
    assert "'filter'" in problem(await server.http.post("/v1/search", content=twice), 400)
    assert (await server.search('"n":1,"n":2', filter={"$or": [{"n": 1}, {"n": 2}]})).is_success


async def test_a_url_may_have_64_kib(server):
    async def status(size):
        url = '/v1/search?q=q&filter={"n":%s1}'
        headers = "".join(f"{k}: {v}\r\n" for k, v in CALLER.items()) + "cookie: " + "c" * 60_000
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        with closing(writer):
            writer.write(f"GET {url % ('+' * (size - len(url) + 2))} HTTP/1.1\r\n".encode())
            writer.write(f"host: localhost\r\n{headers}\r\n\r\n".encode())
            return (await reader.readline()).split()[1]

    assert (await status(2**16), await status(2**16 + 1)) == (b"200", b"400")


@pytest.mark.parametrize("authorization", ["", "Bearer wrong", "sesame", "Basic sesame"])
async def test_a_wrong_key(server, authorization):
    assert problem(await server.search(headers={"authorization": authorization}), 401)
    assert problem(
        await server.http.get("/v1/setup", headers={"authorization": authorization}), 401
    )


@pytest.mark.parametrize("tenants", [[], [""], ["a", "b"], ["a", "a"]])
async def test_the_scope_header_must_come_once(server, tenants):
    headers = [("authorization", "Bearer sesame"), *(("x-tenant", name) for name in tenants)]
    response = await server.http.send(
        httpx.Request("GET", f"{server.url}/v1/search?q=q", headers=headers)
    )
    assert "X-Tenant" in problem(response, 400)


async def test_a_degraded_answer_is_not_cacheable_and_hides_the_upstream_error(server):
    server.two.handler = reply("secret stack trace at 10.1.2.3", 500)
    response = await server.search()
    assert (response.json()["degraded"], response.headers["cache-control"]) == (True, "no-store")
    server.one.handler = server.two.handler
    failure = await server.search()
    assert problem(failure, 502) and failure.json()["backends"]["one"]["reason"] == "HTTP 500"
    assert "stack trace" not in response.text + failure.text


async def test_envoys_header_shortens_the_deadline_and_junk_in_it_is_ignored(server):
    for junk in ("0", "-5", "soon", "9" * 400):
        assert (await server.search(headers={"x-envoy-expected-rq-timeout-ms": junk})).is_success
    server.one.handler = server.two.handler = hang
    response = await server.search(headers={"x-envoy-expected-rq-timeout-ms": "100"})
    assert problem(response, 504)
    assert response.json()["backends"]["one"]["reason"] == "no reply within 90ms"


async def test_ids_and_trace_context_pass_through_and_are_logged(server):
    response = await server.search("private", {"x-request-id": "r-1", "traceparent": TRACE})
    sent = server.one.requests[0].headers
    assert (response.headers["x-request-id"], sent["x-request-id"]) == ("r-1", "r-1")
    assert sent["traceparent"] == TRACE and "authorization" not in sent
    await until(lambda: [e for e in server.events("search") if e["request_id"] == "r-1"])
    event = server.events("search")[-1]
    assert (event["request_id"], event["trace_id"]) == ("r-1", "1" * 32)
    assert "private" not in str(event)
    response = await server.search(headers={"traceparent": "ff" + TRACE[2:], "tracestate": "a=b"})
    assert len(response.headers["x-request-id"]) == 32
    assert not {"traceparent", "tracestate"} & set(server.one.requests[1].headers)


async def test_a_clients_disconnect_cancels_the_search(server):
    server.one.handler = hang
    search = asyncio.create_task(server.search(headers={"x-request-id": "left"}))
    await until(lambda: server.one.requests)
    before = server.one.open_connections
    search.cancel()
    await until(lambda: server.one.open_connections < before)
    server.one.handler = HITS
    await server.search(headers={"x-request-id": "stayed"})
    await until(lambda: server.events("search")[-1]["request_id"] == "stayed")
    assert "left" not in [event["request_id"] for event in server.events("search")]


@pytest.mark.parametrize("connection", ["Upgrade, HTTP2-Settings", "close, upgrade"])
async def test_an_offer_of_http2_is_declined_and_the_body_is_read(server, connection):
    offer = {"connection": connection, "upgrade": "h2c", "http2-settings": "AAMAAABk"}
    for query in ("first", "second"):
        assert (await server.search(query, offer)).is_success
    assert [request.json["query"] for request in server.one.requests] == ["first", "second"]
    assert not server.events("Unsupported")


async def test_pipelined_requests_are_answered_in_order_and_a_body_may_come_late(server):
    def head(line, *more):
        headers = ("host: localhost", *(f"{k}: {v}" for k, v in CALLER.items()), *more)
        return "\r\n".join([f"{line} HTTP/1.1", *headers, "", ""]).encode()

    body = b'{"query": "late"}'
    late = (f"content-length: {len(body)}", "expect: 100-continue", "connection: close")
    offer = ("connection: upgrade", "upgrade: h2c", f"content-length: {len(body)}")
    reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
    with closing(writer):
        writer.write(head("HEAD /healthz") + head("POST /v1/search", *offer) + body)
        writer.write(head("GET /nowhere") + head("POST /v1/search", *late))
        async with asyncio.timeout(PATIENCE):
            answers = await reader.readuntil(b"100 Continue")
            writer.write(body)
            answers += await reader.read()
    assert re.findall(rb"HTTP/1.1 (\d+)", answers) == [b"200", b"200", b"404", b"100", b"200"]


async def test_only_the_configured_origin_may_read(server):
    for origin, allowed in (("https://shop.example",) * 2, ("https://other.example", None)):
        response = await server.search(headers={"origin": origin})
        assert response.headers.get("access-control-allow-origin") == allowed


async def test_the_other_endpoints(server):
    metrics = (await server.http.get("/metrics")).text
    assert 'search_broker_backend_calls_total{backend="one",status="ok"}' in metrics
    document = (await server.http.get("/openapi.json")).json()
    assert "next_cursor" in document["components"]["schemas"]["SearchResponse"]["properties"]
    setup = await server.http.get("/v1/setup")
    assert list(setup.json()["backends"]) == ["one", "two"] and "127.0.0.1" not in setup.text
    assert problem(await server.http.get("/nowhere"), 404)
    assert problem(await server.http.delete("/v1/search"), 405)


def nested(server, **others):
    inner = {
        "type": "http",
        "url": f"{server.url}/v1/search",
        "headers": {"authorization": "Bearer sesame"},
        "filters": True,
        "scope_headers": {"tenant": "X-Tenant"},
    }
    return broker_of(inner=inner, **others)


async def test_brokers_nest_with_filter_scope_deadline_and_degraded(server):
    server.two.handler = reply({}, 500)
    async with nested(server) as outer:
        response = await outer.search("q", filter={"n": 1}, scope={"tenant": "Ünï"}, timeout=8)
    assert int(server.one.requests[0].headers["x-envoy-expected-rq-timeout-ms"]) < 8000
    assert (ids(response), statuses(response)) == (["a", "b"], {"inner": "partial"})
    both = [{"tenant": {"$in": ["Ünï"]}}, {"n": {"$in": [1]}}]
    assert server.one.requests[0].json["filter"] == {"$and": both}


async def test_short_deadlines_do_not_switch_a_nested_broker_off(server):
    server.one.handler = server.two.handler = hang
    async with nested(server, other=Fake(enforces_filters=True)) as outer:
        for _ in range(6):
            await outer.search("q", scope={"tenant": "a"}, timeout=0.1)
        server.one.handler = server.two.handler = HITS
        assert not (await outer.search("q", scope={"tenant": "a"})).degraded
