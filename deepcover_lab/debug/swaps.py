"""The new version of a model, with some of the old one's layers in place of its own.

No weights move. An old layer is fed what the new version computes before it, and its u is edited in.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from deepcover_lab.debug.activations import Activations
from deepcover_lab.network.arrays import Array


class Swap(NamedTuple):
    edits: dict[str, Array]  # each old layer's u, (neurons,)
    output: Array  # the output layer's u that follows, (1, neurons)


def swap(trace: Activations, layers: Collection[str]) -> Swap:
    """`trace` is unedited."""
    x, old, new = trace.x2[None], *trace.versions
    u = {layer.name: layer.u2[None] for layer in trace}
    edits: dict[str, Array] = {}
    unedited = {name: np.full_like(u[name], np.nan) for name in u}  # so that one compiled function serves all
    for name in filter(layers.__contains__, trace.layers):
        edits[name] = old.values(x, edits=u)[name]
        u = new.values(x, edits=unedited | edits) | edits
    return Swap({name: edit[0] for name, edit in edits.items()}, u[trace.subject.head.layer])


def restoring_layers(trace: Activations, singles: dict[str, Swap]) -> tuple[str, ...]:
    """Ranks the old layers by what each does alone, and puts them back until the old label returns."""
    if trace.labels is None or trace.labels[0] == trace.labels[1]:
        return ()
    head, wanted = trace.subject.head, np.array(trace.labels[:1])
    ranked = tuple(sorted(singles, key=lambda name: -head.lead(singles[name].output, wanted)[0][0]))
    groups = (ranked[:count] for count in range(1, len(ranked) + 1))
    return next((group for group in groups if head.labels(swap(trace, group).output) == wanted), ())
