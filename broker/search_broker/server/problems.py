"""Errors as RFC 9457 problem details."""

import traceback
from collections.abc import Mapping
from http import HTTPStatus

import msgspec
import structlog
from starlette.responses import Response

from search_broker.model.errors import InvalidQuery, Overloaded, SearchFailed, WriteFailed
from search_broker.model.results import Report, without_details

MEDIA_TYPE = "application/problem+json"

log = structlog.get_logger("search_broker")


class Problem(msgspec.Struct, omit_defaults=True):
    """Why a request got no answer."""

    type: str
    title: str
    status: int
    detail: str
    backends: dict[str, Report] | None = None


class Refusal(Exception):
    def __init__(
        self,
        status: int,
        detail: str,
        headers: Mapping[str, str] | None = None,
        backends: dict[str, Report] | None = None,
    ) -> None:
        self.problem = Problem("about:blank", HTTPStatus(status).phrase, status, detail, backends)
        self._headers = {"cache-control": "no-store", **(headers or {})}

    def response(self) -> Response:
        body = msgspec.json.encode(self.problem)
        return Response(body, self.problem.status, self._headers, MEDIA_TYPE)


def shed() -> Refusal:
    return Refusal(503, "too many large requests at once", {"retry-after": "1"})


def refusal_for(error: Exception) -> Refusal:
    """An error that nothing expects is logged."""
    match error:
        case Refusal():
            return error
        case InvalidQuery():
            return Refusal(400, str(error).encode(errors="replace").decode())
        case Overloaded():
            return Refusal(503, "too many requests at once", {"retry-after": "1"})
        case SearchFailed():
            return _failed(error.backends, "no backend answered, or a required one did not")
        case WriteFailed():
            detail = "the write did not reach every backend: repeat it to finish it"
            return _failed(error.backends, detail)
    # The error's own text could hold anything.
    where = traceback.format_tb(error.__traceback__)
    log.error("request failed", error=type(error).__name__, traceback=where)
    return Refusal(500, "the log has more, under this request's id")


def _failed(backends: dict[str, Report], detail: str) -> Refusal:
    statuses = {report.status for report in backends.values()}
    status = 504 if "timeout" in statuses and "error" not in statuses else 502
    return Refusal(status, detail, backends=without_details(backends))
