import shutil
import subprocess

import keras
import networks
import numpy as np
import oracle
import pytest

import deepcover_lab as dc
from deepcover_lab.proofs import screening
from deepcover_lab.proofs.settling import dead_neurons
from deepcover_lab.results import Obstacle, Remedy, gaps_by_cause

# The inputs run from -1 to 1, and the data stays within 0.5 of the middle.
WEIGHTS = {
    "free": ([1, 0], 0),
    "dead": ([1, 1], -2.4),
    "only in a corner": ([1, 1], -1.8),
    "only just": ([0, 1], -0.65),
    "twin": ([1, -1], 0.1),
    "twin, doubled": ([2, -2], 0.2),
}
FREE, DEAD, CORNER, ONLY_JUST, TWIN, _ = range(6)


@pytest.fixture(scope="module")
def subject():
    """out[0] follows the free neuron, out[1] turns far from where that one does, and out[2] stays near 10."""
    model = networks.dense(0, (2,), (6,))
    weights, biases = map(np.array, zip(*WEIGHTS.values()))
    model.get_layer("h1").set_weights([weights.T, biases])
    kernel = np.zeros((6, 3))
    kernel[FREE], kernel[ONLY_JUST, 0] = 1, 1
    model.get_layer("out").set_weights([kernel, np.array([-0.02, -0.62, 10])])
    x = np.array([(a, b) for a in np.linspace(-0.5, 0.5, 5) for b in (-0.5, 0, 0.5)], "float32")
    return dc.Subject(model, x, value_range=(-1, 1), resolution=0)


def cover(subject, condition, decision=0, criterion="SS", **options):
    return dc.cover(subject, criterion, ("h1", condition), ("out", decision), **options)


def test_a_dead_neuron_is_uncoverable_everywhere_with_its_bound(subject):
    result = cover(subject, DEAD)
    assert not result and isinstance(result, dc.Uncoverable) and isinstance(result, dc.NotFound)
    assert (result.scope, result.method) == ("everywhere", "intervals")
    assert result.reason == "h1[1] is never positive for any legal input: u is at most -0.399."


def test_a_proof_near_the_data_ends_where_the_radius_reaches_the_corner(subject):
    result = cover(subject, CORNER)
    assert result.scope == "near the data" and result.proof.bound == pytest.approx(-0.4, abs=1e-3)
    assert result.holds_within(0.05) and not result.holds_within(0.25)
    assert "never positive" not in getattr(cover(subject, CORNER, radius=0.25), "reason", "")


def test_a_neuron_that_is_stuck_only_on_the_data_is_covered(subject):
    oracle.check(subject.model, [cover(subject, ONLY_JUST)])


def test_each_cause_is_named(subject):
    assert "h1[5] has the same weights" in cover(subject, TWIN).reason
    assert not isinstance(cover(subject, TWIN, criterion=dc.SS(omega=0.5)), dc.Uncoverable)
    assert cover(subject, FREE, 1).proof.claim == "not together"
    assert "out[2] never grows or shrinks at least 2 times" in cover(subject, FREE, 2, "SV").reason
    assert "u changes at most 1.11 times" in cover(subject, FREE, 2, "SV").reason


def test_gaps_are_grouped_by_cause_with_the_largest_first(subject):
    gaps = gaps_by_cause([cover(subject, CORNER), cover(subject, DEAD, 0), cover(subject, DEAD, 1)])
    assert [len(gap.results) for gap in gaps] == [2, 1]
    assert str(gaps[0]).startswith("2 uncoverable: h1[1] is never positive")


def test_where_no_value_can_move_that_is_the_reason_given(subject):
    coarse = dc.Subject(subject.model, subject.x, value_range=(-1, 1), resolution=0.25)
    assert cover(coarse, CORNER).obstacle is Obstacle.IMMOVABLE


def test_no_effort_means_no_proof_and_advises_some(subject):
    result = cover(subject, DEAD, effort=0)
    assert type(result) is dc.NotFound and Remedy.EFFORT in result.remedies


@pytest.mark.parametrize("effort", [-1, np.nan, np.inf, "high", True, None])
def test_a_bad_effort_is_refused(subject, effort):
    with pytest.raises(dc.InputError, match="effort"):
        cover(subject, DEAD, effort=effort)


def test_a_cancelled_proof_shows_nothing_and_is_not_remembered(subject):
    assert cover(subject, DEAD, effort=2, cancelled=lambda: True).obstacle is Obstacle.STOPPED
    assert cover(subject, DEAD, effort=2).scope == "everywhere"


def test_dead_neurons_are_only_those_that_are_proven(subject):
    assert {n: proof.scope for n, proof in dead_neurons(subject, "h1").items()} == {
        DEAD: "everywhere",
        CORNER: "near the data",
    }


def test_a_value_that_only_rounding_keeps_from_zero_is_not_proven():
    model = networks.dense(0, (2,), (2,))
    model.get_layer("h1").set_weights([np.array([[1, 1], [1, -1]]), np.array([-2 - 3e-7, 0])])
    subject = dc.Subject(model, np.array([[0.95, 0.95], [0.2, -0.7]], "float32"), value_range=(-1, 1))
    assert dead_neurons(subject, "h1") == {}


def test_a_model_that_is_not_piecewise_linear_gets_no_proof():
    model = networks.dense(0, (2,), (2,), activation="tanh")
    model.get_layer("out").set_weights([np.zeros((2, 3)), np.full(3, -5)])
    result = cover(dc.Subject(model, networks.normal(0, 9, (2,))), 0)
    assert type(result) is dc.NotFound and Remedy.EFFORT not in result.remedies


def test_glpsol_finds_no_solution_to_a_saved_milp(tmp_path, missing):
    # relu(s) + relu(-s) - relu(s + 0.1) - relu(-s + 0.1) is at most -0.1, which lines alone cannot show.
    model = keras.Sequential(
        [keras.Input((12,)), keras.layers.Dense(4, "relu", name="h1"), keras.layers.Dense(1, name="out")]
    )
    kernel = np.outer(np.ones(12), [1, -1, 1, -1])
    model.set_weights([kernel, np.array([0, 0, 0.1, 0.1]), np.array([[1], [1], [-1], [-1]]), np.zeros(1)])
    result = cover(dc.Subject(model, networks.normal(0, 20, (12,)), head="regression"), 0)
    assert (result.scope, result.method, result.milp.binaries) == ("everywhere", "MILP", 4)
    assert "reaches" in result.milp.text()
    result.milp.write(tmp_path / "proof.lp")
    shutil.which("glpsol") or missing("needs glpsol")
    printed = subprocess.run(["glpsol", "--lp", tmp_path / "proof.lp"], capture_output=True, text=True).stdout
    assert "NO INTEGER FEASIBLE SOLUTION" in printed


def test_a_layer_screened_at_once_gives_the_proofs_of_its_neurons_screened_alone(prover_of, monkeypatch):
    model, x = networks.convolutional(1), networks.normal(1, 37, (8, 8, 1)) / 20 + 1
    subject, proofs = dc.Subject(model, x, value_range=(-3, 3), resolution=0), []
    starts = subject.profile.starts
    stuck = [(layer, int(n)) for layer in subject.layers for n in np.flatnonzero(starts.unseen(layer))[::3]]
    for patience in (0, np.inf):
        monkeypatch.setattr(screening, "PATIENCE", patience)
        prover = prover_of(subject, 0.002, effort=0.01)
        proofs.append([getattr(prover.stuck(*neuron, starts), "proof", None) for neuron in stuck])
    near = [(one, other) for one, other in zip(*proofs) if one and one.scope == "near the data"]
    assert len(near) > 10 and [*map(bool, proofs[0])] == [*map(bool, proofs[1])]
    for one, other in near:
        assert (one.cases, one.bound) == (other.cases, pytest.approx(other.bound))
