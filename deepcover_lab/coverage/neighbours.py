"""The simpler criteria that are reported beside ours: neuron, boundary, multisection and top-m coverage."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from deepcover_lab.errors import InputError, Option, check_count
from deepcover_lab.network.arrays import Array
from deepcover_lab.subject import Subject

MAX_SECTIONS = 2**31  # over all neurons; each takes a byte


def neighbouring_coverage(
    subject: Subject, x: Array, ranges: Mapping[str, tuple[Array, Array]], sections: int, top_m: int
) -> pd.DataFrame:
    """A row for each layer, and one for all. Without `ranges` there is no boundary or multisection figure."""
    check_count("sections", sections)
    check_count("top_m", top_m)
    if ranges and sections * subject.network.neurons > MAX_SECTIONS:
        most = MAX_SECTIONS // subject.network.neurons
        raise InputError(Option("sections", python="sections"), f" can be at most {most:,} for this model.")
    widths = {"neuron": 1} | ({"boundary": 1, "multisection": sections} if ranges else {}) | {"top_m": 1}
    hits = {
        name: {criterion: np.zeros((layer.size, width), bool) for criterion, width in widths.items()}
        for name, layer in subject.network.layers.items()
    }
    for _, values in subject.runner.batches(x):
        for name, u in values.items():
            _mark(hits[name], u, ranges.get(name), min(top_m, u.shape[1]))
    overall = {criterion: np.concatenate([hit[criterion] for hit in hits.values()]) for criterion in widths}
    rows = [{criterion: hit[criterion].mean() for criterion in widths} for hit in (*hits.values(), overall)]
    return pd.DataFrame(rows, pd.Index([*hits, "all layers"], name="layer"))


def _mark(hit: dict[str, Array], u: Array, ends: tuple[Array, Array] | None, top_m: int) -> None:
    """Ticks off what these inputs reach in one layer. Each array of `hit` is (neurons, sections or 1)."""
    largest = u.argmax(axis=1) if top_m == 1 else np.argpartition(u, -top_m, axis=1)[:, -top_m:]
    hit["top_m"][largest] = True
    hit["neuron"][(u >= 0).any(axis=0)] = True
    if ends is None:
        return
    low, high = (end.astype(float) for end in ends)
    inside, sections = (u >= low) & (u <= high), hit["multisection"].shape[1]
    section = ((u - low) / np.where(high > low, high - low, 1) * sections)[inside].astype(int)
    hit["boundary"][~inside.all(axis=0)] = True
    hit["multisection"][np.nonzero(inside)[1], np.minimum(section, sections - 1)] = True
