"""LangChain's hybrid search with no server: BM25Retriever and InMemoryVectorStore."""

from langchain_classic.retrievers import EnsembleRetriever
from langchain_community.retrievers import BM25Retriever
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.vectorstores import InMemoryVectorStore


class SavedVectors(Embeddings):
    """Keeps the model off the clock, as passing `vector=` does for the broker."""

    def __init__(self, rows, queries):
        self._documents = [vector.tolist() for _, vector in rows]
        self._queries = {query.text: query.vector for query in queries}

    def embed_documents(self, texts):
        return self._documents

    def embed_query(self, text):
        return self._queries[text]


def ensemble(rows, queries, depth):
    documents = [
        Document(f"{fields['title']} {fields['text']}", id=fields["id"]) for fields, _ in rows
    ]
    store = InMemoryVectorStore.from_documents(documents, SavedVectors(rows, queries))
    retriever = EnsembleRetriever(
        retrievers=[
            BM25Retriever.from_documents(documents, k=depth),
            store.as_retriever(search_kwargs={"k": depth}),
        ]
    )

    async def search(query):
        return (await retriever.ainvoke(query.text))[:10]

    return search
