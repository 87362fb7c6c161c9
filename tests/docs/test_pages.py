"""Whatever a reader might copy from the README or the manual works."""

import asyncio
import inspect
import json
import re
import shlex
import shutil
from itertools import pairwise, takewhile

import pytest
import typer
import yaml

from search_broker import Broker
from search_broker.cli import app
from search_broker.cli.demo.help_centre import ARTICLES
from search_broker.indexing.run import index_files
from search_broker.settings.load import load_dict, load_file
from search_broker.testing import FakeBackend
from tests.docs.pages import PAGES, blocks, tokens
from tests.support.clock import virtual_time
from tests.support.variables import set_required_variables

BASE = ARTICLES.with_name("hybrid.yaml")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.mark.parametrize("block", blocks("yaml"), ids=lambda block: block.where)
def test_yaml_loads(block, monkeypatch):
    set_required_variables(block.text, monkeypatch)
    base, fragment = yaml.safe_load(BASE.read_text()), yaml.safe_load(block.text)
    if block.text.startswith(" "):  # more entries for the `backends` of an earlier block
        fragment = {"backends": fragment}
    assert load_dict(base | fragment).backends


@pytest.fixture(scope="module")
async def indexed_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    more = {"tenant": "acme", "year": 2024, "lang": "en"}
    articles = map(json.loads, ARTICLES.read_text("utf-8").splitlines())
    lines = (json.dumps(each | more | {"parent": each["category"]}) for each in articles)
    (folder / "articles.jsonl").write_text("\n".join(lines))
    (folder / "docs").mkdir()
    (folder / "docs" / "fan.md").write_text("# The fan\n\nClean it once a year.\n")
    shutil.copy(BASE, folder / "broker.yaml")
    await index_files(load_file(folder / "broker.yaml"), [folder / "articles.jsonl"])
    return folder


@pytest.fixture
async def readers_folder(indexed_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(indexed_folder, tmp_path / "copy"))


async def in_virtual_time(block):
    """A staged outage has a short deadline, which the sound backend must meet."""
    with virtual_time():
        await block


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks("python", pages=[page])], ids=lambda page: page.name
)
async def test_python_runs(page, readers_folder):
    def run_page():
        # In a thread of its own, so that a block with no `await` has no loop running, as a script.
        names = {"__name__": "__main__", "broker": (broker := Broker.from_yaml("broker.yaml"))}
        shop = {"adapter": FakeBackend("tent", enforces_filters=True)}
        corpora = {corpus: shop | {"corpus": corpus} for corpus in ("products", "help")}
        names["shop"] = Broker.from_dict({"backends": corpora})
        with asyncio.Runner() as runner:
            for block in blocks("python", pages=[page]):
                if inspect.iscoroutine(started := block.start(names)):
                    runner.run(in_virtual_time(started) if "FakeBackend" in block.text else started)
            runner.run(broker.aclose())

    await asyncio.to_thread(run_page)


def command_lines():
    for block in blocks("sh", "bash", "shell", "console", ""):
        text = block.text.replace("\\\n", " ")
        for line in re.findall(r"(?m)^(?:\$ )?(?:\w+=\S+ )*search-broker (.*)", text):
            yield pytest.param(line, id=block.where)


@pytest.mark.parametrize("line", list(command_lines()))
def test_a_command_line_parses(line):
    words = shlex.split(re.sub(r"\[(--[^]]+)\]", r"\1", line), comments=True)
    name, *arguments = takewhile(lambda word: word not in ("|", ">", "&", "&&"), words)
    program = typer.main.get_command(app)
    if name.startswith("-"):
        assert any(name in option.opts for option in program.params) or name == "--help"
    else:
        assert program.commands[name].make_context(name, arguments).params


def anchors(page):
    titles = (text.content for tag, text in pairwise(tokens(page)) if tag.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@each_page
def test_relative_links_resolve(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    inline = [child for token in tokens(page) for child in token.children or ()]
    links = filter(None, (each.attrGet("href") or each.attrGet("src") for each in inline))
    assert not [link for link in links if "://" not in link and not resolves(link)]
