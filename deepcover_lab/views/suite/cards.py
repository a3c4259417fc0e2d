"""Witnesses as small HTML cards. They need no model, so they work from a suite's file."""

from html import escape

import numpy as np

from deepcover_lab.coverage.metadata import Metadata
from deepcover_lab.coverage.suite import Suite
from deepcover_lab.inputs.layout import flatten
from deepcover_lab.network.arrays import Array, Shape
from deepcover_lab.results import Witness
from deepcover_lab.views.inputs import shares
from deepcover_lab.views.names import pair_name
from deepcover_lab.views.thumbnails import pair_thumbnails

SHOWN_COLUMNS = 3


def adversarial_examples(suite: Suite) -> list[Witness]:
    """A witness for each generated adversarial input: the closest first, and each start once before any twice."""
    closest = sorted(
        (w for w in suite.witnesses if w.adversarial and w.method != "given"), key=lambda w: w.distance
    )
    distinct: dict[bytes, Witness] = {}
    first_from: dict[int | None, Witness] = {}
    for witness in closest:
        distinct.setdefault(flatten(witness.x2).tobytes(), witness)
        first_from.setdefault(witness.start, witness)
    return sorted(distinct.values(), key=lambda w: first_from[w.start] is not w)


def card_html(witness: Witness, metadata: Metadata) -> str:
    x1, x2, picture = flatten(witness.x1), flatten(witness.x2), metadata.picture
    inputs = _pictures(x1, x2, metadata, picture) if picture else _columns(x1, x2, metadata)
    labels = " → ".join(metadata.class_names[label] for label in witness.labels or ())
    facts = f"distance {witness.distance:.3g}, {'decisive' if witness.decisive else 'not decisive'}"
    facts += ", sensitive" * witness.sensitive + ", x1 moved" * witness.moved
    facts += ", true label unknown" * (witness.adversarial and not witness.is_error)
    return (
        f"<div class='dc-witness tex2jax_ignore mathjax_ignore'>{inputs}"
        f"<div><b>{escape(labels)}</b></div><div class='dc-faint'>{facts}</div>"
        f"<div class='dc-faint'>{escape(pair_name(witness))}</div></div>"
    )


def _pictures(x1: Array, x2: Array, metadata: Metadata, picture: Shape) -> str:
    images = pair_thumbnails(shares(x1, metadata), shares(x2, metadata), picture)
    return f"<div class='dc-pictures'>{''.join(images.values())}</div>"


def _columns(x1: Array, x2: Array, metadata: Metadata) -> str:
    moves = np.abs(shares(x2, metadata) - shares(x1, metadata))
    changed = np.argsort(-moves, kind="stable")[: np.count_nonzero(moves)]
    lines = [
        f"{escape(metadata.columns[i] if metadata.columns else f'x[{i}]')}: {x1[i]:.5g} → {x2[i]:.5g}"
        for i in changed[:SHOWN_COLUMNS]
    ]
    lines += [f"and {len(changed) - SHOWN_COLUMNS:,} more columns"] * (len(changed) > SHOWN_COLUMNS)
    return f"<div>{'<br>'.join(lines)}</div>"
