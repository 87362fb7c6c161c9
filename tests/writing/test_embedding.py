"""Documents reach an embedder within its limits, and past its passing faults."""

import pytest

from search_broker.plugin import BackendError, Embedder
from search_broker.writing.embedding import DocumentEmbedder
from search_broker.writing.patience import BATCH
from tests.fakes import broker_of
from tests.support.embedding_service import EmbeddingService, vector_of
from tests.support.memory_store import Memory
from tests.support.stub import reply


async def write(service, texts, type="tei"):
    store = Memory(needs_vector=True)
    settings = service.settings(type=type, model="m")
    async with broker_of(settings, v={"adapter": store, "embedder": "e"}) as broker:
        documents = [{"id": f"d{n}", "text": text} for n, text in enumerate(texts)]
        await broker.upsert(documents, scope={"tenant": "acme"})
    assert [r.vector for r in store.records.values()] == list(map(vector_of, texts))


@pytest.mark.parametrize(
    ("like", "type", "count", "text"),
    [
        ("openai", "openai", 70, "語" * 2700),
        ("tei", "tei", 40, "x" * 100_000),
        ("tei", "tei", 32, "\x01" * 20_000),
        ("tei", "openai", 70, "x"),
    ],
    ids=["tokens in a request", "body", "escapes", "inputs"],
)
async def test_no_batch_passes_a_default_limit(like, type, count, text):
    async with EmbeddingService(like) as service:
        await write(service, [f"{n} {text}" for n in range(count)], type)
    assert not service.refused


async def test_a_service_with_a_lower_limit_gets_smaller_batches():
    async with EmbeddingService() as service:
        service.fault = lambda texts: len(texts) > 10 and reply({}, 422)
        await write(service, list(map(str, range(40))))


async def test_only_the_document_that_is_too_long_is_cut_and_it_is_logged(caplog):
    async with EmbeddingService("openai") as service:
        await write(service, [*map(str, range(20)), "y" * 8000, "x" * 9000, "last"], "openai")
    assert {"y" * 8000, "x" * 7200} <= set(service.embedded)
    assert "d21" in caplog.text and "d20" not in caplog.text


async def test_one_500_is_retried():
    async with EmbeddingService() as service:
        service.fault = lambda texts: not service.refused and reply({}, 500)
        await write(service, ["a", "b"])
    assert [request.json["inputs"] for request in service.requests] == [["a", "b"]] * 2


@pytest.mark.parametrize(
    ("fails", "message"),
    [(lambda text: text == "17", "'e': document 'd17': HTTP 500"), (bool, "'e': HTTP 500")],
)
async def test_a_lasting_500_ends_a_job_soon_and_blames_a_document_only_if_it_is_at_fault(
    fake_clock, fails, message
):
    class Failing(Embedder):
        async def embed(self, texts):
            if any(map(fails, texts)):
                raise BackendError("HTTP 500")
            return [[1.0]] * len(texts)

    texts, started = list(map(str, range(99))), fake_clock.now
    with pytest.raises(BackendError, match=message):
        await DocumentEmbedder("e", Failing(), "", BATCH).embed(texts, [f"d{t}" for t in texts])
    assert fake_clock.now - started < 6
