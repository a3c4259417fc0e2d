import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pyomo.environ as pyo
import pytest
from networks import convolutional, dense, normal, residual

import deepcover_lab as dc
from deepcover_lab.lp.arrays import Columns, Rows, Solved
from deepcover_lab.lp.glpk import Glpk
from deepcover_lab.lp.reduced import solve
from deepcover_lab.lp.solvers import solver_named
from deepcover_lab.lp.textbook import textbook


@pytest.fixture
def glpsol(missing):
    return shutil.which("glpsol") or missing("needs glpsol on PATH (Debian: glpk-utils)")


@pytest.fixture(scope="module", params=["continuous", "grid"])
def witness(request):
    x = normal(0, 50, (8, 8, 1))
    x = x if request.param == "continuous" else np.rint(40 * x)
    subject = dc.Subject(convolutional(1), x, scale=1 / x.std())
    return dc.cover(subject, "SS", ("c1", 4), ("c2", 1), method="lp", radius=0.3, goal="closest")


@pytest.mark.parametrize("make", [dense, convolutional, residual])
def test_reduced_and_textbook_lps_reach_the_same_optimum(make):
    model, rng, compared = make(1), np.random.default_rng(0), 0
    subject = dc.Subject(model, np.clip(normal(0, 6, model.inputs[0].shape[1:]), -1.2, 1.2))
    for number in range(16):
        source, target = subject.adjacent[number % len(subject.adjacent)]
        wiring = subject.wiring(source, target)
        [condition], [decision] = wiring.pairs(rng.integers(wiring.total, size=1))
        name = ["SS", "SV", "VS", "VV"][number // 4]
        found = dc.cover(
            subject, name, (source, condition), (target, decision), goal="closest", method="lp", radius=0.5
        )
        if found:
            expected = textbook(found.lp.region, found.lp.form.low, found.lp.form.high).solve()
            assert 1 / found.lp.optimum == pytest.approx(expected, rel=1e-4)
            assert 255 * found.distance == pytest.approx(expected, rel=1e-3)
            compared += 1
    assert compared >= 8


@pytest.mark.parametrize("name", ["direct", "highs", "glpsol"])
def test_every_route_reaches_the_same_optimum(witness, name, glpsol):
    again = solve(witness.lp.region, witness.lp.form, Glpk if name == "direct" else solver_named(name))
    assert again.optimum == pytest.approx(witness.lp.optimum, rel=1e-5)


@pytest.mark.parametrize("name", ["highs", "glpsol"])
def test_cover_uses_the_named_solver(witness, name, glpsol):
    pair = witness.subject, "SS", witness.condition, witness.decision
    assert dc.cover(*pair, solver=name, radius=0.3, goal="closest").lp.solver == name


def test_the_model_handed_out_holds_every_row_by_name(witness):
    model = witness.lp.model()
    assert len(model.row) >= witness.lp.constraints > len(witness.lp.entered)
    assert set(witness.lp.tight) <= set(model.row) and any(name.startswith("c1[4] is") for name in model.row)
    pyo.SolverFactory("highs").solve(model)
    assert pyo.value(model.objective) == pytest.approx(witness.lp.optimum, rel=1e-5)


def test_glpsol_solves_the_lp_file_to_the_same_optimum(witness, glpsol, tmp_path):
    witness.lp.write(tmp_path / "pair.lp")
    subprocess.run(
        [glpsol, "--lp", "pair.lp", "-o", "solution"], cwd=tmp_path, check=True, capture_output=True
    )
    optimum = re.search(r"Objective: .* = (\S+)", (tmp_path / "solution").read_text())[1]
    assert float(optimum) == pytest.approx(witness.lp.optimum, rel=1e-5)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 1e300, None])
@pytest.mark.parametrize("place", range(5))
def test_glpk_is_never_given_a_bad_number(place, bad):
    arrays = [np.zeros(2), np.ones(2), np.ones(2), np.ones((1, 2)), np.ones(1)]
    if bad is not None:
        arrays[place].flat[0] = bad
    with Glpk(Columns({}, *arrays[:3])) as solver:
        solver.add(Rows(["row"], *arrays[3:]))
        assert solver.solve() is (Solved.OPTIMAL if bad is None else Solved.MALFORMED)


def test_glpk_is_never_given_crossed_bounds():
    with Glpk(Columns({}, np.ones(1), np.zeros(1), np.ones(1))) as solver:
        assert solver.solve() is Solved.MALFORMED


def test_another_solver_on_a_thread_leaves_the_streams_alone(monkeypatch):
    class Watched(type(sys)):
        def __setattr__(self, name, value):
            swapped.append(name)
            super().__setattr__(name, value)

    subject, swapped = dc.Subject(dense(0), normal(0, 100, [12])), []
    call = partial(dc.cover, subject, "SS", ("h1", 0), ("h2", 1), method="lp", goal="closest", solver="highs")
    expected = call()
    monkeypatch.setattr(sys, "__class__", Watched)
    with ThreadPoolExecutor(1) as thread:
        found = thread.submit(call).result()
    assert found.lp.solver == "highs" and found.distance == pytest.approx(expected.distance)
    assert not {"stdout", "stderr"} & set(swapped)
    call()
    assert "stdout" in swapped  # as Pyomo does, and as is safe on the main thread
