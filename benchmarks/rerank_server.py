"""A cross-encoder behind Cohere's rerank protocol, on loopback, for `benchmarks.rerank`.

It needs torch and transformers, which the project does not: run it in an environment of its own.
"""

import argparse
import json
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="cross-encoder/ms-marco-MiniLM-L6-v2")
    parser.add_argument("--port", type=int, default=0, help="by default, any that is free")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    model = AutoModelForSequenceClassification.from_pretrained(options.model)
    with HTTPServer(("127.0.0.1", options.port), Handler) as server:
        server.score = partial(score, tokenizer, model)
        print(f"http://127.0.0.1:{server.server_port}/rerank", flush=True)
        server.serve_forever()


@torch.inference_mode()
def score(tokenizer, model, query, text):
    """One pair at a time: on a CPU, a batch's padding costs more than batching saves."""
    return model(**tokenizer(query, text, truncation=True, return_tensors="pt")).logits.item()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        results = [
            {"index": index, "relevance_score": self.server.score(request["query"], text)}
            for index, text in enumerate(request["documents"])
        ]
        reply = json.dumps({"results": results}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)


if __name__ == "__main__":
    main()
