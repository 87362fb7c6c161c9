"""Telling the user which extra an integration needs."""

from importlib.util import find_spec

from search_broker.model.errors import ConfigError
from search_broker.model.extras import needs_extra


class MissingExtra(ConfigError, ImportError):
    """An integration was imported without its framework."""


def require(package: str, extra: str) -> None:
    if find_spec(package) is None:
        raise MissingExtra(needs_extra("this", extra))
