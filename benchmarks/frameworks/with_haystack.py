"""A pipeline of two retrievers and a `DocumentJoiner`, run asynchronously."""

from contextlib import asynccontextmanager

from haystack import Document, Pipeline
from haystack.components.joiners import DocumentJoiner
from haystack_integrations.components.retrievers.opensearch import OpenSearchBM25Retriever
from haystack_integrations.components.retrievers.qdrant import QdrantEmbeddingRetriever
from haystack_integrations.document_stores.opensearch import OpenSearchDocumentStore
from haystack_integrations.document_stores.qdrant import QdrantDocumentStore

from benchmarks.contenders import POOL_SIZE, TOP
from benchmarks.frameworks.stores import QDRANT_POOL


def write(engines, passages):
    keyword, semantic = _stores(engines, len(passages[0].vector), timeout=300)
    keyword.write_documents([Document(id=each.id, content=each.text) for each in passages])
    semantic.write_documents(
        [Document(id=each.id, content=each.text, embedding=each.vector) for each in passages]
    )
    keyword.close()
    semantic.close()


@asynccontextmanager
async def searcher(engines, depth, vectors):
    keyword, semantic = _stores(engines, len(next(iter(vectors.values()))))
    pipeline = Pipeline()
    pipeline.add_component("words", OpenSearchBM25Retriever(document_store=keyword, top_k=depth))
    pipeline.add_component("vector", QdrantEmbeddingRetriever(semantic, top_k=depth))
    pipeline.add_component("joiner", DocumentJoiner("reciprocal_rank_fusion", top_k=TOP))
    pipeline.connect("words", "joiner")
    pipeline.connect("vector", "joiner")

    async def search(query):
        outputs = await pipeline.run_async(
            {"words": {"query": query.text}, "vector": {"query_embedding": vectors[query.text]}}
        )
        return [(document.id, document) for document in outputs["joiner"]["documents"]]

    try:
        yield search
    finally:
        await keyword.close_async()
        await semantic.close_async()


def _stores(engines, dimensions, **options):
    keyword = OpenSearchDocumentStore(
        hosts=engines.opensearch.url, index=engines.name, maxsize=POOL_SIZE, **options
    )
    semantic = QdrantDocumentStore(
        url=engines.qdrant.url,
        index=engines.name,
        embedding_dim=dimensions,
        progress_bar=False,
        client_kwargs=QDRANT_POOL,
        **options,
    )
    return keyword, semantic
