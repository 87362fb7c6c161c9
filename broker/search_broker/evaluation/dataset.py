"""Judged queries: from a BEIR folder, or from a file of queries and a file of judgments."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from search_broker.evaluation.measures import Grades
from search_broker.evaluation.records import Layout, read_records
from search_broker.files.problems import BadInput, Findings, Unreadable, counted, quoted, some_of
from search_broker.files.spelling import as_id
from search_broker.ranking.identity import keys_of

# Spreadsheets write 2 as 2.0 or 2,0. With three zeros it could be two thousand.
_WHOLE_NUMBER = re.compile(r"([+-]?[0-9]{1,9})([.,]00?)?")
_QUERY_ID = ("queryid", "qid", "topicid", "topic")
_QUERIES = Layout(
    {"id": (*_QUERY_ID, "id"), "text": ("text", "query", "querytext", "question", "title")},
    separator="\t",
    positions={2: (0, 1)},
    bare_line="an id, a tab and a text",
)
_JUDGMENTS = Layout(
    {
        "query_id": (*_QUERY_ID, "query"),
        "doc_id": ("docid", "corpusid", "documentid", "docno", "pid", "doc", "document", "id"),
        "grade": ("grade", "relevance", "rel", "rating", "label", "judgment", "relevant", "score"),
    },
    separator=None,
    positions={4: (0, 2, 3), 3: (0, 1, 2)},
    bare_line="TREC's `query 0 document grade`",
)


@dataclass(frozen=True)
class Query:
    id: str
    text: str
    grades: Grades
    row: int
    """Its place among all the file's queries, and so the row of its saved vector."""


@dataclass(frozen=True)
class Dataset:
    queries: list[Query]
    """Only those that have judgments."""
    rows: int
    spelling: dict[str, str]
    """How the judgments spell each document, by the key that ids are compared by."""
    saved_vectors: Path | None
    notes: list[str]


def read_dataset(path: Path, qrels: Path | None = None, split: str | None = None) -> Dataset:
    if not path.exists():
        raise BadInput(f"{path}: no such file or folder")
    if qrels and split:
        raise BadInput("--split and --qrels both choose the judgments: give one")
    vectors = None
    if path.is_dir():
        qrels = qrels or _split_file(path, split or "test")
        vectors = next(path.glob("vectors/queries.npy"), None)
        path /= "queries.jsonl"
    elif qrels is None:
        raise BadInput(f"{path} is not a BEIR folder, so name its judgments with --qrels")

    findings = Findings()
    texts = _read_queries(path, findings)
    judgments, spelling = _read_judgments(qrels, findings)
    findings.raise_problems()
    queries = [
        Query(id, text, judgments[id], row)
        for row, (id, text) in enumerate(texts.items())
        if id in judgments
    ]
    if not queries:
        raise BadInput(
            f"no query is judged: {path} has {some_of(texts, 3) or 'none'}, "
            f"and {qrels} judges {some_of(judgments, 3) or 'none'}"
        )
    if blank := [query.id for query in queries if not query.text]:
        raise BadInput(f"{path}: these judged queries have no text: {some_of(blank)}")
    if absent := [id for id in judgments if id not in texts]:
        findings.notes.append(
            f"left out {counted(len(absent), 'query id')} that {qrels} judges "
            f"but {path} lacks: {some_of(absent)}"
        )
    return Dataset(queries, len(texts), spelling, vectors, findings.notes)


def _split_file(folder: Path, split: str) -> Path:
    splits = {file.stem: file for file in sorted(folder.glob("qrels/*.tsv"))}
    if split not in splits:
        advice = f"choose {some_of(splits)} with --split" if splits else "name them with --qrels"
        raise BadInput(f"{folder} has no judgments in qrels/{split}.tsv: {advice}")
    return splits[split]


def _read_queries(path: Path, findings: Findings) -> dict[str, str]:
    texts: dict[str, str] = {}
    for line, (id, text) in read_records(path, _QUERIES, findings):
        with findings.reading(path, line):
            id = as_id(id).strip()
            if id in texts:
                raise Unreadable(f"the id {quoted(id)} is used twice")
            if isinstance(text, list | dict):
                raise Unreadable("its query is not text")
            texts[id] = "" if text is None else str(text).strip()
    return texts


def _read_judgments(path: Path, findings: Findings) -> tuple[dict[str, Grades], dict[str, str]]:
    judgments: dict[str, dict[str, int]] = defaultdict(dict)
    spelling: dict[str, str] = {}
    for line, (query, id, value) in read_records(path, _JUDGMENTS, findings):
        with findings.reading(path, line):
            query, id, grade = as_id(query).strip(), as_id(id).strip(), _grade(value)
            id = spelling.setdefault(keys_of([id])[0], id)
            if (earlier := judgments[query].setdefault(id, grade)) != grade:
                raise Unreadable(
                    f"{quoted(id)} is graded both {earlier} and {grade} for {quoted(query)}"
                )
    return dict(judgments), spelling


def _grade(value: Any) -> int:
    if not (match := _WHOLE_NUMBER.fullmatch(str(value).strip())):
        raise Unreadable(f"the grade {quoted(str(value))} should be a whole number, such as 0 or 1")
    return int(match[1])
