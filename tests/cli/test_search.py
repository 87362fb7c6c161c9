"""The command as a user runs it: a real process, against servers on real sockets."""

import asyncio
import json
import os
import signal
import subprocess
import sys

import pytest

from tests.support.stub import Stub, hang, reply

KEYWORD = {
    "hits": [
        {"id": "a", "score": 9.0, "fields": {"title": "Inverter faults", "year": 2020}},
        {"id": "b", "score": 8.0, "fields": {"text": "Code E1234\nmeans overheating"}},
    ]
}
SEMANTIC = {"hits": [{"id": "b"}, {"id": "c"}]}


@pytest.fixture
async def keyword():
    async with Stub(reply(KEYWORD)) as stub:
        yield stub


@pytest.fixture
async def semantic():
    async with Stub(reply(SEMANTIC)) as stub:
        yield stub


@pytest.fixture
def config(tmp_path, keyword, semantic):
    file = tmp_path / "broker.yaml"
    file.write_text(f"""
        backends:
          keyword: {{type: http, url: "{keyword.url}"}}
          semantic: {{type: http, url: "{semantic.url}"}}
    """)
    return file


def start(*arguments, stdout=subprocess.PIPE):
    command = [sys.executable, "-m", "search_broker", "search", *map(str, arguments)]
    return asyncio.create_subprocess_exec(*command, stdout=stdout, stderr=subprocess.PIPE)


async def search(*arguments):
    process = await start(*arguments)
    out, err = await process.communicate()
    return process.returncode, out.decode(), err.decode()


async def test_the_table_has_each_backends_rank_and_status(config, keyword):
    status, out, err = await search("-c", config, "inverter", "fault")
    assert (status, err) == (0, "")
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert lines[0] == "# id score keyword semantic document"
    assert lines[2:5] == [
        "1 b 0.03252 2 1 Code E1234 means overheating",
        "2 a 0.01639 1 - Inverter faults",
        "3 c 0.01613 - 2",
    ]
    assert lines[8].startswith("keyword ok 2 ")
    assert "degraded" not in out
    assert keyword.requests[0].json["query"] == "inverter fault"


def by_length(query, texts):
    return [len(text) for text in texts]


async def test_the_stages_have_options_and_columns(config):
    config.write_text(f"{config.read_text()}    rerank: {{function: '{__name__}:by_length'}}")
    boost = '{"filter": {"year": 2020}, "factor": 1.5}'
    staged, plain = await asyncio.gather(
        search("-c", config, "q", "--boost", boost, "--diversity", "0.1", "--no-feedback"),
        search("-c", config, "q", "--no-rerank", "--boost", "[]"),
    )
    lines = [" ".join(line.split()) for line in staged[1].splitlines()]
    assert lines[0] == "# id score keyword semantic rerank boost diversity document"
    assert lines[2].startswith("1 a 0.01639 1 - = (15) +1 (1.5) =")
    assert lines[3].startswith("2 b 0.03252 2 1 = (28) -1 =")
    assert plain[1].split()[:6] == ["#", "id", "score", "keyword", "semantic", "document"]


async def test_json_with_options(config, monkeypatch):
    monkeypatch.setenv("SEARCH_BROKER_CONFIG", str(config))
    options = "--json --limit 1 --fields year --backend keyword --weight keyword=61"
    _, out, _ = await search("q", *options.split())
    source = {"rank": 1, "score": 9.0, "contribution": 1.0}
    assert json.loads(out)["hits"] == [
        {"id": "a", "score": 1.0, "fields": {"year": 2020}, "sources": {"keyword": source}}
    ]


async def test_a_degraded_answer_succeeds_and_says_so(config, semantic, monkeypatch):
    semantic.handler = hang
    monkeypatch.setenv("SEARCH_BROKER_BACKENDS__SEMANTIC__TIMEOUT", "50ms")
    status, out, _ = await search("-c", config, "q")
    assert status == 0
    assert all(words in out for words in ("Inverter faults", "timeout", "degraded"))


async def test_the_timeout_option_sets_the_deadline(config, keyword, semantic):
    keyword.handler = semantic.handler = hang
    status, _, err = await search("-c", config, "q", "--timeout", "50ms")
    assert status == 1 and "50ms" in err


async def test_a_failed_search_exits_with_1(config, keyword, semantic):
    keyword.handler = semantic.handler = reply({"error": "disk full \x1b[2J"}, status=500)
    status, out, err = await search("-c", config, "q")
    assert (status, out) == (1, "")
    assert err.startswith("error: ")
    assert all(words in err for words in ("keyword", "semantic", "disk full"))
    assert "\x1b" not in err


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("-c absent.yaml", "absent.yaml: cannot be read"),
        ("--timeout 300", "with a unit"),
        ("--backend keywrd", "keywrd"),
    ],
)
async def test_misuse_exits_with_2(config, options, complaint):
    status, out, err = await search("-c", config, "q", *options.split())
    assert (status, out) == (2, "")
    assert complaint in err
    assert "Traceback" not in err


async def test_ctrl_c_is_quiet(config, semantic):
    semantic.handler = hang
    # A run in the background ignores SIGINT, and a child would inherit that, but not a handler.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        process = await start("-c", config, "q")
    finally:
        signal.signal(signal.SIGINT, inherited)
    async with asyncio.timeout(30):
        while not semantic.requests:
            await asyncio.sleep(0.01)
    process.send_signal(signal.SIGINT)
    assert await process.communicate() == (b"", b"")
    assert process.returncode == 130


@pytest.mark.parametrize("options", [[], ["--json"]])
async def test_a_closed_pipe_is_quiet(config, options):
    reader, writer = os.pipe()
    os.close(reader)
    process = await start("-c", config, "q", *options, stdout=writer)
    os.close(writer)
    assert await process.communicate() == (None, b"")


@pytest.mark.parametrize("arguments", [["--help"], ["--version"], ["search", "--help"]])
def test_help_imports_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "search_broker", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "search-broker" in result.stdout
    assert not imported & {"search_broker.settings", "structlog", "rich.table", "httpx", "aiohttp"}
    # Typer itself imports pydantic, on its way to a subcommand.
    assert "pydantic" not in imported or arguments[0] == "search"
