"""The mark that makes an index ours, and refusals to write."""

from collections.abc import Mapping
from typing import Any

from search_broker.model.errors import BackendError, Fault

MARK = "search_broker"
"""The key of our mark in an index's own metadata."""

_FORMAT = 1


def new_mark() -> dict[str, Any]:
    return {"format": _FORMAT, "created_by_us": True}


def mark_in(metadata: Mapping[str, Any] | None) -> dict[str, Any]:
    return (metadata or {}).get(MARK) or new_mark() | {"created_by_us": False}


def is_ours(metadata: Mapping[str, Any] | None) -> bool:
    return bool(mark_in(metadata).get("created_by_us"))


def require_writable(metadata: Mapping[str, Any] | None, what: str, writable: bool) -> None:
    if not (is_ours(metadata) or writable):
        raise refusal(
            f"{what} was not created by search-broker: "
            "choose a new name, or set `writable: true` to write to it all the same"
        )
    if (format := mark_in(metadata).get("format")) != _FORMAT:
        raise refusal(f"{what} has format {format}: upgrade search-broker")


def refusal(reason: str) -> BackendError:
    return BackendError(reason, Fault.REJECTED)


def kind_conflict(what: str, field: str, stored: str, offered: str) -> BackendError:
    return refusal(
        f"{what} has {field!r} as {stored}, but this input has it as {offered}: "
        "correct the input, rename the field, or index everything under a new name"
    )
