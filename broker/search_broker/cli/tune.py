"""`search-broker tune`: look for better ranking settings, and say whether they can be trusted."""

from typing import TYPE_CHECKING

from search_broker.cli import judged
from search_broker.cli.options import AsJson, ConfigFile
from search_broker.cli.terminal import print_json, print_lines

if TYPE_CHECKING:
    from search_broker.evaluation.tuning import Advice

_EARNS = {
    True: "earns its time",
    False: "does not earn its time",
    None: "may or may not earn its time: more queries would tell",
}


def tune(
    dataset: judged.DatasetPath,
    config: ConfigFile,
    qrels: judged.Qrels = None,
    split: judged.Split = None,
    vectors: judged.Vectors = None,
    filter: judged.Filter = None,
    scope: judged.Scope = None,
    allow_degraded: judged.AllowDegraded = False,
    as_json: AsJson = False,
) -> None:
    """Search for a better fusion method, k, weights and blend, with and without the stages.

    The backends are asked once, and once more for feedback. Settings are printed only if their
    gain holds on queries that they were not chosen on.
    """
    import msgspec

    from search_broker.evaluation import tuning
    from search_broker.evaluation.dataset import read_dataset
    from search_broker.evaluation.trials import TrialSearcher
    from search_broker.files.problems import BadInput
    from search_broker.model.errors import ConfigError
    from search_broker.settings.load import load_file

    settings, data = load_file(config), read_dataset(dataset, qrels, split)
    searcher = TrialSearcher(settings, data, judged.options(vectors, filter, scope, allow_degraded))
    if len((layout := searcher.layout).lists) < 2 and not searcher.space.current.stages:
        raise ConfigError(f"{config} has one backend, or its shards, so there is no fusion to tune")
    if len(data.queries) < tuning.FEWEST_QUERIES:
        raise BadInput(
            f"tuning needs at least {tuning.FEWEST_QUERIES} judged queries, "
            f"not {len(data.queries)}: keep the current settings"
        )
    retrieved = judged.search_all(searcher)
    trials = list(searcher.trials.values())
    advice = tuning.tune(trials, list(layout.lists), searcher.space, searcher.tries_feedback)
    if advice.settings:
        advice.settings["backends"] = {
            shard: dict(weight)
            for shard, weight in layout.by_backend(advice.settings["backends"]).items()
        }
    if as_json:
        caveats = {"degraded": bool(retrieved.degraded), "notes": retrieved.notes}
        print_json(msgspec.json.encode(msgspec.structs.asdict(advice) | caveats))
        return
    _print_table(advice)
    tried = f"Tried {advice.candidates} settings on {advice.queries:,} judged queries."
    stages = [
        f"As now set, {name} {_EARNS[earns]}." for name, earns in advice.earns_its_time.items()
    ]
    verdict = _verdict(advice, searcher.space.current.stages)
    print_lines([*judged.degradation(retrieved), tried, *stages, *verdict])


def _print_table(advice: "Advice") -> None:
    rows = {f"{name} alone": (score, "", None) for name, score in advice.backends.items()}
    timed = {
        "current settings": (advice.current, "", advice.current_ms),
        **{name: (s.ndcg, str(s.gain), s.p50_ms) for name, s in advice.steps.items()},
        "tuned, cross-validated": (advice.tuned, str(advice.gain), advice.tuned_ms),
    }
    columns = ("ndcg@10", "gain", "p50_ms")
    judged.print_table(
        "ranking",
        {name: dict(zip(columns, row, strict=True)) for name, row in (rows | timed).items()},
    )


def _verdict(advice: "Advice", stages: list[str]) -> list[str]:
    import yaml

    if advice.verdict == "keep":
        return ["Keep the current settings: no gain stands clear of chance."]
    if advice.verdict == "alone":
        off = f", and turn {' and '.join(stages)} off" if stages else ""
        return [
            f"{advice.best_backend} alone is better than the current settings, and no fusion "
            f"clearly beats it. Remove or repair the other backends{off}."
        ]
    text = yaml.safe_dump(advice.settings, sort_keys=False, allow_unicode=True)
    why = "The gain is real" if advice.gain.is_gain else "It is quicker, and ranks as well"
    return [f"{why}. Merge this into the configuration:", "", *text.splitlines()]
