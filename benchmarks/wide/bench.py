"""The engines and services, each started or loaded when it is first asked for."""

import os
from dataclasses import replace
from unittest.mock import patch

import httpx
import numpy as np

from benchmarks.engines import loaded_engines
from benchmarks.wide import services
from benchmarks.wide.sizes import USUAL, Stretched
from tests.support.opensearch import opensearch
from tests.support.process import scratch_folder
from tests.support.qdrant_front import qdrant

# Without these, Qdrant reads every payload to filter, or to find a document by its id.
PAYLOAD_INDEXES = {"doc_id": "keyword", "tenant": "keyword", "year": "integer"}
QUERIES = 10  # few, so that even the slowest turn goes through them all


class Bench:
    def __init__(self, collection, rounds, stack):
        self.collection, self.rounds, self.stack = collection, rounds, stack
        self.folder = stack.enter_context(scratch_folder("benchmark"))
        self._engines, self._services = {}, {}
        # Otherwise each size would start servers of its own.
        urls = {
            "OPENSEARCH_URL": stack.enter_context(opensearch()).url,
            "QDRANT_URL": stack.enter_context(qdrant()).url,
        }
        stack.enter_context(patch.dict(os.environ, urls))

    def engines(self, size, part=0):
        key = replace(size, limit=USUAL.limit), part
        if key not in self._engines:
            loading = loaded_engines(Stretched(self.collection, *key))
            self._engines[key] = self.stack.enter_context(loading)
            _index_payloads(self._engines[key])
        return self._engines[key]

    def service(self, *arguments):
        if arguments not in self._services:
            self._services[arguments] = self.stack.enter_context(services.process(*arguments))
        return self._services[arguments]

    def queries(self, size):
        """Spread evenly through the collection's."""
        queries = self.collection.judged_queries()
        return [
            replace(query, vector=np.resize(query.vector, size.dimensions).tolist())
            for query in queries[:: max(1, len(queries) // QUERIES)][:QUERIES]
        ]

    def settings(self, size):
        backends = {
            f"{name}{part}": backend
            for part in range(size.parts)
            for name, backend in self.engines(size, part).broker_settings()["backends"].items()
        }
        # A deadline would cut off the very costs that are being looked for.
        return {"timeout": "60s", "depth": 5 * size.limit, "backends": backends}


def _index_payloads(engines):
    url = f"{engines.qdrant.url}/collections/{engines.name}/index?wait=true"
    with httpx.Client(timeout=300, trust_env=False) as http:
        for name, kind in PAYLOAD_INDEXES.items():
            http.put(url, json={"field_name": name, "field_schema": kind}).raise_for_status()
