"""What the demo shows."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from search_broker import Broker
from search_broker.cli.demo.help_centre import ARTICLES, EXAMPLES, Example, prepare_demo
from search_broker.cli.terminal import printable
from search_broker.model.results import Hit, SearchResponse

_ROWS = 3
_MAX_WIDTH = 110


async def tour(query: str | None) -> None:
    config = await prepare_demo()
    examples = EXAMPLES if query is None else [Example(query)]
    articles = len(ARTICLES.read_bytes().splitlines())
    async with Broker.from_yaml(config) as broker:
        # With every article in the answer, each backend's own ranking can be read from the votes.
        responses = [await broker.search(example.query, limit=articles) for example in examples]

    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    console = Console(highlight=False, markup=False, emoji=False)
    console.width = min(console.width, _MAX_WIDTH)
    console.print(f"Searching {articles} help articles for Sunwick, an invented home solar kit.\n")
    for example, response in zip(examples, responses, strict=True):
        _compare(console, example, response)
    if query is None:
        console.print("* the article that answers the query\n", style="dim")
    _next_steps(console, config)


def rankings(response: SearchResponse) -> dict[str, list[Hit]]:
    """The list of each backend that answered and, if there are several, the fused one."""
    lists = {}
    for name, report in response.backends.items():
        if report.count is not None:
            by_rank = {hit.sources[name].rank: hit for hit in response.hits if name in hit.sources}
            lists[name] = [by_rank[rank] for rank in sorted(by_rank)]
    return lists | {"fused": response.hits} if len(lists) > 1 else lists


def _compare(console: Console, example: Example, response: SearchResponse) -> None:
    lists = rankings(response)
    console.print(Text.assemble("Query: ", (printable(example.query), "bold cyan")))
    if example.lesson and "fused" in lists:
        console.print(example.lesson, style="dim")
    table = Table(box=box.ROUNDED, expand=True, border_style="dim")
    for name in lists:
        table.add_column(name, ratio=1)
    table.add_row(*(_ranking(hits, example.answer) for hits in lists.values()))
    console.print(table)
    for name, report in response.backends.items():
        if report.status != "ok":
            console.print(printable(f"{name}: {report}"), style="yellow")
    console.print()


def _ranking(hits: list[Hit], answer: str | None) -> Table | Text:
    if not hits:
        return Text("no matches", "dim")
    rows = Table.grid(padding=(0, 1))
    for rank, hit in enumerate(hits[:_ROWS], 1):
        title = printable(hit.fields.get("title", hit.id))
        cell = Text(f"{title} *", "bold green") if hit.id == answer else Text(title)
        rows.add_row(Text(str(rank), "dim"), cell)
    return rows


def _next_steps(console: Console, config: Path) -> None:
    def section(heading: str, *lines: str) -> None:
        console.print(heading, style="bold")
        # Never wrapped, so that they can be pasted.
        console.print(*lines, sep="\n", style="cyan", soft_wrap=True, end="\n\n")

    program = _program()
    section("The whole configuration:", config.read_text().rstrip())
    section(
        "Try next:",
        _command(program, "demo", "moving house"),
        _command(program, "search", "-c", str(config), "battery life"),
        _command(program, "demo", "--serve"),
    )
    section(
        "For your own files, save that YAML as broker.yaml and name their folder:",
        _command(program, "index", "-c", "broker.yaml", "FOLDER"),
    )


def _program() -> str:
    """How to run this installation from the user's shell."""
    script = Path(sysconfig.get_path("scripts"), "search-broker")
    on_path = shutil.which(script.name)
    # `uv run` puts the script on our PATH, but not on that of the shell.
    if (
        on_path
        and Path(on_path).resolve().parent == script.parent.resolve()
        and "UV" not in os.environ
    ):
        return script.name
    return str(script.relative_to(Path.cwd()) if Path.cwd() in script.parent.parents else script)


def _command(*words: str) -> str:
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
