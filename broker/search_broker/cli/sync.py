"""`search-broker sync`: copy one backend's documents to the others."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from search_broker.cli.options import ConfigFile, parse_names, parse_object
from search_broker.cli.progress import progress_bar
from search_broker.cli.terminal import print_lines, print_notes

if TYPE_CHECKING:
    from search_broker.model.results import SyncResponse


def sync(
    config: ConfigFile,
    source: Annotated[
        str, typer.Option("--from", metavar="BACKEND", help="The backend that is right.")
    ],
    backend: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Write only this backend. Repeatable.")
    ] = None,
    prune: Annotated[
        bool, typer.Option("--prune", help="Delete the documents that the source lacks.")
    ] = False,
    corpus: Annotated[
        str | None, typer.Option(metavar="NAME", help="The corpus. By default, the source's.")
    ] = None,
    scope: Annotated[
        str | None, typer.Option(metavar="JSON", help="Whose indexes, if each tenant has its own.")
    ] = None,
) -> None:
    """Copy what is missing or different from one backend to the others of its corpus.

    Stored vectors are reused, and no source files are needed. Running it again is harmless.
    """
    import asyncio
    from contextlib import aclosing

    from search_broker.components import Components
    from search_broker.settings.load import load_file
    from search_broker.writing.patience import BATCH

    settings, given = load_file(config), parse_object(scope, "--scope")

    async def run() -> "SyncResponse":
        async with aclosing(Components(settings)) as components:
            writes = components.writes
            writes.patience = BATCH
            job = writes.sync(source, corpus, parse_names(backend), given)
            with progress_bar() as progress:
                response = await job.run(prune, progress)
            for target in writes.targets(corpus, [source, *response.backends], given):
                print_notes(target.store.notes())
            return response

    print_lines(_describe(asyncio.run(run()), source))


def _describe(response: "SyncResponse", source: str) -> Iterator[str]:
    from search_broker.files.problems import counted

    yield f"{source} has {counted(response.count, 'document')}."
    for name, synced in response.changes.items():
        facts = [f"copied {synced.copied:,}"]
        if synced.deleted:
            facts.append(f"deleted {synced.deleted:,}")
        if synced.surplus:
            facts.append(f"kept {synced.surplus:,} that {source} lacks, which --prune would delete")
        yield f"{name}: {', '.join(facts)}."
    if response.embedded or response.reused:
        yield f"Embedded {response.embedded:,}; reused {counted(response.reused, 'stored vector')}."
