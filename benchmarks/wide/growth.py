"""The table of how each feature's cost grows with its input."""

from dataclasses import dataclass

from benchmarks.report import print_table
from benchmarks.timing import Timing
from benchmarks.wide.sizes import AXES, LARGE, USUAL

WAYS = ("library", "sidecar", "CLI")


@dataclass(frozen=True)
class Row:
    feature: str
    axis: str
    usual: dict[str, Timing]  # by way in
    large: dict[str, Timing]


def print_growth(rows):
    ways = [way for way in WAYS if any(way in row.usual for row in rows)]
    header = [f"{way} {measure}" for way in ways for measure in ("CPU", "latency")]
    print("Milliseconds, one at a time: usual → large (growth). The CLI's include its start.\n")
    print_table(
        ("Feature", "Input", *header, "Less CPU than plain", "Lower latency"),
        [_cells(row, ways) for row in rows],
    )


def _cells(row, ways):
    usual, large = getattr(USUAL, row.axis), getattr(LARGE, row.axis)
    cells = [row.feature, f"{usual:,} → {large:,} {AXES[row.axis]} ({large / usual:.0f}x)"]
    measures = ("cpu_ms", "p50_ms")
    cells += [_growth(row, way, measure) for way in ways for measure in measures]
    return cells + [_against_plain(row, measure) for measure in measures]


def _growth(row, way, measure):
    if way not in row.usual:
        return ""
    usual, large = (getattr(size[way], measure) for size in (row.usual, row.large))
    return f"{_figure(usual)} → {_figure(large)} ({large / usual:.1f}x)"


def _against_plain(row, measure):
    if "plain" not in row.usual:
        return ""
    return " → ".join(
        f"{getattr(size['plain'], measure) / getattr(size['library'], measure):.1f}x"
        for size in (row.usual, row.large)
    )


def _figure(milliseconds):
    return f"{milliseconds:,.{1 if milliseconds < 10 else 0}f}"
