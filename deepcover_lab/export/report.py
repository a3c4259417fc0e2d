"""One HTML file that holds a suite's tables, plots and witnesses, and opens offline."""

from collections import defaultdict
from dataclasses import replace
from html import escape
from itertools import chain, zip_longest
from pathlib import Path
from string import Template

from bokeh.resources import Resources
from bokeh.themes import Theme

from deepcover_lab.coverage.suite import Suite
from deepcover_lab.coverage.summary import percent
from deepcover_lab.errors import InputError, check_count
from deepcover_lab.views import tables
from deepcover_lab.views.names import pair_name
from deepcover_lab.views.suite import cards, charts
from deepcover_lab.views.suite.coverage_map import CoverageMap, legend_html

PAGE = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
SIGNATURE = "".join(PAGE.splitlines(keepends=True)[:2]).encode()
SHOWN = 60
GOLDEN = 0.6180339887  # sorted by multiples of it, every beginning of a list is spread over the whole
INK, RULE = "#777d86", "#8887"  # legible on a light and on a dark page, so the plots need no repaint
THEME = Theme(
    json={
        "attrs": {
            "Plot": {"background_fill_color": None, "border_fill_color": None},
            "Title": {"text_color": INK},
            "Axis": {"axis_label_text_color": INK, "major_label_text_color": INK}
            | {"axis_line_color": RULE, "major_tick_line_color": RULE},
            "Grid": {"grid_line_color": RULE},
            "Legend": {"label_text_color": INK, "background_fill_color": None},
        }
    }
)


def write_report(suite: Suite, path: str | Path, *, witnesses: int = SHOWN) -> Path:
    """Shows up to `witnesses` witnesses, and as many pairs not found. It replaces only an earlier report."""
    charts.check_suites([suite])
    check_count("witnesses", witnesses, at_least=0)
    path = Path(path).expanduser()
    try:
        if path.exists():
            with path.open("rb") as file:
                if file.read(len(SIGNATURE)) != SIGNATURE:
                    raise InputError(f"{path} exists and is not a DeepCover Lab report. Choose another path.")
        path.write_bytes(_page(suite, witnesses).encode(errors="replace"))
    except OSError as error:
        raise InputError(
            f"The report cannot be written to {path}: {error.strerror}. Choose another path."
        ) from error
    return path


def _page(suite: Suite, most: int) -> str:
    from bokeh.embed import components

    figures = [CoverageMap(suite).model, charts.suite_figures(suite)]
    script, (coverage_map, plots) = components(figures, theme=THEME)
    metadata = suite.metadata
    lead = suite.criterion.meaning
    if metadata.accuracy is not None:
        lead += f" The model's accuracy on the data is {percent(metadata.accuracy)}."
    settings = {"criterion": suite.criterion, "made by": suite.kind} | suite.options
    settings |= {f"{part} fingerprint": digest[:16] for part, digest in metadata.fingerprint.items()}
    listed = "".join(
        f"<dt>{escape(name)}</dt><dd>{escape(_plain(value)[:200])}</dd>"
        for name, value in settings.items()
        if value is not None
    )
    return Template(PAGE).substitute(
        title=escape(f"{suite.criterion.name} coverage of {metadata.name}"),
        lead=escape(lead),
        bokeh=Resources(mode="inline", components=["bokeh"]).render_js(),
        figures=tables.suite_html(suite),
        legend=legend_html(suite),
        map=coverage_map,
        plots=plots,
        witnesses=_witnesses(suite, most),
        not_found=_not_found(suite, most),
        settings=listed,
        script=script,
    )


def _plain(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def _witnesses(suite: Suite, most: int) -> str:
    """Adversarial inputs take up to half of the places, and the layers share the rest."""
    spread = (sorted(numbers, key=lambda n: n * GOLDEN % 1) for numbers in suite.grouped().values())
    others = (suite.witnesses[number] for number in chain(*zip_longest(*spread)) if number is not None)
    shown = list(dict.fromkeys(chain(cards.adversarial_examples(suite)[: most // 2], others)))[:most]
    note = f"All {suite.covered:,} witnesses."
    if len(shown) < suite.covered:
        note = f"This page shows only {len(shown):,} of the {suite.covered:,} witnesses; the suite holds them all."
    if suite.metadata.picture:
        note += " Each card has the two inputs and their difference, amplified: orange is up, blue is down."
    if suite.metadata.class_names:
        note += " The model's two labels are in bold."
    drawn = "".join(cards.card_html(witness, suite.metadata) for witness in shown)
    return f"<p>{note}</p><div class='cards'>{drawn}</div>"


def _not_found(suite: Suite, most: int) -> str:
    if not suite.not_found:
        return ""
    shown, count = suite.not_found[:most], len(suite.not_found)
    by_reason: dict[str, str] = defaultdict(str)
    for gap in shown:
        by_reason[replace(gap, attempts=0).reason] += f"<li>{escape(pair_name(gap))}</li>"
    note = f"The first {len(shown):,} of {count:,}. " * (len(shown) < count)
    lists = "".join(f"<h3>{escape(reason)}</h3><ul>{pairs}</ul>" for reason, pairs in by_reason.items())
    return f"<h2>Not found</h2><p>{note}A failed search does not show that there is no witness.</p>{lists}"
