"""A suite's figures as text and as HTML. It loads no Bokeh, so the shell uses it too."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from deepcover_lab.coverage.suite import Suite
from deepcover_lab.coverage.summary import percent
from deepcover_lab.search.goals import GOALS, Sensitive
from deepcover_lab.views import palette

HEADINGS = {
    "pairs": "pairs",
    "covered": "covered",
    "uncoverable": "uncoverable",
    "open": "open",
    "coverage": "coverage",
    "decisive_share": "decisive",
    "sensitive_share": "sensitive",
    "adversarial_share": "adversarial",
    "decision_coverage": "decisions covered",
    "median_distance": "median distance",
}
KINDS = {"measure": "the data's own inputs", "compare": "two inputs", "replay": "replayed"}
GLOSSARY = {
    "uncoverable": "Uncoverable: proven to have no witness. Open: neither that nor covered.",
    "decisive_share": "Decisive: the share of covered pairs in which the condition alone makes the decision's change.",
    "sensitive_share": "Sensitive: the share of generated witnesses whose x2 only just keeps its label.",
    "adversarial_share": "Adversarial, or label changes where the true label is not known: "
    "the share of generated witnesses that change the label.",
    "median_distance": "Distance: the largest change of one value, as a share of its range.",
}
STYLE = f"<style>{Path(__file__).with_suffix('.css').read_text(encoding='utf-8')}</style>"


def suite_html(suite: Suite) -> str:
    """The whole suite's figures, and a row for each two adjacent layers."""
    return section(headline_html(suite) + notes_html(suite) + by_layer_html(suite))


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
    shown = _figures_shown(suite)

    def cells(figures: Mapping[Any, Any]) -> list[str]:
        return [_formatted(name, figures) for name in shown]

    layers = suite.by_layer().to_dict("index")
    return [
        ["layers", *(heading(suite, name) for name in shown)],
        *([layers_name(*names), *cells(figures)] for names, figures in layers.items()),
        ["all", *cells(suite.summary)],
    ]


def heading(suite: Suite, figure: str) -> str:
    """A change of label is adversarial only where the true label is known."""
    is_vouched = figure != "adversarial_share" or suite.adversarial_inputs == suite.summary["error_inputs"]
    return HEADINGS[figure] if is_vouched else "label changes"


def layers_name(source: str, target: str) -> str:
    return f"{source} → {target}"


def title(suite: Suite) -> str:
    """What the suite is about, with the options that shaped it."""
    options = suite.options
    facts = [KINDS.get(suite.kind)]
    facts += [f"top {options['top_k']} conditions" if options.get("top_k") else None]
    facts += [f"a sample of up to {options['sample']:,} pairs a layer" if options.get("sample") else None]
    search = [f"{name} {options[name]}" for name in ("goal", "radius") if options.get(name)]
    search += ["random starts"] * (options.get("starts") == "random")
    if search and (given := sum(witness.method == "given" for witness in suite.witnesses)):
        search[0] = f"{given:,} witnesses from given inputs, at any distance; the rest with {search[0]}"
    criterion = str(suite.criterion).removesuffix("()")
    return f"{criterion} on {suite.metadata.name}: {', '.join(filter(None, [*facts, *search]))}"


def gaps(suite: Suite) -> str:
    """What a search has left uncovered, in words; empty if nothing."""
    sentences = [f"{suite.pending:,} not yet tried."] * bool(suite.pending)
    sentences += [f"{len(suite.uncoverable):,} proven uncoverable."] * bool(suite.uncoverable)
    if suite.not_found:
        sentences.append(f"{len(suite.not_found):,} not found, which does not show that no witness exists.")
    return " ".join(sentences)


def tiles_html(tiles: Iterable[tuple[str, str, str]]) -> str:
    """Each is a figure, what it means, and a colour."""
    drawn = (
        f"<div class='dc-tile' style='border-color:{c}'><b>{figure}</b>{text}</div>"
        for figure, text, c in tiles
    )
    return f"<div class='dc-tiles'>{''.join(drawn)}</div>"


def headline_html(suite: Suite) -> str:
    figures, shown = suite.summary, _figures_shown(suite)
    sampled = "sampled " * (suite.all_pairs != suite.total)
    tiles = {
        "coverage": (f"covered: {suite.covered:,} of {suite.total:,} {sampled}pairs", palette.NEGATIVE),
        "decisive_share": ("of the covered pairs are decisive", palette.CONDITION),
        "sensitive_share": ("of the witnesses are sensitive", palette.SENSITIVE),
        "adversarial_share": (_label_changes(suite), palette.ALERT),
        "decision_coverage": ("of the decisions are covered", palette.DECISION),
    }
    drawn = [(_large(name, figures), *tile) for name, tile in tiles.items() if name in shown]
    if suite.uncoverable:
        drawn.insert(
            1, (_large("settled", figures), "settled: covered, or proven uncoverable", palette.UNCOVERABLE)
        )
    return f"<div><b>{escape(title(suite))}</b></div>{tiles_html(drawn)}"


def by_layer_html(suite: Suite) -> str:
    glossary = " ".join(GLOSSARY[name] for name in _figures_shown(suite) if name in GLOSSARY)
    return f"{table_html(suite_rows(suite))}<div class='dc-note'>{gaps(suite)} {glossary}</div>"


def notes_html(suite: Suite) -> str:
    return f"<div class='dc-note'>{escape(' '.join(suite.notes))}</div>" * bool(suite.notes)


def _figures_shown(suite: Suite) -> list[str]:
    applies = dict.fromkeys(["uncoverable", "open"], bool(suite.uncoverable))
    applies["adversarial_share"] = suite.adversarial_share is not None
    applies["sensitive_share"] = isinstance(GOALS.get(suite.options.get("goal", "")), Sensitive)
    return [name for name in HEADINGS if applies.get(name, True)]


def _label_changes(suite: Suite) -> str:
    inputs, errors = suite.adversarial_inputs or 0, suite.summary["error_inputs"] or 0
    if errors == inputs:
        return f"of the witnesses are adversarial (inputs: {inputs:,})"
    return f"of the witnesses change the label (inputs: {inputs:,}; known wrong: {errors:,})"


def _large(name: str, figures: Mapping[Any, Any]) -> str:
    return _formatted(name, figures, about="<small>about</small> ")


def _formatted(name: str, figures: Mapping[Any, Any], about: str = "about ") -> str:
    if pd.isna(value := figures[name]):
        return "–"
    if name in ("pairs", "covered", "uncoverable", "open"):
        return f"{int(value):,}"
    is_estimate = name in ("coverage", "settled") and not pd.isna(figures["coverage_low"])
    return f"{value:.3g}" if name == "median_distance" else about * is_estimate + percent(value)
