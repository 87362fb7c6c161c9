"""For an adapter that writes to a server: its store, and the marks and notes that it leaves."""

from search_broker.plugin.remote_store.documents import (
    FILE,
    KEY,
    ORIGIN,
    OWNER,
    PLAIN_ID,
    SEARCHED_NOTES,
    notes_in,
    stored_document,
    stored_record,
)
from search_broker.plugin.remote_store.marks import (
    MARK,
    is_ours,
    kind_conflict,
    mark_in,
    new_mark,
    refusal,
    require_writable,
)
from search_broker.plugin.remote_store.renewable import Renewable
from search_broker.plugin.remote_store.requests import PAGE, REQUEST_SECONDS, in_time, request_sized
from search_broker.plugin.remote_store.store import RemoteStore, Step

__all__ = [
    "FILE",
    "KEY",
    "MARK",
    "ORIGIN",
    "OWNER",
    "PAGE",
    "PLAIN_ID",
    "REQUEST_SECONDS",
    "SEARCHED_NOTES",
    "RemoteStore",
    "Renewable",
    "Step",
    "in_time",
    "is_ours",
    "kind_conflict",
    "mark_in",
    "new_mark",
    "notes_in",
    "refusal",
    "request_sized",
    "require_writable",
    "stored_document",
    "stored_record",
]
