"""`search-broker demo`: keyword, semantic and fused rankings of a small help centre."""

from typing import Annotated

import typer


def demo(
    query: Annotated[
        list[str] | None, typer.Argument(help="What to search for, in place of the examples.")
    ] = None,
) -> None:
    """Compare keyword, semantic and fused search on a small help centre. Needs no server."""
    import asyncio

    from search_broker.cli.demo.tour import tour

    asyncio.run(tour(" ".join(query) if query else None))
