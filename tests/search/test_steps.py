"""The moves of gradient search, against a general solver and plain sums."""

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, minimize

from deepcover_lab.inputs.domain import Domain
from deepcover_lab.search.gradient.grid import Grid
from deepcover_lab.search.gradient.rows import Band, Row

ATTEMPTS, INPUTS = 40, 200
FAR = np.full((ATTEMPTS, INPUTS), 25, np.float32)
PIXELS = Domain(np.dtype("uint8"), *np.outer([0, 255, 1], np.ones(INPUTS)), np.zeros(INPUTS, bool), None)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def slopes(rng):
    return rng.normal(size=(ATTEMPTS, INPUTS)).astype(np.float32)


def test_a_row_joined_with_a_band_gives_the_shortest_move_that_meets_both(rng):
    own, low = slopes(rng), rng.normal(size=ATTEMPTS)
    row = Row(own, rng.random(ATTEMPTS))
    band = Band(
        slopes(rng) + own * rng.normal(size=(ATTEMPTS, 1)).astype("f"), low, low + rng.random(ATTEMPTS)
    )
    for number, move in enumerate(band.joined(row, -FAR, FAR).shortest(FAR)):
        both = np.array([row.slope[number], band.slope[number]], float)
        basis = np.linalg.qr(both.T)[0]  # the shortest move lies in the plane of the two
        limits = LinearConstraint(
            both @ basis, [row.need[number], band.low[number]], [np.inf, band.high[number]]
        )
        best = minimize(lambda z: 100 * z @ z, [0, 0], constraints=limits, tol=1e-12).x
        np.testing.assert_allclose(move, basis @ best, atol=1e-4)


@pytest.mark.parametrize("need", [0.3, 2, 30])
def test_a_move_that_would_round_to_nothing_gains_what_is_needed_by_whole_ticks(rng, need):
    row, start = Row(slopes(rng), np.full(ATTEMPTS, float(need))), np.zeros_like(FAR)
    low = -FAR * (rng.random(FAR.shape) < 0.5)
    step = row.shortest(row.ahead(low, FAR)) / 10
    assert not np.rint(step).any()
    Grid.of(PIXELS).meet(row, step, start, low, FAR)
    assert np.isin(step, [-1, 0, 1]).all() and (step >= low).all()
    np.testing.assert_allclose((row.slope * step).sum(axis=1), need, rtol=0.26)


def test_a_rounded_move_lands_in_a_band_far_narrower_than_a_tick(rng):
    low, start = rng.uniform(0.2, 0.6, ATTEMPTS), np.zeros_like(FAR)
    band, step = Band(slopes(rng), low, low + 0.2), start.copy()
    Grid.of(PIXELS).land(band, step, start, -FAR, FAR)
    change = (band.slope * step).sum(axis=1)
    assert ((band.low <= change) & (change <= band.high)).all()
