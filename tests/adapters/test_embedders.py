"""Embedding services, against stand-ins that follow their documented replies."""

import struct
from base64 import b64encode

import pytest

from search_broker import ConfigError, InvalidQuery
from tests.fakes import Fake, broker_of, ids, statuses
from tests.support.stub import Stub, hang, reply

OPENAI = {"type": "openai", "model": "m"}
PACKED = b64encode(struct.pack("<2f", 0.5, -1)).decode()


def semantic(fake=None, embedder="e", **settings):
    return {"adapter": fake or Fake("v", needs_vector=True), "embedder": embedder, **settings}


@pytest.mark.parametrize(
    ("settings", "base", "answer", "path", "key"),
    [
        (OPENAI, "", {"data": [{"embedding": PACKED}]}, "/v1/embeddings", "input"),
        (OPENAI, "/v1/", {"data": [{"embedding": [0.5, -1]}]}, "/v1/embeddings", "input"),
        (OPENAI, "/x/embeddings", {"data": [{"embedding": PACKED}]}, "/x/embeddings", "input"),
        ({"type": "tei"}, "", [[0.5, -1]], "/embed", "inputs"),
    ],
)
async def test_the_query_is_embedded_once_for_all_backends(settings, base, answer, path, key):
    fakes = [Fake(needs_vector=True), Fake(needs_vector=True)]
    async with Stub(reply(answer)) as stub:
        embedder = {**settings, "url": stub.url + base, "query_prefix": "query: ", "api_key": "k"}
        embedder["extra_body"] = {"truncate_prompt_tokens": -1}
        backends = {"a": semantic(fakes[0]), "b": semantic(fakes[1])}
        async with broker_of({"embedders": {"e": embedder}}, **backends) as broker:
            await broker.search("cats")
    (sent,) = stub.requests
    assert (sent.path, sent.json[key]) == (path, ["query: cats"])
    assert sent.headers["authorization"] == "Bearer k"
    assert sent.json["truncate_prompt_tokens"] == -1
    assert [fake.queries[0].vector for fake in fakes] == [[0.5, -1]] * 2


@pytest.mark.parametrize(
    ("behaviour", "status"),
    [(hang, "timeout"), (reply("", 500), "error"), (reply([]), "error"), (reply([[]]), "error")],
)
async def test_an_embedders_failure_costs_only_the_backends_that_need_it(behaviour, status):
    async with Stub(behaviour) as stub:
        settings = {"embedders": {"e": {"type": "tei", "url": stub.url}}}
        timeout = "200ms" if behaviour is hang else None
        async with broker_of(settings, words=Fake(), meaning=semantic(timeout=timeout)) as broker:
            response = await broker.search("q")
    assert (response.hits, response.degraded) == ([], True)
    assert statuses(response) == {"words": "ok", "meaning": status}
    assert response.backends["meaning"].reason.startswith("embedder 'e': ")


async def test_a_given_vector_replaces_one_embedder_but_cannot_replace_two():
    async with Stub(hang) as stub:
        tei = {"type": "tei", "url": stub.url}
        settings = {"embedders": {"e": tei, "f": tei}}
        assert ids(await broker_of(settings, a=semantic()).search("q", vector=[1])) == ["v"]
        with pytest.raises(InvalidQuery, match="different embedders"):
            await broker_of(settings, a=semantic(), b=semantic(embedder="f")).search(
                "q", vector=[1]
            )
    assert not stub.requests


def test_an_embedder_on_a_keyword_backend_is_a_mistake():
    with pytest.raises(ConfigError, match="uses no vector"):
        broker_of(
            {"embedders": {"e": {"type": "tei", "url": "http://localhost"}}}, a=semantic(Fake())
        )
