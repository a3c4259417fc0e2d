"""The geometry of a model with two inputs. Points are (..., 2), in the data's units."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import contourpy
import numpy as np
from scipy.spatial import KDTree

from deepcover_lab.errors import InputError
from deepcover_lab.inputs.domain import LEVELS
from deepcover_lab.inputs.layout import flatten
from deepcover_lab.network.arrays import Array
from deepcover_lab.results import Uncoverable, Witness
from deepcover_lab.subject import Subject

SIDE = 280  # samples along each axis
MAX_BOUNDARIES = 256
WIDENINGS = (1.2, 1.5, 2, 3, 4, 8, 16)  # of the legal box, in search of a zero line


@dataclass(frozen=True, eq=False)
class Plane:
    """What the model does on a grid of points. Maps are (SIDE, SIDE), with row 0 at the bottom."""

    window: Array  # the lowest corner, then the highest
    regions: Array  # points with the same signs in all hidden layers share a number
    labels: Array
    boundaries: dict[tuple[str, int], Array]  # where a neuron's u is zero; a row of NaN parts two lines
    in_scope: Array  # of the proof on show; with none, every point is
    outline: Array  # of that scope, as a boundary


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


def nearest_legal(subject: Subject, point: Any) -> Array:
    """Within the range, and on the grid of a column that has one."""
    domain = subject.domain
    point = np.clip(point, domain.low, domain.high)
    stepped = domain.low + domain.rounded((point - domain.low) / domain.level) * domain.level
    return np.where(domain.resolution > 0, np.minimum(stepped, domain.high), point)


def survey(subject: Subject, window: Array, gap: Uncoverable | None = None) -> Plane:
    """The first neurons get a boundary, and so do those of the gap's pair."""
    points, (across, up) = _grid(window, SIDE), np.linspace(window[0], window[1], SIDE).T
    neurons = [(name, n) for name in subject.layers for n in range(subject.layer(name).size)]
    pair = {(f.layer, n) for f in (gap.condition, gap.decision) for n in f.neurons} if gap is not None else ()
    traced = [place for place, neuron in enumerate(neurons) if place < MAX_BOUNDARIES or neuron in pair]
    hidden = len(neurons) - subject.layer(subject.head.layer).size
    keys = np.random.default_rng(0).integers(2**63, size=hidden, dtype=np.uint64)
    drawn, patterns, labels = [], [], []
    for _, values in subject.runner.batches(points):
        u = np.concatenate(list(values.values()), axis=1)
        drawn.append(u[:, traced])
        patterns.append((u[:, :hidden] >= 0) @ keys)  # a 64-bit hash, the same in every window
        labels.append(subject.head.labels(values[subject.head.layer]))

    def zero_line(values: Array) -> Array:
        contours = contourpy.contour_generator(
            across, up, values.reshape(SIDE, SIDE), line_type="ChunkCombinedNan"
        )
        line: Any = contours.lines(0)[0][0]
        return np.zeros((0, 2)) if line is None else line

    lines = {neurons[place]: zero_line(u) for place, u in zip(traced, np.concatenate(drawn).T)}
    boundaries = {neuron: line for neuron, line in lines.items() if len(line)}
    regions, classes = (np.concatenate(x).reshape(SIDE, SIDE) for x in (patterns, labels))
    depth = np.ones(len(points)) if gap is None else _depth_in_scope(subject, gap, points)
    return Plane(window, regions, classes, boundaries, depth.reshape(SIDE, SIDE) >= 0, zero_line(depth))


def window_for(subject: Subject, gap: Uncoverable) -> Array:
    """The legal box with a margin, which is widened until it holds the zero line of a neuron that is stuck."""
    box, feature = whole_window(subject), gap.proof.feature
    windows = [box.mean(axis=0) + factor * (box - box.mean(axis=0)) for factor in WIDENINGS]
    for window, wider in pairwise(windows) if gap.proof.claim in ("never positive", "never negative") else ():
        u = subject.values(_grid(window, 32), [feature.layer])[feature.layer][:, feature.neurons[0]]
        if u.min() < 0 < u.max():
            return window if window is windows[0] else wider
    return windows[0]


def feasible_polygon(subject: Subject, witness: Witness) -> Array:
    """The corners of the set from which the witness's LP chose x2; none if no LP found it."""
    if witness.lp is None:
        return np.zeros((0, 2))
    (left, bottom), (right, top) = witness.lp.form.low, witness.lp.form.high
    corners = np.array([(left, bottom), (right, bottom), (right, top), (left, top)], float)
    rows = witness.lp.half_planes()
    for slope, bound in zip(rows.matrix, rows.bound):
        corners = _clipped(corners, corners @ slope - bound)
    return flatten(witness.x1) + corners * subject.domain.level


def tested_boxes(subject: Subject, tests: Array, boxes: int) -> Array:
    """Cut the input space into `boxes` by `boxes`: the (column, row) of each box that holds a test."""
    inside = tests[subject.domain.contains(tests)]
    places = ((inside - subject.domain.low) / subject.domain.span * boxes).astype(int)
    return np.unique(np.minimum(places, boxes - 1), axis=0)


def _grid(window: Array, side: int) -> Array:
    """(side * side, 2), row by row from the bottom."""
    return np.stack(np.meshgrid(*np.linspace(window[0], window[1], side).T), axis=-1).reshape(-1, 2)


def _depth_in_scope(subject: Subject, gap: Uncoverable, points: Array) -> Array:
    """Positive where the proof speaks of a point: in the legal box, and perhaps only near the data."""
    shares, data = ((x - subject.domain.low) / subject.domain.span for x in (points, subject.samples.flat))
    depth = np.minimum(shares, 1 - shares).min(axis=1)
    if gap.scope == "everywhere":
        return depth
    reach = np.maximum(subject.domain.reach(gap.radius * LEVELS) / LEVELS, 1 / SIDE)  # less on a coarse grid
    return np.minimum(depth, gap.radius * (1 - KDTree(data / reach).query(shares / reach, p=np.inf)[0]))


def _clipped(corners: Array, slack: Array) -> Array:
    """The part of a convex polygon where an affine function, given at the corners, is not negative."""
    kept = []
    for here, there, first, second in zip(corners, np.roll(corners, -1, axis=0), slack, np.roll(slack, -1)):
        if first >= 0:
            kept.append(here)
        if first * second < 0:
            kept.append(here + (there - here) * first / (first - second))
    return np.reshape(kept, (-1, 2))
