"""`search-broker demo`: keyword, semantic and fused rankings of a small help centre."""

from typing import Annotated

import typer


def demo(
    query: Annotated[
        list[str] | None, typer.Argument(help="What to search for, in place of the examples.")
    ] = None,
    serve: Annotated[
        bool, typer.Option("--serve", help="Open the playground in a browser.")
    ] = False,
    port: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, max=65535, help="With --serve, in place of 8080."),
    ] = None,
) -> None:
    """Compare keyword, semantic and fused search on a small help centre. Needs no server."""
    text = " ".join(query) if query else None
    if serve:
        from search_broker.cli.demo.playground import serve_playground

        serve_playground(text, port)
    elif port is not None:
        raise typer.BadParameter("it needs --serve", param_hint="--port")
    else:
        import asyncio

        from search_broker.cli.demo.tour import tour

        asyncio.run(tour(text))
