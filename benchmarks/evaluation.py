"""`eval` against pytrec_eval, `fuse` against ranx, and the time that `tune` takes."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean

import pytrec_eval

from benchmarks.collection import LAYOUT, Collection
from benchmarks.engines import loaded_engines
from benchmarks.report import print_heading, print_table
from search_broker.evaluation.choices import Choice, Fusion, Lists, Space, Trial
from search_broker.evaluation.tuning import tune

BROKER = [sys.executable, "-m", "search_broker"]
RANX = """
import sys
from ranx import Run, fuse
method, output, *paths = sys.argv[1:]
how = dict(norm=None, method="rrf") if method == "rrf" else dict(norm="min-max", method="sum")
fuse([Run.from_file(path, kind="trec") for path in paths], **how).save(output, kind="trec")
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["scores", "agreement", "speed"])
    parser.add_argument("collection", type=Path, nargs="?", help=f"{LAYOUT}; `speed` needs none")
    parser.add_argument("--ranx-python", default=sys.executable, help="a Python that has ranx")
    options = parser.parse_args()
    if options.part != "speed" and not options.collection:
        parser.error(f"{options.part} needs a collection")
    with tempfile.TemporaryDirectory() as scratch:
        part = {"scores": scores, "agreement": agreement, "speed": speed}[options.part]
        part(options, Path(scratch))


def scores(options, scratch):
    """`eval` on real engines, its runs scored again by pytrec_eval, and then tuned."""
    collection = Collection(options.collection)
    judgments, config = collection.judgments(), scratch / "broker.yaml"
    with loaded_engines(collection) as engines:
        config.write_text(json.dumps(engines.broker_settings()))
        command = [*BROKER, "eval", "-c", config, options.collection, "--json", "--runs", scratch]
        systems = json.loads(subprocess.check_output(command))["systems"]
    runs = {name: read_run(scratch / f"{name}.trec") for name in systems}
    oracle = pytrec_eval.RelevanceEvaluator(judgments, {"ndcg_cut.10", "recall.50"})
    rows = []
    for name, run in runs.items():
        scored = oracle.evaluate(run)
        for ours, theirs in (("ndcg@10", "ndcg_cut_10"), ("recall@50", "recall_50")):
            expected = mean(scored.get(query, {}).get(theirs, 0) for query in judgments)
            rows.append((name, ours, f"{systems[name][ours]:.6f}", f"{expected:.6f}"))
    print_heading(f"{len(judgments)} judged queries")
    print_table(("System", "Measure", "eval", "pytrec_eval"), rows)

    names = ["keyword", "semantic"]
    queries = [
        Trial(grades, Lists([runs[n].get(id, {}) for n in names]))
        for id, grades in judgments.items()
    ]
    started = time.perf_counter()
    advice = tune(queries, names, Space(Choice(Fusion("rrf", 60, (1, 1)))))
    seconds = time.perf_counter() - started
    print(f"\ntune: {seconds:.1f} s after retrieval; {advice.verdict}; gain {advice.gain}")


def agreement(options, scratch):
    """Both fuse the collection's runs/*.test.trec. Tied inputs have no one right rank."""
    paths = sorted(options.collection.glob("runs/*.test.trec"))
    tied = {pair for path in paths for pair in tied_hits(read_run(path))}
    rows = []
    for method in ("rrf", "minmax"):
        for command in commands(options, method, paths, scratch).values():
            measure(command)
        ours, theirs = (read_run(scratch / name) for name in ("search-broker", "ranx"))
        gaps = {
            (query, id): abs(ours[query][id] - theirs[query][id])
            for query in ours.keys() | theirs.keys()
            for id in ours[query].keys() | theirs[query].keys()
        }
        differing = {pair for pair, gap in gaps.items() if gap > 1e-9}
        rows.append((method, len(gaps), len(differing), len(differing - tied)))
    print_table(("Method", "Hits", "Scores that differ", "Of those, not tied in an input"), rows)


def speed(options, scratch):
    print_heading("RRF of 1,000 queries x 3 runs x 1,000 documents, whole process")
    for queries in (2, 1000):  # The small round fills numba's cache.
        paths = [random_run(scratch / f"{seed}.trec", seed, queries) for seed in range(3)]
        rows = [(name, *measure(c)) for name, c in commands(options, "rrf", paths, scratch).items()]
    print_table(("Tool", "Seconds", "CPU seconds", "Peak MB"), rows)


def commands(options, method, paths, scratch):
    ours = [*BROKER, "fuse", "--method", method, "-o", scratch / "search-broker", *paths]
    theirs = [options.ranx_python, "-W", "ignore", "-c", RANX, method, scratch / "ranx", *paths]
    return {"search-broker": ours, "ranx": theirs}


def measure(command):
    started = time.perf_counter()
    _, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, command[0], list(map(str, command))), 0)
    if status:
        sys.exit(f"{command[0]} failed")
    seconds, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    return f"{seconds:.1f}", f"{cpu:.1f}", usage.ru_maxrss >> 10


def random_run(path, seed, queries):
    chance = random.Random(seed)
    with path.open("w") as file:
        for query in range(queries):
            for rank, id in enumerate(chance.sample(range(3000), 1000), 1):
                score = 1001 - rank + chance.random()
                file.write(f"q{query} Q0 d{query * 3000 + id} {rank} {score:.6f} run{seed}\n")
    return path


def read_run(path):
    with path.open() as file:
        return pytrec_eval.parse_run(file)


def tied_hits(run):
    for query, hits in run.items():
        values = list(hits.values())
        yield from ((query, id) for id, score in hits.items() if values.count(score) > 1)


if __name__ == "__main__":
    main()
