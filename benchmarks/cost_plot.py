"""The figure in docs/benchmarks.md."""

from matplotlib.figure import Figure

COLOURS = {"plain": "#d95f02", "floor": "#999999", "broker": "#1f6fb2"}
LABELS = ("official clients", "bare aiohttp", "search-broker")
PANELS = (
    ("CPU for a search, 16 at once (ms)", 16, "cpu_ms", "{:.2f}"),
    ("Median latency, one at a time (ms)", 1, "p50_ms", "{:.1f}"),
    ("Searches a second, 16 at once", 16, "per_second", "{:.0f}"),
)


def draw(timings, path):
    figure = Figure(figsize=(11, 2), layout="constrained")
    panels = figure.subplots(1, len(PANELS), sharey=True)
    for axes, (title, at_once, measure, spelling) in zip(panels, PANELS, strict=True):
        values = [getattr(timings[at_once][name], measure) for name in COLOURS]
        axes.bar_label(axes.barh(LABELS, values, color=COLOURS.values()), fmt=spelling, padding=3)
        axes.set(title=title, xticks=[], xlim=(0, 1.15 * max(values)))
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.savefig(path, dpi=130)
