"""The documents that the contract suite searches."""

from contextlib import aclosing
from typing import Any

from search_broker.plugin import Plan, Record, Writable

TEXT, VECTOR = "pump", (1.0, 0.0)
BEST_FIRST = ["c", "a", "d", "b"]
"""The ranking for TEXT and for VECTOR, which is neither the order of ids nor that of writing."""


def _record(id: str, text: str, vector: tuple[float, float], **fields: Any) -> Record:
    return Record(id=id, fields={"text": text, **fields}, digest=text, vector=vector)


RECORDS = (
    _record("a", "pump pump pump fan", (0.96, 0.28), tenant="acme", year=2019, tags=["x", "y"]),
    _record("b", "pump fan fan fan", (0.6, 0.8), tenant="acme", year=2024, day="2024-03-01"),
    _record("c", "pump pump pump pump", (1.0, 0.0), tenant="Acme", year=2020, tags=["y"]),
    _record("d", "pump pump fan fan", (0.8, 0.6), tenant="acme corp", day="2024-03-02"),
)
PLAN = Plan(
    kinds={
        "text": "text",
        "tenant": "keyword",
        "tags": "keyword",
        "year": "integer",
        "day": "date",
    },
    dimensions=len(VECTOR),
)


async def write_corpus(adapter: Writable) -> None:
    """Fill a new index through the adapter's own writer."""
    async with aclosing(adapter.writer()) as writer:
        await writer.check(PLAN)
        await writer.begin(PLAN)
        await writer.write(RECORDS)
        await writer.commit()
