"""What a caller may pass to a search, declared once.

`Broker.search`, the sidecar's body and URL, the OpenAPI schema and the cursor's checksum all follow
from `SearchArguments`. To add an argument, add a field, and read it from `context.arguments`.
"""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from functools import update_wrapper
from typing import Annotated, Any, Concatenate, NamedTuple, ParamSpec, TypeVar, get_args

import msgspec
from msgspec import Meta

from search_broker.model.contracts import Vector
from search_broker.model.errors import InvalidQuery
from search_broker.model.fusing import Method
from search_broker.model.results import JsonObject
from search_broker.search import checks

P = ParamSpec("P")
S = TypeVar("S")
T = TypeVar("T")

Text = Annotated[str, Meta(min_length=1)]
Name = Annotated[str, Meta(min_length=1, title="name")]
"""Unlike text, it has no comma, so a URL can join several with one."""


class Fusion(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """In place of the configured fusion."""

    method: Method | None = None
    k: Annotated[float, Meta(ge=0)] | None = None


class CorpusOptions(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """For one corpus: the most hits of a page that it may take, and a further filter."""

    limit: Annotated[int, Meta(ge=1)] | None = None
    filter: JsonObject | None = None


class About(NamedTuple):
    description: str
    json: Any = None
    """Its type in JSON, if that is not its type in Python."""
    check: Callable[[Any, str], Any] | None = None
    """Returns a clean value, or raises `InvalidQuery`. By default it is held to its type."""
    may_change: bool = False
    """Whether it may differ from one page of a search to the next."""


def _later(value: T, name: str) -> T:
    """Its check depends on the settings, or gives it another form: see `resolve`."""
    return value


@dataclass(slots=True)
class SearchArguments:
    query: Annotated[
        str, About("The user's text. It is never read as query syntax.", Text, checks.text)
    ]
    _: KW_ONLY
    limit: Annotated[
        int,
        About("The most hits to return.", Annotated[int, Meta(ge=1)], checks.limit, True),
    ] = 10
    filter: Annotated[
        Mapping[str, Any] | None,
        About('Which documents may match: `{"year": {"$gte": 2020}}`.', JsonObject, _later),
    ] = None
    scope: Annotated[
        Mapping[str, Any] | None,
        About('A trusted restriction that no filter can widen: `{"tenant": "a"}`.', check=_later),
    ] = None
    vector: Annotated[
        Vector | Mapping[str, Vector] | None,
        About(
            "The query's vector, in place of an embedder's; or one for each backend.",
            list[float] | dict[str, list[float]],
            _later,
        ),
    ] = None
    fields: Annotated[
        Collection[str] | None,
        About(
            "Dotted paths to return. By default, all but vectors.", list[Name], checks.fields, True
        ),
    ] = None
    group_by: Annotated[
        str | None,
        About('Collapse chunks that share this field, or `""` for none.', check=checks.group_by),
    ] = None
    highlight: Annotated[
        bool | None,
        About("Whether hits carry marked fragments.", check=checks.switch, may_change=True),
    ] = None
    cursor: Annotated[
        str | None, About("The `next_cursor` of the previous page.", check=_later, may_change=True)
    ] = None
    timeout: Annotated[
        float | timedelta | None,
        About(
            "The deadline in seconds. In the sidecar it can only shorten the configured one.",
            Annotated[float, Meta(gt=0)],
            checks.timeout,
            may_change=True,
        ),
    ] = None
    backends: Annotated[
        Collection[str] | None,
        About("The names of the backends to ask. By default, all.", list[Name], checks.names),
    ] = None
    weights: Annotated[
        Mapping[str, float] | None,
        About("Weights by backend, in place of the configured ones.", dict[str, float], _later),
    ] = None
    fusion: Annotated[
        Mapping[str, Any] | None,
        About("A `method` or a `k`, in place of the configured one.", Fusion, _later),
    ] = None
    variants: Annotated[
        Sequence[str] | None,
        About("Other phrasings of the query, to be fused with it.", list[Text], checks.variants),
    ] = None
    neighbours: Annotated[
        int,
        Meta(ge=0, le=10),
        About("How many chunks on either side of each hit to return with it.", may_change=True),
    ] = 0
    corpora: Annotated[
        Collection[str] | Mapping[str, Mapping[str, Any] | None] | None,
        About(
            "The corpora to search: their names, or a `limit` and a `filter` for each.",
            list[Name] | dict[str, CorpusOptions | None],
            _later,
        ),
    ] = None
    total: Annotated[
        bool, About("Whether to count the matches.", check=checks.switch, may_change=True)
    ] = False
    facets: Annotated[
        Collection[str] | None,
        About("Fields whose values to count among the matches.", list[Name], checks.facets, True),
    ] = None
    facet_limit: Annotated[
        int,
        Meta(ge=1, le=1000),
        About("The most values to return for each facet.", may_change=True),
    ] = 100
    feedback: Annotated[
        bool | None, About("Whether to use feedback, in place of the setting.", check=checks.switch)
    ] = None
    rerank: Annotated[
        bool | None, About("False leaves the configured reranker out.", check=checks.switch)
    ] = None
    boost: Annotated[
        Sequence[Mapping[str, Any]] | None,
        About(
            'In place of the configured rules: `[{"filter": {"new": true}, "factor": 1.5}]`.',
            list[JsonObject],
            _later,
        ),
    ] = None
    diversity: Annotated[
        float | None,
        About(
            "From 0 to 1, in place of the setting: how far like hits give way.",
            Annotated[float, Meta(ge=0, le=1)],
            checks.share,
        ),
    ] = None

    def __post_init__(self) -> None:
        for name, default, type, about in ARGUMENTS:
            if (value := getattr(self, name)) is not default:
                check = about.check
                setattr(self, name, check(value, name) if check else _typed(value, name, type))


class Argument(NamedTuple):
    name: str
    default: Any
    type: Any
    about: About


def _argument(parameter: inspect.Parameter) -> Argument:
    type, *constraints, about = get_args(parameter.annotation)
    constrained = Annotated[type, *constraints] if constraints else type
    return Argument(parameter.name, parameter.default, constrained, about)


_PARAMETERS = inspect.signature(SearchArguments).parameters.values()
ARGUMENTS = [_argument(each) for each in _PARAMETERS]


def takes(
    declared: Callable[P, SearchArguments],
) -> Callable[[Callable[[S, SearchArguments], T]], Callable[Concatenate[S, P], T]]:
    """Give a method the declared arguments as its own, for type checkers and for `help`."""

    def decorate(method: Any) -> Any:
        def start(self: S, /, *args: P.args, **kwargs: P.kwargs) -> Any:
            return method(self, declared(*args, **kwargs))

        async def wait(self: S, /, *args: P.args, **kwargs: P.kwargs) -> Any:
            return await method(self, declared(*args, **kwargs))

        call: Any = wait if inspect.iscoroutinefunction(method) else start
        update_wrapper(call, method)
        own = inspect.signature(method)
        plain = [each.replace(annotation=each.annotation.__origin__) for each in _PARAMETERS]
        vars(call)["__signature__"] = own.replace(parameters=[own.parameters["self"], *plain])
        lines = [f"    {each.name}: {each.about.description}" for each in ARGUMENTS]
        call.__doc__ = "\n".join([inspect.getdoc(method) or "", "", "Args:", *lines])
        return call

    return decorate


def _typed(value: object, name: str, type: Any) -> Any:
    try:
        return msgspec.convert(value, type)
    except msgspec.ValidationError as error:
        raise InvalidQuery(f"{name}: {error}") from None
