"""The figure in docs/failure.md."""

from matplotlib.figure import Figure

from benchmarks.faults import hung, overload

PANELS = {
    "stalls": ("2% of calls stall for 300 ms", "Percentile of searches", "Latency, ms"),
    "hung": ("One of two backends hangs (shaded)", "Seconds", "Latency of each search, ms"),
    "overload": ("3x capacity (shaded), then half", "Seconds", "Whole and in time, % of peak rate"),
}
SHADED = {"hung": (hung.HANGS_AT, hung.RECOVERS_AT), "overload": (0, overload.FLOOD_SECONDS)}
STYLES = {
    "plain": {"label": "gather with a timeout", "color": "#d95f02"},
    "broker": {"label": "search-broker", "color": "#1f6fb2"},
}


def draw(results, path):
    figure = Figure(figsize=(12, 3.6), layout="constrained")
    for axes, (name, (title, x, y)) in zip(figure.subplots(1, 3), PANELS.items(), strict=True):
        marks = {"linestyle": "", "marker": "."} if name == "hung" else {"linewidth": 2}
        for contender, curve in results[name].curves.items():
            axes.plot(*curve, **STYLES[contender], **marks)
        if name in SHADED:
            axes.axvspan(*SHADED[name], color="0.93", zorder=0)
        axes.set(title=title, xlabel=x, ylabel=y, ylim=(0, None))
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].legend(frameon=False, loc="center left", handlelength=1, fontsize="small")
    figure.savefig(path, dpi=130)
