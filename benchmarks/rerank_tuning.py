"""Whether `tune`'s advice holds: it sees half of the queries, and is scored on the other half."""

import argparse
import asyncio
import random
from collections import Counter
from dataclasses import replace as with_fields
from pathlib import Path
from statistics import fmean

from msgspec.structs import replace

from benchmarks.collection import LAYOUT, Collection
from benchmarks.engines import loaded_engines
from benchmarks.report import print_heading, print_table
from search_broker.evaluation.choices import MODEL_ALONE, Choice, Fusion
from search_broker.evaluation.dataset import read_dataset
from search_broker.evaluation.retrieval import Options
from search_broker.evaluation.trials import TrialSearcher
from search_broker.evaluation.tuning import tune
from search_broker.settings.load import load_dict


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help=f"each is {LAYOUT}")
    parser.add_argument("--queries", type=int, default=100, help="from each collection")
    parser.add_argument("--splits", type=int, default=10, help="each is used both ways round")
    parser.add_argument("--model", help="a folder for the local reranker")
    parser.add_argument("--weights", help="which of the model's files to run")
    parser.add_argument("--no-rerank", action="store_true")
    options = parser.parse_args()
    given = {key: value for key in ("model", "weights") if (value := getattr(options, key))}
    more = {"timeout": "2m", "rerank": None if options.no_rerank else {"type": "local", **given}}
    print_heading(f"nDCG@10 on unseen halves, of {options.queries} queries at most")
    rows = []
    for folder in options.folders:
        data = read_dataset(folder, None, None)
        count = min(options.queries, len(data.queries))
        data = with_fields(data, queries=random.Random(0).sample(data.queries, count))
        with loaded_engines(Collection(folder)) as engines:
            searcher = TrialSearcher(load_dict(engines.broker_settings() | more), data, Options())
            asyncio.run(searcher.retrieve())
        trials, space = list(searcher.trials.values()), searcher.space
        pairs = fmean(len(trial.model) for trial in trials)
        for blend in dict.fromkeys([None, space.current.blend]):
            start = replace(space, current=replace(space.current, blend=blend))
            figures = held_out(trials, list(searcher.layout.lists), start, options.splits)
            rows.append((folder.name, f"{pairs:.0f}" if blend else "no reranker", *figures))
    header = ("Collection", "Pairs a query", "Defaults", "Advised", "Worst half", "Verdicts")
    print_table(header, rows)


def held_out(trials, names, space, splits):
    scores, verdicts = [], Counter()
    for seed in range(splits):
        mixed = random.Random(seed).sample(trials, len(trials))
        for seen, unseen in ((mixed[::2], mixed[1::2]), (mixed[1::2], mixed[::2])):
            advice = tune(seen, names, space, with_feedback=True)
            verdicts[advice.verdict] += 1
            choices = [space.current, followed(advice, names, space.current)]
            scores.append(means(space.ndcgs(trial, choices) for trial in unseen))
    worst = min(advised - default for default, advised in scores)
    counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
    return *(f"{mean:.4f}" for mean in means(scores)), f"{worst:+.4f}", counts


def means(rows):
    return [fmean(column) for column in zip(*rows, strict=True)]


def followed(advice, names, current):
    if advice.verdict == "alone":
        weights = tuple(float(name == advice.best_backend) for name in names)
        return Choice(replace(current.fusion, weights=weights))
    if not (settings := advice.settings):
        return current
    weights = tuple(each["weight"] for each in settings["backends"].values())
    fusion = Fusion(**{"k": current.fusion.k, **settings["fusion"]}, weights=weights)
    blend = (settings.get("rerank", {"blend": current.blend}) or {}).get("blend")
    feedback = settings.get("feedback", current.feedback)
    return Choice(fusion, feedback, MODEL_ALONE if blend is False else blend)


if __name__ == "__main__":
    main()
