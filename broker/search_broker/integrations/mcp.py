"""Search and memory as tools for agents, over the Model Context Protocol."""

# ruff: noqa: E402

import sys
from collections.abc import Awaitable, Callable, Mapping
from contextlib import redirect_stdout
from importlib.metadata import version
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from search_broker.integrations.extras import require

require("mcp", "mcp")

from mcp import stdio_server, types
from mcp.server import Server

from search_broker.broker import Broker
from search_broker.integrations.memory import FORGET_HELP, REMEMBER_HELP, Forget, Memory, Remember
from search_broker.model.errors import InvalidQuery, Overloaded, SearchFailed, WriteFailed
from search_broker.model.filter_syntax import parse_scope
from search_broker.model.results import Hit, Report, SearchResponse
from search_broker.search.checks import require_scope

MAX_HITS = 20
MAX_HIT_LENGTH = 2000
"""Characters of fields in one hit: a result has to fit in a model's context."""
_MAX_LABEL_LENGTH = 500
_SHORTEST_EXCERPT = 100

_FILTER_HELP = (
    'Keep only documents whose fields match, such as {"year": {"$gte": 2020}, "lang": "en"}. '
    "Operators: $eq $ne $in $nin $gt $gte $lt $lte $exists $and $or $not."
)
_RESULT_HELP = (
    "Hits come best first. If `degraded` is true, part of the search failed, so a missing "
    "document may still exist."
)


class Arguments(Struct, forbid_unknown_fields=True):
    query: Annotated[str, Meta(description="Keywords or a question, as plain text.")]
    limit: Annotated[int, Meta(ge=1, le=MAX_HITS, description="The most hits to return.")] = 5
    filter: Annotated[dict[str, Any] | None, Meta(description=_FILTER_HELP)] = None


class _Tool(NamedTuple):
    description: str
    arguments: type[Struct]
    annotations: types.ToolAnnotations
    run: Callable[[Any], Awaitable[dict[str, Any]]]


def server_for(
    broker: Broker, scope: Mapping[str, Any] | None, description: str, memory: Memory | None = None
) -> Server[Any]:
    """A server with `search`, and the memory's tools. Raises `InvalidQuery` for a bad scope."""
    fixed = require_scope(
        {} if scope is None else parse_scope(scope), broker.settings.scope.required
    )

    async def search(asked: Arguments) -> dict[str, Any]:
        return _summary(await broker.search(**msgspec.structs.asdict(asked), scope=fixed))

    reads = types.ToolAnnotations(read_only_hint=True)
    tools = {
        "search": _Tool(f"{description} {_RESULT_HELP}", _arguments_for(broker), reads, search)
    }
    if memory:
        tools["remember"] = _Tool(
            REMEMBER_HELP, Remember, _changes(is_idempotent=False), memory.remember
        )
        tools["forget"] = _Tool(FORGET_HELP, Forget, _changes(is_idempotent=True), memory.forget)

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_listed(name, tool) for name, tool in tools.items()])

    async def call_tool(context: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        if not (tool := tools.get(call.name)):
            return _failure(f"there is no such tool, only {', '.join(tools)}")
        try:
            result = await tool.run(msgspec.convert(call.arguments or {}, tool.arguments))
        except (msgspec.ValidationError, InvalidQuery) as error:
            return _failure(str(error)[:_MAX_LABEL_LENGTH])
        except Overloaded:
            return _failure("too many calls at once; try again shortly")
        except SearchFailed as error:
            return _failure(f"the search failed: {_json(_problems(error.backends))}")
        except WriteFailed as error:
            advice = " ".join(getattr(error, "__notes__", ["Repeat the call to finish it."]))
            return _failure(f"the change failed: {_json(_problems(error.backends))}. {advice}")
        return types.CallToolResult(
            content=[types.TextContent(text=_json(result))], structured_content=result
        )

    return Server(
        "search-broker",
        version=version("search-broker"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


async def serve_stdio(
    broker: Broker, scope: Mapping[str, Any] | None, description: str, memory: Memory | None = None
) -> None:
    """Serve until the client closes stdin, then close the broker."""
    async with broker:
        server = server_for(broker, scope, description, memory)
        if memory:  # Once stdin is being read, a failure would wait for the next line.
            with redirect_stdout(sys.stderr):
                await memory.open()
        async with stdio_server() as (requests, replies):
            with redirect_stdout(sys.stderr):  # A plug-in's `print` is not a message.
                await server.run(requests, replies, server.create_initialization_options())


def _arguments_for(broker: Broker) -> type[Struct]:
    """The model can choose among corpora, if there are several."""
    corpora = dict.fromkeys(each.corpus_name for each in broker.settings.backends.values())
    if len(corpora) == 1:
        return Arguments
    names: Any = list[Literal[*filter(None, corpora)]]  # type: ignore[misc]
    described = Annotated[names | None, Meta(description="Where to search. By default, in all.")]
    return msgspec.defstruct("Arguments", [("corpora", described, None)], bases=(Arguments,))


def _changes(is_idempotent: bool) -> types.ToolAnnotations:
    """Even `remember` is destructive: given an id, it replaces a document."""
    return types.ToolAnnotations(
        read_only_hint=False,
        destructive_hint=True,
        idempotent_hint=is_idempotent,
        open_world_hint=False,
    )


def _listed(name: str, tool: _Tool) -> types.Tool:
    schema = msgspec.json.schema_components([tool.arguments])[1][tool.arguments.__name__]
    return types.Tool(
        name=name, description=tool.description, input_schema=schema, annotations=tool.annotations
    )


def _summary(response: SearchResponse) -> dict[str, Any]:
    summary: dict[str, Any] = {"degraded": response.degraded}
    if response.degraded:
        summary["problems"] = _problems(response.backends) | _problems(response.stages)
    return summary | {"hits": [_excerpt(hit) for hit in response.hits]}


def _problems(reports: Mapping[str, Report]) -> dict[str, str]:
    """Reasons are the broker's own words. `detail` is the service's, and stays here."""
    return {name: r.reason or r.status for name, r in reports.items() if r.status != "ok"}


def _excerpt(hit: Hit) -> dict[str, Any]:
    """Short fields are kept whole, and long ones share the room that is left."""
    encoded = {name: _json(value) for name, value in hit.fields.items()}
    names = sorted(encoded, key=lambda name: len(encoded[name]))
    most = MAX_HIT_LENGTH // _SHORTEST_EXCERPT
    chosen = set(sorted(names, key=lambda name: name not in ("title", "text"))[:most])
    names = [name for name in names if name in chosen]
    room, fields = MAX_HIT_LENGTH, {}
    for place, name in enumerate(names):
        value, share = hit.fields[name], room // (len(names) - place) - len(name)
        if len(encoded[name]) <= share:
            fields[name] = value
        elif share > 0:
            fields[name] = (value if isinstance(value, str) else encoded[name])[:share] + "…"
        else:
            continue
        room -= len(name) + min(len(encoded[name]), share)
    excerpt: dict[str, Any] = {"id": hit.id[:_MAX_LABEL_LENGTH], "fields": fields}
    if hit.corpus:
        excerpt["corpus"] = hit.corpus
    if fields != hit.fields or excerpt["id"] != hit.id:
        excerpt["truncated"] = True
    return excerpt


def _failure(message: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=message)], is_error=True)


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
