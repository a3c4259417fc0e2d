"""The geometry of a model with two inputs. Points are (..., 2), in the data's units."""

from dataclasses import dataclass

import contourpy
import numpy as np

from deepcover_lab.errors import InputError
from deepcover_lab.network.arrays import Array
from deepcover_lab.results import Witness
from deepcover_lab.subject import Subject

SIDE = 280  # samples along each axis
MAX_BOUNDARIES = 256


@dataclass(frozen=True, eq=False)
class Plane:
    """What the Keras model does on a grid of points. Maps are (SIDE, SIDE), with row 0 at the bottom."""

    window: Array  # the lowest corner, then the highest
    regions: Array  # points with the same signs in all hidden layers share a number
    labels: Array
    boundaries: dict[tuple[str, int], Array]  # where a neuron's u is zero; a row of NaN parts two lines


def whole_window(subject: Subject) -> Array:
    if subject.samples.flat.shape[1] != 2:
        raise InputError(
            f"The plane is for models with two inputs, and this one has {subject.samples.flat.shape[1]:,}. "
            "Try the example 'moons' or 'toy'."
        )
    return np.stack([subject.domain.low, subject.domain.low + subject.domain.span])


def window_around(subject: Subject, points: Array) -> Array:
    """A window of the whole one's proportions that holds these points with room to spare."""
    span = subject.domain.span
    half = max(0.8 * (np.ptp(points, axis=0) / span).max(), 0.01) * span
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    return np.stack([centre - half, centre + half])


def survey(subject: Subject, window: Array) -> Plane:
    across, up = np.linspace(window[0], window[1], SIDE).T
    points = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)
    neurons = [(name, n) for name in subject.layers for n in range(subject.layer(name).size)]
    hidden = len(neurons) - subject.layer(subject.head.layer).size
    keys = np.random.default_rng(0).integers(2**63, size=hidden, dtype=np.uint64)
    drawn, patterns, labels = [], [], []
    for _, values in subject.runner.batches(points):
        u = np.concatenate(list(values.values()), axis=1)
        drawn.append(u[:, :MAX_BOUNDARIES].copy())
        patterns.append((u[:, :hidden] >= 0) @ keys)  # a 64-bit hash, the same in every window
        labels.append(subject.head.labels(values[subject.head.layer]))
    maps = np.concatenate(drawn).T.reshape(-1, SIDE, SIDE)
    lines = (contourpy.contour_generator(across, up, u, line_type="ChunkCombinedNan").lines(0) for u in maps)
    boundaries = {neuron: line[0][0] for neuron, line in zip(neurons, lines) if line[0][0] is not None}
    regions, classes = (np.concatenate(x).reshape(SIDE, SIDE) for x in (patterns, labels))
    return Plane(window, regions, classes, boundaries)


def feasible_polygon(subject: Subject, witness: Witness) -> Array:
    """The corners of the set from which the witness's LP chose x2; none if no LP found it."""
    if witness.lp is None:
        return np.zeros((0, 2))
    (left, bottom), (right, top) = witness.lp.form.low, witness.lp.form.high
    corners = np.array([(left, bottom), (right, bottom), (right, top), (left, top)], float)
    rows = witness.lp.half_planes()
    for slope, bound in zip(rows.matrix, rows.bound):
        corners = _clipped(corners, corners @ slope - bound)
    return witness.x1.ravel() + corners * subject.domain.level


def tested_boxes(subject: Subject, tests: Array, boxes: int) -> Array:
    """Cut the input space into `boxes` by `boxes`: the (column, row) of each box that holds a test."""
    inside = tests[subject.domain.contains(tests)]
    places = ((inside - subject.domain.low) / subject.domain.span * boxes).astype(int)
    return np.unique(np.minimum(places, boxes - 1), axis=0)


def _clipped(corners: Array, slack: Array) -> Array:
    """The part of a convex polygon where an affine function, given at the corners, is not negative."""
    kept = []
    for here, there, first, second in zip(corners, np.roll(corners, -1, axis=0), slack, np.roll(slack, -1)):
        if first >= 0:
            kept.append(here)
        if first * second < 0:
            kept.append(here + (there - here) * first / (first - second))
    return np.reshape(kept, (-1, 2))
