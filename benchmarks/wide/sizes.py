"""The sizes to measure at, and a collection stretched to each."""

import random
from dataclasses import dataclass

import numpy as np

CHUNKS_IN_A_PARENT = 3


@dataclass(frozen=True)
class Size:
    limit: int = 10  # and five times as many candidates
    kilobytes: int = 1
    dimensions: int = 384
    parts: int = 1  # of the collection, each in an index of its own on both engines


USUAL = Size()
# One thing grows at a time, so that growth has a single cause.
HITS = "10 → 100 hits", USUAL, Size(limit=100)
TEXT = "1 → 10 KB", USUAL, Size(kilobytes=10)
VECTORS = "384 → 3,840 dimensions", USUAL, Size(dimensions=3840)
PARTS = "2 → 20 parts", Size(parts=2), Size(parts=20)


class Stretched:
    """One part of a collection, as chunks of a given size with fields to filter and group by.

    A chunk is its own text, cut short or continued with the text of others. A vector is repeated,
    which leaves cosines as they were. Each part is one tenant's; the whole has two tenants.
    """

    def __init__(self, collection, size, part=0):
        self._collection, self._size, self._part = collection, size, part

    def documents(self):
        originals, chance, size = self._collection.documents(), random.Random(0), self._size
        documents = []
        for number in range(self._part, len(originals), size.parts):
            fields, vector = originals[number]
            text, year = fields["text"], 2000 + number // 2 % 20
            while len(text) < 1000 * size.kilobytes:
                text += " " + chance.choice(originals)[0]["text"]
            parent, position = divmod(number, CHUNKS_IN_A_PARENT)
            added = {
                "doc_id": f"p{parent}#{position}",
                "parent": f"p{parent}",
                "text": text[: 1000 * size.kilobytes],
                "tenant": f"t{number % max(size.parts, 2)}",
                "year": year,
                "updated": f"{year}-03-{1 + number % 28:02}",
            }
            documents.append((fields | added, np.resize(vector, size.dimensions)))
        return documents

    def fingerprint(self):
        size = self._size
        shape = f"{size.kilobytes}kb-{size.dimensions}d-{size.parts}"
        return f"{self._collection.fingerprint()}-{shape}-t{self._part}"
