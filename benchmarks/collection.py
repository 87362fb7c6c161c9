"""A test collection in BEIR's layout, with a vector for each document and query."""

import csv
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

LAYOUT = (
    "a BEIR folder (corpus.jsonl, queries.jsonl, qrels/test.tsv) that also has "
    "vectors/corpus.npy and vectors/queries.npy, with a row for each line"
)


@dataclass(frozen=True)
class Query:
    id: str
    text: str
    vector: list[float]


class Collection:
    def __init__(self, folder):
        self._folder = Path(folder)
        self.name = self._folder.name

    def documents(self):
        """Pairs of a document's stored fields and its vector."""
        return [
            ({"doc_id": row["_id"], "title": row.get("title", ""), "text": row["text"]}, vector)
            for row, vector in self._rows("corpus")
        ]

    def judged_queries(self):
        judged = self.judgments()
        return [
            Query(row["_id"], row["text"], vector.tolist())
            for row, vector in self._rows("queries")
            if row["_id"] in judged
        ]

    def judgments(self):
        grades = {}
        with (self._folder / "qrels" / "test.tsv").open(encoding="utf-8") as file:
            for row in csv.DictReader(file, delimiter="\t"):
                grades.setdefault(row["query-id"], {})[row["corpus-id"]] = int(row["score"])
        return grades

    def fingerprint(self):
        digest = hashlib.sha256()
        for name in ("corpus.jsonl", "vectors/corpus.npy"):
            digest.update((self._folder / name).read_bytes())
        return digest.hexdigest()[:12]

    def _rows(self, name):
        with (self._folder / f"{name}.jsonl").open(encoding="utf-8") as file:
            rows = [json.loads(line) for line in file]
        return zip(rows, np.load(self._folder / "vectors" / f"{name}.npy"), strict=True)
