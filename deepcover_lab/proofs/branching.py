"""Solves a MILP by branching over GLPK's simplex.

GLPK's own branching can be limited only by the clock, cannot be cancelled, and must be taken at its word. Here
work is counted, and a branch is closed only by a certificate (Farkas's lemma) that NumPy has checked.
"""

import numpy as np

from deepcover_lab.lp.arrays import Solved, SparseLp
from deepcover_lab.lp.glpk import ITERATION_LIMIT, Relaxation
from deepcover_lab.network.arrays import Array
from deepcover_lab.proofs.budget import CALL, Budget, GaveUp

WHOLE = 1e-7  # this near a whole number counts as one
ROUNDING = 1e-10  # of the size of a certificate's terms; double precision stays far below it


def branch(lp: SparseLp, budget: Budget) -> Array | int:
    """A solution, or else the number of branches that were shown to have none."""
    iteration, sizes = 2 * lp.matrix.nnz + 30 * len(lp.least), abs(lp.matrix) @ np.maximum(-lp.low, lp.high)
    waiting, closed, uses = [(lp.low, lp.high)], 0, abs(lp.matrix[:, lp.whole])
    with Relaxation(lp) as glpk:
        while waiting:
            low, high = waiting.pop()
            budget.spend(40 * CALL + 15 * iteration)
            solved = glpk.solve(low, high, int(min(budget.left / iteration, ITERATION_LIMIT)))
            budget.spend(iteration * glpk.iterations)
            if solved is not Solved.OPTIMAL:
                rays = [glpk.ray()] if solved is Solved.INFEASIBLE else []
                if not any(refutes(sign * ray, lp, low, high, sizes) for ray in rays for sign in (1, -1)):
                    raise GaveUp
                closed += 1
                continue
            values = np.clip(glpk.values(), low, high)
            gaps = np.abs(values - np.rint(values))[lp.whole]
            if not (gaps > WHOLE).any():
                return values
            harm = np.abs(glpk.prices()) @ uses + 1e-9  # how much the objective leans on each
            place = lp.whole[(gaps * harm * (gaps > WHOLE)).argmax()]
            below, above = high.copy(), low.copy()
            below[place], above[place] = np.floor(values[place]), np.ceil(values[place])
            waiting += [(low, below), (above, high)][:: 1 if values[place] % 1 > 0.5 else -1]
    return closed


def refutes(weights: Array, lp: SparseLp, low: Array, high: Array, sizes: Array) -> bool:
    """Is this sum of the rows larger, wherever the variables lie, than the rows' limits let it be?"""
    limits = np.where(weights > 0, lp.most, lp.least)
    weights, limits = np.where(np.isinf(limits), 0, [weights, limits])
    slope, size = weights @ lp.matrix, np.abs(weights) @ (sizes + np.abs(limits))
    return bool(np.minimum(slope * low, slope * high).sum() - weights @ limits > ROUNDING * size)
