import json

import numpy as np
import pandas as pd
import pytest
from networks import dense, normal

import deepcover_lab as dc
from deepcover_lab.inputs.label_forms import LabelForm
from deepcover_lab.inputs.labels import NO_LABEL

NAMES = np.array(["apple", "fig", "pear"])


@pytest.fixture(scope="module")
def table():
    model, x = dense(0), normal(0, 60, [12])
    model.layers[-1].bias.assign_sub(model.predict_on_batch(x).mean(axis=0))
    return model, x, model.predict_on_batch(x).argmax(axis=1)


def test_only_an_equal_labelled_row_vouches_for_a_label(table):
    model, x, y = table
    x, y = np.vstack([x, x[:1]]), np.append(y, (y[0] + 1) % 3)
    x[1, 0] = 0
    asked = np.stack([x[5], np.where(x[1] == 0, -0.0, x[1]), np.nextafter(x[5], 9), x[0]]).astype(float)
    assert dc.Subject(model, x, y).known_labels(asked).tolist() == [y[5], y[1], NO_LABEL, NO_LABEL]
    assert (dc.Subject(model, x).known_labels(x) == NO_LABEL).all()


FORMS = {
    "numbers": (lambda y: y, {}, ("0", "1", "2")),
    "from one": (lambda y: y[:, None] + 1.0, {"first_label": 1}, ("1", "2", "3")),
    "one-hot": (lambda y: np.eye(3, dtype="f4")[y], {}, ("0", "1", "2")),
    "names": (lambda y: NAMES[y], {}, tuple(NAMES)),
}


@pytest.mark.parametrize(("written", "options", "names"), FORMS.values(), ids=FORMS)
def test_labels_are_read_shown_and_given_back_as_the_user_writes_them(table, written, options, names):
    model, x, y = table

    def oracle(inputs):
        return written(model.predict_on_batch(inputs).argmax(axis=1))

    for labels in written(y), None:
        subject = dc.Subject(model, x, labels, oracle=oracle, **options)
        assert subject.class_names == names and subject.accuracy == 1
        assert np.array_equal(subject.known_labels(-x), model.predict_on_batch(-x).argmax(axis=1))
        back = LabelForm(*json.loads(json.dumps(subject.label_form))).of(y)
        assert np.array_equal(back, written(y)) and back.dtype == written(y).dtype


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"oracle": lambda x: 1}, "a label for each input"),
        ({"oracle": lambda x: np.full(len(x), 7)}, "oracle= gave labels that cannot be read"),
        ({"oracle": lambda x: np.arange(len(x)) % 3}, "agrees with only"),
        ({"oracle": "rule.py"}, "must be a function"),
        ({"oracle": lambda x: x[:, 0], "head": "regression"}, "regressor"),
    ],
)
def test_an_oracle_that_cannot_be_right_is_refused_at_once(table, options, message):
    with pytest.raises(dc.InputError, match=message):
        dc.Subject(*table, **options)


@pytest.mark.parametrize(
    ("odd", "options", "message"),
    [
        ("Fig ", {}, "t.csv, line 12: the label 'Fig' is unlike"),
        ("plum", {"class_names": NAMES}, "t.csv, line 12: the label 'plum' is not among"),
        ("?", {}, r"line 12: the label '\?'"),
        (9, {}, "line 12 has 9"),
        (0.5, {}, "line 12: the label 0.5"),
    ],
)
def test_an_odd_label_is_named_with_its_line(table, tmp_path, odd, options, message):
    model, x, y = table
    labels = (NAMES[y] if str(odd)[0].isalpha() else y).tolist()
    labels[10] = odd
    pd.DataFrame(x).add_prefix("c").assign(label=labels).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(dc.InputError, match=message):
        dc.Subject(model, tmp_path / "t.csv", **options)


def test_the_lowest_output_can_be_the_label(table):
    model, x, _ = table
    subject = dc.Subject(model, x, model.predict_on_batch(x).argmin(axis=1), head="lowest")
    witnesses = dc.generate(subject, goal="adversarial", sample=10, radius=0.3, workers=1).witnesses
    lowest = model.predict_on_batch(np.array([w.x2 for w in witnesses])).argmin(axis=1)
    assert subject.accuracy == 1 and [w.labels[1] for w in witnesses] == lowest.tolist()
    assert np.mean([w.adversarial for w in witnesses]) > 0.5
