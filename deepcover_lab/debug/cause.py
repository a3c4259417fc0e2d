"""Why two inputs get different labels: the parts of x2 that, taken from x1, bring x1's label back."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deepcover_lab.debug.activations import Activations
from deepcover_lab.debug.mistakes import chances
from deepcover_lab.errors import InputError
from deepcover_lab.inputs.layout import as_pixels
from deepcover_lab.network.arrays import Array, Shape

PATCHES = 7  # along each side of a picture
MOST_TRIED = 128  # parts; those that differ most


@dataclass(frozen=True, eq=False, repr=False)
class Cause:
    """Falsy if none was found. The chosen parts are enough, though fewer may be."""

    layer: str | None  # None for the input
    kind: str  # of part: "patch", "column", "part" (a mix of those two), "channel" or "neuron"
    parts: Sequence[Array]  # each part's places in the flat input or layer
    gains: Array  # (parts,): what each alone adds to the lead of x1's label; NaN if it was not tried
    chosen: list[int]  # the parts that were put back together, the strongest first
    chance: float | None  # of x1's label once they are

    def __bool__(self) -> bool:
        return bool(self.chosen)

    def __repr__(self) -> str:
        chosen = ", ".join(map(str, self.chosen))
        found = f"{self.kind} {chosen} of {len(self.parts):,}" if self else "not found"
        return f"<Cause in {'the input' if self.layer is None else repr(self.layer)}: {found}>"

    @property
    def places(self) -> list[int]:
        """The chosen neurons, or positions in the flat input."""
        return [place for part in self.chosen for place in self.parts[part].tolist()]


def find_cause(trace: Activations, layer: str | None) -> Cause:
    """Ranks the parts by their gain, and puts them back in that order until the model changes its label."""
    if trace.labels is None or trace.labels[0] == trace.labels[1]:
        raise InputError("A cause explains why two labels differ, and here they do not. Choose other inputs.")
    head, wanted = trace.subject.head, trace.labels[0]
    kind, parts, differences = _input_parts(trace) if layer is None else _layer_parts(trace, layer)
    tried = np.argsort([-differences[part].sum() for part in parts], kind="stable")[:MOST_TRIED]

    def run(groups: Sequence[Array]) -> Array:
        """The output layer's u for each group of parts that is put back."""
        size, outputs = trace.subject.runner.model.batch, []
        for start in range(0, len(groups), size):
            masks = np.zeros((len(groups[start : start + size]), len(differences)), bool)
            for mask, group in zip(masks, groups[start:]):
                mask[np.concatenate([parts[part] for part in group])] = True
            outputs.append(_output_with(trace, layer, masks))
        return np.concatenate(outputs)

    def lead(u: Array) -> Array:
        return head.lead(u, np.full(len(u), wanted))[0]

    gains = np.full(len(parts), np.nan)
    gains[tried] = lead(run(list(tried[:, None]))) - lead(trace[head.layer].u2[None])
    ranked = tried[np.argsort(-gains[tried], kind="stable")]
    outputs = run([ranked[: count + 1] for count in range(len(ranked))])
    if not (is_mended := head.labels(outputs) == wanted).any():
        return Cause(layer, kind, parts, gains, [], None)
    last = is_mended.argmax()
    return Cause(layer, kind, parts, gains, ranked[: last + 1].tolist(), float(chances(head, outputs)[last]))


def _output_with(trace: Activations, layer: str | None, masks: Array) -> Array:
    """The output layer's u at x2, with x1's values wherever a row of `masks` is true."""
    model, output = trace.versions[1], trace.subject.head.layer
    if layer is None:
        return model.values(np.where(masks, trace.x1.ravel(), trace.x2.ravel()), [output])[output]
    edits = {layer: np.where(masks, trace[layer].u1, np.nan)}
    return model.values(np.stack([trace.x2] * len(masks)), [output], edits)[output]


def _input_parts(trace: Activations) -> tuple[str, Sequence[Array], Array]:
    """The kind of part, each part's places, and how much each place differs."""
    layout, parts = trace.subject.layout, list[Array]()
    # A one-hot group is put back whole, or the row would have two categories.
    groups = {int(group.positions[0]): group.positions for group in trace.subject.domain.groups}
    followers = {place for positions in groups.values() for place in positions[1:].tolist()}
    differences = np.abs(np.subtract(trace.x2, trace.x1, dtype=float)).ravel() / trace.subject.domain.span
    for part, at in zip(layout.parts, layout.slices):
        places = np.arange(at.start, at.stop)
        columns = (groups.get(n, np.array([n])) for n in places.tolist() if n not in followers)
        parts += _patches(places, part.picture) if part.picture else columns
    kinds = {"patch" if part.picture else "column" for part in layout.parts}
    return kinds.pop() if len(kinds) == 1 else "part", parts, differences


def _patches(places: Array, picture: Shape) -> list[Array]:
    strips = np.array_split(as_pixels(places, picture), PATCHES)
    patches = [patch.ravel() for strip in strips for patch in np.array_split(strip, PATCHES, axis=1)]
    return [patch for patch in patches if len(patch)]


def _layer_parts(trace: Activations, layer: str) -> tuple[str, Sequence[Array], Array]:
    values = trace.editable(layer)
    grid = trace.subject.layer(layer).grid
    channels = grid.reshape(-1, grid.shape[2]).T
    return "channel" if channels.shape[1] > 1 else "neuron", list(channels), np.abs(values.v2 - values.v1)
