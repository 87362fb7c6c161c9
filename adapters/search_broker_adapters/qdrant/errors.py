"""Qdrant's error replies."""

import re
from contextlib import suppress

import msgspec

from search_broker.plugin import StatusError

_STRICT_MODE = re.compile(rb"Index required but not found|Limit exceeded|Exact search disabled")


class _Status(msgspec.Struct):
    error: str


class _ErrorReply(msgspec.Struct):
    status: _Status


def explained(error: StatusError) -> StatusError:
    """The error, with Qdrant's message in place of the whole reply."""
    if error.status == 403 and _STRICT_MODE.search(error.body):  # as it was before 1.14.1
        error = StatusError(400, error.body, None)
    if error.detail:
        with suppress(ValueError):
            error.detail = msgspec.json.decode(error.body, type=_ErrorReply).status.error
    return error
