"""Proxies and httpx.Auth flows, on every kind of remote service, over real sockets."""

import asyncio
import os
import ssl
from contextlib import asynccontextmanager

import httpx
import pytest
import trustme

from search_broker import ConfigError
from search_broker.plugin import BackendError
from search_broker_adapters.qdrant.client import as_backend_errors, connect
from search_broker_adapters.qdrant.settings import QdrantSettings
from tests.adapters.protocols import REPLIES, SETTINGS, VECTOR
from tests.fakes import Fake, broker_of, ids
from tests.support.stub import Stub, refused_url, reply

every_kind = pytest.mark.parametrize("kind", SETTINGS)
CREDENTIALS = "Basic bWU6aHVudGVyMg=="


@pytest.fixture(autouse=True)
def no_proxy_in_the_environment(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def with_password(url):
    return url.replace("//", "//me:hunter2@")


async def ask(kind, url, **settings):
    async with broker_of(ours=Fake("ours"), theirs={**SETTINGS[kind], "url": url, **settings}) as b:
        return await b.search("q", vector=VECTOR)


@asynccontextmanager
async def tunnelling_proxy(port):
    """Yields its URL, and the head of each CONNECT."""
    heads = []

    async def pipe(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def serve(reader, writer):
        heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", heads


@every_kind
async def test_plain_http_through_a_proxy(kind):
    url = refused_url()
    async with Stub(REPLIES[kind]) as proxy:
        assert "theirs" in ids(await ask(kind, url, proxy=with_password(proxy.url)))
    assert proxy.requests[-1].path.startswith(url)
    assert proxy.requests[-1].headers["proxy-authorization"] == CREDENTIALS


@every_kind
@pytest.mark.usefixtures("only_searches")
async def test_tls_through_a_tunnel_keeps_each_sides_credentials_from_the_other(kind, tmp_path):
    authority, server = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(server)
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    async with (
        Stub(REPLIES[kind], ssl=server) as stub,
        tunnelling_proxy(int(stub.url.rpartition(":")[2])) as (proxy, heads),
    ):
        settings = {"proxy": with_password(proxy), "ca_cert": ca, "headers": {"x-key": "hunter3"}}
        async with broker_of(a={**SETTINGS[kind], "url": stub.url, **settings}) as broker:
            for _ in range(2):
                assert ids(await broker.search("q", vector=VECTOR)) == ["theirs"]
    [head] = heads
    assert CREDENTIALS in head and "hunter3" not in head
    assert not any("proxy-authorization" in request.headers for request in stub.requests)


async def test_the_environments_proxy_is_used_only_on_request(monkeypatch):
    async with Stub(REPLIES["http"]) as stub, Stub(REPLIES["http"]) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        await ask("http", stub.url)
        assert (len(stub.requests), len(proxy.requests)) == (1, 0)
        await ask("http", stub.url, proxy="env")
        assert (len(stub.requests), len(proxy.requests)) == (1, 1)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        await ask("http", stub.url, proxy="env")
        assert (len(stub.requests), len(proxy.requests)) == (2, 1)


@pytest.mark.parametrize("from_env", [False, True])
async def test_a_proxys_password_is_never_shown(from_env, monkeypatch):
    async with Stub(lambda sent: reply(f"hunter2 {sent.headers}", 502)) as proxy:
        monkeypatch.setenv("HTTP_PROXY", with_password(proxy.url))
        setting = "env" if from_env else with_password(proxy.url)
        backend = {"type": "http", "url": refused_url(), "proxy": setting}
        async with broker_of(ours=Fake("ours"), theirs=backend) as broker:
            shown = f"{(await broker.search('q')).backends['theirs'].detail} {broker.settings}"
    assert "***" in shown and "hunter2" not in shown and CREDENTIALS[6:] not in shown


async def test_a_proxy_that_is_down_is_named():
    response = await ask("http", refused_url(), proxy=refused_url())
    assert response.backends["theirs"].reason == "could not connect to the proxy"


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"proxy": "socks5://me:hunter2@127.0.0.1"}, "`env`, or one URL"),
        ({"proxy": "env"}, "the environment's proxy"),
        ({"auth": "me:hunter2"}, "httpx.Auth"),
    ],
)
def test_unusable_settings_are_refused(setting, message, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "socks5://me:hunter2@127.0.0.1")
    with pytest.raises(ConfigError, match=message) as refusal:
        broker_of(a={"type": "http", "url": refused_url(), **setting})
    assert "hunter2" not in str(refusal.value)


class TokenFlow(httpx.Auth):
    requires_response_body = True

    def __init__(self, token_url):
        self.token_url = token_url

    def auth_flow(self, request):
        if (yield request).status_code == 401:
            granted = yield httpx.Request("POST", self.token_url, data={"grant_type": "x"})
            request.headers["authorization"] = f"Bearer {granted.json()['token']}"
            yield request


def guarded(body):
    return lambda sent: body if sent.headers.get("authorization") == "Bearer t" else reply("", 401)


@every_kind
async def test_a_flow_of_several_steps(kind):
    async with Stub({"token": "t"}) as issuer, Stub(guarded(REPLIES[kind])) as stub:
        auth = TokenFlow(issuer.url)
        assert "theirs" in ids(await ask(kind, stub.url, auth=auth, headers={"x-key": "k"}))
    assert "x-key" not in issuer.requests[0].headers


async def test_embedders_and_rerankers_take_a_flow():
    async with (
        Stub({"token": "t"}) as issuer,
        Stub(guarded([VECTOR])) as embedder,
        Stub(guarded([{"index": 0, "score": 1}])) as reranker,
        Stub(REPLIES["qdrant"]) as qdrant,
    ):
        tei = {"type": "tei", "auth": TokenFlow(issuer.url)}
        settings = {
            "embedders": {"e": tei | {"url": embedder.url}},
            "rerank": tei | {"url": reranker.url},
        }
        backend = {**SETTINGS["qdrant"], "url": qdrant.url, "embedder": "e"}
        async with broker_of(settings, a=backend) as broker:
            assert not (await broker.search("q")).degraded
    assert len(issuer.requests) == 2


async def test_a_flow_that_raises_is_one_backends_error():
    def fail(request):
        raise RuntimeError("hunter2")

    auth = httpx.Auth()
    auth.auth_flow = fail
    report = (await ask("http", refused_url(), auth=auth)).backends["theirs"]
    assert (report.reason, report.detail) == ("auth raised RuntimeError", None)


async def test_qdrants_own_client_has_the_same_proxy_flow_and_size_limit():
    exists = {"result": {"exists": True}, "status": "ok"}
    service = guarded(exists)
    async with Stub(lambda r: {"token": "t"} if "/token" in r.path else service(r)) as proxy:
        url = refused_url()
        settings = {"url": url, "proxy": proxy.url, "auth": TokenFlow(f"{url}/token")}
        client = connect(QdrantSettings(**SETTINGS["qdrant"], **settings, max_reply_size="1KB"))
        assert await client.collection_exists("docs")
        exists["padding"] = "x" * 2000
        with pytest.raises(BackendError, match="max_reply_size"), as_backend_errors():
            await client.collection_exists("docs")
        await client.close()
