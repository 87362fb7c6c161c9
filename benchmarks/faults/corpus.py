"""A made-up collection, for scenarios in which relevance does not matter."""

import numpy as np

DOCUMENTS, DIMENSIONS = 2000, 64


class Corpus:
    """Every document matches the word `query`."""

    def fingerprint(self):
        return f"faults-{DOCUMENTS}-{DIMENSIONS}"

    def documents(self):
        vectors = np.random.default_rng(0).normal(size=(DOCUMENTS, DIMENSIONS))
        return [
            ({"doc_id": f"doc-{n}", "title": f"query {n}", "text": f"word{n % 97} " * 100}, vector)
            for n, vector in enumerate(vectors)
        ]
