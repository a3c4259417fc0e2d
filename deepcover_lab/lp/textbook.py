"""The paper's LP: a variable and an equation for every neuron, and the smallest L-infinity distance.

It is kept for teaching, as an oracle for the reduced LP, and as the benchmarks' baseline.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from deepcover_lab.lp.region import Region
from deepcover_lab.network.arrays import Array
from deepcover_lab.network.graph import Node
from deepcover_lab.network.ops import Activation, MaxPool


@dataclass(frozen=True, eq=False)
class TextbookLp:
    """Minimise the last variable, with `equations @ z == 0` and `inequalities @ z <= limits`."""

    equations: sparse.csr_array
    inequalities: sparse.csr_array
    limits: Array
    bounds: Array  # (variables, 2)

    @property
    def variables(self) -> int:
        return len(self.bounds)

    @property
    def constraints(self) -> int:
        return self.equations.shape[0] + self.inequalities.shape[0]

    def solve(self, time_limit: float = 600) -> float | None:
        """The smallest distance in levels, by SciPy's HiGHS; None if the LP is infeasible."""
        objective = np.append(np.zeros(self.variables - 1), 1.0)
        zeros, options = np.zeros(self.equations.shape[0]), {"time_limit": time_limit}
        result = linprog(
            objective, self.inequalities, self.limits, self.equations, zeros, self.bounds, options=options
        )
        return float(result.fun) if result.success else None


def textbook(region: Region, low: Array, high: Array) -> TextbookLp:
    """For the region's own view, with the step in [low, high]. An activation's v needs no variable."""
    network, view, inputs = region.network, region.views[0], len(low)
    seed = network.forward(region.origin[None], view.bounds, pattern=view.pattern)
    numbers = network.before(view.bounds)
    sizes = {n: seed.tensors[n].shape[1] for n in numbers if not isinstance(network.nodes[n].op, Activation)}
    firsts = dict(zip(sizes, np.cumsum([inputs, *sizes.values()])))
    total = inputs + sum(sizes.values()) + 1
    step = sparse.eye_array(inputs, total)
    distance = sparse.eye_array(1, total, k=total - 1).tocsr()[[0] * inputs]

    # Each tensor, as its value at the seed plus a matrix of the variables, which hold the changes from there.
    tensors = {0: sparse.diags_array(region.gain) @ step}
    equations, inequalities = [sparse.csr_array((0, total))], [step - distance, -step - distance]
    bounds = np.full((total, 2), [-np.inf, np.inf])
    bounds[:inputs] = np.column_stack([low, high])
    limits = [np.zeros(2 * inputs)]
    for number in numbers:
        node, piece, size = network.nodes[number], view.pattern[number], seed.tensors[number].shape[1]
        feed = tensors[node.inputs[0]].tocsr()
        if isinstance(node.op, Activation):
            tensors[number] = sparse.diags_array(node.op.pull(np.ones((1, size)), piece)[0][0]) @ feed
            continue
        tensors[number] = sparse.eye_array(size, total, k=firsts[number], format="csr")
        if isinstance(node.op, MaxPool) and piece is not None:
            window, tap = np.nonzero(node.op.rivals < feed.shape[0])
            rivals, values = node.op.rivals[window, tap], seed.tensors[node.inputs[0]][0]
            inequalities.append(feed[rivals] - tensors[number][window])
            limits.append(seed.tensors[number][0, window] - values[rivals])
            equations.append(tensors[number] - feed[piece[0]])
        else:
            equations.append(
                tensors[number] - sum(m @ tensors[t] for m, t in zip(_matrices(node, size), node.inputs))
            )
    for name, wanted in region.layer_bounds.items():
        u, change = seed.u(name)[0], tensors[network.layers[name].u].tocsr()
        for sign, limit in ((-1, wanted.low), (1, wanted.high)):
            rows = np.flatnonzero(np.isfinite(limit))
            room = sign * (limit - u)[rows]
            margin = np.where(
                wanted.targets[rows] | (room < 0), wanted.margin[rows], np.minimum(wanted.margin[rows], room)
            )
            inequalities.append(sign * change[rows])
            limits.append(room - margin)
    return TextbookLp(
        sparse.vstack(equations, "csr"), sparse.vstack(inequalities, "csr"), np.concatenate(limits), bounds
    )


@lru_cache(maxsize=32)
def _matrices(node: Node, size: int) -> list[sparse.csr_array]:
    """A linear operation's matrix for each input, pulled back a few rows at a time."""
    units = (np.eye(min(256, size - row), size, row) for row in range(0, size, 256))
    blocks = [[sparse.csr_array(part) for part in node.op.pull(unit, None)] for unit in units]
    return [sparse.vstack(parts, "csr") for parts in zip(*blocks)]
