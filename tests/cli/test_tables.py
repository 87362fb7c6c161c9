import json
import re

import pytest
from rich.cells import cell_len

from search_broker.cli.tables import print_response
from search_broker.cli.terminal import print_json
from search_broker.model.results import Effect, Hit, Report, SearchResponse, Source

UUID = "0f8fad5b-d9cb-469f-a165-70867728950e"
UNRULY = "[bold]a[/x] :smile: \x1b]0;title\x07\x1b[2J\x9b1m\u202e\r\x00"


def response(id="a", fields=None, names=("keyword", "semantic"), detail=None):
    hit = Hit(id, 1 / 61, fields or {}, dict.fromkeys(names, Source(17, None, 0)))
    report = Report(status="partial", count=50, detail=detail, took_ms=12)
    return SearchResponse([hit], True, dict.fromkeys(names, report), None, 13, True)


@pytest.fixture
def on_a_terminal(capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "80")

    def show(*arguments):
        print_response(*arguments)
        return re.sub(r"\x1b\[[0-9;]*m", "", capsys.readouterr().out)

    return show


def test_a_strangers_text_is_only_text(on_a_terminal):
    shown = on_a_terminal(response("\x1b[2J", {"title": UNRULY}, ["[/x]"], detail=UNRULY))
    assert shown.count("[bold]a[/x] :smile:") == 2
    assert shown.replace("\n", "").isprintable()


def test_json_is_safe_to_print_and_means_the_same(capsys):
    print_json(json.dumps(UNRULY, ensure_ascii=False).encode())
    shown = capsys.readouterr().out
    assert shown.strip().isprintable()
    assert json.loads(shown) == UNRULY


@pytest.mark.parametrize("names", [["keyword", "semantic"], [f"backend-{n}" for n in range(6)]])
@pytest.mark.parametrize("title", ["word " * 100, "検索" * 100])
def test_80_columns_cut_the_text_and_no_number(on_a_terminal, names, title):
    shown = on_a_terminal(response(UUID, {"title": title}, names, detail="why " * 50))
    assert max(map(cell_len, shown.splitlines())) <= 80
    row = next(line for line in shown.splitlines() if line.startswith("1 ")).split()
    assert row[2 : 3 + len(names)] == ["0.01639"] + ["17"] * len(names)
    assert row[3 + len(names)].startswith(title[:4])
    assert UUID[-4:] in shown


def test_stages_that_do_not_fit_side_by_side_are_stacked(on_a_terminal):
    staged = response(fields={"title": "words " * 30})
    names = ("feedback", "rerank", "boost", "diversity")
    staged.hits[0].stages = dict.fromkeys(names, Effect(14, 2, -10.25))
    shown = on_a_terminal(staged)
    assert all(f"{name} +12 (-10.2)" in shown for name in names)
    assert "keyword  semantic" in shown and "words" in shown


def test_a_pipe_gets_one_line_a_hit(capsys):
    print_response(response(UUID * 3, {"title": "Inverter faults"}))
    assert re.search(f"{UUID * 3}.*Inverter faults\n", capsys.readouterr().out)


def test_fields_that_were_asked_for_are_named(on_a_terminal):
    shown = on_a_terminal(response(fields={"title": "T", "tags": ["x"]}), ["title", "tags"])
    assert 'title: T | tags: ["x"]' in shown


def test_no_hits_is_said_in_words(on_a_terminal):
    empty = response()
    empty.hits = []
    assert "No hits in 13 ms. The answer is degraded" in on_a_terminal(empty)
