"""A layer's neurons as HTML, each a button with its number; and one neuron in full."""

from collections.abc import Mapping
from html import escape
from typing import NamedTuple

import numpy as np

from deepcover_lab.criteria.proof import Proof
from deepcover_lab.debug.activations import LayerTrace
from deepcover_lab.debug.neuron import Neuron
from deepcover_lab.debug.tracing import Trace
from deepcover_lab.errors import InputError
from deepcover_lab.models.model import OFF
from deepcover_lab.network.arrays import Array
from deepcover_lab.search.setup import RADIUS
from deepcover_lab.views import palette
from deepcover_lab.views.debug.trace import Wording, wording
from deepcover_lab.views.thumbnails import thumbnail

IN_TABLE, IN_LIST = 6, 10
MOST_OUTLINES = 60  # more would hide the values
BINS = 32


class Kind(NamedTuple):
    """Some of a layer's neurons, and the colour that they are outlined in, if they are."""

    name: str
    neurons: Array
    colour: str | None


def kinds_of(layer: LayerTrace, proofs: Mapping[int, Proof], words: Wording) -> list[Kind]:
    """`proofs` are of the layer's dead neurons. A kind with no neuron is left out."""

    def proven(scope: str) -> Array:
        return np.array([neuron for neuron, proof in proofs.items() if proof.scope == scope], int)

    kinds = [
        Kind("flipped", layer.flipped, None),
        Kind(f"proven dead{words.version}", proven("everywhere"), palette.ALERT),
        Kind(f"proven dead near the data{words.version}", proven("near the data"), palette.ALERT),
        Kind(f"never seen on{words.version}", np.setdiff1d(layer.dead, list(proofs)), palette.MUTED),
        Kind(f"always on{words.version}", layer.always_on, palette.DECISION),
    ]
    return [
        kind if len(kind.neurons) <= MOST_OUTLINES else kind._replace(colour=None)
        for kind in kinds
        if len(kind.neurons)
    ]


def lists_html(kinds: list[Kind]) -> str:
    def line(name: str, neurons: Array, colour: str | None) -> str:
        key = f"<span style='color:{colour}'>☐</span> " if colour else ""
        more = f" and {len(neurons) - IN_LIST:,} more" * (len(neurons) > IN_LIST)
        return f"<p>{key}<b>{name.capitalize()}:</b> {' '.join(map(_button, neurons[:IN_LIST]))}{more}</p>"

    return f"<div class='dct-lists'>{''.join(line(*kind) for kind in kinds)}</div>"


def changes_html(layer: LayerTrace, kinds: list[Kind], words: Wording) -> str:
    """The neurons that changed most, those that flipped first."""
    change = np.abs(layer.u2 - layer.u1)
    change[layer.flipped] += change.max()
    top = np.argpartition(-change, min(IN_TABLE, len(change)) - 1)[:IN_TABLE]

    def row(n: int) -> str:
        values = "".join(f"<td>{x[n]:.4g}</td>" for x in (layer.u1, layer.u2, layer.v1, layer.v2))
        return f"<tr data-pick='{n}'><td>{_button(n)}</td>{values}<td>{', '.join(_tags(kinds, n))}</td></tr>"

    headings = ["neuron", *(f"{value} {place}" for value in "uv" for place in words.places), ""]
    rows = "".join(map(row, top[np.argsort(-change[top], kind="stable")]))
    table = f"<table class='dc-figures'><tr>{''.join(f'<th>{h}</th>' for h in headings)}</tr>{rows}</table>"
    return f"<div class='dc-scroll'>{table}</div>"


def neuron_heading(trace: Trace, neuron: Neuron, kinds: list[Kind], proof: Proof | None, others: int) -> str:
    """Each figure that edits have moved has the unedited one beside it. `others` counts the rest of the choice."""
    plain, layer = trace.unedited.neuron(neuron.layer, neuron.number), trace.subject.layer(neuron.layer)
    tags = _tags(kinds, neuron.number)
    tags += [] if neuron.edit is None else ["switched off" if neuron.edit == OFF else "edited"]
    if len(layer.shape) > 1:
        tags += ["row {}, column {}, channel {}".format(*np.argwhere(layer.grid == neuron.number)[0])]
    tags += [f"and {others:,} more chosen"] * bool(others)

    def move(name: str) -> str:
        (first, now), unedited = (f"{x:.4g}" for x in getattr(neuron, name)), f"{getattr(plain, name)[1]:.4g}"
        note = f" <small>(unedited {unedited})</small>" * (now != unedited)
        return f"<span style='white-space:nowrap'>{name} {first} → {now}{note}</span>"

    chips = " ".join(f"<span class='dct-tag'>{tag}</span>" for tag in tags)
    reason = f"<br><small>{escape(proof.reason(None, RADIUS))}</small>" if proof else ""
    return f"<b>{escape(neuron.layer)}[{neuron.number}]</b> &nbsp;{move('u')}, &nbsp;{move('v')} &nbsp;{chips}{reason}"


def neuron_html(neuron: Neuron) -> str:
    """Runs the model on all the data."""
    subject, u, words = neuron.trace.subject, neuron.distribution, wording(neuron.trace)
    pictures = "".join(
        f"<div>{thumbnail(subject, subject.samples.x[n], f'input {n}')}#{n}<br>u {u[n]:.3g}</div>"
        for n in neuron.most_exciting(10)
    )
    with_edits, names = ", with the edits" * bool(neuron.trace.edits), words.names
    names = (names[0], f"{names[1]}, edited") if neuron.trace.edits else names
    columns = {
        f"What changed its u most{with_edits}": _contributions(neuron),
        f"Its u on the data{words.version}: + on {np.mean(u >= 0):.1%}": _histogram(u, neuron.u, names),
        "The inputs that excite it most": f"<div class='dct-pictures'>{pictures}</div>",
    }
    parts = (f"<div><div class='dct-heading'>{title}</div>{body}</div>" for title, body in columns.items())
    return f"<div class='dct-columns'>{''.join(parts)}</div>"


def _button(neuron: int) -> str:
    return f"<button class='dct-neuron' data-pick='{neuron}' aria-label='neuron {neuron}'>{neuron}</button>"


def _tags(kinds: list[Kind], neuron: int) -> list[str]:
    return [kind.name for kind in kinds if neuron in kind.neurons]


def _contributions(neuron: Neuron) -> str:
    try:
        parts = neuron.contributions()
    except InputError as error:
        return escape(str(error))
    columns = neuron.trace.subject.columns
    changes = [
        (columns[number] if columns and not layer else f"{layer or 'x'}[{number}]", change)
        for layer, number, change in zip(parts["layer"], parts["neuron"], parts["change"])
    ]
    changes = [("its own edit", neuron.shift)] * bool(neuron.shift) + changes
    largest, cells = max((abs(change) for _, change in changes), default=0) or 1.0, []
    for name, change in changes:
        half, colour = change / largest / 2, palette.POSITIVE if change >= 0 else palette.NEGATIVE
        bar = (
            f"<i style='margin-left:{0.5 + min(half, 0):.1%};width:{abs(half):.1%};background:{colour}'></i>"
        )
        cells.append(f"<span>{escape(name)}</span><span>{bar}</span><span>{change:+.3g}</span>")
    return f"<div class='dct-parts'>{''.join(cells)}</div>"


def _histogram(u: Array, marked: tuple[float, float], names: tuple[str, str]) -> str:
    low, high = min(float(u.min()), *marked, 0), max(float(u.max()), *marked, 0)
    width = (high - low or 1.0) / (BINS - 1)
    edges = (np.floor(low / width) + np.arange(BINS + 2)) * width  # zero is an edge, so a bar has one sign
    counts, bar = np.histogram(u, edges)[0], 280 / (BINS + 1)

    def at(value: float) -> float:
        return 10 + (value - edges[0]) / width * bar

    def text(x: float, y: int, words: str, anchor: str = "middle") -> str:
        return f"<text x='{x:.1f}' y='{y}' text-anchor='{anchor}'>{words}</text>"

    shapes = [
        f"<rect x='{at(edge):.1f}' y='{126 - height:.1f}' width='{bar - 1:.1f}' height='{height:.1f}' "
        f"fill='{palette.POSITIVE if edge >= 0 else palette.NEGATIVE}'/>"
        for edge, height in zip(edges, 104 * counts / counts.max())
    ]
    for name, value, is_left in zip(names, marked, (marked[0] <= marked[1], marked[0] > marked[1])):
        shapes.append(f"<path d='M{at(value):.1f} 18V126' stroke='currentColor'/>")
        half = 4 * len(name)  # of its width, which must stay in the picture
        shapes.append(text(np.clip(at(value) + (-10 if is_left else 10), half, 300 - half), 14, name))
    shapes += [text(10, 140, f"{edges[0]:.3g}", "start"), text(290, 140, f"{edges[-1]:.3g}", "end")]
    shapes += [text(at(0), 140, "0")] * bool(50 < at(0) < 250)
    return (
        f"<svg viewBox='0 0 300 144' style='width:100%;max-width:340px' font-size='11' fill='currentColor' "
        f"role='img' aria-label='Histogram of u, from {low:.3g} to {high:.3g}'>{''.join(shapes)}</svg>"
    )
