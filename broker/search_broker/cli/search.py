"""`search-broker search`: one search, printed."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from search_broker.cli.options import (
    AsJson,
    ConfigFile,
    parse_boosts,
    parse_corpora,
    parse_json,
    parse_names,
    parse_timeout,
    parse_vector,
    parse_weights,
)
from search_broker.cli.terminal import print_json

if TYPE_CHECKING:
    from search_broker.model.results import SearchResponse


def search(
    query: Annotated[list[str], typer.Argument(help="What to search for. Quotes are optional.")],
    config: ConfigFile,
    as_json: AsJson = False,
    limit: Annotated[int, typer.Option("--limit", "-n", metavar="N", help="How many hits.")] = 10,
    filter: Annotated[
        str | None, typer.Option(metavar="JSON", help='Such as \'{"year": {"$gte": 2020}}\'.')
    ] = None,
    scope: Annotated[
        str | None, typer.Option(metavar="JSON", help='Such as \'{"tenant": "acme"}\'.')
    ] = None,
    group_by: Annotated[
        str | None, typer.Option(metavar="FIELD", help="One hit for each value of this field.")
    ] = None,
    cursor: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The next_cursor that --json printed.")
    ] = None,
    highlight: Annotated[
        bool | None, typer.Option("--highlight/--no-highlight", help="Add fragments to --json.")
    ] = None,
    neighbours: Annotated[
        int, typer.Option(metavar="N", help="Add to --json the chunks on either side of each hit.")
    ] = 0,
    variant: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="Another phrasing. Repeatable.")
    ] = None,
    fields: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Fetch and show only these fields.")
    ] = None,
    timeout: Annotated[
        str | None, typer.Option(metavar="DURATION", help="The deadline, such as 300ms.")
    ] = None,
    backend: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Ask only this backend. Repeatable.")
    ] = None,
    weight: Annotated[
        list[str] | None, typer.Option(metavar="NAME=2", help="A backend's weight. Repeatable.")
    ] = None,
    vector: Annotated[
        str | None, typer.Option(metavar="JSON|@FILE", help="The query's vector, ready made.")
    ] = None,
    corpora: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B|JSON", help='Search only these corpora, or \'{"help": {"limit": 2}}\'.'
        ),
    ] = None,
    total: Annotated[bool, typer.Option("--total", help="Count the matches.")] = False,
    facet: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD", help="Count its values among the matches. Repeatable."),
    ] = None,
    facet_limit: Annotated[
        int, typer.Option(metavar="N", help="The most values of each facet.")
    ] = 100,
    feedback: Annotated[
        bool | None, typer.Option("--feedback/--no-feedback", help="In place of the setting.")
    ] = None,
    rerank: Annotated[
        bool | None, typer.Option("--rerank/--no-rerank", help="Use the configured reranker.")
    ] = None,
    boost: Annotated[
        list[str] | None,
        typer.Option(
            metavar="JSON",
            help='A rule, such as \'{"filter": {"new": true}, "factor": 1.5}\', or a list of '
            "them, in place of the setting. Repeatable.",
        ),
    ] = None,
    diversity: Annotated[
        float | None, typer.Option(metavar="0..1", help="How far like hits give way.")
    ] = None,
    stream: Annotated[
        bool, typer.Option("--stream", help="Print a whole answer as each backend lands.")
    ] = False,
) -> None:
    """Search every backend and print the fused ranking.

    Exits with 0 if there is an answer, even a degraded one, 1 if the search failed, and 2 if the
    settings or arguments cannot be used.
    """
    import asyncio
    from contextlib import aclosing

    import msgspec

    from search_broker import Broker

    arguments: dict[str, Any] = {
        "query": " ".join(query),
        "limit": limit,
        "filter": parse_json(filter, "--filter"),
        "scope": parse_json(scope, "--scope"),
        "group_by": group_by,
        "cursor": cursor,
        "variants": variant or None,
        "highlight": highlight,
        "neighbours": neighbours,
        "fields": parse_names(fields),
        "timeout": parse_timeout(timeout),
        "backends": parse_names(backend),
        "weights": parse_weights(weight),
        "vector": parse_vector(vector),
        "corpora": parse_corpora(corpora),
        "total": total,
        "facets": parse_names(facet),
        "facet_limit": facet_limit,
        "feedback": feedback,
        "rerank": rerank,
        "boost": parse_boosts(boost),
        "diversity": diversity,
    }
    broker = Broker.from_yaml(config)
    if not as_json:  # Now, so that a stream's deadline does not run meanwhile.
        from search_broker.cli.tables import print_response

    def show(response: "SearchResponse") -> None:
        if as_json:
            print_json(msgspec.json.encode(response))
        else:
            lists = {name: each.shard_of or name for name, each in broker.settings.backends.items()}
            print_response(response, arguments["fields"], lists)

    async def ask() -> "SearchResponse":
        async with broker:
            if not stream:
                return await broker.search(**arguments)
            async with aclosing(broker.stream(**arguments)) as responses:
                while not (response := await anext(responses)).is_final:
                    await asyncio.to_thread(show, response)  # A pager must not hold the search up.
            return response

    show(asyncio.run(ask()))
