"""Text past a service's limit, against stand-ins that refuse it in the services' own words."""

import pytest

from search_broker import SearchFailed
from search_broker.plugin import Fault, TooLong, ask_shortening
from search_broker_adapters.embedders.openai import OpenAIEmbedder, OpenAISettings
from search_broker_adapters.rerankers import CohereReranker
from tests.adapters.protocols import REPLIES
from tests.fakes import broker_of, ids, statuses
from tests.support.stub import Stub, reply

LONG = " ".join(f"word{number}" for number in range(450))


def refusal(status, message):
    return reply({"error": {"code": status, "message": message}}, status)


BACKENDS = {
    "solr": refusal(500, "Query contains too many nested clauses; maxClauseCount is set to 1024"),
    "typesense": refusal(400, "Query string exceeds max allowed length of 4000."),
    "414": reply("", 414),
}
MODELS = {
    "llama.cpp": refusal(500, "input (596 tokens) is too large to process."),
    "llama.cpp context": refusal(400, "input (1682 tokens) is larger than the max context size"),
    "openai": refusal(400, "Invalid 'input[0]': maximum input length is 8192 tokens."),
    "vllm": refusal(400, "This model's maximum context length is 512 tokens."),
    "ollama": refusal(400, "the input length exceeds the context length"),
}


@pytest.mark.parametrize("service", BACKENDS)
@pytest.mark.parametrize("query", [LONG, "字" * 3400], ids=["words", "no spaces"])
async def test_a_backend_gets_the_start_of_the_query_and_no_blame(service, query):
    def backend(request):
        return BACKENDS[service] if len(request.json["query"]) > 1000 else REPLIES["http"]

    async with Stub(backend) as stub, broker_of(a={"type": "http", "url": stub.url}) as broker:
        for _ in range(8):
            response = await broker.search(query)
            assert (ids(response), statuses(response)) == (["theirs"], {"a": "partial"})
        assert "too long" in response.backends["a"].reason
        sent = stub.requests[-1].json["query"]
        assert query.startswith(sent) and len(sent) > 500
        assert not (await broker.search("short")).degraded


async def test_shortening_ends_when_the_text_is_not_the_cause():
    async with Stub(reply("", 413)) as stub, broker_of(a={"type": "http", "url": stub.url}) as b:
        with pytest.raises(SearchFailed, match="413"):
            await b.search(LONG)
    assert len(stub.requests) <= 10


@pytest.mark.parametrize("service", MODELS)
@pytest.mark.parametrize(
    ("query", "text"), [(LONG, "short"), ("short", LONG)], ids=["query", "hit"]
)
async def test_a_reranker_gets_less_of_whichever_is_long(service, query, text):
    def model(request):
        sent = request.json
        if len(sent["query"]) + len(sent["documents"][0]) > 1000:
            return MODELS[service]
        return {"results": [{"index": 0, "relevance_score": 1}]}

    async with Stub(model) as stub:
        rerank = {"rerank": {"type": "cohere", "url": stub.url}}
        async with broker_of(rerank, a=lambda query, limit: [{"id": "a", "text": text}]) as broker:
            assert (await broker.search(query)).stages["rerank"].status == "ok"
    sent = stub.requests[-1].json
    assert "short" in (sent["query"], *sent["documents"])


@pytest.mark.parametrize("service", MODELS)
async def test_an_embedder_cuts_nothing_itself_and_says_why_it_failed(service):
    def model(request):
        is_long = len(request.json["input"][0]) > 1000
        return MODELS[service] if is_long else {"data": [{"embedding": [1.0]}]}

    async with Stub(model) as stub:
        embedder = OpenAIEmbedder(OpenAISettings(type="openai", model="m", url=stub.url))
        with pytest.raises(TooLong) as failure:
            await embedder.embed([LONG])
        assert (failure.value.fault, len(stub.requests)) == (Fault.REJECTED, 1)
        assert await ask_shortening(lambda text: embedder.embed([text]), LONG) == ([[1.0]], True)
        await embedder.aclose()


@pytest.mark.parametrize("type", ["cohere", "voyage", "tei"])
async def test_a_reranker_is_sent_extra_fields_but_keeps_its_query(type):
    scored = [{"index": 0, "relevance_score": 1, "score": 1}]
    async with Stub(
        reply(scored if type == "tei" else {"results": scored, "data": scored})
    ) as stub:
        extra = {"truncate_prompt_tokens": -1, "query": "other"}
        model = {} if type == "tei" else {"model": "m"}
        rerank = {"rerank": {"type": type, "url": stub.url, "extra_body": extra, **model}}
        async with broker_of(rerank, a=lambda query, limit: [{"id": "a", "text": "t"}]) as broker:
            assert (await broker.search("q")).stages["rerank"].status == "ok"
    sent = stub.requests[0].json
    assert (sent["truncate_prompt_tokens"], sent["query"]) == (-1, "q")


async def test_the_longest_hit_is_sent_first_so_that_a_refusal_comes_early():
    def model(request):
        texts = enumerate(request.json["documents"])
        return {"results": [{"index": n, "relevance_score": len(text)} for n, text in texts]}

    async with Stub(model) as stub:
        reranker = CohereReranker(CohereReranker.Settings(type="cohere", url=stub.url))
        assert await reranker.score("q", ["bb", "a", "ccc"]) == [2, 1, 3]
        await reranker.aclose()
    assert stub.requests[0].json["documents"] == ["ccc", "bb", "a"]
