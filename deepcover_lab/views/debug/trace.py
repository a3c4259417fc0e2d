"""A trace as HTML: the path through the layers, and what edits have done."""

from html import escape
from pathlib import Path
from typing import NamedTuple

import numpy as np

from deepcover_lab.debug.activations import Activations, LayerTrace
from deepcover_lab.debug.mistakes import chances
from deepcover_lab.debug.tracing import Trace, VersionTrace
from deepcover_lab.views.tables import section
from deepcover_lab.views.thumbnails import thumbnail

STYLE = f"<style>{Path(__file__).with_name('trace.css').read_text(encoding='utf-8')}</style>"
DIFFERENCE = "Difference: L2 distance over mean length, from 0 to 2. Growth counts from the inputs."


class Wording(NamedTuple):
    """What a trace's two sides are called."""

    names: tuple[str, str]
    places: tuple[str, str]
    put_back: str
    version: str  # that facts about the data are of


TWO_INPUTS = Wording(("x1", "x2"), ("at x1", "at x2"), "Set to its value at x1", "")
TWO_VERSIONS = Wording(
    ("old", "new"), ("in the old version", "in the new version"), "Set to its old value", " (old version)"
)


def wording(trace: Activations) -> Wording:
    return TWO_VERSIONS if trace.version else TWO_INPUTS


def styled(body: str) -> str:
    """The other functions' HTML, ready for a page."""
    return STYLE + section(f"<div class='dc-trace'>{body}</div>")


def trace_html(trace: Trace) -> str:
    parting = parting_html(trace) if isinstance(trace, VersionTrace) else ""
    return styled(f"{parting}{path_html(trace)}{effect_html(trace)}<p class='dc-note'>{DIFFERENCE}</p>")


def path_html(trace: Trace, here: str | None = None) -> str:
    """The inputs, each layer with its flips and its difference, and the outcome. With `here`, layers are buttons."""
    largest = max(trace.input_difference, *(layer.difference for layer in trace)) or 1.0

    def gauge(difference: float) -> str:
        bar = f"<div class='dct-bar'><i style='width:{difference / largest:.1%}'></i></div>"
        return f"{bar}difference {difference:.{3 if difference >= 0.01 else 2}g}"

    def stop(layer: LayerTrace) -> str:
        flips, growth = len(layer.flipped), trace.growth(layer.name)
        edited = " <span class='dct-tag'>edited</span>" * (layer.name in trace.edits)
        look = "class='dct-stop dct-here' aria-current='step'" if layer.name == here else "class='dct-stop'"
        tag = "div" if here is None else "button"
        return (
            f"<{tag} {look} data-pick='{trace.subject.layers.index(layer.name)}'><b>{escape(layer.name)}{edited}</b>"
            f"<span class='{'dct-alert' * bool(flips)}'>{flips:,} of {len(layer.u1):,} flip</span>"
            f"{gauge(layer.difference)}{'' if growth is None else f'<br>growth × {growth:.3g}'}</{tag}>"
        )

    pictures = "".join(
        f"<div>{thumbnail(trace.subject, x, name)}{name}{'' if number is None else f' #{number}'}</div>"
        for name, x, number in zip(
            ["input"] if trace.version else ["x1", "x2"], (trace.x1, trace.x2), trace.numbers
        )
    )
    inputs = (
        f"<div class='dct-pictures'>{pictures}</div>{'' if trace.version else gauge(trace.input_difference)}"
    )
    ends = [f"<div class='dct-stop dct-end'>{part}</div>" for part in (inputs, _outcome(trace))]
    return f"<div class='dct-path'>{ends[0]}{''.join(map(stop, trace))}{ends[1]}</div>"


def effect_html(trace: Trace) -> str:
    """What the edits have done; nothing if there are none."""
    if not trace.edits:
        return ""
    count, plain = sum(np.count_nonzero(~np.isnan(edit)) for edit in trace.edits.values()), trace.unedited
    outcome = f"the output {wording(trace).places[1]} is <b>{_result(trace, 1)}</b>; unedited it is {_result(plain, 1)}"
    changes = [
        f"from {len(before.flipped):,} to {len(after.flipped):,} in {escape(after.name)}"
        for before, after in zip(plain, trace)
        if len(before.flipped) != len(after.flipped)
    ]
    flips = f"The flips go {', '.join(changes)}." if changes else "Each layer has as many flips as before."
    edited = f"With {count:,} neuron{'' if count == 1 else 's'} edited"
    return f"<div class='dct-effect' role='status'>{edited}, {outcome}. {flips}</div>"


def parting_html(trace: VersionTrace) -> str:
    """Where two versions part, by how much, and what brings back the old label."""
    if (layer := trace.parts_at) is None:
        return "<p>On this input the two versions agree in every layer, up to float32 noise.</p>"
    plain, names = trace.unedited, trace.subject.class_names
    sizes = [f"{plain[name].difference:.3g}" for name in (layer, trace.subject.head.layer)]
    words = f"The versions part at <b>{escape(layer)}</b>: the difference is {sizes[0]} there"
    words += "." if layer == trace.subject.head.layer else f", and {sizes[1]} at the output."
    if plain.labels:
        old, new = (escape(names[label]) for label in plain.labels)
        layers = " and ".join(f"<b>{escape(name)}</b>" for name in trace.restoring)
        cure = (
            f"With the old {layers}, the label goes from <b class='dct-alert'>{new}</b> back to <b>{old}</b>."
        )
        words += f" {cure}" if layers else f" Both give the label <b>{old}</b>." * (old == new)
    return f"<p>{words}</p>"


def _result(trace: Trace, which: int) -> str:
    """At x1 (0) or x2 (1): the label with its probability, or a regressor's first outputs."""
    head = trace.subject.head
    output = trace[head.layer]
    if trace.labels is None:
        v = (output.v1, output.v2)[which]
        return ", ".join(f"{x:.4g}" for x in v[:3]) + " …" * (len(v) > 3)
    chance = chances(head, (output.u1, output.u2)[which][None])[0]
    return f"{escape(trace.subject.class_names[trace.labels[which]])} ({chance:.1%})"


def _outcome(trace: Trace) -> str:
    subject, names = trace.subject, wording(trace).names
    if trace.labels is None:
        return f"<b>output</b>{names[0]}: {_result(trace, 0)}<br>{names[1]}: {_result(trace, 1)}"
    lines = []
    for which, (label, number) in enumerate(zip(trace.labels, trace.numbers)):
        truth = label if number is None or subject.accuracy is None else subject.truth[number]
        wrong = f"<br>should be {escape(subject.class_names[truth])}" * int(truth != label)
        look = "dct-alert" * (label != trace.labels[0])
        lines.append(f"<div>{names[which]}: <b class='{look}'>{_result(trace, which)}</b>{wrong}</div>")
    return f"<b>label</b><div role='status' class='dct-labels'>{''.join(lines)}</div>"
