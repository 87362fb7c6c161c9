"""`index`, `eval` and `fuse`, each run once through the library and once through the CLI."""

import json
import random
import uuid
from contextlib import contextmanager
from functools import partial

import numpy as np

from benchmarks import timing
from benchmarks.wide import ways
from benchmarks.wide.growth import Row
from benchmarks.wide.removal import remove
from benchmarks.wide.sizes import USUAL, Stretched, grown
from search_broker.evaluation import retrieval, scoring
from search_broker.evaluation.dataset import read_dataset
from search_broker.evaluation.fusing import fused_lines
from search_broker.evaluation.trec import read_run, write_run
from search_broker.files.problems import Findings
from search_broker.indexing.run import IndexOptions, index_files
from search_broker.settings.load import load_dict

DOCUMENTS = 200
QUERIES = 25
RUN_DEPTH = 1000


async def index(bench):
    return await _rows(f"index {DOCUMENTS} documents", ("kilobytes", "dimensions"), _index, bench)


async def evaluate(bench):
    return await _rows(f"eval {QUERIES} queries", ("depth",), _evaluate, bench)


async def fuse(bench):
    return await _rows(f"fuse {QUERIES} queries", ("backends",), _fuse, bench)


async def _rows(name, axes, measure, bench):
    await measure(bench, USUAL)  # the library's imports are off the clock
    usual = await measure(bench, USUAL)
    return [Row(name, axis, usual, await measure(bench, grown(axis))) for axis in axes]


async def _once(job):
    return await timing.measure(lambda _: job(), [None], at_once=1)


async def _index(bench, size):
    documents = Stretched(bench.collection, size).documents()[:DOCUMENTS]
    records = [{"id": fields.pop("doc_id"), **fields} for fields, _ in documents]
    corpus, vectors = _write(bench.folder / "corpus", records, [each for _, each in documents])
    with _empty_backends(bench) as settings:
        options = IndexOptions(vectors=vectors)
        library = await _once(partial(index_files, load_dict(settings), [corpus], options))
    with _empty_backends(bench) as settings:
        config = ways.config(bench.folder, settings)
        _, cli = ways.command("index", *config, corpus, "--vectors", vectors)
    return {"library": library, "CLI": cli}


@contextmanager
def _empty_backends(bench):
    engines, name = bench.engines(USUAL), f"broker-test-benchmark-{uuid.uuid4().hex}"
    keyword = {"type": "opensearch", "url": engines.opensearch.url, "index": name}
    semantic = {"type": "qdrant", "url": engines.qdrant.url, "collection": name}
    try:
        yield {"backends": {"keyword": keyword, "semantic": semantic}}
    finally:
        remove(engines, name)


async def _evaluate(bench, size):
    """`eval` itself refuses to score a degraded answer."""
    chosen, judged = bench.queries(size, QUERIES), bench.collection.judgments()
    records = [{"_id": query.id, "text": query.text} for query in chosen]
    queries, vectors = _write(bench.folder / "queries", records, [each.vector for each in chosen])
    qrels, settings = bench.folder / "qrels.txt", bench.settings(size)
    qrels.write_text(
        "".join(
            f"{query.id} 0 {document} {grade}\n"
            for query in chosen
            for document, grade in judged[query.id].items()
        )
    )

    async def job():
        dataset, options = read_dataset(queries, qrels, None), retrieval.Options(vectors)
        scoring.evaluate(await retrieval.Searcher(load_dict(settings), dataset, options).retrieve())

    config = ways.config(bench.folder, settings)
    _, cli = ways.command("eval", *config, queries, "--qrels", qrels, "--vectors", vectors)
    return {"library": await _once(job), "CLI": cli}


async def _fuse(bench, size):
    """A run for each backend, of documents drawn at random."""
    ids, chance = [fields["doc_id"] for fields, _ in bench.collection.documents()], random.Random(0)
    runs = [bench.folder / f"{number}.trec" for number in range(size.backends)]
    for run in runs:
        run.write_text(
            "".join(
                f"q{query} Q0 {document} {rank} {1 / rank} run\n"
                for query in range(QUERIES)
                for rank, document in enumerate(chance.sample(ids, min(RUN_DEPTH, len(ids))), 1)
            )
        )
    output = bench.folder / "fused.trec"

    async def job():
        read = [read_run(run, Findings()) for run in runs]
        write_run(output, fused_lines(read, [1.0] * len(runs), "rrf", 60, None))

    return {"library": await _once(job), "CLI": ways.command("fuse", *runs, "-o", output)[1]}


def _write(stem, records, vectors):
    lines, matrix = stem.with_suffix(".jsonl"), stem.with_suffix(".npy")
    lines.write_text("\n".join(map(json.dumps, records)))
    np.save(matrix, np.array(vectors, np.float32))
    return lines, matrix
