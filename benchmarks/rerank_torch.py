"""The parts of `benchmarks.rerank` that need PyTorch, run in an environment of their own.

It has sentence-transformers and onnx. `export FOLDER` writes the model as ONNX; `score` reads
[query, texts] a line, and answers each with [scores, seconds].
"""

import json
import sys
import time
from pathlib import Path

import torch
from sentence_transformers import CrossEncoder
from transformers import AutoModelForSequenceClassification, AutoTokenizer

MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"


def export(folder):
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForSequenceClassification.from_pretrained(MODEL, attn_implementation="eager")
    tokenizer.save_pretrained(folder)
    names = ["input_ids", "attention_mask", "token_type_ids"]
    torch.onnx.export(
        model.eval(),
        (),
        str(Path(folder) / "model.onnx"),
        kwargs=dict(tokenizer(["a b", "c"], ["d e f", "g"], padding=True, return_tensors="pt")),
        input_names=names,
        output_names=["logits"],
        dynamic_axes={name: {0: "pairs", 1: "tokens"} for name in names} | {"logits": {0: "pairs"}},
        opset_version=14,
        dynamo=False,
    )


def score():
    model = CrossEncoder(MODEL)
    for line in sys.stdin:
        query, texts = json.loads(line)
        started = time.perf_counter()
        scores = model.predict([(query, text) for text in texts])
        print(json.dumps([scores.tolist(), time.perf_counter() - started]), flush=True)


if __name__ == "__main__":
    {"export": export, "score": score}[sys.argv[1]](*sys.argv[2:])
