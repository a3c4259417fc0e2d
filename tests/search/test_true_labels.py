import networks
import numpy as np
import pytest

import deepcover_lab as dc

ADVERSARIAL = {"goal": "adversarial", "progress": False, "workers": 1}
MODEL, X = networks.dense(2, (6,)), networks.normal(2, 300, (6,))


def rule(x):
    return np.asarray(MODEL(np.asarray(x, "float32"))).argmax(axis=1)


def test_in_a_table_a_changed_label_is_not_known_to_be_wrong():
    suite = dc.generate(dc.Subject(MODEL, X, rule(X)), **ADVERSARIAL)
    changed = [witness for witness in suite.witnesses if witness.adversarial]
    assert len(changed) > 30
    assert {(w.truth[1], w.is_error, "adversarial" in repr(w)) for w in changed} == {(None, False, False)}


def test_a_label_that_the_oracle_calls_right_is_not_adversarial():
    suite = dc.generate(dc.Subject(MODEL, X, rule(X), oracle=rule), **ADVERSARIAL)
    assert sum(witness.labels[0] != witness.labels[1] for witness in suite.witnesses) > 30
    assert all(witness.truth == witness.labels and not witness.adversarial for witness in suite.witnesses)


def test_an_oracle_finds_the_errors_of_a_model_that_is_a_little_off():
    def shifted(x):
        return rule(np.asarray(x) + 0.03)

    suite = dc.generate(dc.Subject(MODEL, X, shifted(X), oracle=shifted), **ADVERSARIAL)
    truths = shifted([witness.x2 for witness in suite.witnesses]).tolist()
    assert [witness.truth[1] for witness in suite.witnesses] == truths
    errors = [witness for witness in suite.witnesses if witness.is_error]
    assert errors and all(witness.labels[1] != witness.truth[1] for witness in errors)


@pytest.mark.parametrize("y", [None, rule(X)], ids=["unlabelled", "labelled"])
def test_two_rightly_labelled_inputs_of_the_data_are_never_adversarial(y):
    witnesses = dc.measure(dc.Subject(MODEL, X, y)).witnesses
    assert any(witness.labels[0] != witness.labels[1] for witness in witnesses)
    assert not any(witness.adversarial for witness in witnesses)


def test_in_a_picture_nearness_vouches_for_the_label():
    witness = dc.cover(dc.example("mnist"), "SS", ("hidden1", 3), ("hidden2", 7), goal="adversarial")
    assert witness.is_error and witness.truth == (witness.labels[0],) * 2
