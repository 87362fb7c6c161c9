"""What `eval` and `tune` share: their options, the searches, and the table of scores."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from search_broker.cli.options import parse_json
from search_broker.cli.progress import progress_bar
from search_broker.cli.terminal import print_lines, print_notes

if TYPE_CHECKING:
    from search_broker.evaluation.retrieval import Options, Retrieved, Searcher

DatasetPath = Annotated[
    Path, typer.Argument(metavar="DATASET", help="A BEIR folder, or a file of queries.")
]
Qrels = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The judgments: TREC qrels, CSV or TSV.")
]
Split = Annotated[
    str | None, typer.Option(metavar="NAME", help="Which of a BEIR folder's qrels. Default: test.")
]
Vectors = Annotated[
    Path | None, typer.Option(metavar="X.npy", help="Saved vectors: a row for each query.")
]
Filter = Annotated[str | None, typer.Option(metavar="JSON", help="A filter for every query.")]
Scope = Annotated[str | None, typer.Option(metavar="JSON", help="A scope for every query.")]
AllowDegraded = Annotated[
    bool, typer.Option("--allow-degraded", help="Score degraded answers, and mark the output.")
]


def options(
    vectors: Path | None, filter: str | None, scope: str | None, allow_degraded: bool
) -> "Options":
    from search_broker.evaluation.retrieval import Options

    restriction = parse_json(filter, "--filter"), parse_json(scope, "--scope")
    return Options(vectors, *restriction, allow_degraded)


def search_all(searcher: "Searcher") -> "Retrieved":
    import asyncio

    with progress_bar() as progress:
        retrieved = asyncio.run(searcher.retrieve(progress))
    print_notes(retrieved.notes)
    return retrieved


def degradation(retrieved: "Retrieved") -> list[str]:
    if not (degraded := retrieved.degraded):
        return []
    faults = Counter(fault for faults in degraded.values() for fault in faults)
    return [
        f"DEGRADED: {len(degraded):,} of {len(retrieved.outcomes):,} answers were incomplete.",
        *(f"  {count:,} x {fault}" for fault, count in faults.most_common(5)),
    ]


def print_table(title: str, rows: Mapping[str, Mapping[str, float | str | None]]) -> None:
    cells = [[title, *next(iter(rows.values()))]]
    cells += [[name, *map(_cell, row, row.values())] for name, row in rows.items()]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    lines = ["  ".join([name.ljust(first), *map(str.rjust, row, widths)]) for name, *row in cells]
    print_lines([*lines, ""])


def _cell(measure: str, value: float | str | None) -> str:
    if isinstance(value, str):
        return value
    return "-" if value is None else f"{value:.{1 if measure.endswith('_ms') else 4}f}"
