"""Calling a service within a time limit, and saying what to change when that fails."""

from collections.abc import Awaitable, Iterable
from typing import TypeVar

import anyio

from search_broker.model.clock import format_duration
from search_broker.model.diagnosing import Finding
from search_broker.model.errors import BackendError, Fault, Unenforceable
from search_broker.resilience.outcome import TimedOut, contained
from search_broker.settings.remote import RemoteSettings
from search_broker.settings.services import ServiceSettings

T = TypeVar("T")

_CALLS_IN_A_COMPARISON = 6

_CREDENTIALS = ("api_key", "password", "aws", "headers")


async def within(seconds: float, call: Awaitable[T]) -> T:
    with anyio.move_on_after(seconds):
        return await contained(call)
    raise TimedOut(f"no reply within {format_duration(seconds)}")


async def together(calls: Iterable[Awaitable[T]]) -> list[T]:
    """The results, in order. The first `BackendError` cancels the other calls."""
    results: dict[int, T] = {}

    async def run(position: int, call: Awaitable[T]) -> None:
        results[position] = await call

    try:
        async with anyio.create_task_group() as group:
            for position, call in enumerate(calls):
                group.start_soon(run, position, call)
    except* BackendError as failures:
        raise failures.exceptions[0] from None
    return [results[position] for position in sorted(results)]


def failure(section: str, settings: ServiceSettings, replica: int, error: BackendError) -> Finding:
    """`section` is the service's key in the YAML."""
    if isinstance(error, Unenforceable):
        message = f"every search under the required scope would skip it: {error}"
        fix = "Remove it, or use a backend that enforces filters."
        if "filters" in type(settings).model_fields:
            section += ".filters"
            fix = "If the service enforces them, set `filters: true` or `scope_headers`."
        return Finding("problem", section, message, fix)
    if "but the embedder is" in error.reason:
        return Finding("problem", f"{section}.embedder", error.reason)
    if not isinstance(settings, RemoteSettings):
        key = f"{section}.path" if getattr(settings, "path", None) else section
        return Finding("problem", key, str(error))
    urls = settings.url.each
    url = f"url[{replica}]" if len(urls) > 1 else "url"
    if "credentials" in error.reason:
        known = [key for key in _CREDENTIALS if key in type(settings).model_fields]
        key = next((key for key in known if getattr(settings, key)), known[0])
        fix = f"Set `{key}` to credentials that may read and search."
    elif "TLS" in error.reason:
        key, fix = url, "Check http against https. For a private authority, set `ca_cert`."
    elif isinstance(error, TimedOut) or error.fault is Fault.UNAVAILABLE:
        key, fix = url, "Check that the service is running, and correct `url` if it has moved."
    elif error.fault is Fault.THROTTLED:
        key, fix = url, "The service is limiting requests. Try again, or raise its quota."
    elif error.fault is Fault.REJECTED:
        key, fix = "", "It refuses the request that this section describes: correct the section."
    else:
        key, fix = url, f"Check that `url` is the address of a service of type {settings.type}."
    return Finding("problem", f"{section}.{key}".rstrip("."), f"{urls[replica]}: {error}", fix)


async def compared(comparison: Awaitable[T], key: str, patience: float) -> T | Finding:
    """`patience` is for one call, of which a comparison makes several."""
    try:
        return await within(_CALLS_IN_A_COMPARISON * patience, comparison)
    except BackendError as error:
        return untested(key, error)


def untested(key: str, error: BackendError) -> Finding:
    fix = "If a service is only slow, pass a longer --timeout."
    return Finding("problem", key, f"could not be tested: {error}", fix)
