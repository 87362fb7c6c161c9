"""Totals and facets, as parts of the keyword search's own statement."""

import msgspec

from search_broker.plugin import Counting, Counts, Unenforceable, Value
from search_broker_adapters.postgres.filters import Conditions

_COUNTS = msgspec.json.Decoder(tuple[int, list[list[tuple[Value, int]]]])


class Counter:
    def __init__(self, where: Conditions, counting: Counting | None) -> None:
        self._counting = counting
        self._problem: str | None = None
        self._paths: list[str] = []
        self.columns: dict[str, str] = {}
        """What `matches` must have: for each facet, a row's distinct values."""
        for path in counting.facets if counting else ():
            try:
                elements = where.elements(path)
            except Unenforceable:
                self._problem = f"{path!r} cannot be counted: it is not a field, or lies too deep"
                continue
            self.columns[f"facet{len(self._paths)}"] = (
                f"ARRAY(SELECT DISTINCT v FROM ({elements}) e"
                " WHERE jsonb_typeof(v) IN ('string', 'number', 'boolean'))"
            )
            self._paths.append(path)

    @property
    def sql(self) -> str:
        """The counts of `matches`, as JSON text."""
        if not self._counting:
            return "NULL"
        facets = ", ".join(
            f"""to_jsonb(ARRAY(SELECT jsonb_build_array(v, count(*)) FROM matches, unnest({name}) v
                GROUP BY v ORDER BY count(*) DESC, v #>> '{{}}' COLLATE "C"
                LIMIT {self._counting.limit}))"""
            for name in self.columns
        )
        return f"(SELECT jsonb_build_array(count(*), ARRAY[{facets}]::jsonb[])::text FROM matches)"

    def read(self, text: str | None) -> Counts | None:
        """Given None if nothing matched."""
        if not self._counting:
            return None
        total, facets = _COUNTS.decode(text) if text else (0, [[] for _ in self._paths])
        by_path = dict(zip(self._paths, facets, strict=True))
        return Counts(total, facets=by_path, problem=self._problem)
