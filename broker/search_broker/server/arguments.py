"""Reading a request's body, and a search's arguments."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from inspect import Parameter
from typing import Annotated, Any, Optional, TypeVar, get_args

import msgspec
from msgspec import Meta
from msgspec.inspect import (
    CollectionType,
    DictType,
    Metadata,
    StructType,
    Type,
    UnionType,
    type_info,
)
from starlette.requests import Request

from search_broker.model.contracts import EXPECTED_TIMEOUT
from search_broker.search.arguments import ARGUMENTS, Argument, Name, Text
from search_broker.server.json_keys import RepeatedKey, require_unique_keys
from search_broker.server.problems import Refusal
from search_broker.settings.server import ServerSettings

T = TypeVar("T")

# What an answer needs to get back before its caller gives up: a tenth of the time, up to this.
_LONGEST_MARGIN = 0.05


def _is_structured(info: Type) -> bool:
    if isinstance(info, UnionType):
        return any(map(_is_structured, info.types))
    if isinstance(info, Metadata):
        return _is_structured(info.type)
    return isinstance(info, CollectionType | DictType | StructType)


def _as_json(argument: Argument) -> tuple[Any, ...]:
    name, default, type, about = argument
    if about.json:
        type = about.json if default is not None else Optional[about.json]  # noqa: UP045
    described: Any = Annotated[type, Meta(description=about.description)]
    return (name, described) if default is Parameter.empty else (name, described, default)


# The scope comes only from headers.
_OFFERED = [argument for argument in ARGUMENTS if argument.name != "scope"]
_TYPES = {each.name: each.about.json or each.type for each in _OFFERED}

Search: Any = msgspec.defstruct("Search", map(_as_json, _OFFERED), forbid_unknown_fields=True)
LIST_PARAMETERS = {name for name, type in _TYPES.items() if type in (list[Name], list[Text])}
JSON_PARAMETERS = {
    name for name, type in _TYPES.items() if _is_structured(type_info(type))
} - LIST_PARAMETERS
NAMES_OR_JSON = {name for name in JSON_PARAMETERS if list[Name] in get_args(_TYPES[name])}
_DEFAULT_FACET_LIMIT: int = Search("any").facet_limit


def max_facet_limit(limits: ServerSettings) -> int:
    return max(limits.max_limit, _DEFAULT_FACET_LIMIT)


async def read_body(request: Request, type: type[T], most: int, timeout: float) -> T:
    body = await _body(request, most, timeout)
    try:
        require_unique_keys(body.decode())  # First, so that two trees are never held at once.
        return msgspec.json.decode(body, type=type)
    except msgspec.ValidationError as error:
        raise _invalid(error) from None
    except RepeatedKey as error:
        raise Refusal(400, f"the body {error}") from None
    except (ValueError, msgspec.DecodeError, RecursionError):
        raise Refusal(400, "the body is not valid JSON, or is nested too deeply") from None


async def read_search(request: Request, limits: ServerSettings) -> dict[str, Any]:
    if request.method == "POST":
        search = await read_body(request, Search, limits.max_body_size, limits.client_timeout)
    else:
        try:
            search = msgspec.convert(_parameters(request), Search, strict=False)
        except msgspec.ValidationError as error:
            raise _invalid(error) from None
    if search.limit > limits.max_limit:
        raise Refusal(400, f"limit must be at most {limits.max_limit:,}")
    if search.facet_limit > (most := max_facet_limit(limits)):
        raise Refusal(400, f"facet_limit must be at most {most:,}")
    if max(map(len, [search.query, *(search.variants or ())])) > limits.max_query_length:
        raise Refusal(
            400, f"query and variants must be at most {limits.max_query_length:,} characters"
        )
    given = msgspec.structs.asdict(search)
    structs = {name: value for name, value in given.items() if isinstance(value, msgspec.Struct)}
    return given | msgspec.to_builtins(structs) if structs else given


def timeout_for(asked: float | None, headers: Mapping[str, str], configured: float) -> float:
    timeout = min(asked or configured, configured)
    if header := headers.get(EXPECTED_TIMEOUT):
        with suppress(ValueError, OverflowError):
            if (expected := int(header) / 1000) > 0:
                return min(timeout, expected - min(expected / 10, _LONGEST_MARGIN))
    return timeout


def _invalid(error: msgspec.ValidationError) -> Refusal:
    is_scope = str(error).endswith(("unknown field `scope`", "unknown field `within`"))
    return Refusal(400, f"{error!s:.200}{': it comes from headers' if is_scope else ''}")


async def _body(request: Request, most: int, timeout: float) -> bytearray:
    body = bytearray()
    try:
        async with asyncio.timeout(timeout):
            async for chunk in request.stream():
                body += chunk
                if len(body) > most:
                    raise Refusal(413, f"the body must be at most {most:,} bytes")
    except TimeoutError:
        raise Refusal(408, f"the body took more than {timeout:g}s to arrive") from None
    return body


def _parameters(request: Request) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for given, value in request.query_params.multi_items():
        name = "query" if given == "q" else given
        is_names = name in NAMES_OR_JSON and not value.lstrip().startswith(("[", "{"))
        if (name in LIST_PARAMETERS or is_names) and isinstance(found.get(name, []), list):
            found.setdefault(name, []).extend(
                [value] if _TYPES[name] == list[Text] else value.split(",")
            )
        elif name in found:
            raise Refusal(400, f"the parameter {given!r:.40} is repeated")
        elif name in JSON_PARAMETERS:
            try:
                found[name] = msgspec.json.decode(value)
                require_unique_keys(value)
            except RepeatedKey as error:
                raise Refusal(400, f"{name} {error}") from None
            except (msgspec.DecodeError, RecursionError):
                raise Refusal(400, f"{name} is not valid JSON") from None
        else:
            found[name] = value
    if not found.get("query"):
        raise Refusal(400, "the parameter q must hold the query")
    return found
