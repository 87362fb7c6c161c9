"""The driver's client, which any number of collections can share, and its errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bson.errors import BSONError
from pymongo import AsyncMongoClient, errors

from search_broker.plugin import BackendError, ConfigError, Fault
from search_broker_adapters.mongodb.settings import MongoSettings

Client = AsyncMongoClient[dict[str, Any]]

_BY_CODE = {
    2: ("MongoDB refused the query", Fault.REJECTED),
    13: ("the user may not read this collection", Fault.BROKEN),
    15: ("the query is nested too deeply", Fault.REJECTED),
    18: ("the credentials were refused", Fault.BROKEN),
    50: ("MongoDB ran out of time", Fault.REJECTED),
    489: ("Atlas search is overloaded", Fault.THROTTLED),
    31082: ("this server has no Atlas search: remove `search_index`", Fault.BROKEN),
}


def connect(settings: MongoSettings) -> Client:
    url = settings.url.get_secret_value()
    # By default the driver seeks a server for 30 s, so that one that is down looks merely slow.
    is_set = "serverselectiontimeoutms=" in url.lower()
    options: dict[str, Any] = {} if is_set else {"serverSelectionTimeoutMS": 2000}
    try:
        return AsyncMongoClient(url, **options)
    except (errors.PyMongoError, ValueError, OSError) as error:  # It may quote the password.
        problem = (
            f"MongoDB's driver cannot use the hosts or options in `url` ({type(error).__name__})"
        )
    raise ConfigError(problem)


@contextmanager
def as_backend_errors() -> Iterator[None]:
    try:
        yield
    except errors.ConnectionFailure as error:
        detail = str(error).partition(" (configured timeouts")[0]
        raise BackendError("cannot connect", Fault.UNAVAILABLE, detail=detail) from None
    except errors.DocumentTooLarge:
        raise BackendError("the query is too large for MongoDB", Fault.REJECTED) from None
    except errors.OperationFailure as error:
        reason, fault = _BY_CODE.get(error.code or 0, ("MongoDB reported an error", Fault.BROKEN))
        raise BackendError(reason, fault, detail=(error.details or {}).get("errmsg")) from None
    except (errors.PyMongoError, BSONError) as error:
        raise BackendError("MongoDB's driver failed", detail=str(error)) from None
