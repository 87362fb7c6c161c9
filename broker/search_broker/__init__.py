"""Ask several search backends at once, hold a deadline, and fuse what comes back."""

from search_broker.blocking import BlockingBroker
from search_broker.broker import Broker
from search_broker.model.errors import (
    BrokerError,
    ConfigError,
    InvalidQuery,
    Overloaded,
    SearchFailed,
    WriteFailed,
)
from search_broker.model.results import (
    Document,
    Effect,
    FacetValue,
    Hit,
    Neighbour,
    Report,
    SearchResponse,
    Source,
    SyncResponse,
    Total,
    WriteResponse,
)
from search_broker.ranking.fusion import reciprocal_rank_fusion

__all__ = [
    "BlockingBroker",
    "Broker",
    "BrokerError",
    "ConfigError",
    "Document",
    "Effect",
    "FacetValue",
    "Hit",
    "InvalidQuery",
    "Neighbour",
    "Overloaded",
    "Report",
    "SearchFailed",
    "SearchResponse",
    "Source",
    "SyncResponse",
    "Total",
    "WriteFailed",
    "WriteResponse",
    "reciprocal_rank_fusion",
]
