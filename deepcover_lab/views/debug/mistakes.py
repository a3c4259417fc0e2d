"""A mislabelled input as a card, and the cause of a label in pictures and words."""

from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np

from deepcover_lab.debug.cause import Cause
from deepcover_lab.debug.tracing import Trace, VersionTrace
from deepcover_lab.subject import Subject
from deepcover_lab.views.debug.trace import parting_html
from deepcover_lab.views.tables import table_html
from deepcover_lab.views.thumbnails import thumbnail

NAMED = 6


def mistake_html(subject: Subject, mistake: Any) -> str:
    """`mistake` is a row of `mistakes(subject)`."""
    truth, label = (escape(subject.class_names[n]) for n in (mistake.truth, mistake.label))
    return (
        f"<div class='dc-mistake'>{thumbnail(subject, subject.samples.x[mistake.number], f'input {mistake.number}')}"
        f"<div>says <b class='dc-cross'>{label}</b> ({mistake.chance:.0%})</div><div>should be <b>{truth}</b></div>"
        f"<small>#{mistake.number}</small></div>"
    )


def causes_html(trace: Trace, causes: Sequence[Cause]) -> str:
    """The input's cause, and those found so far in the layers; each of these is a button with its layer's place."""
    wanted, given = (escape(trace.subject.class_names[label]) for label in trace.labels or ())
    in_input, *in_layers = causes
    summary = f"No cause turned up among the {_plural(in_input)} that differ most."
    if in_input:
        summary = (
            f"With <b>{_share(in_input)}</b> taken from x1, the label goes from <b class='dct-alert'>{given}</b> "
            f"to <b>{wanted}</b> ({in_input.chance:.0%})."
        )
    shown = _pictures(trace, in_input) * (in_input.kind != "column") + _columns(trace, in_input)
    buttons = "".join(_button(place, cause) for place, cause in enumerate(in_layers))
    return (
        f"<div class='dct-columns'><div><div class='dct-heading'>In the input</div>{shown}<p>{summary}</p></div>"
        f"<div><div class='dct-heading'>In each layer</div><div class='dct-causes'>{buttons}</div>"
        f"<p>Set to their values at x1, these bring back <b>{wanted}</b>. Click a layer to see it happen.</p>"
        "</div></div>"
    )


def swaps_html(trace: VersionTrace) -> str:
    """A button for each layer, with its place; and one, with the place after those, for all that restore."""
    names, old = trace.subject.class_names, trace.labels and trace.labels[0]

    def button(place: int, layer: str) -> str:
        own, label = trace.own_difference(layer), trace.label_with_old(layer)
        outcome = "" if label is None or not own else f"the old one gives {escape(names[label])}"
        outcome = f"<b>{outcome}</b>" if trace.restoring and label == old else outcome
        cells = f"<span>{f'own difference {own:.3g}' if own else 'the same'}</span><span>{outcome}</span>"
        return f"<button data-pick='{place}'{' disabled' * (not own)}><b>{escape(layer)}</b>{cells}</button>"

    buttons = [button(place, layer) for place, layer in enumerate(trace.layers)]
    if len(trace.restoring) > 1:
        buttons.append(
            f"<button data-pick='{len(buttons)}'><b>those {len(trace.restoring)} together</b></button>"
        )
    hint = "A layer's own difference arises in it. Click a layer to put the old one into the new version."
    return (
        f"<div class='dct-columns'><div>{parting_html(trace)}<p><small>{hint}</small></p></div>"
        f"<div style='flex-grow:2'><div class='dct-causes'>{''.join(buttons)}</div></div></div>"
    )


def _share(cause: Cause) -> str:
    return f"{len(cause.chosen):,} of {len(cause.parts):,} {_plural(cause)}"


def _plural(cause: Cause) -> str:
    return "patches" if cause.kind == "patch" else f"{cause.kind}s"


def _button(place: int, cause: Cause) -> str:
    rest = len(cause.chosen) - NAMED
    numbers = ", ".join(map(str, cause.chosen[:NAMED])) + f" and {rest:,} more" * (rest > 0)
    found = f"<span>{_share(cause)}</span><span>{numbers}</span>" if cause else "<span>none found</span>"
    return f"<button data-pick='{place}'{' disabled' * (not cause)}><b>{escape(cause.layer or '')}</b>{found}</button>"


def _pictures(trace: Trace, cause: Cause) -> str:
    subject, mended, weights = trace.subject, trace.x2.astype(float), np.zeros(trace.x2.size)
    mended.flat[cause.places] = trace.x1.flat[cause.places]
    weights[cause.places] = 1
    pictures = {
        "x1": thumbnail(subject, trace.x1, "x1"),
        "x2": thumbnail(subject, trace.x2, "x2"),
        "the cause": thumbnail(subject, trace.x2, "the cause", weights),
        "x2, mended": thumbnail(subject, mended, "x2, mended"),
    }
    figures = "".join(f"<div>{picture}{name}</div>" for name, picture in pictures.items())
    return f"<div class='dct-pictures dct-large'>{figures}</div>"


def _columns(trace: Trace, cause: Cause) -> str:
    """Every chosen value that is no pixel. Of a one-hot group, only the columns that differ."""
    layout, names, x1, x2 = trace.subject.layout, trace.subject.columns, trace.x1.ravel(), trace.x2.ravel()
    is_pixel = layout.spread([part.picture is not None for part in layout.parts])
    rows = [
        [names[i] if names else f"x[{i}]", f"{x1[i]:.5g}", f"{x2[i]:.5g}"]
        for i in cause.places
        if not is_pixel[i] and x1[i] != x2[i]
    ]
    return (
        f"<div class='dct-long' tabindex='0'>{table_html([['column', 'x1', 'x2'], *rows])}</div>"
        if rows
        else ""
    )
