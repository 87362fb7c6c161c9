"""`search-broker eval`: score each backend, and the fused result, on judged queries."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from search_broker.cli import judged
from search_broker.cli.options import AsJson, ConfigFile
from search_broker.cli.terminal import print_json, print_lines

if TYPE_CHECKING:
    from search_broker.evaluation.scoring import Evaluation


def evaluate(
    dataset: judged.DatasetPath,
    config: ConfigFile,
    qrels: judged.Qrels = None,
    split: judged.Split = None,
    vectors: judged.Vectors = None,
    filter: judged.Filter = None,
    scope: judged.Scope = None,
    allow_degraded: judged.AllowDegraded = False,
    runs: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a TREC run for each system here.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score each backend alone, and the fused result, on judged queries."""
    import msgspec

    from search_broker.evaluation import scoring
    from search_broker.evaluation.dataset import read_dataset
    from search_broker.evaluation.retrieval import Searcher
    from search_broker.settings.load import load_file

    settings, data = load_file(config), read_dataset(dataset, qrels, split)
    if runs:
        try:
            runs.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            message = f"cannot make the folder {str(runs)!r}: {error.strerror}"
            raise typer.BadParameter(message, param_hint="--runs") from None
    options = judged.options(vectors, filter, scope, allow_degraded)
    retrieved = judged.search_all(Searcher(settings, data, options))
    evaluation = scoring.evaluate(retrieved)
    if as_json:
        print_json(msgspec.json.encode(evaluation))
    else:
        judged.print_table("system", evaluation.systems)
        print_lines([*_comparison(evaluation), *judged.degradation(retrieved)])
    if runs:
        scoring.write_runs(retrieved, runs)


def _comparison(evaluation: "Evaluation") -> list[str]:
    best, gap = evaluation.best_backend, evaluation.difference
    verdict = f"These queries cannot tell the fused result from {best} alone."
    if gap.is_gain or gap.is_loss:
        verdict = f"The fused result is {'better' if gap.is_gain else 'worse'} than {best} alone."
    return [f"Judged queries: {evaluation.queries:,}. nDCG@10, fused minus {best}: {gap}.", verdict]
