"""A toy cross-encoder in ONNX, with no training, for the real tokenizer and runtime to run.

A pair scores 1 for each of the document's tokens that the query has too. It loses 0.001 for each
token in the run, so truncation shows in the score, and so would padding or a shared batch.
"""

import json

import onnx
from onnx import parser

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "cat", "dog", "fish"]
MAX_TOKENS = 64
GRAPH = """
<ir_version: 8, opset_import: ["": 14]>
toy (int64[B, T] input_ids, int64[B, T] token_type_ids) => (float[B, LABELS] logits) {
    one = Constant<value = int64[1] {1}>()
    two = Constant<value = int64[1] {2}>()
    labels = Constant<value = int64[2] {1, LABELS}>()
    cost = Constant<value = float {0.001}>()
    rows = Unsqueeze(input_ids, two)
    columns = Unsqueeze(input_ids, one)
    row_types = Unsqueeze(token_type_ids, two)
    column_types = Unsqueeze(token_type_ids, one)
    same = Equal(rows, columns)
    across = Greater(row_types, column_types)
    matching = And(same, across)
    matches = Cast<to = 1>(matching)
    each = ReduceMax<axes = [2], keepdims = 0>(matches)
    total = ReduceSum(each, one)
    size = Size(input_ids)
    tokens = Cast<to = 1>(size)
    loss = Mul(tokens, cost)
    separator = Constant<value = float {1}>()
    words = Sub(total, separator)
    score = Sub(words, loss)
    logits = Tile(score, labels)
}
"""


def write_cross_encoder(folder, weights="onnx/model.onnx", labels=1):
    (folder / weights).parent.mkdir(parents=True, exist_ok=True)
    onnx.save(parser.parse_model(GRAPH.replace("LABELS", str(labels))), folder / weights)
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        "model": {
            "type": "WordPiece",
            "vocab": vocabulary,
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
        },
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    config = {"model_max_length": MAX_TOKENS, "pad_token": "[PAD]"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder
