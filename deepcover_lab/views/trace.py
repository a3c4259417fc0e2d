"""A trace as HTML: the path through the layers, one layer's numbers, and one neuron."""

from html import escape
from pathlib import Path

import numpy as np

from deepcover_lab.debug.activations import LayerTrace
from deepcover_lab.debug.mistakes import chances
from deepcover_lab.debug.neuron import Neuron
from deepcover_lab.debug.tracing import Trace
from deepcover_lab.errors import InputError
from deepcover_lab.network.arrays import Array
from deepcover_lab.views import palette
from deepcover_lab.views.tables import section, table_html
from deepcover_lab.views.thumbnails import thumbnail

STYLE = f"<style>{Path(__file__).with_name('trace.css').read_text(encoding='utf-8')}</style>"
DIFFERENCE = "Difference: L2 distance over mean length, from 0 to 2. Growth counts from the inputs."
LISTED = 6
BINS = 32


def styled(body: str) -> str:
    """The other functions' HTML, ready for a page."""
    return STYLE + section(f"<div class='dc-trace'>{body}</div>")


def trace_html(trace: Trace) -> str:
    return styled(f"{path_html(trace)}{effect_html(trace)}<p class='dc-note'>{DIFFERENCE}</p>")


def path_html(trace: Trace, here: str | None = None) -> str:
    """The inputs, each layer with its flips and its difference, and the outcome. With `here`, layers are buttons."""
    largest = max(trace.input_difference, *(layer.difference for layer in trace)) or 1.0

    def gauge(difference: float) -> str:
        bar = f"<div class='dct-bar'><i style='width:{difference / largest:.1%}'></i></div>"
        return f"{bar}difference {difference:.3g}"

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
        for name, x, number in zip(("x1", "x2"), (trace.x1, trace.x2), trace.numbers)
    )
    inputs = f"<div class='dct-pictures'>{pictures}</div>{gauge(trace.input_difference)}"
    ends = [f"<div class='dct-stop dct-end'>{part}</div>" for part in (inputs, _outcome(trace))]
    return f"<div class='dct-path'>{ends[0]}{''.join(map(stop, trace))}{ends[1]}</div>"


def effect_html(trace: Trace) -> str:
    """What the edits have done; nothing if there are none."""
    if not trace.edits:
        return ""
    count, plain = sum(np.count_nonzero(~np.isnan(edit)) for edit in trace.edits.values()), trace.unedited
    outcome = f"the output at x2 is <b>{_result(trace, 1)}</b>; unedited it is {_result(plain, 1)}"
    changes = [
        f"from {len(before.flipped):,} to {len(after.flipped):,} in {escape(after.name)}"
        for before, after in zip(plain, trace)
        if len(before.flipped) != len(after.flipped)
    ]
    flips = f"The flips go {', '.join(changes)}." if changes else "Each layer has as many flips as before."
    edited = f"With {count:,} neuron{'' if count == 1 else 's'} edited"
    return f"<div class='dct-effect' role='status'>{edited}, {outcome}. {flips}</div>"


def layer_html(layer: LayerTrace) -> str:
    """The neurons that changed most, those that flipped first."""
    change = np.abs(layer.u2 - layer.u1)
    change[layer.flipped] += change.max()
    top = np.argpartition(-change, min(LISTED, len(change)) - 1)[:LISTED]
    rows = [
        [
            str(n),
            *(f"{x[n]:.4g}" for x in (layer.u1, layer.u2, layer.v1, layer.v2)),
            ", ".join(_marks(layer, n)),
        ]
        for n in top[np.argsort(-change[top], kind="stable")]
    ]
    table = table_html([["neuron", "u at x1", "u at x2", "v at x1", "v at x2", ""], *rows])
    kinds = {
        "Flipped": layer.flipped,
        f"<span style='color:{palette.ALERT}'>☐</span> Dead on the data": layer.dead,
        f"<span style='color:{palette.DECISION}'>☐</span> Always on": layer.always_on,
    }
    lists = "".join(f"<p><b>{kind}:</b> {_some(numbers)}</p>" for kind, numbers in kinds.items())
    return f"<div class='dct-columns'><div style='flex:2 1 380px'>{table}</div><div>{lists}</div></div>"


def neuron_heading(neuron: Neuron, others: int = 0) -> str:
    marks = _marks(neuron.trace[neuron.layer], neuron.number)
    edit = neuron.trace.edits.get(neuron.layer)
    marks += ["edited"] * (edit is not None and not np.isnan(edit[neuron.number]))
    layer = neuron.trace.subject.layer(neuron.layer)
    if len(layer.shape) > 1:
        marks += ["row {}, column {}, channel {}".format(*np.argwhere(layer.grid == neuron.number)[0])]
    marks += [f"and {others:,} more chosen"] * bool(others)
    values = "u {:.4g} → {:.4g}, &nbsp;v {:.4g} → {:.4g}".format(*neuron.u, *neuron.v)
    tags = " ".join(f"<span class='dct-tag'>{mark}</span>" for mark in marks)
    return f"<b>{escape(neuron.layer)}[{neuron.number}]</b> &nbsp;{values} &nbsp;{tags}"


def neuron_html(neuron: Neuron) -> str:
    """Runs the model on all the data."""
    subject, u = neuron.trace.subject, neuron.distribution
    pictures = "".join(
        f"<div>{thumbnail(subject, subject.x[n], f'input {n}')}#{n}<br>u {u[n]:.3g}</div>"
        for n in neuron.most_exciting(10)
    )
    columns = {
        "What changed its u most": _contributions(neuron),
        f"Its u on the data: + on {np.mean(u >= 0):.1%}": _histogram(u, neuron.u),
        "The inputs that excite it most": f"<div class='dct-pictures'>{pictures}</div>",
    }
    parts = (f"<div><div class='dct-heading'>{title}</div>{body}</div>" for title, body in columns.items())
    return f"<div class='dct-columns'>{''.join(parts)}</div>"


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
    subject = trace.subject
    if trace.labels is None:
        return f"<b>output</b>x1: {_result(trace, 0)}<br>x2: {_result(trace, 1)}"
    lines = []
    for which, (label, number) in enumerate(zip(trace.labels, trace.numbers)):
        truth = label if number is None or subject.accuracy is None else subject.truth[number]
        wrong = f"<br>should be {escape(subject.class_names[truth])}" * int(truth != label)
        look = "dct-alert" * (label != trace.labels[0])
        lines.append(f"<div>x{which + 1}: <b class='{look}'>{_result(trace, which)}</b>{wrong}</div>")
    return f"<b>label</b><div role='status' class='dct-labels'>{''.join(lines)}</div>"


def _marks(layer: LayerTrace, neuron: int) -> list[str]:
    kinds = {"flipped": layer.flipped, "dead": layer.dead, "always on": layer.always_on}
    return [kind for kind, numbers in kinds.items() if neuron in numbers]


def _some(numbers: Array, most: int = 10) -> str:
    more = f" and {len(numbers) - most:,} more" * (len(numbers) > most)
    kind = "neuron" if len(numbers) == 1 else "neurons"
    return f"{kind} {', '.join(map(str, numbers[:most]))}{more}" if len(numbers) else "none"


def _contributions(neuron: Neuron) -> str:
    try:
        parts = neuron.contributions()
    except InputError as error:
        return escape(str(error))
    columns, cells = neuron.trace.subject.columns, []
    largest = parts["change"].abs().max() or 1.0
    for layer, number, change in zip(parts["layer"], parts["neuron"], parts["change"]):
        name = columns[number] if columns and not layer else f"{layer or 'x'}[{number}]"
        half, colour = change / largest / 2, palette.POSITIVE if change >= 0 else palette.NEGATIVE
        bar = (
            f"<i style='margin-left:{0.5 + min(half, 0):.1%};width:{abs(half):.1%};background:{colour}'></i>"
        )
        cells.append(f"<span>{escape(name)}</span><span>{bar}</span><span>{change:+.3g}</span>")
    return f"<div class='dct-parts'>{''.join(cells)}</div>"


def _histogram(u: Array, marked: tuple[float, float]) -> str:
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
    for name, value, is_left in zip(("x1", "x2"), marked, (marked[0] <= marked[1], marked[0] > marked[1])):
        shapes.append(f"<path d='M{at(value):.1f} 18V126' stroke='currentColor'/>")
        shapes.append(text(at(value) + (-7 if is_left else 7), 14, name))
    shapes += [text(10, 140, f"{edges[0]:.3g}", "start"), text(290, 140, f"{edges[-1]:.3g}", "end")]
    shapes += [text(at(0), 140, "0")] * bool(50 < at(0) < 250)
    return (
        f"<svg viewBox='0 0 300 144' style='width:100%;max-width:340px' font-size='11' fill='currentColor' "
        f"role='img' aria-label='Histogram of u, from {low:.3g} to {high:.3g}'>{''.join(shapes)}</svg>"
    )
