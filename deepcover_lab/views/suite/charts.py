"""The paper's plots, as Bokeh figures."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from bokeh.layouts import row
from bokeh.models import FixedTicker, HoverTool, NumeralTickFormatter, PlainText, Range1d
from bokeh.models.annotations.legends import Legend

from deepcover_lab.coverage.suite import Suite, check_suite
from deepcover_lab.errors import InputError
from deepcover_lab.lp.textbook import textbook
from deepcover_lab.network.arrays import Array
from deepcover_lab.results import NotFound, Witness
from deepcover_lab.views import palette
from deepcover_lab.views.tables import heading, layers_name

HEIGHT = 290
DASHES = ("solid", "dashed", "dotted")
SHARES = {
    "coverage": palette.NEGATIVE,
    "decisive_share": palette.CONDITION,
    "adversarial_share": palette.ALERT,
}


def blank_figure(title: str, x_label: str, y_label: str, tools: str = "", **options: Any) -> Any:
    """PlainText keeps Bokeh from reading a name with dollar signs as mathematics."""
    from bokeh.plotting import figure  # slow, and not needed for the report's figures

    plot: Any = figure(height=HEIGHT, sizing_mode="stretch_width", tools=tools, **options)
    plot.update(toolbar_location="above" if tools else None, toolbar_inner=True, outline_line_color=None)
    plot.update(min_border_right=16)
    plot.toolbar.update(logo=None, autohide=True)
    plot.title.update(text=PlainText(text=title), text_font_size="13px")
    plot.xaxis.axis_label, plot.yaxis.axis_label = x_label, y_label
    for axis in plot.axis:
        axis.update(axis_label_text_font_style="normal", axis_label_text_font_size="12px")
        axis.update(minor_tick_line_color=None, major_tick_in=0, major_tick_out=3)
    return plot


def shares_of(suite: Suite) -> dict[str, tuple[str, str]]:
    keys = [key for key in SHARES if key != "adversarial_share" or suite.adversarial_share is not None]
    return {key: (heading(suite, key), SHARES[key]) for key in keys}


def distance_curve(suite: Suite) -> tuple[Array, Array]:
    """Distances, and the share of the generated witnesses that are adversarial within each."""
    generated = [witness for witness in suite.witnesses if witness.method != "given"]
    distances, counts = np.unique([w.distance for w in generated if w.adversarial], return_counts=True)
    return distances, counts.cumsum() / max(len(generated), 1)


def distances_figure(suites: Sequence[Suite]) -> Any:
    if not suites:
        raise InputError("Pass one suite or more.")
    for suite in suites:
        check_suite(suite)
    if unfit := [suite for suite in suites if suite.adversarial_share is None]:
        raise InputError(
            f"{unfit[0]!r} has no adversarial figure. Plot suites that generate made for a classifier."
        )
    curves = [distance_curve(suite) for suite in suites]
    end = max(max(s.options.get("radius", 0), d.max(initial=0)) for s, (d, _) in zip(suites, curves))
    top = max(0.01, *(shares.max(initial=0) for _, shares in curves))
    plot = blank_figure(
        "Adversarial, by distance",
        "distance (share of the range)",
        "share of witnesses",
        x_range=(0, end * 1.02),
        y_range=(0, top * 1.05),
    )
    lines = {}
    for number, (name, (distances, shares)) in enumerate(zip(_names(suites), curves)):
        style, colour = divmod(number, len(palette.SERIES))
        x, y = np.r_[0, distances, end], np.r_[0, shares, shares.max(initial=0)]
        look = {"color": palette.SERIES[colour], "line_dash": DASHES[style % len(DASHES)], "line_width": 2.5}
        lines[name] = plot.step(x, y, mode="after", **look)
    plot.yaxis.formatter = NumeralTickFormatter(format="0.[00]%")
    return _with_legend(plot, lines)


def layers_figure(suite: Suite) -> Any:
    check_suite(suite)
    frame = suite.by_layer()
    series = {name: (frame[key].to_numpy(float), colour) for key, (name, colour) in shares_of(suite).items()}
    return _shares("By layer", [layers_name(*total[:2]) for total in suite.totals], series)


def top_k_figure(all_pairs: Suite, top_k: Suite) -> Any:
    check_suite(all_pairs)
    check_suite(top_k)
    if all_pairs.options.get("top_k") or not top_k.options.get("top_k"):
        raise InputError("Pass a suite made without top_k, and then one made with it.")
    if (all_pairs.criterion, all_pairs.metadata.fingerprint) != (top_k.criterion, top_k.metadata.fingerprint):
        raise InputError("The two suites must be for the same criterion, model and data.")
    keys = list(shares_of(all_pairs))
    names = (
        "sampled pairs" if all_pairs.options.get("sample") else "all pairs",
        f"top {top_k.options['top_k']}",
    )
    series = {
        f"{name} ({suite.total:,})": (np.array([suite.summary[key] for key in keys], float), colour)
        for name, suite, colour in zip(names, (all_pairs, top_k), palette.SERIES)
    }
    return _shares("All pairs against the strongest", [heading(all_pairs, key) for key in keys], series)


def lp_sizes_figure(witnesses: Iterable[Witness | NotFound]) -> Any:
    """Medians for each decision layer. The paper's form is built, not solved, for one LP of each."""
    solved = [w for w in witnesses if isinstance(w, Witness) and w.lp is not None]
    if not solved:
        raise InputError("None of these witnesses holds its LP. Make them with cover(..., method='lp').")
    by_layer: dict[str, list[Any]] = defaultdict(list)
    for witness in sorted(solved, key=lambda w: w.subject.layers.index(w.decision.layer) if w.subject else 0):
        by_layer[witness.decision.layer].append(witness.lp)

    def medians(figure_of: Any) -> Array:
        return np.array([np.median([figure_of(lp) for lp in lps]) for lps in by_layer.values()])

    papers = [textbook(lp.region, lp.form.low, lp.form.high).constraints for lp, *_ in by_layer.values()]
    sizes = {
        "paper's rows": (np.array(papers, float), palette.MUTED),
        "rows": (medians(lambda lp: lp.constraints), palette.NEGATIVE),
        "rows entered": (medians(lambda lp: len(lp.entered)), palette.POSITIVE),
        "variables": (medians(lambda lp: lp.variables), palette.DECISION),
    }
    times = {"median": (medians(lambda lp: 1000 * lp.seconds), palette.NEGATIVE)}
    return row(
        _bars("LP size by depth", "count", list(by_layer), sizes, "0,0", floor=0.8),
        _bars("LP time by depth", "solver's time (ms)", list(by_layer), times, "0,0.[00]"),
        sizing_mode="stretch_width",
    )


def suite_figures(suite: Suite) -> Any:
    """The plots that one suite allows, side by side."""
    curves = [] if suite.adversarial_share is None else [distances_figure([suite])]
    return row(layers_figure(suite), *curves, sizing_mode="stretch_width")


def _names(suites: Sequence[Suite]) -> list[str]:
    names = [f"{suite.metadata.name}, {suite.criterion}, {suite.options['goal']}" for suite in suites]
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} ({number})" for number, name in enumerate(names, 1)]


def _shares(title: str, groups: list[str], series: Mapping[str, tuple[Array, str]]) -> Any:
    plot = _bars(title, "", groups, series, "0.[00]%")
    plot.y_range = Range1d(start=0, end=1.02)
    return plot


def _bars(
    title: str,
    y_label: str,
    groups: list[str],
    series: Mapping[str, tuple[Array, str]],
    number_format: str,
    floor: float = 0,
) -> Any:
    """Bars that rise from a `floor` above zero get a logarithmic axis."""
    scale, width = "log" if floor else "linear", min(0.8 / len(series), 0.3)
    plot = blank_figure(title, "", y_label, x_range=(-0.5, len(groups) - 0.5), y_axis_type=scale)
    bars = {}
    for number, (name, (values, colour)) in enumerate(series.items()):
        x = np.arange(len(groups)) + (number - (len(series) - 1) / 2) * width
        data = {"x": x, "value": values, "group": groups, "series": [name] * len(groups)}
        bars[name] = plot.vbar("x", 0.9 * width, "value", floor, source=data, color=colour, line_color=None)
    plot.add_tools(HoverTool(tooltips=f"@group, @series: <b>@value{{{number_format}}}</b>"))
    plot.y_range.start, plot.xgrid.visible = floor, False
    plot.yaxis.formatter = NumeralTickFormatter(format=number_format)
    plot.xaxis.ticker = FixedTicker(ticks=list(range(len(groups))))
    plot.xaxis.major_label_overrides = {
        place: PlainText(text=name.replace(" → ", "\n→ ")) for place, name in enumerate(groups)
    }
    if len(groups) * max(map(len, groups)) > 60:
        plot.xaxis.major_label_orientation = 0.7
        plot.height += 70
    return _with_legend(plot, bars)


def _with_legend(plot: Any, drawn: Mapping[str, Any]) -> Any:
    legend = Legend(location="top_left")
    legend.items = [(name, [renderer]) for name, renderer in drawn.items()]
    legend.update(ncols=4 if max(map(len, drawn)) < 20 else 2, label_text_font_size="12px", spacing=10)
    legend.update(border_line_color=None, background_fill_color=None, padding=0, margin=4)
    legend.update(glyph_width=14, glyph_height=14, label_height=14)
    plot.add_layout(legend, "above")
    return plot
