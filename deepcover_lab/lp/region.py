"""The inputs around a seed that keep an activation pattern and meet some bounds on u.

While the pattern holds, every u is affine in the step, so each bound is a row: `slope @ step >= need`.
Checking all rows takes one forward pass. A row's slope is pulled back only when it is asked for.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from deepcover_lab.lp.arrays import Rows
from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Edits, Network, Pass
from deepcover_lab.network.ops import Activation, MaxPool

NOTHING = -1  # as a position in a tensor: the value zero


@dataclass(frozen=True, eq=False)
class Bounds:
    """On one layer's u. Each bound is kept by `margin`, or by the seed's own if that is less."""

    low: Array
    high: Array
    margin: Array
    ease: Array  # a further margin that is worth having, so that the step survives rounding
    targets: Array  # a mask of the neurons that must move; their rows enter the LP first

    @classmethod
    def none(cls, size: int, margin: Array | float = 0.0) -> Bounds:
        far = np.full(size, np.inf)
        return cls(-far, far, np.broadcast_to(margin, size), np.zeros(size), np.zeros(size, bool))


@dataclass(frozen=True, eq=False)
class View:
    """The network held on one pattern, perhaps with edits, and the bounds that apply to it."""

    pattern: Mapping[int, Array | None]
    bounds: dict[str, Bounds]
    edits: Edits | None = None
    note: str = ""  # ends its rows' names


@dataclass(frozen=True, eq=False)
class Guards:
    """Rows of the form `tensor[plus] - tensor[minus] >= bound`."""

    view: int
    owner: str
    tensor: int
    plus: Array
    minus: Array
    bound: Array
    ease: Array
    is_target: Array
    is_sign: Array

    def slack(self, done: Pass) -> Array:
        values = np.append(done.tensors[self.tensor][0], 0.0)
        return values[self.plus] - values[self.minus] - self.bound

    def name(self, row: int) -> str:
        plus, minus = self.plus[row], self.minus[row]
        if NOTHING not in (plus, minus):
            return f"{self.owner} input {plus} beats {minus}"
        above, moves = minus == NOTHING, bool(self.is_target[row])
        if self.is_sign[row]:
            wording = f"{'is' if moves else 'stays'} {'positive' if above else 'negative'}"
        else:
            wording = "is high enough" if above else "is low enough"
        return f"{self.owner}[{max(plus, minus)}] {wording}"


@dataclass(eq=False)
class Region:
    """`views[0]` is the network itself. Steps are in levels.

    If the region `is_held`, rows keep the network on its pattern, as in the paper. If not, only the given
    bounds are rows, and `tangents` adds more where the true network turns out to differ.
    """

    network: Network
    origin: Array  # the seed, in the model's units
    gain: Array  # one level of each input, in the model's units
    views: Sequence[View]
    is_held: bool = True
    extra: list[Rows] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._passes = self._forward(np.zeros_like(self.origin))
        self._guards = self._pool_guards() if self.is_held else []
        for number, view in enumerate(self.views):
            bounds = self.layer_bounds if number == 0 and self.is_held else view.bounds
            self._guards += [
                guards for name in bounds for guards in self._bound_guards(number, name, bounds[name])
            ]
        self._starts = np.cumsum([0, *(len(guards.bound) for guards in self._guards)])
        self.need = -np.concatenate([guards.slack(self._passes[guards.view]) for guards in self._guards])
        self.ease = np.concatenate([guards.ease for guards in self._guards])
        is_target = np.concatenate([guards.is_target for guards in self._guards])
        self.targets = np.flatnonzero(is_target)
        self.essential = np.flatnonzero(is_target | (self.ease > 0))  # what a witness relies on

    @cached_property
    def layer_bounds(self) -> dict[str, Bounds]:
        """The given bounds, narrowed to the pattern's pieces."""
        view, merged = self.views[0], {}
        for name, layer in self.network.layers.items():
            op, piece = self.network.nodes[layer.v].op, view.pattern.get(layer.v)
            if piece is not None and isinstance(op, Activation):
                given = view.bounds.get(name) or Bounds.none(layer.size)
                knots = np.array([-np.inf, 0, op.cap, np.inf])
                low = np.maximum(given.low, knots[piece[0]])
                high = np.minimum(given.high, knots[piece[0] + 1])
                merged[name] = Bounds(low, high, given.margin, given.ease, given.targets)
        return view.bounds | merged

    def require(self, rows: Rows, ease: Array | float = 0.0, essential: bool = True) -> Array:
        """Add rows on the step. Returns their numbers."""
        self.extra.append(rows)
        self.need = np.concatenate([self.need, rows.bound])
        self.ease = np.concatenate([self.ease, np.broadcast_to(ease, len(rows.bound))])
        numbers = np.arange(len(self.need) - len(rows.bound), len(self.need))
        self.essential = np.append(self.essential, numbers) if essential else self.essential
        return numbers

    @property
    def extra_rows(self) -> Array:
        return np.arange(self._starts[-1], len(self.need))

    def tangents(self, step: Array, count: int) -> Array:
        """Adds the true network's tangent for the bounds that this step misses most. Returns the new rows."""
        passes = self.true_passes(step)
        slack = self.slack(step, passes)[: self._starts[-1]]
        missed = np.flatnonzero(slack < -1e-9)
        missed = missed[np.argsort(slack[missed])[:count]]
        if not len(missed):
            return missed
        slopes = self.slopes(missed, passes)
        names = [f"{name}, tangent {len(self.extra) + 1}" for name in self.names(missed)]
        rows = Rows(names, slopes, slopes @ step - slack[missed])
        return self.require(rows, self.ease[missed], essential=False)

    def true_passes(self, step: Array) -> list[Pass]:
        x = (self.origin + self.gain * step)[None]
        return [self.network.forward(x, view.bounds, view.edits) for view in self.views]

    def slack(self, step: Array, passes: list[Pass] | None = None) -> Array:
        """By how much each row holds: on the pattern, or in the given passes."""
        passes = passes or self._forward(step)
        held = [guards.slack(passes[guards.view]) for guards in self._guards]
        return np.concatenate(held + [rows.matrix @ step - rows.bound for rows in self.extra])

    def slopes(self, rows: Array, passes: list[Pass] | None = None) -> Array:
        """(rows, inputs)."""
        slopes = np.zeros((len(rows), len(self.origin)))
        groups = np.searchsorted(self._starts, rows, side="right") - 1
        for group in np.unique(groups[groups < len(self._guards)]):
            guards, places = self._guards[group], np.flatnonzero(groups == group)
            done, own = (passes or self._passes)[guards.view], rows[places] - self._starts[group]
            weights = np.zeros((len(own), done.tensors[guards.tensor].shape[1] + 1))
            weights[np.arange(len(own)), guards.plus[own]] += 1
            weights[np.arange(len(own)), guards.minus[own]] -= 1
            slopes[places] = done.pull_tensors({guards.tensor: weights[:, :-1]}) * self.gain
        if (given := groups == len(self._guards)).any():
            extra = np.concatenate([more.matrix for more in self.extra])
            slopes[given] = extra[rows[given] - self._starts[-1]]
        return slopes

    def on_layer(self, rows: Array, layer: str) -> Array:
        """Which of these rows bound that layer's u."""
        tensors = np.array([*(guards.tensor for guards in self._guards), -1])
        return tensors[np.searchsorted(self._starts, rows, side="right") - 1] == self.network.layers[layer].u

    def names(self, rows: Array) -> list[str]:
        given = [name for more in self.extra for name in more.names]
        groups = np.searchsorted(self._starts, rows, side="right") - 1
        return [
            given[place]
            if group == len(self._guards)
            else self._guards[group].name(place) + self.views[self._guards[group].view].note
            for group, place in zip(groups, rows - self._starts[groups])
        ]

    def _forward(self, step: Array) -> list[Pass]:
        x = (self.origin + self.gain * step)[None]
        return [self.network.forward(x, view.bounds, view.edits, view.pattern) for view in self.views]

    def _bound_guards(self, view: int, name: str, bounds: Bounds) -> list[Guards]:
        u, found = self._passes[view].u(name)[0], []
        for sign, limit in ((1, bounds.low), (-1, bounds.high)):
            neurons = np.flatnonzero(np.isfinite(limit))
            is_target, own = bounds.targets[neurons], sign * (u - limit)[neurons]
            own = np.where(is_target | (own < 0), np.inf, own)
            margin = np.minimum(bounds.margin[neurons], own)
            ease = np.minimum(
                bounds.ease[neurons], np.minimum(own - margin, (bounds.high - bounds.low)[neurons]) / 3
            )
            nothing = np.full(len(neurons), NOTHING)
            plus, minus = (neurons, nothing)[::sign]
            bound, tensor = sign * limit[neurons] + margin, self.network.layers[name].u
            found.append(Guards(view, name, tensor, plus, minus, bound, ease, is_target, limit[neurons] == 0))
        return found

    def _pool_guards(self) -> list[Guards]:
        """Each window's winner stays ahead. Ties are common, so there is no margin."""
        found = []
        for number, piece in self.views[0].pattern.items():
            node = self.network.nodes[number]
            if piece is not None and isinstance(node.op, MaxPool):
                size = node.op.window.positions * node.op.channels
                winners, rivals = np.broadcast_arrays(piece[0][:, None], node.op.rivals)
                real = (rivals != winners) & (rivals < size)
                plus, minus = np.divmod(np.unique(winners[real].astype(np.int64) * size + rivals[real]), size)
                zero, no = np.zeros(len(plus)), np.zeros(len(plus), bool)
                found.append(Guards(0, node.name, node.inputs[0], plus, minus, zero, zero, no, no))
        return found
