"""A backend that records what is written to it, and an embedder that needs no model."""

import zlib
from collections import Counter

import numpy as np

from search_broker.model.contracts import Embedder
from search_broker.model.writing import Writer
from search_broker.settings.services import EmbedderSettings
from tests.fakes import Fake


class Store(Fake):
    def __init__(self, refusal=None, **traits):
        super().__init__(**traits)
        self.refusal = refusal
        self.records, self.calls, self.plan = {}, [], None

    def writer(self):
        return _Writer(self)

    @property
    def fields(self):
        return {id: record.fields for id, record in self.records.items()}


class _Writer(Writer):
    def __init__(self, store):
        self.store, self.pending = store, dict(store.records)

    async def check(self, plan):
        self.store.calls.append("check")
        if self.store.refusal:
            raise self.store.refusal

    async def begin(self, plan):
        self.store.calls.append("begin")
        self.store.plan = plan

    async def stored_vectors(self, records):
        stored = [(self.pending.get(record.id), record) for record in records]
        return {old.id: old.vector for old, new in stored if old and old.digest == new.digest}

    async def write(self, records):
        self.pending.update({record.id: record for record in records})

    async def trim(self, chunk_counts):
        for id, record in list(self.pending.items()):
            parent, number = record.chunk_of or (None, 0)
            if number >= chunk_counts.get(parent, number + 1):
                del self.pending[id]

    async def commit(self):
        self.store.records = self.pending

    async def aclose(self):
        self.store.calls.append("aclose")


def vector_of(text):
    return np.random.default_rng(zlib.crc32(text.encode())).normal(size=16).tolist()


class Hashing(Embedder):
    Settings = EmbedderSettings
    model = "hashing"
    batch_size = 4

    def __init__(self):
        self.batches, self.errors = [], []

    @property
    def texts(self):
        return Counter(text for batch in self.batches for text in batch)

    async def embed(self, texts):
        if self.errors:
            raise self.errors.pop(0)
        self.batches.append(texts)
        return list(map(vector_of, texts))
