"""How results draw themselves in a notebook: as plain HTML, which a saved notebook keeps."""

from typing import TYPE_CHECKING, Any

import numpy as np

from deepcover_lab.search.results import Witness
from deepcover_lab.views import inputs, verdict
from deepcover_lab.views.canvas import escape, number
from deepcover_lab.views.scene import Scene
from deepcover_lab.views.thumbnails import pair_thumbnails
from deepcover_lab.widgets import style

if TYPE_CHECKING:
    from deepcover_lab.coverage.suite import Suite


def display_witness(witness: Witness, **_options: Any) -> dict[str, str]:
    subject = witness.subject
    cards = [style.heading_html("The inputs", "the difference is amplified") + _inputs_html(witness)]
    if subject is not None:
        scene = Scene.of(subject, witness)
        outputs = {"x1": scene.first.output, "x2": scene.second.output}
        cards[0] += inputs.scores_html(subject.head, subject.class_names, outputs)
        pair = style.heading_html("The pair", witness.criterion.meaning)
        cards.insert(0, pair + verdict.table_html(scene) + verdict.checklist_html(scene))
    row = "".join(f'<div class="dc-card">{card}</div>' for card in cards)
    body = f'{verdict.verdict_html(witness, subject)}<div class="dc-row">{row}</div>'
    return {"text/plain": repr(witness), "text/html": f'<div class="dc-lab">{style.style_html()}{body}</div>'}


def display_suite(suite: "Suite", **_options: Any) -> dict[str, str]:
    from deepcover_lab.views.tables import suite_html

    return {"text/plain": repr(suite), "text/html": suite_html(suite)}


def _inputs_html(witness: Witness) -> str:
    x1, x2 = (np.ravel(x).astype(float) for x in (witness.x1, witness.x2))
    if subject := witness.subject:
        picture, low, span = subject.domain.picture, subject.domain.low, subject.domain.span
    else:
        picture = sides if len(sides := np.squeeze(witness.x1).shape) > 1 else None
        low, span = np.array(min(x1.min(), x2.min())), np.array(np.ptp([x1, x2]) or 1.0)
    if picture is None:
        names = subject.columns if subject else None
        rows = "".join(
            f"<tr><th>{escape(names[i]) if names else f'x[{i}]'}</th><td>{x1[i]:.6g}</td><td>{x2[i]:.6g}</td>"
            f"<td>{number(x2[i] - x1[i])}</td></tr>"
            for i in inputs.moving_most((x2 - x1) / span)
        )
        return f"<table><tr><th>moves most</th><th>x1</th><th>x2</th><th>difference</th></tr>{rows}</table>"
    images = pair_thumbnails((x1 - low) / span, (x2 - low) / span, picture)
    figures = "".join(f"<div>{name}<br>{image}</div>" for name, image in images.items())
    return f'<div class="dc-stills">{figures}</div>'
