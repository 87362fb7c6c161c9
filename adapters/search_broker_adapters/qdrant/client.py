"""qdrant-client, set up as the search transport is and failing as it does."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from qdrant_client import AsyncQdrantClient
from qdrant_client.common.client_exceptions import QdrantException
from qdrant_client.http.exceptions import ResponseHandlingException, UnexpectedResponse

from search_broker.plugin import BackendError, Fault, HttpClient, StatusError
from search_broker.plugin.remote_store import REQUEST_SECONDS
from search_broker_adapters.qdrant.errors import explained
from search_broker_adapters.qdrant.settings import QdrantSettings


def connect(settings: QdrantSettings) -> AsyncQdrantClient:
    http = HttpClient(settings, settings.authorization())
    return AsyncQdrantClient(
        url=str(http.url.with_query(None)),
        port=None,  # Otherwise a URL without a port gets 6333.
        params=list(http.url.query.items()),
        transport=http.as_transport(),
        timeout=REQUEST_SECONDS,
        check_compatibility=False,
        cloud_inference=True,  # Texts are for the server to embed, as they are in a search.
    )


@contextmanager
def as_backend_errors() -> Iterator[None]:
    try:
        yield
    except UnexpectedResponse as error:
        raise explained(StatusError(error.status_code or 500, error.content, None)) from None
    except QdrantException as error:
        raise BackendError("HTTP 429", Fault.THROTTLED, detail=str(error)) from None
    except ResponseHandlingException as error:
        if isinstance(error.source, BackendError):
            raise error.source from None
        cause = type(error.source).__name__  # Its message can hold the URL, and with it a key.
        raise BackendError("reply has the wrong shape", detail=cause) from None
    except (AssertionError, json.JSONDecodeError):
        raise BackendError("reply is not Qdrant's") from None
