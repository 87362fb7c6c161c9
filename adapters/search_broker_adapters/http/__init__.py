"""Any search API that speaks JSON."""

from search_broker_adapters.http.adapter import HttpAdapter

__all__ = ["HttpAdapter"]
