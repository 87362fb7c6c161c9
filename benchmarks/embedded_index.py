"""Embedded indexes for benchmarks, built by the real `search-broker index` process."""

import json
import os
import random
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import psutil


@dataclass(frozen=True)
class Built:
    settings: dict
    costs: dict


def synthesised(collection, size, length=1):
    """Pairs of fields and a vector. Each splices two real documents, so that few are alike.

    Whole texts are added until it is as long as `length` of them.
    """
    documents, rng = collection.documents(), random.Random(0)
    for number in range(size):
        (first, one), (second, other) = rng.sample(documents, 2)
        head, tail = first["text"].split(), second["text"].split()
        more = [fields["text"] for fields, _ in rng.sample(documents, length - 1)]
        published = datetime(2000, 1, 1) + timedelta(seconds=rng.randrange(800_000_000))
        fields = {
            "id": f"d{number}",
            "title": first["title"],
            "text": " ".join(head[: len(head) // 2] + tail[len(tail) // 2 :] + more),
            "tenant": f"t{rng.randrange(1000)}",
            "price": round(rng.uniform(0, 1000), 2),
            "published": published.isoformat(),
        }
        yield fields, one + other


def build_index(folder, rows):
    write_input(folder, rows)
    return index_input(folder)


def write_input(folder, rows):
    folder.mkdir(exist_ok=True)
    vectors = []
    with (folder / "corpus.jsonl").open("w", encoding="utf-8") as corpus:
        for fields, vector in rows:
            print(json.dumps(fields), file=corpus)
            vectors.append(vector)
    np.save(folder / "vectors.npy", np.array(vectors, np.float32))


def index_input(folder):
    index = folder / "index"
    shutil.rmtree(index, ignore_errors=True)
    types = {"keyword": "local-keyword", "semantic": "local-vector"}
    settings = {"backends": {name: {"type": types[name], "path": str(index)} for name in types}}
    (folder / "broker.yaml").write_text(json.dumps(settings))
    arguments = ["index", "-c", "broker.yaml", "corpus.jsonl", "--vectors", "vectors.npy"]
    return Built(settings, costs_of(["-m", "search_broker", *arguments], folder, index))


def costs_of(arguments, folder, index):
    """Of a Python process that runs in `folder`, and writes `index`."""
    started, cpu, resident, anonymous = time.perf_counter(), _children_cpu(), 0, 0
    command = [sys.executable, *arguments]
    with psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                memory = process.memory_info()
                resident = max(resident, memory.rss)
                # Only Linux tells mapped files apart, which the system can drop at any time.
                anonymous = max(anonymous, memory.rss - getattr(memory, "shared", 0))
            time.sleep(0.02)
    if process.returncode:
        raise SystemExit("indexing failed")
    return {
        "Seconds": round(time.perf_counter() - started, 1),
        "CPU seconds": round(_children_cpu() - cpu, 1),
        "Peak resident, MB": resident >> 20,
        "Peak anonymous, MB": anonymous >> 20,
        "On disk, MB": sum(file.stat().st_size for file in index.rglob("*")) >> 20,
    }


def _children_cpu():
    times = os.times()
    return times.children_user + times.children_system
