"""A suite's figures as text and as HTML. It loads no Bokeh, so the shell uses it too."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from deepcover_lab.coverage.suite import Suite
from deepcover_lab.coverage.summary import percent
from deepcover_lab.views import palette

HEADINGS = {
    "pairs": "pairs",
    "covered": "covered",
    "coverage": "coverage",
    "decisive_share": "decisive",
    "adversarial_share": "adversarial",
    "decision_coverage": "decisions covered",
    "median_distance": "median distance",
}
KINDS = {"measure": "the data's own inputs", "compare": "two inputs", "replay": "replayed"}
GLOSSARY = (
    "Decisive: the share of covered pairs in which the condition really causes the decision's change. "
    "Adversarial: the share of generated witnesses that change the label. "
    "Distance: the largest change of one value, as a share of its range."
)
STYLE = f"<style>{Path(__file__).with_suffix('.css').read_text(encoding='utf-8')}</style>"


def suite_html(suite: Suite) -> str:
    """The whole suite's figures, and a row for each two adjacent layers."""
    return section(headline_html(suite) + by_layer_html(suite))


def section(body: str) -> str:
    """The two `ignore` classes keep Jupyter from reading a name with dollar signs as mathematics."""
    return f"{STYLE}<div class='dc-suite tex2jax_ignore mathjax_ignore'>{body}</div>"


def table_html(rows: Sequence[Sequence[str]]) -> str:
    """The first row holds the headings."""

    def line(tag: str, cells: Iterable[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    body = "".join(line("td", row) for row in rows[1:])
    table = f"<table class='dc-figures'><thead>{line('th', rows[0])}</thead><tbody>{body}</tbody></table>"
    return f"<div class='dc-scroll'>{table}</div>"


def suite_rows(suite: Suite) -> list[list[str]]:
    """Headings, a row for each two adjacent layers, and one for all."""
    shown = [name for name in HEADINGS if name != "adversarial_share" or suite.adversarial_share is not None]

    def cells(figures: Mapping[Any, Any]) -> list[str]:
        return [_formatted(name, figures[name]) for name in shown]

    layers = suite.by_layer().to_dict("index")
    return [
        ["layers", *(HEADINGS[name] for name in shown)],
        *([layers_name(*names), *cells(figures)] for names, figures in layers.items()),
        ["all", *cells(suite.summary)],
    ]


def layers_name(source: str, target: str) -> str:
    return f"{source} → {target}"


def title(suite: Suite) -> str:
    """What the suite is about, with the options that shaped it."""
    options = suite.options
    facts = [KINDS.get(suite.kind)]
    facts += [f"{name} {options[name]}" for name in ("goal", "radius") if options.get(name)]
    facts += [f"top {options['top_k']} conditions" if options.get("top_k") else None]
    facts += [f"a sample of up to {options['sample']:,} pairs a layer" if options.get("sample") else None]
    facts += ["random starts" if options.get("starts") == "random" else None]
    return f"{suite.criterion} on {suite.metadata.name}: {', '.join(filter(None, facts))}"


def gaps(suite: Suite) -> str:
    """What a search has left uncovered, in words; empty if nothing."""
    sentences = [] if suite.complete else [f"{suite.pending:,} not yet tried."]
    if suite.not_found:
        sentences.append(f"{len(suite.not_found):,} not found, which does not show that no witness exists.")
    return " ".join(sentences)


def _formatted(name: str, value: Any) -> str:
    if pd.isna(value):
        return "–"
    if name in ("pairs", "covered"):
        return f"{int(value):,}"
    return f"{value:.3g}" if name == "median_distance" else percent(value)


def headline_html(suite: Suite) -> str:
    tiles = [
        ("coverage", f"covered: {suite.covered:,} of {suite.total:,} pairs", palette.NEGATIVE),
        ("decisive_share", "of those are decisive", palette.CONDITION),
        ("decision_coverage", "of the decisions are covered", palette.DECISION),
    ]
    if suite.adversarial_inputs is not None:
        distinct = f"are adversarial; distinct inputs: {suite.adversarial_inputs:,}"
        tiles.insert(2, ("adversarial_share", distinct, palette.ALERT))
    drawn = "".join(
        f"<div class='dc-tile' style='border-color:{colour}'><b>{_formatted(name, suite.summary[name])}</b>{text}</div>"
        for name, text, colour in tiles
    )
    return f"<div><b>{escape(title(suite))}</b></div><div class='dc-tiles'>{drawn}</div>"


def by_layer_html(suite: Suite) -> str:
    return f"{table_html(suite_rows(suite))}<div class='dc-note'>{gaps(suite)} {GLOSSARY}</div>"
