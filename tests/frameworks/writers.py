"""Each framework writing the same chunks to both stores.

The indexes are made first, as the frameworks would make them but for the k-NN plug-in, which the
test server lacks. Sparse vectors are made up, because only their presence matters.
"""

import asyncio
import uuid
from contextlib import closing
from dataclasses import dataclass

import httpx


@dataclass
class Chunk:
    key: str
    text: str
    vector: list[float]
    metadata: dict
    source: str | None

    @property
    def id(self):
        return str(uuid.uuid5(uuid.NAMESPACE_OID, self.key))


def create_index(url, name, mappings=None):
    httpx.put(f"{url}/{name}", json={"mappings": mappings or {}}, timeout=60).raise_for_status()


def langchain(chunks, opensearch_url, qdrant_url, name, hybrid, with_ids=True):
    from langchain_community.vectorstores import OpenSearchVectorSearch
    from langchain_core.embeddings import Embeddings
    from langchain_qdrant import QdrantVectorStore, RetrievalMode, SparseEmbeddings, SparseVector

    vectors = {chunk.text: chunk.vector for chunk in chunks}

    class Dense(Embeddings):
        def embed_documents(self, texts):
            return [self.embed_query(text) for text in texts]

        def embed_query(self, text):
            return vectors.get(text, chunks[0].vector)

    class Sparse(SparseEmbeddings):
        def embed_documents(self, texts):
            return [self.embed_query(text) for text in texts]

        def embed_query(self, text):
            return SparseVector(indices=[len(text)], values=[1.0])

    texts = [chunk.text for chunk in chunks]
    contents = {
        "metadatas": [_with_parent(chunk) for chunk in chunks],
        "ids": [chunk.id for chunk in chunks] if with_ids else None,
    }
    create_index(opensearch_url, name)
    keyword = OpenSearchVectorSearch(opensearch_url, name, Dense())
    with closing(keyword.client):
        keyword.add_texts(texts, **contents)
    mode = {"retrieval_mode": RetrievalMode.HYBRID, "sparse_embedding": Sparse()} if hybrid else {}
    QdrantVectorStore.from_texts(
        texts, Dense(), url=qdrant_url, collection_name=name, **contents, **mode
    ).client.close()


def llamaindex(chunks, opensearch_url, qdrant_url, name, hybrid):
    from llama_index.core.schema import NodeRelationship, RelatedNodeInfo, TextNode
    from llama_index.vector_stores.opensearch import OpensearchVectorClient, OpensearchVectorStore
    from llama_index.vector_stores.qdrant import QdrantVectorStore
    from qdrant_client import QdrantClient

    nodes = [
        TextNode(id_=chunk.id, text=chunk.text, embedding=chunk.vector, metadata=chunk.metadata)
        for chunk in chunks
    ]
    for node, chunk in zip(nodes, chunks, strict=True):
        if chunk.source:
            node.relationships[NodeRelationship.SOURCE] = RelatedNodeInfo(node_id=chunk.source)

    def sparse(texts):
        return [[len(text)] for text in texts], [[1.0] for _ in texts]

    create_index(opensearch_url, name)
    with asyncio.Runner():  # Its OpenSearch client expects the thread to have an event loop.
        keyword = OpensearchVectorClient(opensearch_url, name, len(chunks[0].vector))
        OpensearchVectorStore(keyword).add(nodes)
    mode = {"enable_hybrid": True, "sparse_doc_fn": sparse, "sparse_query_fn": sparse}
    with closing(QdrantClient(qdrant_url)) as client:
        QdrantVectorStore(name, client=client, **(mode if hybrid else {})).add(nodes)


def haystack(chunks, opensearch_url, qdrant_url, name, hybrid):
    from haystack import Document
    from haystack.dataclasses import SparseEmbedding
    from haystack_integrations.document_stores.opensearch import OpenSearchDocumentStore
    from haystack_integrations.document_stores.qdrant import QdrantDocumentStore

    documents = [
        Document(
            id=chunk.id,
            content=chunk.text,
            meta=_with_parent(chunk),
            embedding=chunk.vector,
            sparse_embedding=SparseEmbedding([len(chunk.text)], [1.0]) if hybrid else None,
        )
        for chunk in chunks
    ]
    strings = {"match_mapping_type": "string", "mapping": {"type": "keyword"}}
    mappings = {
        "properties": {"content": {"type": "text"}},
        "dynamic_templates": [{"strings": strings}],
    }
    create_index(opensearch_url, name, mappings)
    OpenSearchDocumentStore(hosts=opensearch_url, index=name).write_documents(documents)
    QdrantDocumentStore(
        url=qdrant_url,
        index=name,
        embedding_dim=len(chunks[0].vector),
        use_sparse_embeddings=hybrid,
        progress_bar=False,
    ).write_documents(documents)


def _with_parent(chunk):
    return ({"parent": chunk.source} if chunk.source else {}) | chunk.metadata
