"""Can a neuron that has one sign on the data ever take the other? `side` is that other sign, 1 or -1."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from deepcover_lab.criteria.proof import Method
from deepcover_lab.network.arrays import Array
from deepcover_lab.proofs.bounds import Bounds, Known, Plane, intervals
from deepcover_lab.proofs.boxes import Boxes
from deepcover_lab.proofs.budget import Budget, GaveUp
from deepcover_lab.proofs.formulation import neuron_milp
from deepcover_lab.proofs.screening import BATCH_VALUES, Screened
from deepcover_lab.proofs.setting import Counterexample, Evidence, Setting

STEPS = 40
MOST_BOXES = 512
SHARE = 0.05  # a bound keeps this much of the gap from the highest known value to zero, to say something
LARGE_MILP = 500  # values in the cone
LARGE_MILP_SHARE = 0.05  # of the budget: one that needs more seldom ends within the rest, and is slow to fail
LADDER: tuple[Method, ...] = ("intervals", "linear bounds", "splitting", "MILP")


@dataclass(eq=False)
class Flip:
    setting: Setting
    layer: str
    neuron: int
    side: int
    highest: float  # of side * u, at any point so far

    def __post_init__(self) -> None:
        cone = self.setting.cone
        self.tensor = cone.network.layers[self.layer].u
        self.place = int(cone.places(self.layer, [self.neuron])[0])
        self.slack = float(self.setting.slack[self.layer][self.place])

    def climb(self, starts: Array, budget: Budget) -> Counterexample:
        """Gradient ascent near each start. The points that cross zero, best first; else none."""
        space, cone = self.setting.space, self.setting.cone
        budget.require(STEPS * cone.cost(3 * len(starts)))
        boxes, x = space.near(starts), space.points(starts)
        weights = np.zeros((len(x), cone.sizes[self.tensor]))
        weights[:, self.place] = self.side
        best, points, momentum = np.full(len(x), -np.inf), x.copy(), 0.0
        for step in range(STEPS):
            budget.spend(cone.cost(3 * len(x)))
            done = cone.network.forward(legal := space.rounded(x), [self.layer])
            value = self.side * done.u(self.layer)[:, self.place]
            points[value > best], best = legal[value > best], np.maximum(best, value)
            if np.mean(best > self.slack) >= 0.5:
                break
            slope = done.pull({self.layer: weights})
            momentum = 0.5 * momentum + slope / np.maximum(np.abs(slope).sum(axis=1, keepdims=True), 1e-300)
            stride = 0.5 * 0.88**step * (boxes.high - boxes.low)
            before, x = x, np.clip(x + stride * np.sign(momentum), *boxes.ends)
            if np.array_equal(before, x):
                break
        self.highest, order = best.max(), np.argsort(-best, kind="stable")
        crossed = order[best[order] > self.slack]
        return Counterexample(points[crossed], starts[crossed])

    def everywhere(self, budget: Budget) -> Evidence | Counterexample:
        return self._bound(np.array([-1]), budget)

    def near_the_data(
        self, likeliest: int, screen: Callable[[Budget], Screened], budget: Budget
    ) -> Evidence | Counterexample:
        """The start likeliest to cross zero goes first: if the proof is to fail, it fails there."""
        space, count = self.setting.space, len(self.setting.space.legal.x)
        budget.require(self.setting.cone.cost(count))
        with budget.share(0.5) as share:
            first = self._bound(np.array([likeliest]), share)
        if isinstance(first, Counterexample):
            return first
        closed, bound = screen(budget)
        left = np.setdiff1d(np.flatnonzero(np.unpackbits(closed, count=count) == 0), likeliest)
        rest = self._bound(space.distinct(left), budget)
        screened = Evidence("intervals", bound, count - len(left) - 1)
        return rest if isinstance(rest, Counterexample) else _together([first, screened, rest])

    def _bound(self, starts: Array, budget: Budget) -> Evidence | Counterexample:
        screened = (self._top(self.setting.boxes(batch), budget) for batch in self._batches(starts))
        tops = np.concatenate([[], *screened])
        is_closed = tops < -self.slack
        parts = [Evidence("intervals", tops[is_closed].max(initial=-np.inf), int(is_closed.sum()))]
        batches = self._batches(starts[~is_closed][np.argsort(-tops[~is_closed], kind="stable")])
        for done, batch in enumerate(batches):
            found = self._rule_out(self.setting.boxes(batch), budget, len(batches) - done)
            if isinstance(found, Counterexample):
                return found
            parts.append(found)
        return _together(parts)

    def _top(self, boxes: Boxes, budget: Budget) -> Array:
        return self.side * intervals(self.setting.cone, boxes.ends, budget)[self.side > 0][:, self.place]

    def _batches(self, rows: Array) -> list[Array]:
        size = np.clip(BATCH_VALUES // max(self.setting.cone.sizes.values()), 1, MOST_BOXES)
        return np.array_split(rows, -(-len(rows) // size)) if len(rows) else []

    def _rule_out(self, boxes: Boxes, budget: Budget, copies: float) -> Evidence | Counterexample:
        """Depth first. `copies` is how many batches like one are still to come, which foretells a hopeless search."""
        waiting: list[tuple[Boxes, Known | None, float]] = [(boxes, None, copies)]
        parts = []
        while waiting:
            (boxes, known, copies), before = waiting.pop(), budget.left
            bounds = Bounds(self.setting.cone, boxes.ends, budget, known)
            level = -self.slack if known is None else min(-self.slack, SHARE * self.highest)
            method: Method = "linear bounds" if known is None else "splitting"
            plane = bounds.above(self.tensor, np.arange(len(boxes)), self.place, self.side)
            top = np.fmin(
                plane.highest(*boxes.ends), self.side * bounds.u(self.layer)[self.side > 0][:, self.place]
            )
            rows = np.flatnonzero(~(top < level))
            parts.append(Evidence(method, top[top < level].max(initial=-np.inf), len(boxes) - len(rows)))
            if not len(rows):
                continue
            corners = np.where(plane.slope > 0, boxes.high, boxes.low)[rows]
            if crossed := self._crossing(corners, boxes.start[rows]):
                return crossed
            budget.require((before - budget.left) * (copies - 1))
            level = min(-self.slack, SHARE * self.highest)
            parts.append(Evidence("splitting", level, 0))
            if self.setting.can_split:
                halves, parents = self._halves(boxes, rows, plane, level)
                groups = self._batches(np.random.default_rng(0).permutation(len(halves)))
                waiting += [
                    (halves[g], bounds.known(parents[g]), copies * n) for n, g in enumerate(groups, 1)
                ]
                continue
            is_large = sum(self.setting.cone.sizes.values()) > LARGE_MILP
            with budget.share(LARGE_MILP_SHARE if is_large else 1) as share:
                for done, row in enumerate(rows[np.argsort(-top[rows], kind="stable")], 1):
                    before, found = share.left, self._solve(bounds, boxes, row, top[row], level, share)
                    if isinstance(found, Counterexample):
                        return found
                    parts.append(found)
                    if (before - share.left) * (len(rows) - done) / 2 > budget.left + share.left:
                        raise GaveUp
        return _together(parts)

    def _solve(
        self, bounds: Bounds, boxes: Boxes, row: int, top: float, level: float, budget: Budget
    ) -> Evidence | Counterexample:
        """The further the bound `top` overshoots the highest value known, the more branches it takes to undo."""
        write = partial(neuron_milp, layer=self.layer, neuron=self.neuron, side=self.side, level=level)
        found = self.setting.solve(bounds, row, write, budget, 2 + 4 * top / max(-self.highest, self.slack))
        if isinstance(found, Evidence):
            return found
        if crossed := self._crossing(found, boxes.start[[row]]):
            return crossed
        raise GaveUp

    def _crossing(self, points: Array, starts: Array) -> Counterexample | None:
        """Gives up on a point so near zero that rounding decides its sign."""
        points = self.setting.space.rounded(points)
        value = self.side * self.setting.cone.network.run(points, [self.layer])[self.layer][:, self.place]
        self.highest = max(self.highest, value.max())
        if (crossed := value > self.slack).any():
            return Counterexample(points[crossed], starts[crossed])
        if not value.max() < -self.slack:
            raise GaveUp
        return None

    def _halves(self, boxes: Boxes, rows: Array, plane: Plane, level: float) -> tuple[Boxes, Array]:
        """The open boxes, cut down to where the plane reaches the level, then halved; and each half's row."""
        space, cone, slope = self.setting.space, self.setting.cone, plane.slope[rows]
        with np.errstate(divide="ignore", invalid="ignore"):
            keep = (plane.highest(*boxes.ends)[rows, None] - level) / np.abs(slope) * (1 + 1e-9)
        low = np.fmax(boxes.low[rows], boxes.high[rows] - np.where(slope > 0, keep, np.inf))
        high = np.fmin(boxes.high[rows], boxes.low[rows] + np.where(slope < 0, keep, np.inf))
        boxes = space.shrunk(Boxes(low, high, boxes.start[rows]))

        # Each activation's loss is blamed on the inputs that move it across the box.
        width = boxes.high - boxes.low
        moves = np.eye(width.shape[1]) * width[:, None] / 2
        faces = (boxes.low + boxes.high)[:, None] / 2 + np.array([moves, -moves])
        tensors = cone.network.forward(faces.reshape(-1, width.shape[1]), [self.layer]).tensors
        blame = 1e-30 * width
        for tensor, loss in plane.losses.items():
            swing = np.abs(np.subtract(*tensors[tensor].reshape(2, *width.shape, -1)))
            blame += np.vecdot(swing, (np.sqrt(np.abs(loss[rows])) / (swing.sum(axis=1) + 1e-300))[:, None])
        halves = space.halves(boxes, blame.argmax(axis=1))
        return halves[halves.is_real], np.tile(rows, 2)[halves.is_real]


def _together(parts: list[Evidence]) -> Evidence:
    """The MILP that is kept is the one with the most branches."""
    hardest = max(parts, key=lambda part: (LADDER.index(part.method), part.cases))
    bound = max(part.bound for part in parts if part.bound is not None)
    return hardest._replace(bound=float(bound), cases=sum(part.cases for part in parts))
