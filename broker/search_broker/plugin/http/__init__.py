"""HTTP for every remote plug-in: one client for each service, and the same errors for all."""

from search_broker.plugin.http.client import HttpClient, bearer, decode
from search_broker.plugin.http.failures import StatusError

__all__ = ["HttpClient", "StatusError", "bearer", "decode"]
