"""MongoDB's text indexes, and Atlas's search and vector indexes."""

from importlib.util import find_spec

from search_broker.plugin import needs_extra

if find_spec("pymongo") is None:
    raise ImportError(needs_extra("it", "mongodb"))

from search_broker_adapters.mongodb.adapter import MongoAdapter

__all__ = ["MongoAdapter"]
