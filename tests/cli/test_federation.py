"""The `search` command with corpora, shards, counts and a stream."""

import json

import pytest
from typer.testing import CliRunner

from search_broker import BlockingBroker
from search_broker.cli import app


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    file = tmp_path_factory.mktemp("federation") / "broker.yaml"
    file.write_text("""
        timeout: 20s
        backends:
          eu: {type: local-keyword, path: eu, corpus: shop, shard_of: stock}
          us: {type: local-keyword, path: us, corpus: shop, shard_of: stock}
          faq: {type: local-keyword, path: faq, corpus: help}
    """)
    with BlockingBroker.from_yaml(file) as broker:
        for name, id, brand in (("eu", 1, "[red]"), ("us", 2, "[red]"), ("faq", 1, True)):
            broker.upsert([{"id": id, "text": "pump", "brand": brand}], backends=[name])

    def search(*options):
        done = CliRunner().invoke(app, ["search", "-c", str(file), "pump", *options])
        assert done.exit_code == 0, done
        return [" ".join(line.split()) for line in done.stdout.splitlines()]

    return search


def test_the_table_has_corpora_merged_shards_and_counts(search):
    lines = search("--total", "--facet", "brand")
    assert lines[0] == "# corpus id score stock faq document"
    assert lines[2:4] == ["1 shop 1 0.01639 1 - pump", "2 help 1 0.01639 - 1 pump"]
    assert {"brand matches", "[red] 2", "true 1"} <= set(lines)
    assert lines[-1].endswith("Matches: 3.")


@pytest.mark.parametrize(
    ("corpora", "found"), [("help", ["help"]), ('{"shop": {"limit": 1}}', ["shop"])]
)
def test_corpora_are_names_or_json(search, corpora, found):
    [line] = search("--corpora", corpora, "--json")
    assert [hit["corpus"] for hit in json.loads(line)["hits"]] == found


def test_a_stream_prints_an_answer_for_each_backend(search):
    finals = [json.loads(line)["is_final"] for line in search("--stream", "--json")]
    assert finals == [False, False, True]
    assert sum(line.endswith("More is to come.") for line in search("--stream")) == 2
