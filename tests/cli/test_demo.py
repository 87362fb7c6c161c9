"""The demo as a user runs it, with the real model."""

import asyncio
import json
import os
import subprocess
import sys

import httpx
import pytest
from huggingface_hub.constants import HF_HUB_CACHE

from search_broker import Broker
from search_broker.cli.demo.help_centre import EXAMPLES, prepare_demo
from search_broker.cli.demo.tour import rankings
from tests.support.sidecar import until
from tests.support.stub import Stub, reply


@pytest.fixture(scope="module", autouse=True)
def home(tmp_path_factory):
    """A cache of our own for the indexes, and the usual one for the model."""
    folder = tmp_path_factory.mktemp("a home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_CACHE", HF_HUB_CACHE)
        patch.setenv("HOME", str(folder))
        patch.setenv("XDG_CACHE_HOME", str(folder / "a cache"))
        yield folder


def demo(*query, **variables):
    command = [sys.executable, "-m", "search_broker", "demo", *query]
    env = os.environ | {"COLUMNS": "80", "PATH": os.defpath} | variables
    return subprocess.run(command, env=env, capture_output=True, text=True, check=True)


@pytest.mark.parametrize(
    ("example", "winner"), list(zip(EXAMPLES, ["keyword", "semantic"], strict=True))
)
async def test_each_example_needs_its_own_backend_and_fusion_gets_both(example, winner):
    async with Broker.from_yaml(await prepare_demo()) as broker:
        response = await broker.search(example.query, limit=50, timeout=30)
    assert not response.degraded
    lists = rankings(response)
    right = {name for name, hits in lists.items() if hits and hits[0].id == example.answer}
    assert right == {winner, "fused"}


def test_it_fits_80_columns_and_its_commands_can_be_pasted():
    shown, _, steps = demo().stdout.partition("Try next:\n")
    assert max(map(len, shown.splitlines())) <= 80
    assert "local-vector" in shown
    another_demo, search = steps.splitlines()[:2]
    assert "Transfer ownership" in subprocess.check_output(another_demo, shell=True, text=True)
    found = json.loads(subprocess.check_output(f"{search} --json", shell=True))
    assert found["hits"][0]["id"] == "lifespan"


def test_a_query_is_only_text():
    assert "Query: [red]:sun: \ufffd]0;x" in demo("[red]:sun:", "\x1b]0;x").stdout


async def test_without_the_model_it_says_so_and_shows_keywords(tmp_path):
    async with Stub(reply({}, status=503)) as hub:
        empty = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "HF_HUB_CACHE"], str(tmp_path))
        result = await asyncio.to_thread(demo, HF_ENDPOINT=hub.url, **empty)
    assert "could not be downloaded" in result.stderr
    assert "Insulation fault after rain *" in result.stdout
    assert "fused" not in result.stdout


async def test_serve_opens_the_playground_at_an_example(tmp_path):
    browser, opened = tmp_path / "browser", tmp_path / "opened"
    browser.write_text(f'#!/bin/sh\necho "$1" > "{opened}"\n')
    browser.chmod(0o755)
    command = [sys.executable, "-m", "search_broker", "demo", "--serve", "--port=0"]
    env = os.environ | {"BROWSER": str(browser)}
    process = await asyncio.create_subprocess_exec(*command, env=env, stdout=subprocess.PIPE)
    try:
        url = httpx.URL((await process.stdout.readline()).decode().split()[-1])
        await until(lambda: opened.exists() and opened.read_text() == f"{url}\n")
        async with httpx.AsyncClient(trust_env=False, timeout=30) as http:
            assert "playground.js" in (await http.get(url)).text
            found = (await http.get(url.copy_with(path="/v1/search"))).json()
        assert (found["hits"][0]["id"], found["degraded"]) == ("cancel", False)
        assert {"value": "billing", "count": 1} in found["facets"]["category"]
    finally:
        process.terminate()
        await process.wait()


def test_a_port_needs_serve():
    with pytest.raises(subprocess.CalledProcessError) as refused:
        demo("--port=1")
    assert "needs --serve" in refused.value.stderr
