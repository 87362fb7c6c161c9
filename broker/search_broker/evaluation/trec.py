"""TREC run files: a line of `query Q0 document rank score tag` for each hit."""

import gzip
import math
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable
from operator import neg
from pathlib import Path
from urllib.parse import quote

from search_broker.files.problems import BadInput, Findings, counted, place, quoted
from search_broker.files.text import open_text

_SPACE = re.compile(r"\s")


class Hits:
    """One query's lines of a run, in arrays because a run has millions."""

    def __init__(self) -> None:
        self.ids: list[str] = []
        self.ranks = array("d")
        self.scores = array("d")

    def best_first(self) -> tuple[list[str], list[float]]:
        """By score, as trec_eval reads them. The rank column only breaks ties."""
        lines = sorted(zip(map(neg, self.scores), self.ranks, range(len(self.ids)), strict=True))
        return [self.ids[at] for _, _, at in lines], [self.scores[at] for _, _, at in lines]

    def ranks_lowest_first(self) -> bool:
        first, last = (self.ranks.index(end(self.ranks)) for end in (min, max))
        return self.scores[first] < self.scores[last]


def read_run(path: Path, findings: Findings) -> dict[str, Hits]:
    run: dict[str, Hits] = defaultdict(Hits)
    problems = findings.problem_count
    with findings.reading(path), open_text(path) as file:
        for number, line in enumerate(file, 1):
            try:
                query, _, id, rank, score, _ = line.split()
                position, value = float(rank), float(score)
            except ValueError:
                position = value = math.nan
            if math.isfinite(position + value):
                hits = run[query]
                hits.ids.append(id)
                hits.ranks.append(position)
                hits.scores.append(value)
            elif not line.isspace() and not line.startswith("#"):
                findings.problem(place(path, number), _fault(line.split()))
    if not run and findings.problem_count == problems:
        findings.notes.append(f"{path} is empty")
    if 2 * sum(hits.ranks_lowest_first() for hits in run.values()) > len(run):
        findings.notes.append(
            f"{path} ranks its lowest scores first, but was read by score, highest first: "
            "if they are distances, negate them"
        )
    return run


def _fault(fields: list[str]) -> str:
    if len(fields) == 6:
        return f"rank {quoted(fields[3])} and score {quoted(fields[4])} must be finite numbers"
    return (
        f"has {counted(len(fields), 'field')}, not the 6 of `query Q0 document rank score tag`: "
        + quoted(" ".join(fields))
    )


def run_lines(query: str, ids: Iterable[str], scores: Iterable[float], tag: str) -> str:
    hits = enumerate(zip(ids, scores, strict=True), 1)
    return "".join([f"{query} Q0 {id} {rank} {score!r} {tag}\n" for rank, (id, score) in hits])


def one_word(text: str) -> str:
    """The format has no quoting, so a space is written as in a URL."""
    return _SPACE.sub(lambda space: quote(space[0]), text)


def write_run(path: Path, blocks: Iterable[str]) -> None:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "wt", encoding="utf-8", newline="\n") as file:
            file.writelines(blocks)
    except OSError as error:
        raise BadInput(f"{path} cannot be written: {error.strerror}") from None
