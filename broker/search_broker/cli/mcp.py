"""`search-broker mcp`: search as a tool for agents."""

from typing import Annotated

import typer

from search_broker.cli.options import ConfigFile, parse_json


def mcp(
    config: ConfigFile,
    scope: Annotated[
        str | None,
        typer.Option(metavar="JSON", help='Restricts every search: \'{"tenant": "acme"}\'.'),
    ] = None,
    description: Annotated[
        str, typer.Option(metavar="TEXT", help="Tells the model what there is to find.")
    ] = "Search the document collection.",
) -> None:
    """Serve search as an MCP tool, over stdin and stdout."""
    import asyncio
    import sys
    from contextlib import redirect_stdout

    from search_broker import Broker
    from search_broker.integrations.mcp import serve_stdio

    fixed = parse_json(scope, "--scope")
    with redirect_stdout(sys.stderr):  # Plug-ins are imported here, and stdout is the protocol's.
        broker = Broker.from_yaml(config)
    asyncio.run(serve_stdio(broker, fixed, description))
