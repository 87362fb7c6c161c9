"""OpenSearch and Qdrant, each in another process and holding the same collection."""

from contextlib import closing, contextmanager
from dataclasses import dataclass

import httpx
from opensearchpy import OpenSearch, helpers
from qdrant_client import QdrantClient, models

from search_broker import Broker
from tests.support.opensearch import opensearch
from tests.support.process import (
    ExternalServer,
    ServerProcess,
)
from tests.support.qdrant_front import qdrant

INDEX = {
    # One shard, so that scores do not depend on how documents were routed.
    "settings": {"number_of_shards": 1, "number_of_replicas": 0},
    "mappings": {
        "properties": {
            "doc_id": {"type": "keyword"},
            "title": {"type": "text", "analyzer": "english"},
            "text": {"type": "text", "analyzer": "english"},
        }
    },
}


@dataclass(frozen=True)
class Engines:
    opensearch: ServerProcess | ExternalServer
    qdrant: ServerProcess | ExternalServer
    name: str  # of both the index and the collection

    def broker_settings(self):
        """The least that connects a broker to both: everything else is a default."""
        keyword = {"url": self.opensearch.url, "index": self.name}
        semantic = {"url": self.qdrant.url, "collection": self.name}
        return {
            "backends": {
                "keyword": {
                    "type": "opensearch",
                    **keyword,
                    "search_fields": ["title", "text"],
                    "id_field": "doc_id",
                },
                "semantic": {"type": "qdrant", **semantic, "id_field": "doc_id"},
            }
        }


@contextmanager
def loaded_engines(collection):
    """Servers named by OPENSEARCH_URL and QDRANT_URL keep the data, and later runs reuse it."""
    name = f"broker-test-benchmark-{collection.fingerprint()}"
    with opensearch() as keyword, qdrant() as semantic:
        documents = collection.documents()
        load_opensearch(keyword.url, name, documents)
        _load_qdrant(semantic.url, name, documents)
        del documents  # or every garbage collection during the benchmark would walk them
        yield Engines(keyword, semantic, name)


async def vector_index(path, documents):
    """The settings of a `local-vector` backend that holds them."""
    backend = {"type": "local-vector", "path": str(path)}
    async with Broker.from_dict({"backends": {"vectors": backend}}) as broker:
        await broker.upsert(
            [{"id": fields["doc_id"], **fields} for fields, _ in documents],
            vectors=[vector for _, vector in documents],
        )
    return backend


def remove(engines, name):
    """Delete the index and the collection of this name, where they exist."""
    for url in (engines.opensearch.url, f"{engines.qdrant.url}/collections"):
        httpx.delete(f"{url}/{name}", timeout=60, trust_env=False)


def load_opensearch(url, name, documents):
    with closing(OpenSearch(url, timeout=300)) as client:
        if client.indices.exists(index=name):
            if client.count(index=name)["count"] == len(documents):
                return
            client.indices.delete(index=name)
        client.indices.create(index=name, body=INDEX)
        actions = ({"_id": fields["doc_id"], "_source": fields} for fields, _ in documents)
        helpers.bulk(client, actions, index=name)
        client.indices.refresh(index=name)
        client.indices.forcemerge(index=name, max_num_segments=1)
        client.indices.refresh(index=name)


def _load_qdrant(url, name, documents):
    with closing(QdrantClient(url, port=None, timeout=300, check_compatibility=False)) as client:
        if client.collection_exists(name):
            if client.count(name).count == len(documents):
                return
            client.delete_collection(name)
        size = len(documents[0][1])
        client.create_collection(name, models.VectorParams(size=size, distance="Cosine"))
        points = (
            models.PointStruct(id=number, vector=vector.tolist(), payload=fields)
            for number, (fields, vector) in enumerate(documents)
        )
        client.upload_points(name, points, batch_size=256, wait=True)
