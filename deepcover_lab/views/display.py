"""How results draw themselves in a notebook: as plain HTML, which a saved notebook keeps."""

from functools import singledispatch
from types import SimpleNamespace
from typing import Any

import numpy as np

from deepcover_lab.coverage.suite import Suite
from deepcover_lab.debug.scene import Scene
from deepcover_lab.debug.tracing import Trace
from deepcover_lab.results import Witness
from deepcover_lab.subject import Subject
from deepcover_lab.views import inputs, verdict
from deepcover_lab.views.canvas import escape, number
from deepcover_lab.views.debug.trace import trace_html
from deepcover_lab.views.style import heading_html, style_html
from deepcover_lab.views.tables import suite_html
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
    cards = [heading_html("The inputs", "the difference is amplified") + _inputs_html(witness)]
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
    x1, x2 = (np.ravel(x).astype(float) for x in (witness.x1, witness.x2))
    sides, subject = np.squeeze(witness.x1).shape, witness.subject
    picture = subject.domain.picture if subject else sides if len(sides) > 1 else None
    bounds = subject.domain if subject else SimpleNamespace(low=np.min([x1, x2]), high=np.max([x1, x2]))
    before, after = inputs.shares(x1, bounds), inputs.shares(x2, bounds)
    if picture is None:
        names = subject.columns if subject else None
        rows = "".join(
            f"<tr><th>{escape(names[i]) if names else f'x[{i}]'}</th><td>{x1[i]:.6g}</td><td>{x2[i]:.6g}</td>"
            f"<td>{number(x2[i] - x1[i])}</td></tr>"
            for i in inputs.moving_most(after - before)
        )
        return f"<table><tr><th>moves most</th><th>x1</th><th>x2</th><th>difference</th></tr>{rows}</table>"
    images = pair_thumbnails(before, after, picture)
    figures = "".join(f"<div>{name}<br>{image}</div>" for name, image in images.items())
    return f'<div class="dc-stills">{figures}</div>'
