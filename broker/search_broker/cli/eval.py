"""`search-broker eval`: score each backend, and the fused result, on judged queries."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from search_broker.cli.index import progress_bar
from search_broker.cli.options import AsJson, ConfigFile, parse_json
from search_broker.cli.terminal import print_json, printable

if TYPE_CHECKING:
    from search_broker.evaluation.dataset import Dataset
    from search_broker.evaluation.retrieval import Retrieved
    from search_broker.evaluation.scoring import Evaluation
    from search_broker.settings.schema import BrokerSettings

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


def evaluate(
    dataset: DatasetPath,
    config: ConfigFile,
    qrels: Qrels = None,
    split: Split = None,
    vectors: Vectors = None,
    filter: Filter = None,
    scope: Scope = None,
    allow_degraded: AllowDegraded = False,
    runs: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a TREC run for each system here.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score each backend alone, and the fused result, on judged queries."""
    import msgspec

    from search_broker.evaluation import scoring
    from search_broker.evaluation.dataset import read_dataset
    from search_broker.settings.load import load_file

    settings, judged = load_file(config), read_dataset(dataset, qrels, split)
    if runs:
        try:
            runs.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            message = f"cannot make the folder {str(runs)!r}: {error.strerror}"
            raise typer.BadParameter(message, param_hint="--runs") from None
    retrieved = search_all(settings, judged, vectors, filter, scope, allow_degraded)
    evaluation = scoring.evaluate(retrieved)
    if as_json:
        print_json(msgspec.json.encode(evaluation))
    else:
        print_table("system", evaluation.systems)
        print_lines([*_comparison(evaluation), *degradation(retrieved)])
    if runs:
        scoring.write_runs(retrieved, runs)


def search_all(
    settings: "BrokerSettings",
    dataset: "Dataset",
    vectors: Path | None,
    filter: str | None,
    scope: str | None,
    allow_degraded: bool,
) -> "Retrieved":
    import asyncio

    from search_broker.evaluation.retrieval import Options, retrieve

    restriction = parse_json(filter, "--filter"), parse_json(scope, "--scope")
    options = Options(vectors, *restriction, allow_degraded)
    with progress_bar() as progress:
        retrieved = asyncio.run(retrieve(settings, dataset, options, progress))
    print_notes(retrieved.notes)
    return retrieved


def degradation(retrieved: "Retrieved") -> list[str]:
    from collections import Counter

    if not (degraded := retrieved.degraded):
        return []
    faults = Counter(fault for faults in degraded.values() for fault in faults)
    return [
        f"DEGRADED: {len(degraded):,} of {len(retrieved.outcomes):,} answers were incomplete.",
        *(f"  {count:,} x {fault}" for fault, count in faults.most_common(5)),
    ]


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        typer.echo(printable(f"note: {note}"), err=True)


def print_lines(lines: Iterable[str]) -> None:
    typer.echo("\n".join(map(printable, lines)))


def print_table(title: str, rows: Mapping[str, Mapping[str, float | None]]) -> None:
    cells = [[title, *next(iter(rows.values()))]]
    cells += [[name, *map(_cell, row, row.values())] for name, row in rows.items()]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    lines = ["  ".join([name.ljust(first), *map(str.rjust, row, widths)]) for name, *row in cells]
    print_lines([*lines, ""])


def _cell(measure: str, value: float | None) -> str:
    return "-" if value is None else f"{value:.{1 if measure.endswith('_ms') else 4}f}"


def _comparison(evaluation: "Evaluation") -> Sequence[str]:
    best, gap = evaluation.best_backend, evaluation.difference
    verdict = f"These queries cannot tell the fused result from {best} alone."
    if gap.is_gain or gap.is_loss:
        verdict = f"The fused result is {'better' if gap.is_gain else 'worse'} than {best} alone."
    return [f"Judged queries: {evaluation.queries:,}. nDCG@10, fused minus {best}: {gap}.", verdict]
