"""A response as a person reads it: the hits, then how each backend fared.

Every cell is a `Text`, never a string, because Rich would read a string as markup.
"""

import io
import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from search_broker.cli.terminal import printable
from search_broker.model.results import FacetValue, Hit, Report, SearchResponse

_STATUS_STYLES = {"ok": "green", "partial": "yellow", "skipped": "dim", "pending": "dim"}
_SUMMARY_LENGTH = 120
_MIN_SUMMARY_WIDTH = 24
_MIN_ID_WIDTH = 12
_COLUMN_GAP = 2


def print_response(
    response: SearchResponse,
    fields: Sequence[str] | None = None,
    lists: Mapping[str, str] | None = None,
) -> None:
    """`lists` has the name that each backend votes under."""
    answered = [name for name, report in response.backends.items() if report.count]
    voters = list(dict.fromkeys((lists or {}).get(name, name) for name in answered))
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 10_000  # A pipe has no edge, and grep wants each hit on one line.
    with console.capture() as capture:
        if response.hits:
            console.print(_hits_table(response.hits, voters, fields, console.width), "")
        for name, values in response.facets.items():
            console.print(_facet_table(name, values), "")
        console.print(_backends_table(response.backends | response.stages), "")
        console.print(_verdict(response), end="\n" if response.is_final else "\n\n")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    print(*(line.rstrip() for line in capture.get().splitlines()), sep="\n", flush=True)


def _hits_table(
    hits: Sequence[Hit], voters: Sequence[str], fields: Sequence[str] | None, width: int
) -> Table:
    positions = [_cell(str(position), "dim") for position in range(1, len(hits) + 1)]
    ids = [_cell(hit.id, "cyan") for hit in hits]
    corpora = [_cell(hit.corpus or "") for hit in hits]
    scores = [_cell(f"{hit.score:.5f}") for hit in hits]
    ranks = [[_rank(hit, name) for hit in hits] for name in voters]
    summaries = [_cell(_summary(hit.fields, fields)) for hit in hits]

    # Numbers are never cut. An id folds rather than lose characters; the summary gets the rest.
    numbers = zip(["#", "score", *voters], [positions, scores, *ranks], strict=True)
    room = width - sum(_width(header, cells) + _COLUMN_GAP for header, cells in numbers)
    room -= _width("corpus", corpora) + _COLUMN_GAP if any(corpora) else 0
    stages = _stage_columns(hits, room - _width("id", ids) - _MIN_ID_WIDTH - _COLUMN_GAP)
    room -= sum(_width(header, cells) + _COLUMN_GAP for header, cells in stages.items())
    reserved = min(_width("", summaries), _MIN_SUMMARY_WIDTH) + _COLUMN_GAP
    id_width = min(_width("id", ids), max(room - reserved, _MIN_ID_WIDTH))
    summary_width = max(room - id_width - _COLUMN_GAP, _MIN_ID_WIDTH)

    table = _table()
    table.add_column("#", justify="right", no_wrap=True)
    if any(corpora):
        table.add_column("corpus", no_wrap=True)
    table.add_column("id", width=id_width, overflow="fold")
    table.add_column("score", justify="right", no_wrap=True)
    for name in (*voters, *stages):
        table.add_column(_cell(name), justify="right", overflow="fold")
    columns = [positions, *([corpora] if any(corpora) else []), ids, scores, *ranks]
    columns += stages.values()
    if any(summaries):
        table.add_column("document", max_width=summary_width, no_wrap=not fields)
        columns.append(summaries)
    for row in zip(*columns, strict=True):
        table.add_row(*row)
    return table


def _stage_columns(hits: Sequence[Hit], room: int) -> dict[str, list[Text]]:
    """One for each stage if they fit, or else one with a line for each."""
    names = dict.fromkeys(name for hit in hits for name in hit.stages)
    columns = {name: [_effect(hit, name) for hit in hits] for name in names}
    if len(columns) < 2 or sum(_width(*each) + _COLUMN_GAP for each in columns.items()) <= room:
        return columns
    lines = ([_cell(f"{name} ") + _effect(hit, name) for name in hit.stages] for hit in hits)
    return {"stages": [Text("\n").join(each) for each in lines]}


def _facet_table(name: str, values: Sequence[FacetValue]) -> Table:
    table = _table()
    table.add_column(_cell(name), overflow="fold")
    table.add_column("matches", justify="right", no_wrap=True)
    for each in values:
        table.add_row(_cell(_excerpt(each.value)), _cell(f"{each.count:,}"))
    return table


def _backends_table(reports: Mapping[str, Report]) -> Table:
    table = _table()
    table.add_column("backend", overflow="fold")
    table.add_column("status", no_wrap=True)
    table.add_column("hits", justify="right", no_wrap=True)
    table.add_column("time", justify="right", no_wrap=True)
    if any(report.reason or report.detail for report in reports.values()):
        table.add_column("reason", overflow="fold")
    for name, report in reports.items():
        why = ": ".join(filter(None, [report.reason, report.detail]))
        table.add_row(
            _cell(name),
            _cell(report.status, _STATUS_STYLES.get(report.status, "red")),
            _cell("-" if report.count is None else str(report.count)),
            _cell(f"{report.took_ms:,.0f} ms"),
            *([_cell(why)] if why else []),
        )
    return table


def _verdict(response: SearchResponse) -> Text:
    count = {0: "No hits", 1: "1 hit"}.get(len(response.hits), f"{len(response.hits)} hits")
    verdict = Text(f"{count} in {response.took_ms:,.0f} ms.")
    if total := response.total:
        verdict.append(f" Matches: {'' if total.is_exact else 'at least '}{total.value:,}.")
    if not response.is_final:
        verdict.append(" More is to come.")
    if response.degraded:
        verdict.append(" The answer is degraded: some results may be missing.", "bold yellow")
    return verdict


def _summary(fields: Mapping[str, Any], asked_for: Sequence[str] | None) -> str:
    """The title, or else the start of the text. Failing both, or if asked, field by field."""
    if not asked_for and (value := fields.get("title") or fields.get("text")):
        return _excerpt(value)
    return " | ".join(f"{name}: {_excerpt(value)}" for name, value in fields.items())


def _excerpt(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    text = " ".join(text.split(maxsplit=_SUMMARY_LENGTH))
    return text if len(text) <= _SUMMARY_LENGTH else text[:_SUMMARY_LENGTH].rstrip() + "..."


def _rank(hit: Hit, backend: str) -> Text:
    source = hit.sources.get(backend)
    return _cell(str(source.rank)) if source else _cell("-", "dim")


def _effect(hit: Hit, stage: str) -> Text:
    """How many places it rose, and the number that explains it."""
    if not (effect := hit.stages.get(stage)):
        return _cell("-", "dim")
    value = "" if effect.value is None else f" ({effect.value:.3g})"
    if effect.before == effect.after:
        return _cell(f"={value}", "dim")
    return _cell(("new" if effect.before is None else f"{effect.before - effect.after:+}") + value)


def _table() -> Table:
    return Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)


def _cell(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def _width(header: str, cells: Sequence[Text]) -> int:
    return max(cell_len(header), *(line.cell_len for cell in cells for line in cell.split()))
