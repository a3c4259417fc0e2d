"""The model under test in words: its size, how its inputs are scaled, and what the criteria do not see."""

import numpy as np

from deepcover_lab.network.arrays import Array
from deepcover_lab.subject import Subject
from deepcover_lab.views.text import escape

MOST_CHANNELS, MOST_OPAQUE = 4, 2


def title_html(subject: Subject) -> str:
    score = "no labels, so no accuracy" if subject.head.classes else "a regressor, so no accuracy"
    if subject.accuracy is not None:
        score = f"accuracy {subject.accuracy:.1%}"
    scaling, model = subject.runner.scaling, subject.runner.model
    facts = [f"{len(subject.samples.x):,} inputs", scaling_text(scaling.scale, scaling.offset)]
    facts += [f"{len(subject.layers)} layers", f"{subject.network.neurons:,} neurons"]
    unseen = [f"not seen inside: {name} ({share:.1%} of the weights)" for name, share in model.opaque.items()]
    if len(unseen) > MOST_OPAQUE:
        unseen = [
            f"not seen inside: {', '.join(model.opaque)} ({sum(model.opaque.values()):.1%} of the weights)"
        ]
    chips = "".join(
        f'<span class="dc-chip" style="white-space: normal">{escape(chip)}</span>'
        for chip in (score, *unseen, *model.notes)
    )
    return (
        f'<div class="dc-title"><b>{escape(subject.name)}</b>{chips}<small>{" · ".join(facts)}</small></div>'
    )


def scaling_text(scale: Array, offset: Array) -> str:
    """Both are flat, with a number for each value of an input."""
    return f"scale {_distinct(scale)}" + f", offset {_distinct(offset)}" * bool(offset.any())


def as_typed(value: float, digits: int = 4) -> str:
    """1/255 as people write it."""
    is_fraction = 0 < value < 0.1 and np.isclose(2 / value, round(2 / value), rtol=1e-7, atol=0)
    return f"1/{1 / value:g}" if is_fraction else f"{value:.{digits}g}"


def _distinct(values: Array) -> str:
    distinct = values[np.sort(np.unique(values, return_index=True)[1])].tolist()
    if len(distinct) > MOST_CHANNELS:
        return f"from {as_typed(min(distinct))} to {as_typed(max(distinct))}"
    return as_typed(distinct[0]) if len(distinct) == 1 else f"[{', '.join(map(as_typed, distinct))}]"
