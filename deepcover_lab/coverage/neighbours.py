"""The simpler criteria that are reported beside ours: neuron, boundary, multisection and top-m coverage."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from deepcover_lab.errors import check_count

if TYPE_CHECKING:
    from deepcover_lab.subject.subject import Subject

Array = np.ndarray


def neighbouring_coverage(
    subject: "Subject", x: Array, ranges: Mapping[str, tuple[Array, Array]], sections: int, top_m: int
) -> pd.DataFrame:
    """A row for each layer, and one for all. Without `ranges` there is no boundary or multisection figure."""
    check_count("sections", sections)
    check_count("top_m", top_m)
    widths = {"neuron": 1} | ({"boundary": 1, "multisection": sections} if ranges else {}) | {"top_m": 1}
    hits = {
        name: {criterion: np.zeros((layer.size, width), bool) for criterion, width in widths.items()}
        for name, layer in subject.network.layers.items()
    }
    for _, values in subject.batches(x):
        for name, u in values.items():
            hit, count = hits[name], min(top_m, u.shape[1])
            hit["neuron"][(u >= 0).any(axis=0)] = True
            hit["top_m"][
                u.argmax(axis=1) if count == 1 else np.argpartition(u, -count, axis=1)[:, -count:]
            ] = True
            if ranges:
                low, high = ranges[name]
                inside = (u >= low) & (u <= high)
                hit["boundary"][~inside.all(axis=0)] = True
                section = (
                    (u - low.astype(float)) / np.where(high > low, high - low.astype(float), 1) * sections
                )
                hit["multisection"][
                    np.nonzero(inside)[1], np.minimum(section[inside].astype(int), sections - 1)
                ] = True
    rows = [{criterion: marks.mean() for criterion, marks in hit.items()} for hit in hits.values()]
    overall = {
        criterion: np.concatenate([hit[criterion] for hit in hits.values()]).mean() for criterion in widths
    }
    return pd.DataFrame([*rows, overall], pd.Index([*hits, "all layers"], name="layer"))
