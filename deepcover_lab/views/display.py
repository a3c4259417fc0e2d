"""How results draw themselves in a notebook: as plain HTML, which a saved notebook keeps."""

from functools import singledispatch
from types import SimpleNamespace
from typing import Any

import numpy as np

from deepcover_lab.coverage.suite import Suite
from deepcover_lab.debug.scene import Scene
from deepcover_lab.debug.tracing import Trace
from deepcover_lab.inputs.layout import flatten
from deepcover_lab.results import Witness
from deepcover_lab.subject import Subject
from deepcover_lab.views import inputs, verdict
from deepcover_lab.views.debug.trace import trace_html
from deepcover_lab.views.style import heading_html, style_html
from deepcover_lab.views.tables import suite_html
from deepcover_lab.views.text import escape, number
from deepcover_lab.views.thumbnails import pair_thumbnails


@singledispatch
def picture(result: Any) -> str:
    raise NotImplementedError


picture.register(Suite, suite_html)
picture.register(Trace, trace_html)


@picture.register
def _subject_html(subject: Subject) -> str:
    cells = ((x.name, x.activation, " × ".join(map(str, x.shape))) for x in subject.network.layers.values())
    rows = "".join(f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>" for row in cells)
    heading = "<tr><th>layer</th><th>activation</th><th>neurons</th></tr>"
    return f"<p class='tex2jax_ignore'>{escape(repr(subject)[1:-1])}</p><table>{heading}{rows}</table>"


@picture.register
def _witness_html(witness: Witness) -> str:
    subject = witness.subject
    cards = [
        heading_html("The inputs", f"{verdict.origin(witness)}; the difference is amplified")
        + _inputs_html(witness)
    ]
    if subject is not None:
        scene = Scene.of(subject, witness)
        outputs = {"x1": scene.first.output, "x2": scene.second.output}
        cards[0] += inputs.scores_html(subject.head, subject.class_names, outputs)
        pair = heading_html("The pair", witness.criterion.meaning)
        cards.insert(0, pair + verdict.table_html(scene) + verdict.checklist_html(scene))
    row = "".join(f'<div class="dc-card">{card}</div>' for card in cards)
    body = f'{verdict.verdict_html(witness, subject)}<div class="dc-row">{row}</div>'
    return f'<div class="dc-lab">{style_html()}{body}</div>'


def _inputs_html(witness: Witness) -> str:
    """Each picture among the inputs, and a table of the other values that move most."""
    subject, (x1, x2) = witness.subject, (flatten(x).astype(float) for x in (witness.x1, witness.x2))
    if subject is None:
        sides = np.squeeze(witness.x1).shape if isinstance(witness.x1, np.ndarray) else ()
        bounds: Any = SimpleNamespace(low=np.min([x1, x2]), high=np.max([x1, x2]))
        pictures, names = [(sides, slice(None))] * (len(sides) > 1), None
    else:
        bounds, names, layout = subject.domain, subject.columns, subject.layout
        pictures = [(part.picture, at) for part, at in zip(layout.parts, layout.slices) if part.picture]
    before, after = inputs.shares(x1, bounds), inputs.shares(x2, bounds)
    html, is_drawn = "", np.zeros(len(x1), bool)
    for shape, at in pictures:
        images, is_drawn[at] = pair_thumbnails(before[at], after[at], shape), True
        if subject and witness.moved and witness.start is not None:
            start = inputs.shares(subject.samples.flat[witness.start], bounds)[at]
            images = {"start": pair_thumbnails(start, start, shape)["x1"], **images}
        html += f'<div class="dc-stills">{"".join(f"<div>{n}<br>{i}</div>" for n, i in images.items())}</div>'
    if len(rest := np.flatnonzero(~is_drawn)):
        rows = "".join(
            f"<tr><th>{escape(names[i]) if names else f'x[{i}]'}</th><td>{x1[i]:.6g}</td><td>{x2[i]:.6g}</td>"
            f"<td>{number(x2[i] - x1[i])}</td></tr>"
            for i in rest[inputs.moving_most((after - before)[rest])]
        )
        html += f"<table><tr><th>moves most</th><th>x1</th><th>x2</th><th>difference</th></tr>{rows}</table>"
    return html
