"""A mislabelled input as a card, and the cause of a label in pictures and words."""

from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np

from deepcover_lab.debug.cause import Cause
from deepcover_lab.debug.tracing import Trace
from deepcover_lab.subject import Subject
from deepcover_lab.views.tables import table_html
from deepcover_lab.views.thumbnails import highlighted, thumbnail

NAMED = 6
PLURALS = {"patch": "patches", "column": "columns", "channel": "channels", "neuron": "neurons"}


def mistake_html(subject: Subject, mistake: Any) -> str:
    """`mistake` is a row of `mistakes(subject)`."""
    truth, label = (escape(subject.class_names[n]) for n in (mistake.truth, mistake.label))
    return (
        f"<div class='dc-mistake'>{thumbnail(subject, subject.x[mistake.number], f'input {mistake.number}')}"
        f"<div><b class='dc-cross'>{label}</b> {mistake.chance:.0%}</div><div>should be <b>{truth}</b></div>"
        f"<small>#{mistake.number}</small></div>"
    )


def causes_html(trace: Trace, causes: Sequence[Cause]) -> str:
    """The input's cause, and those found so far in the layers; each of these is a button with its layer's place."""
    wanted, given = (escape(trace.subject.class_names[label]) for label in trace.labels or ())
    in_input, *in_layers = causes
    summary = "No cause turned up among the columns that differ most."
    if in_input:
        summary = (
            f"With <b>{_share(in_input)}</b> taken from x1, the label goes from <b class='dct-alert'>{given}</b> "
            f"to <b>{wanted}</b> ({in_input.chance:.0%})."
        )
    shown = _pictures(trace, in_input) if trace.subject.domain.picture else _columns(trace, in_input)
    buttons = "".join(_button(place, cause) for place, cause in enumerate(in_layers))
    return (
        f"<div class='dct-columns'><div><div class='dct-heading'>In the input</div>{shown}<p>{summary}</p></div>"
        f"<div><div class='dct-heading'>In each layer</div><div class='dct-causes'>{buttons}</div>"
        f"<p>Set to their values at x1, these bring back <b>{wanted}</b>. Click a layer to see it happen.</p>"
        "</div></div>"
    )


def _share(cause: Cause) -> str:
    return f"{len(cause.chosen):,} of {len(cause.parts):,} {PLURALS[cause.kind]}"


def _button(place: int, cause: Cause) -> str:
    numbers = ", ".join(map(str, cause.chosen[:NAMED])) + " …" * (len(cause.chosen) > NAMED)
    found = f"<span>{_share(cause)}</span><span>{numbers}</span>" if cause else "<span>none found</span>"
    return f"<button data-pick='{place}'{' disabled' * (not cause)}><b>{escape(cause.layer or '')}</b>{found}</button>"


def _pictures(trace: Trace, cause: Cause) -> str:
    subject, mended, weights = trace.subject, trace.x2.astype(float), np.zeros(trace.x2.size)
    mended.flat[cause.places] = trace.x1.flat[cause.places]
    weights[cause.places] = 1
    pictures = {
        "x1": thumbnail(subject, trace.x1, "x1"),
        "x2": thumbnail(subject, trace.x2, "x2"),
        "the cause": highlighted(subject, trace.x2, weights, "the cause"),
        "x2, mended": thumbnail(subject, mended, "x2, mended"),
    }
    figures = "".join(f"<div>{picture}{name}</div>" for name, picture in pictures.items())
    return f"<div class='dct-pictures dct-large'>{figures}</div>"


def _columns(trace: Trace, cause: Cause) -> str:
    names = trace.subject.columns
    rows = [
        [names[i] if names else f"x[{i}]", f"{trace.x1.flat[i]:.5g}", f"{trace.x2.flat[i]:.5g}"]
        for i in cause.chosen[:NAMED]
    ]
    return table_html([["column", "x1", "x2"], *rows]) if rows else ""
