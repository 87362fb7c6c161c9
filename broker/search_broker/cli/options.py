"""Options that commands share, and the parsing of their values."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from search_broker.server.json_keys import RepeatedKey, require_unique_keys

ConfigFile = Annotated[
    Path,
    typer.Option(
        "--config", "-c", envvar="SEARCH_BROKER_CONFIG", metavar="FILE", help="The YAML settings."
    ),
]

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]

WriteBackends = Annotated[
    list[str] | None,
    typer.Option("--backend", metavar="NAME", help="Use only this backend. Repeatable."),
]

CorpusName = Annotated[
    str | None, typer.Option("--corpus", metavar="NAME", help="Which corpus, if there are several.")
]

ScopeJson = Annotated[
    str | None, typer.Option("--scope", metavar="JSON", help='Such as \'{"tenant": "acme"}\'.')
]


def parse_names(options: list[str] | None) -> list[str] | None:
    """`--fields a,b` and `--fields a --fields b` mean the same."""
    if not options:
        return None
    return [name.strip() for option in options for name in option.split(",") if name.strip()]


def parse_json(text: str | None, option: str) -> Any:
    if text is None:
        return None
    try:
        require_unique_keys(text)
        return json.loads(text)
    except RepeatedKey as error:
        raise typer.BadParameter(str(error), param_hint=option) from None
    except (ValueError, RecursionError) as error:
        raise typer.BadParameter(f"is not JSON: {error}", param_hint=option) from None


def parse_object(text: str | None, option: str) -> Any:
    """`null`, from a script's empty variable, must not pass for no restriction."""
    if (value := parse_json(text, option)) is None and text is not None:
        raise typer.BadParameter("should be a JSON object", param_hint=option)
    return value


def parse_boosts(options: list[str] | None) -> list[Any] | None:
    """Each is a rule or a list of rules, so `[]` turns the configured ones off."""
    if not options:
        return None
    given = [parse_json(option, "--boost") for option in options]
    return [rule for each in given for rule in (each if isinstance(each, list) else [each])]


def parse_corpora(options: list[str] | None) -> Any:
    """Names, or one JSON object with a `limit` and a `filter` for each."""
    if options and len(options) == 1 and options[0].lstrip().startswith(("{", "[")):
        return parse_json(options[0], "--corpora")
    return parse_names(options)


def parse_timeout(text: str | None) -> float | None:
    from search_broker.settings.values import parse_duration

    try:
        return None if text is None else parse_duration(text)
    except ValueError as error:
        raise typer.BadParameter(f"{text!r} {error}", param_hint="--timeout") from None


def parse_weights(options: list[str] | None) -> dict[str, float] | None:
    weights = {}
    for pair in parse_names(options) or ():
        try:
            name, weight = pair.rsplit("=", 1)
            weights[name.strip()] = float(weight)
        except ValueError:
            message = f"{pair!r} should be a backend's name and a number, such as keyword=2"
            raise typer.BadParameter(message, param_hint="--weight") from None
    return weights or None


def parse_vector(text: str | None) -> list[float] | None:
    if text is None:
        return None
    try:
        source = Path(text[1:]).expanduser().read_bytes() if text.startswith("@") else text
        vector = json.loads(source, parse_int=float)
    except OSError as error:
        message = f"{text[1:]!r} cannot be read: {error.strerror}"
        raise typer.BadParameter(message, param_hint="--vector") from None
    except (ValueError, RuntimeError):
        vector = None
    if not (isinstance(vector, list) and all(isinstance(number, float) for number in vector)):
        message = "should be a JSON list of numbers, such as [0.1, 0.2], or @FILE holding one"
        raise typer.BadParameter(message, param_hint="--vector")
    return vector
