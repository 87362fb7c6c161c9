"""What the frameworks' stores have in common."""

import uuid
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

import httpx
from opensearchpy import OpenSearch

from benchmarks.contenders import POOL_SIZE
from benchmarks.engines import INDEX, remove

TIMEOUT = 2  # seconds, as the broker's default deadline
QDRANT_POOL = {
    "check_compatibility": False,
    "limits": httpx.Limits(max_connections=POOL_SIZE, max_keepalive_connections=POOL_SIZE),
}


@dataclass(frozen=True)
class Passage:
    id: str
    text: str  # with the title, since each framework searches one field
    vector: list[float]

    @property
    def uuid(self):
        return str(uuid.uuid5(uuid.NAMESPACE_OID, self.id))


@contextmanager
def written_by(framework, engines, collection):
    """The same servers, with the collection as this framework stores it."""
    own = replace(engines, name=f"broker-test-benchmark-{uuid.uuid4().hex}")
    passages = [
        Passage(fields["doc_id"], f"{fields['title']}\n{fields['text']}", vector.tolist())
        for fields, vector in collection.documents()
    ]
    # Made here so that all have the same analyzer, and none needs the k-NN plug-in.
    mappings = {
        "dynamic": False,
        "properties": {"content": INDEX["mappings"]["properties"]["text"]},
    }
    try:
        with closing(OpenSearch(own.opensearch.url, timeout=300)) as client:
            client.indices.create(index=own.name, body=INDEX | {"mappings": mappings})
            framework.write(own, passages)
            del passages
            client.indices.refresh(index=own.name)
            client.indices.forcemerge(index=own.name, max_num_segments=1)
            client.indices.refresh(index=own.name)
        yield own
    finally:
        remove(own, own.name)
