import json

import keras
import numpy as np
import pandas as pd
import pytest
from keras import layers as L
from networks import normal, randomised

import deepcover_lab as dc
from deepcover_lab.inputs.layout import Layout, flatten

ROWS = 80
RNG = np.random.default_rng(0)
PAIR = [normal(0, ROWS, [5]), normal(1, ROWS, [5])]
FRAME = pd.DataFrame(
    {
        "town": RNG.integers(0, 6, ROWS),
        "age": RNG.integers(18, 80, ROWS).astype("f4"),
        "income": RNG.uniform(1, 9, ROWS).astype("f4"),
        "smoker": RNG.integers(0, 2, ROWS).astype("f4"),
    }
)
PEOPLE = {"facts": FRAME[["age", "income", "smoker"]].to_numpy(), "town": FRAME[["town"]].to_numpy()}
SCALE = {"facts": np.array([1 / 40, 1 / 4, 1], "f4")}


def ending(inputs, features):
    mixed = L.Dense(5, activation="relu", name="mixed")(L.Concatenate()(features))
    return randomised(keras.Model(inputs, L.Dense(3, name="out")(mixed)), 1)


@pytest.fixture(scope="module")
def twins():
    inputs, tower = (
        [keras.Input((5,), name=name) for name in ("left", "right")],
        L.Dense(4, activation="relu"),
    )
    return ending(inputs, [tower(x) for x in inputs])


@pytest.fixture(scope="module")
def embedded():
    town, facts = keras.Input((1,), name="town", dtype="int32"), keras.Input((3,), name="facts")
    joined = L.Concatenate()([L.Flatten()(L.Embedding(6, 2)(town)), facts])
    return ending({"town": town, "facts": facts}, [L.Dense(6, activation="relu", name="first")(joined)])


@pytest.fixture(scope="module")
def captioned():
    image, size = keras.Input((8, 8, 1), name="image"), keras.Input((2,), name="size")
    maps = L.Conv2D(2, 3, 3, activation="relu", name="maps")(image)
    x = [RNG.integers(0, 256, (ROWS, 8, 8, 1), "uint8"), RNG.uniform(1, 2, (ROWS, 2)).astype("f4")]
    return ending([image, size], [L.Flatten()(maps), size]), x


def batch(inputs):
    return keras.tree.map_structure(lambda *rows: np.stack(rows), *inputs)


def scaled(x):
    return x | {"facts": x["facts"] * SCALE["facts"]}


def check_last_layer(model, witnesses, prepare=lambda x: x):
    """Keras, given the witnesses as they are, shows the signs and the labels that they claim."""
    mixed = model.get_layer("mixed")
    probe = keras.Model(model.input, [mixed.input, model.output])
    runs = [probe.predict_on_batch(prepare(batch([getattr(w, x) for w in witnesses]))) for x in ("x1", "x2")]
    u = [{"mixed": fed @ mixed.kernel.numpy() + mixed.bias.numpy(), "out": out} for fed, out in runs]
    assert [w.labels for w in witnesses] == list(zip(*(out.argmax(axis=1) for _, out in runs)))
    for row, w in enumerate(witnesses):
        flips = {name: np.flatnonzero((u[0][name][row] >= 0) != (u[1][name][row] >= 0)) for name in u[0]}
        assert set(w.decision.neurons) <= set(flips[w.decision.layer])
        assert w.condition.layer != "mixed" or tuple(flips["mixed"]) == w.condition.neurons


def round_trip(subject, suite, path):
    suite.save(path)
    for loaded in dc.load_suite(path), dc.load_suite(path, subject):
        keras.tree.assert_same_structure(loaded.witnesses[0].x2, suite.witnesses[0].x2)
        for mine, saved in zip(*(keras.tree.flatten(s.inputs) for s in (suite, loaded)), strict=True):
            assert np.array_equal(mine, saved) and mine.dtype == saved.dtype
        assert loaded.replay(subject.model).holds.all()


def test_twin_towers_work_from_search_to_replay(twins, tmp_path):
    subject = dc.Subject(twins, PAIR, twins.predict_on_batch(PAIR).argmax(axis=1))
    suite = dc.generate(subject, workers=1, radius=0.3)
    assert suite.total == 2 * 4 * 5 + 5 * 3 and suite.coverage > 0.7 and subject.accuracy == 1
    assert np.array_equal(subject.predict(PAIR[::-1]), twins.predict_on_batch(PAIR[::-1]).argmax(axis=1))
    witness = suite.witnesses[0]
    assert type(witness.x2) is type(subject.x) is list and [x.shape for x in witness.x2] == [(5,), (5,)]
    check_last_layer(twins, suite.witnesses)
    assert (
        dc.trace(subject, witness).labels
        == dc.trace(subject, witness.x1, witness.x2).labels
        == witness.labels
    )
    again = dc.cover(subject, "SS", witness.condition, witness.decision, start=witness.x1, radius=0.3)
    assert np.array_equal(again.x1, witness.x1)
    assert dc.compare(subject, "SS", witness.x1, witness.x2).covered
    assert dc.measure(subject, dc.SV(dc.Boundary()), reference=[x[:9] for x in PAIR]).covered
    round_trip(subject, suite, tmp_path / "twins.npz")


def test_ids_keep_their_values_while_the_rest_of_a_table_is_searched(embedded, tmp_path):
    def oracle(x):
        return embedded.predict_on_batch(scaled(x)).argmax(axis=1)

    subject = dc.Subject(embedded, FRAME, scale=SCALE, oracle=oracle, valid=lambda x: x["facts"][:, 0] != 41)
    suite = dc.generate(subject, workers=1, radius=1)
    assert subject.columns == ("age", "income", "smoker", "town") and suite.coverage > 0.4
    check_last_layer(embedded, suite.witnesses, scaled)
    x2 = batch([w.x2 for w in suite.witnesses])
    assert np.array_equal(x2["town"], PEOPLE["town"][[w.start for w in suite.witnesses]])
    age, _, smoker = x2["facts"].T
    assert (age % 1 == 0).all() and 41 not in age and set(smoker) == {0, 1}
    assert (x2["town"].dtype, x2["facts"].dtype) == (np.int64, np.float32)
    x, y = suite.training_data()
    assert np.array_equal(embedded.predict_on_batch(x).argmax(axis=1), y)
    assert dc.trace(subject, suite.witnesses[0]).labels == suite.witnesses[0].labels
    round_trip(subject, suite, tmp_path / "people.npz")


def test_a_dict_a_list_a_table_and_an_npz_give_the_same_inputs(embedded, tmp_path):
    y = embedded.predict_on_batch(scaled(PEOPLE)).argmax(axis=1)
    np.savez(tmp_path / "people.npz", **PEOPLE, y=y)
    FRAME.assign(label=y).to_csv(tmp_path / "people.csv", index=False)
    by_name = {"facts": ["age", "income", "smoker"]}
    forms = [
        (PEOPLE, y, None),
        (list(PEOPLE.values()), y, None),
        ({"town": FRAME.town, "facts": FRAME[by_name["facts"]]}, y, None),
        (FRAME.assign(kind=y), "kind", None),
        (FRAME.iloc[:, ::-1], y, by_name),
        (tmp_path / "people.npz", None, None),
        (tmp_path / "people.csv", None, None),
    ]
    for x, labels, columns in forms:
        subject = dc.Subject(embedded, x, labels, scale=SCALE, columns=columns)
        assert np.allclose(subject.samples.flat, np.hstack(list(PEOPLE.values()))) and subject.accuracy == 1


def test_each_input_has_its_own_scale_range_and_type(captioned):
    model, x = captioned
    with pytest.raises(dc.InputError, match=r"(?s)raw pixels.*scale=\{'image': 0.0039"):
        dc.Subject(model, x)
    subject = dc.Subject(model, x, scale={"image": 1 / 255}, value_range=[None, (0, 3)], fixed={"size": [1]})
    assert [part.picture for part in subject.layout.parts] == [(8, 8), None]
    assert subject.domain.high[-3:].tolist() == [255, 3, 3] and subject.domain.immovable(0.1).tolist() == [65]
    witnesses = dc.generate(subject, workers=1, sample=6).witnesses
    assert [part.dtype for part in witnesses[0].x2] == [np.uint8, np.float32]
    check_last_layer(model, witnesses, lambda x: [x[0] / 255, x[1]])
    layout = Layout.from_json(json.loads(json.dumps(subject.layout.to_json())))
    assert layout == subject.layout
    assert np.array_equal(flatten(layout.one(subject.samples.flat[3])), np.append(x[0][3], x[1][3]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": PEOPLE["facts"]}, r"inputs are \['facts', 'town'\], and it was given a ndarray"),
        ({"x": {"facts": PEOPLE["facts"]}}, r"given data for \['facts'\]"),
        ({"x": PEOPLE | {"town": PEOPLE["town"][1:]}}, "same number of rows"),
        ({"x": PEOPLE | {"facts": PEOPLE["facts"][:, 1:]}}, r"takes 'facts' in shape \(3,\)"),
        ({"x": PEOPLE | {"town": PEOPLE["town"] + 1}}, "ids from 0 to 5"),
        ({"x": FRAME.rename(columns={"town": "city"})}, "which columns feed"),
        ({"scale": 0.5}, "Say which gets which scale"),
        ({"scale": {"fact": 2}}, "Say which gets which scale"),
        ({"value_range": {"fact": (0, 99)}}, "'fact'.*nor one of the inputs"),
    ],
)
def test_mistakes_with_several_inputs_are_named(embedded, change, message):
    with pytest.raises(dc.InputError, match=message):
        dc.Subject(embedded, **{"x": PEOPLE} | change)
