"""The sizes to measure at, and a collection stretched to each."""

import random
from dataclasses import dataclass, replace

import numpy as np

TENANTS = ("acme", "globex")
YEARS = range(2000, 2020)
CHUNKS_IN_A_PARENT = 3


@dataclass(frozen=True)
class Size:
    backends: int = 2
    depth: int = 50
    kilobytes: int = 1
    dimensions: int = 384


USUAL = Size()
LARGE = Size(backends=20, depth=1000, kilobytes=50, dimensions=3072)
AXES = {"backends": "backends", "depth": "deep", "kilobytes": "KB", "dimensions": "dimensions"}


def grown(axis):
    """Large along one axis and usual along the others, so that growth has a single cause."""
    return replace(USUAL, **{axis: getattr(LARGE, axis)})


class Stretched:
    """A collection with documents and vectors of a given size, and fields to filter and group by.

    A document is its own text, cut short or continued with the text of others. A vector is
    repeated, which leaves cosines as they were.
    """

    def __init__(self, collection, size):
        self._collection, self._size = collection, size

    def documents(self):
        originals, chance = self._collection.documents(), random.Random(0)
        length, documents = 1000 * self._size.kilobytes, []
        for number, (fields, vector) in enumerate(originals):
            text = fields["text"]
            while len(text) < length:
                text += " " + chance.choice(originals)[0]["text"]
            added = {
                "text": text[:length],
                "tenant": TENANTS[number % len(TENANTS)],
                "year": YEARS[number // len(TENANTS) % len(YEARS)],
                "parent": f"p{number // CHUNKS_IN_A_PARENT}",
            }
            documents.append((fields | added, self._widened(vector)))
        return documents

    def judged_queries(self):
        return [
            replace(query, vector=self._widened(query.vector).tolist())
            for query in self._collection.judged_queries()
        ]

    def fingerprint(self):
        return f"{self._collection.fingerprint()}-{self._size.kilobytes}kb-{self._size.dimensions}d"

    def _widened(self, vector):
        return np.resize(vector, self._size.dimensions)
