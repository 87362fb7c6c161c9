"""`search-broker tune`: look for better fusion settings, and say whether they can be trusted."""

from typing import TYPE_CHECKING

from search_broker.cli import judged
from search_broker.cli.options import AsJson, ConfigFile
from search_broker.cli.terminal import print_json, print_lines

if TYPE_CHECKING:
    from search_broker.evaluation.tuning import Advice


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
    """Search for a better fusion method, k and weights.

    The backends are asked once, with feedback and rerank off. Settings are printed only if their
    gain holds on queries that they were not chosen on.
    """
    import msgspec

    from search_broker.evaluation import tuning
    from search_broker.evaluation.dataset import read_dataset
    from search_broker.files.problems import BadInput
    from search_broker.model.errors import ConfigError
    from search_broker.search.federation.layout import Layout
    from search_broker.settings.load import load_file

    settings, data = load_file(config), read_dataset(dataset, qrels, split)
    if len((layout := Layout(settings.backends)).lists) < 2:
        raise ConfigError(f"{config} has one backend, or its shards, so there is no fusion to tune")
    if len(data.queries) < tuning.FEWEST_QUERIES:
        raise BadInput(
            f"tuning needs at least {tuning.FEWEST_QUERIES} judged queries, "
            f"not {len(data.queries)}: keep the current settings"
        )
    if stages := [stage for stage in ("feedback", "rerank") if getattr(settings, stage)]:
        data.notes.append(
            f"tuned with {' and '.join(stages)} off: confirm any change with `search-broker eval`"
        )
    # With equal weights, the hits' scores say how any corpora are merged.
    equal = {
        name: each.model_copy(update={"weight": 1.0}) for name, each in settings.backends.items()
    }
    fusion_only = settings.model_copy(update={"feedback": False, "rerank": None, "backends": equal})
    retrieved = judged.search_all(fusion_only, data, vectors, filter, scope, allow_degraded)

    names, outcomes = list(layout.lists), retrieved.outcomes
    firsts = [settings.backends[shards[0]] for shards in layout.lists.values()]
    corpora = tuning.Corpora(
        [each.corpus_name for each in firsts],
        [outcome.scores for outcome in outcomes],
        are_named=any(each.corpus for each in firsts),
    )
    advice = tuning.tune(
        [([o.backends[name].ranking for name in names], o.query.grades) for o in outcomes],
        names,
        tuning.Fusion(settings.fusion.method, settings.fusion.k, tuple(b.weight for b in firsts)),
        corpora if len(layout.corpora) > 1 else None,
    )
    if advice.settings:
        advice.settings["backends"] = {
            shard: dict(weight)
            for shard, weight in layout.by_backend(advice.settings["backends"]).items()
        }
    if as_json:
        caveats = {"degraded": bool(retrieved.degraded), "notes": retrieved.notes}
        print_json(msgspec.json.encode(msgspec.structs.asdict(advice) | caveats))
        return
    scores = {f"{name} alone": score for name, score in advice.backends.items()}
    scores |= {"current settings": advice.current, "tuned, cross-validated": advice.tuned}
    judged.print_table("ranking", {name: {"ndcg@10": score} for name, score in scores.items()})
    tried = f"Tried {advice.candidates} settings on {advice.queries:,} judged queries."
    gain = f"Cross-validated gain over the current settings: {advice.gain}."
    print_lines([*judged.degradation(retrieved), tried, gain, *_verdict(advice)])


def _verdict(advice: "Advice") -> list[str]:
    import yaml

    if advice.verdict == "keep":
        return ["Keep the current settings: no gain stands clear of chance."]
    if advice.verdict == "alone":
        return [
            f"{advice.best_backend} alone is better than the current settings, and no fusion "
            "clearly beats it. Remove or repair the other backends."
        ]
    text = yaml.safe_dump(advice.settings, sort_keys=False, allow_unicode=True)
    return ["The gain is real. Merge this into the configuration:", "", *text.splitlines()]
