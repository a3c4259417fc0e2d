import numpy as np
import pytest
from networks import convolutional, dense, normal, residual

import deepcover_lab as dc


@pytest.fixture(scope="module")
def subject():
    return dc.Subject(convolutional(1), normal(0, 300, (8, 8, 1)))


@pytest.fixture(scope="module")
def suite(subject):
    return dc.generate(subject, dc.SS(omega=0.2), goal="sensitive", sample=15)


def test_a_mutant_is_caught_just_when_keras_gives_it_a_wrong_label(subject, suite):
    before = subject.model.get_weights()
    score = dc.mutation_score(subject, suite, 48)
    x, y = suite.training_data()
    is_right = np.array(subject.model(x)).argmax(axis=1) == y
    copy, paths = convolutional(1), list(subject.runner.model.weights)
    for mutant in score.mutants:
        faulty = [values.copy() for values in before]
        for path, index, values in mutant.edits:
            faulty[paths.index(path)][index] = values
        copy.set_weights(faulty)
        is_caught = (np.array(copy(x)).argmax(axis=1) != y)[is_right].any()
        assert is_caught == (mutant not in score.survivors), mutant
        changed = sum(np.count_nonzero(new != old) for new, old in zip(faulty, before))
        per_channel = {"c1": 3 * 3 + 1, "c2": 2 * 2 * 3 + 1}.get(mutant.layer, 0)
        sizes = {"weights disturbed": 5, "sign flipped": 1, "neuron cut": per_channel}
        assert changed == sizes.get(mutant.kind, 2 * per_channel) > 0
    assert score.inputs == score.plain_inputs == is_right.sum() and 0 < len(score.survivors) < 48
    assert score.by_kind().mutants.tolist() == [12] * 4 and set(score.by_layer().index) == set(subject.layers)
    assert score.by_kind().plain.mean() == pytest.approx(score.plain)
    assert all(map(np.array_equal, subject.model.get_weights(), before))


def test_a_sensitive_suite_catches_far_more_than_plain_inputs():
    subject = dc.example("mnist")
    score = dc.mutation_score(subject, dc.generate(subject, goal="sensitive", sample=30), 100)
    assert score.score > 0.8 and score.score > 1.5 * score.plain > 0


def test_a_swap_behind_batch_normalisation_swaps_the_neurons_values():
    x = normal(0, 30, (6, 6, 2))
    subject = dc.Subject(residual(0), x)
    mutants = dc.mutation_score(subject, dc.measure(subject, dc.SS(omega=1), sample=3), 40).mutants
    swap = next(mutant for mutant in mutants if (mutant.kind, mutant.layer) == ("neurons swapped", "r1"))
    models = subject.runner.model, swap.of(subject.runner.model)
    before, after = (model.run(x.reshape(30, -1), ["r1"])["r1"].reshape(-1, 3) for model in models)
    two = swap.edits[0].at[-1]
    np.testing.assert_allclose(after[:, two], before[:, two[::-1]], atol=1e-5)


def test_the_seed_fixes_the_mutants_and_a_stop_keeps_the_score_so_far(subject, suite):
    whole, shown = dc.mutation_score(subject, suite, 8, seed=1), []
    stopped = dc.mutation_score(
        subject, suite, 8, seed=1, progress=shown.append, cancelled=lambda: bool(shown)
    )
    assert whole.complete and not stopped.complete and "so far" in repr(stopped)
    assert [*map(repr, stopped.mutants)] == [repr(whole.mutants[0])]
    assert repr(dc.mutation_score(subject, suite, 8, seed=2).mutants) != repr(whole.mutants)
    assert dc.mutation_score(subject, suite, cancelled=lambda: True).by_kind().empty


def test_what_cannot_be_scored_is_refused(subject, suite):
    regressor = dc.Subject(dense(0, (4,), outputs=1), normal(0, 40, (4,)))
    for message, *arguments in [
        ("regressor", regressor, dc.measure(regressor)),
        ("another model", dc.Subject(convolutional(2), subject.x), suite),
        ("no input", subject, dc.compare(subject, "SS", 0, 0)),
        ("mutants must be", subject, suite, 0),
        ("Pass a suite", subject, subject.x),
    ]:
        with pytest.raises(dc.InputError, match=message):
            dc.mutation_score(*arguments)
