"""What every remote adapter does when its service misbehaves, over real sockets."""

import asyncio
import gzip
import random
import ssl

import msgspec
import psutil
import pytest
import trustme

from search_broker import SearchFailed
from search_broker.plugin.http import connections, connector
from tests.adapters.protocols import REPLIES, SETTINGS, VECTOR
from tests.fakes import Fake, broker_of, ids, statuses
from tests.support.stub import Behaviour, Stub, cut_off, drip, hang, raw, refused_url, reply, reset

pytestmark = pytest.mark.parametrize("kind", SETTINGS)


async def ask(kind, url, timeout=None, **settings):
    async with broker_of(
        ours=Fake("ours"), theirs={**SETTINGS[kind], "url": url, "timeout": timeout, **settings}
    ) as b:
        return await b.search("q", vector=VECTOR)


@pytest.mark.parametrize("behaviour", [hang, drip], ids=["hang", "drip"])
async def test_a_slow_service_times_out(kind, behaviour):
    async with Stub(behaviour) as stub:
        response = await ask(kind, stub.url, timeout="150ms")
    assert (ids(response), statuses(response)["theirs"]) == (["ours"], "timeout")


FAULTS = {
    "reset": (reset, "connection lost"),
    "cut off": (cut_off, "connection lost"),
    "401": (reply("no", 401), "credentials refused"),
    "429": (reply({}, 429, {"retry-after": "60"}), "429"),
    "500": (reply({"error": "boom"}, 500), "500"),
    "html": (
        reply("<html>Sign in</html>", headers={"content-type": "text/html"}),
        "not valid JSON",
    ),
    "cut-off json": (reply('{"took": 1, "x": [{"a'), "not valid JSON"),
    "no body": (reply(""), "not valid JSON"),
    "deep json": (reply('{"x":' + "[" * 100_000), "not valid JSON"),
    "empty object": (reply({}), "wrong shape"),
    "list": (reply([]), "wrong shape"),
    "no ids": (reply({"hits": [{}], "result": {"points": [{}]}}), "wrong shape"),
}


@pytest.mark.parametrize("fault", FAULTS)
async def test_a_fault_is_named_and_leaves_the_other_hits(kind, fault):
    behaviour, reason = FAULTS[fault]
    async with Stub(behaviour) as stub:
        response = await ask(kind, stub.url)
    assert (ids(response), statuses(response)["theirs"]) == (["ours"], "error")
    assert response.degraded and reason in response.backends["theirs"].reason


async def test_a_refused_connection(kind):
    response = await ask(kind, refused_url())
    assert (ids(response), response.backends["theirs"].reason) == (["ours"], "could not connect")


async def test_a_reply_over_the_size_limit(kind):
    async with Stub({**REPLIES[kind], "padding": "x" * 2000}) as stub:
        response = await ask(kind, stub.url, max_reply_size="1KB")
    assert "max_reply_size" in response.backends["theirs"].reason


async def test_credentials_never_follow_a_redirect(kind):
    async with Stub({}) as elsewhere, Stub(reply("", 307, {"location": elsewhere.url})) as stub:
        response = await ask(kind, stub.url, headers={"x-key": "hunter2"})
    assert "redirect" in response.backends["theirs"].reason
    assert not elsewhere.requests


async def test_a_prefix_a_query_and_credentials_in_the_url_are_all_sent(kind):
    async with Stub(REPLIES[kind]) as stub:
        response = await ask(kind, stub.url.replace("//", "//me:p%40ss@") + "/a%20b/?key=k")
    request = stub.requests[-1]
    assert request.path.startswith("/a%20b/") and "//" not in request.path
    assert (request.query["key"], request.headers["authorization"]) == ("k", "Basic bWU6cEBzcw==")
    assert response.hits[1].fields == {"title": "T"}


async def test_secrets_that_a_service_echoes_are_not_shown(kind):
    async with Stub(lambda sent: reply(f"{sent.query} {sent.headers}", 500)) as stub:
        url = stub.url.replace("//", "//me:hunter2@") + "?key=hunter3"
        settings = {**SETTINGS[kind], "url": url, "headers": {"x-key": "hunter4"}}
        async with broker_of(theirs=settings) as broker:
            with pytest.raises(SearchFailed) as failure:
                await broker.search("q", vector=VECTOR)
    shown = f"{failure.value} {msgspec.json.encode(failure.value.backends)} {broker.settings}"
    assert "***" in str(failure.value)
    assert "hunter" not in shown and "bWU6aHVudGVyMg" not in shown


async def test_a_private_authority_and_a_client_certificate(kind, tmp_path):
    authority = trustme.CA()
    server = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(server)
    authority.configure_trust(server)
    server.verify_mode = ssl.CERT_REQUIRED
    ca, client = tmp_path / "ca.pem", tmp_path / "client.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("client").private_key_and_cert_chain_pem.write_to_path(client)
    async with Stub(REPLIES[kind], ssl=server) as stub:
        untrusted = await ask(kind, stub.url, client_cert=client)
        anonymous = await ask(kind, stub.url, ca_cert=ca)
        mutual = await ask(kind, stub.url, ca_cert=ca, client_cert=client)
    assert "certificate verify failed" in untrusted.backends["theirs"].detail
    assert (anonymous.degraded, mutual.degraded) == (True, False)


async def test_thousands_of_cancellations_lose_no_task_socket_or_slot(kind):
    chance, process = random.Random(1), psutil.Process()

    async def impatient(broker):
        for _ in range(60):
            patience = chance.uniform(0.0001, 0.03)
            by_caller = chance.random() < 0.5
            search = broker.search(
                str(patience), vector=VECTOR, timeout=60 if by_caller else patience
            )
            try:
                await asyncio.wait_for(search, patience if by_caller else None)
            except (TimeoutError, SearchFailed):
                outcomes.append("cancelled")

    async with Stub(lambda _: reply(REPLIES[kind], delay=chance.uniform(0, 0.02))) as stub:
        tasks, descriptors, outcomes = asyncio.all_tasks(), process.num_fds(), []
        remote = {**SETTINGS[kind], "url": stub.url}
        async with broker_of(a=remote, b=remote) as broker:
            await asyncio.gather(*(impatient(broker) for _ in range(25)))
            after = await asyncio.gather(
                *(broker.search(f"q{n}", vector=VECTOR) for n in range(50))
            )
        async with asyncio.timeout(60):
            while stub.open_connections or process.num_fds() > descriptors:
                await asyncio.sleep(0.01)
        assert asyncio.all_tasks() == tasks
    assert len(outcomes) > 500
    assert not any(response.degraded for response in after)


@pytest.mark.parametrize("framing", ["chunked", "until closed", "early hints", "gzip"])
async def test_every_way_of_framing_a_reply(kind, framing):
    body, ok = msgspec.json.encode(REPLIES[kind]), b"HTTP/1.1 200 OK\r\n"
    sized = b"content-length: %d\r\n\r\n%s" % (len(body), body)
    behaviour = {
        "chunked": raw(
            ok + b"transfer-encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
        ),
        "until closed": raw(ok + b"\r\n" + body, then_close=True),
        "early hints": raw(b"HTTP/1.1 103 Early Hints\r\n\r\n" + ok + sized),
        "gzip": reply(gzip.compress(body), headers={"content-encoding": "gzip"}),
    }[framing]
    async with Stub(behaviour) as stub, broker_of(a={**SETTINGS[kind], "url": stub.url}) as broker:
        assert [ids(await broker.search("q", vector=VECTOR)) for _ in range(3)] == [["theirs"]] * 3


async def test_a_small_reply_that_inflates_past_the_limit_or_is_not_http(kind):
    inflating = reply(gzip.compress(b" " * 20_000_000), headers={"content-encoding": "gzip"})
    for behaviour, reason in (
        (inflating, "max_reply_size"),
        (raw(b"SSH-2.0\r\n"), "not valid HTTP"),
    ):
        async with Stub(behaviour) as stub:
            response = await ask(kind, stub.url, max_reply_size="1MB")
        assert reason in response.backends["theirs"].reason


@pytest.mark.usefixtures("only_searches")
async def test_a_late_reply_never_answers_the_next_search(kind):
    replies = [reply({}, 500, delay=0.2), reply(REPLIES[kind], delay=0.3), reply(REPLIES[kind])]
    async with (
        Stub(lambda _: replies.pop(0)) as stub,
        broker_of(a={**SETTINGS[kind], "url": stub.url}) as broker,
    ):
        abandoned = asyncio.create_task(broker.search("q", vector=VECTOR))
        while not stub.requests:
            await asyncio.sleep(0.001)
        abandoned.cancel()
        await asyncio.wait([abandoned])
        for _ in range(2):
            assert ids(await broker.search("q", vector=VECTOR)) == ["theirs"]
        assert stub.open_connections == 1


async def test_one_connection_reads_replies_of_every_framing_in_turn(kind):
    body, ok = msgspec.json.encode(REPLIES[kind]), b"HTTP/1.1 200 OK\r\nx-a: b\r\n"
    replies = 100 * [
        reply(gzip.compress(body), headers={"content-encoding": "gzip"}),
        raw(ok + b"transfer-encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)),
        reply(REPLIES[kind]),
    ]
    async with (
        Stub(lambda _: replies.pop()) as stub,
        broker_of(a={**SETTINGS[kind], "url": stub.url}) as broker,
    ):
        while replies:
            assert ids(await broker.search("q", vector=VECTOR)) == ["theirs"]
        assert stub.open_connections == 1


async def test_a_reply_that_nobody_asked_for_never_answers_a_search(kind):
    writers = []

    async def answer(writer):
        writers.append(writer)
        await reply(REPLIES[kind]).perform(writer)

    async with (
        Stub(Behaviour(answer)) as stub,
        broker_of(a={**SETTINGS[kind], "url": stub.url}) as broker,
    ):
        for _ in range(3):
            assert ids(await broker.search("q", vector=VECTOR)) == ["theirs"]
            writers[-1].write(b"HTTP/1.1 408 Request Timeout\r\ncontent-length: 0\r\n\r\n")
            await asyncio.sleep(0.02)


async def test_the_connections_of_a_burst_are_closed_once_they_have_been_idle(kind, monkeypatch):
    monkeypatch.setattr(connections, "_KEEP_ALIVE", 0.05)
    monkeypatch.setattr(connector, "_MAX_AGE", 0.2)
    async with (
        Stub(reply(REPLIES[kind], delay=0.01)) as stub,
        broker_of(a={**SETTINGS[kind], "url": stub.url}) as broker,
        asyncio.timeout(60),
    ):
        await asyncio.gather(*(broker.search("q", vector=VECTOR) for _ in range(8)))
        assert stub.open_connections == 8
        while stub.open_connections > 1:
            assert not (await broker.search("q", vector=VECTOR)).degraded
        while stub.open_connections:
            await asyncio.sleep(0.01)
