import itertools

import numpy as np
import pytest
from scipy import sparse

from deepcover_lab.lp.arrays import Solved, SparseLp
from deepcover_lab.lp.glpk import Relaxation
from deepcover_lab.proofs.branching import branch
from deepcover_lab.proofs.budget import Budget, GaveUp


def subset_sum(weights, total):
    """Do some of the weights add up to the total?"""
    zeros, matrix = np.zeros(len(weights)), sparse.csr_array(np.array([weights], float))
    return SparseLp(
        matrix, np.array([total]), np.array([total]), zeros, zeros + 1, zeros, np.arange(len(weights))
    )


def test_branching_agrees_with_trying_every_choice():
    weights = [3, 5, 11, 17, 29]
    sums = {np.dot(weights, choice) for choice in itertools.product([0, 1], repeat=5)}
    for total in range(40):
        found = branch(subset_sum(weights, float(total)), Budget(1e9))
        assert found @ weights == pytest.approx(total) if total in sums else isinstance(found, int)


@pytest.mark.parametrize("budget", [Budget(1e6), Budget(1e12, cancelled=lambda: True)])
def test_a_solver_that_is_stopped_proves_nothing(budget):
    with pytest.raises(GaveUp):
        branch(subset_sum([2] * 9, 9.0), budget)


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e15])
def test_a_number_that_glpk_cannot_take_proves_nothing(bad):
    with pytest.raises(GaveUp):
        branch(subset_sum([2, bad], 1.0), Budget(1e9))


def test_glpk_is_not_taken_at_its_word(monkeypatch):
    monkeypatch.setattr(Relaxation, "solve", lambda *_: Solved.INFEASIBLE)
    monkeypatch.setattr(Relaxation, "ray", lambda _: np.ones(1))
    with pytest.raises(GaveUp):
        branch(subset_sum([2, 3], 5.0), Budget(1e9))


def test_a_solution_that_rests_on_a_weight_too_small_for_glpk_is_not_denied():
    lp = subset_sum([1e-12, 1], 1.5)
    lp.high[0] = 1e12
    with pytest.raises(GaveUp):
        branch(lp, Budget(1e9))
