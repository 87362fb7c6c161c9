"""What the groups share: the engines, loaded at each size when it is first asked for."""

import os
from dataclasses import replace
from unittest.mock import patch

import httpx

from benchmarks.engines import loaded_engines
from benchmarks.wide.sizes import USUAL, Stretched
from tests.support.opensearch import opensearch
from tests.support.process import scratch_folder
from tests.support.qdrant_front import qdrant

# Without these, Qdrant reads every payload to filter, or to find a document by its id.
PAYLOAD_INDEXES = {"doc_id": "keyword", "tenant": "keyword", "year": "integer"}


class Bench:
    def __init__(self, collection, rounds, stack):
        self.collection, self.rounds, self.stack = collection, rounds, stack
        self.folder = stack.enter_context(scratch_folder("benchmark"))
        self._engines = {}
        # Otherwise each size would start servers of its own.
        urls = {
            "OPENSEARCH_URL": stack.enter_context(opensearch()).url,
            "QDRANT_URL": stack.enter_context(qdrant()).url,
        }
        stack.enter_context(patch.dict(os.environ, urls))

    def engines(self, size):
        stored = replace(size, backends=USUAL.backends, depth=USUAL.depth)
        if stored not in self._engines:
            loading = loaded_engines(Stretched(self.collection, stored))
            self._engines[stored] = self.stack.enter_context(loading)
            _index_payloads(self._engines[stored])
        return self._engines[stored]

    def queries(self, size, count=None):
        """All of them, or `count` that are spread evenly through the collection's."""
        queries = Stretched(self.collection, size).judged_queries()
        return queries[:: max(1, len(queries) // count)][:count] if count else queries

    def settings(self, size, **each_backend):
        """Backends beyond the first two are the same two again, under other names."""
        pair = self.engines(size).broker_settings()["backends"]
        backends = {
            f"{name}{copy}": backend | each_backend
            for copy in range(size.backends // len(pair))
            for name, backend in pair.items()
        }
        # A deadline would cut off the very costs that are being looked for.
        return {"timeout": "60s", "depth": size.depth, "backends": backends}


def _index_payloads(engines):
    url = f"{engines.qdrant.url}/collections/{engines.name}/index?wait=true"
    for name, kind in PAYLOAD_INDEXES.items():
        body = {"field_name": name, "field_schema": kind}
        httpx.put(url, json=body, timeout=300, trust_env=False).raise_for_status()
