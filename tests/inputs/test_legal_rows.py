import pickle

import keras
import numpy as np
import pandas as pd
import pytest
from networks import dense, randomised

import deepcover_lab as dc

WIDTH = 14


@pytest.fixture(scope="module")
def model():
    return dense(0, (WIDTH,), widths=(5, 4))


def mixed_table(seed, rows=240):
    """Rows, and for each block of columns the values that it can take; None for a continuous one."""
    rng, blocks, width = np.random.default_rng(seed), [], 0
    while width < WIDTH:
        kind, size = rng.choice(["real", "flag", "count", "one-hot", "dropped"]), int(rng.integers(2, 5))
        kind = "one-hot" if not blocks else kind if width + size <= WIDTH else "real"
        options = {
            "flag": rng.choice(9, (2, 1), replace=False),
            "count": np.arange(3, 3 + 4 * size)[:, None],
            "one-hot": np.eye(size),
            "dropped": np.eye(size + 1)[:, 1:],
        }.get(kind)
        if options is None:
            blocks.append((rng.normal(size=(rows, 1)) * 50, None))
        else:
            chosen = rng.choice(len(options), rows, p=rng.dirichlet([6] * len(options)))
            blocks.append((options[chosen], options))
        width += blocks[-1][0].shape[1]
    raw = np.hstack([values for values, _ in blocks])
    shift, spread = [(raw.mean(0), raw.std(0)), (raw.min(0), np.ptp(raw, axis=0))][seed % 2]
    order = rng.permutation(WIDTH) if seed % 3 == 0 else np.arange(WIDTH)

    def check(x):
        unscaled, start = x[:, np.argsort(order)] * spread + shift, 0
        assert (unscaled > raw.min(0) - 1e-3).all() and (unscaled < raw.max(0) + 1e-3).all()
        for values, options in blocks:
            block, start = unscaled[:, start : start + values.shape[1]], start + values.shape[1]
            if options is not None:
                assert np.abs(block[:, None] - options).max(axis=2).min(axis=1).max() < 1e-3

    group = np.argsort(order)[: blocks[0][0].shape[1]]
    return ((raw - shift) / spread)[:, order].astype(["f4", "f8"][seed // 2 % 2]), check, group


def generated(subject, **options):
    suite = dc.generate(subject, **{"workers": 1, "sample": 10, "progress": False} | options)
    return np.array([w.x1 for w in suite.witnesses]), np.array([w.x2 for w in suite.witnesses])


@pytest.mark.parametrize("seed", range(6))
def test_every_generated_row_of_a_random_mixed_table_is_legal(model, seed):
    x, check, group = mixed_table(seed)
    subject = dc.Subject(model, x)
    x1, x2 = generated(subject, radius=0.3)
    check(np.vstack([x1, x2]))
    assert np.array_equal(x1[:, group], x2[:, group])
    check(np.vstack(generated(subject, radius=1, goal="adversarial")))


def test_any_rounded_step_lands_on_a_legal_row(model):
    for seed in range(18):
        x, check, group = mixed_table(seed)
        domain = pickle.loads(pickle.dumps(dc.Subject(model, x).domain))
        down, up = domain.step_limits(x)
        step = np.random.default_rng(seed).uniform(down, up)
        moved = domain.moved(x, domain.rounded(step, down))
        check(moved)
        check(domain.moved(x, domain.rounded(step)))
        assert domain.contains(moved).all() and (moved[:, group] != x[:, group]).any()
        assert np.allclose(moved, x + domain.rounded(step, down) * domain.level, atol=1e-4)
        assert set(moved[:, group].flat) <= set(x[:, group].flat)


@pytest.fixture(scope="module")
def people():
    """Nine measurements, a flag, and four one-hot columns of which no row has the last."""
    rng = np.random.default_rng(0)
    x = np.c_[rng.normal(size=(200, 9)), rng.integers(0, 2, 200), np.eye(4)[rng.integers(0, 3, 200)]]
    return pd.DataFrame(x.astype("f4"), columns=[*"abcdefghi", "smoker", "red", "green", "blue", "grey"])


def changed(frame, **values):
    return frame.head(1).assign(**values).to_numpy("f4")


def test_an_impossible_row_is_not_contained(model, people):
    domain = dc.Subject(model, people, value_range=(-9, 9)).domain
    assert domain.contains(changed(people, a=8, red=1, green=0, blue=0))
    for wrong in {"smoker": 0.5}, {"smoker": 2}, {"red": 1, "blue": 1}, {"grey": 1}:
        assert not domain.contains(changed(people, **wrong))
    assert not domain.contains(changed(people, red=0, green=0, blue=0))
    assert domain.immovable(0.5).tolist() == [9, 10, 11, 12, 13] and domain.immovable(1).tolist() == [13]


def test_a_setting_for_one_column_makes_it_more_than_a_flag(model, people):
    assert dc.Subject(model, people, value_range={"smoker": (0, 5)}).domain.contains(
        changed(people, smoker=3)
    )
    assert dc.Subject(model, people, resolution={"smoker": 0}).domain.contains(changed(people, smoker=0.5))


def test_a_stated_group_opens_a_category_that_no_row_has(model, people):
    domain = dc.Subject(model, people, categories=[["red", "green", 12, "grey"]]).domain
    assert domain.contains(changed(people, red=0, green=0, blue=0, grey=1))
    assert not domain.contains(changed(people, red=1, green=0, blue=0, grey=1))


def test_a_fixed_category_keeps_its_group_where_it_is(model, people):
    subject = dc.Subject(model, people, fixed=["red"])
    down, up = subject.domain.step_limits(subject.x)
    moved = subject.domain.moved(subject.x, subject.domain.rounded((down + up) * subject.domain.movable))
    assert subject.domain.contains(moved).all() and np.array_equal(moved[:, 10], people.red)
    assert np.array_equal(moved[:, 11], people.blue)


def test_no_generated_row_fails_valid(model, people):
    x = people.assign(b=people.a + np.random.default_rng(1).uniform(0, 0.05, 200).astype("f4"))
    assert np.diff(generated(dc.Subject(model, x))[1][:, :2]).min() < 0
    subject = dc.Subject(model, x, valid=lambda rows: rows[:, 0] <= rows[:, 1])
    assert np.diff(generated(subject, sample=None)[1][:, :2]).min() >= 0
    assert pickle.loads(pickle.dumps(subject.domain)).groups


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"categories": ["red", "green"]}, "list of groups"),
        ({"categories": [["red", "a"]]}, "'a', which has more than two values"),
        ({"categories": [["red", "smoker"]]}, "no one-hot group"),
        ({"categories": [["red", "blue"], ["blue", "green"]]}, "'blue' twice"),
        ({"categories": [["red", "pink"]]}, "'pink'"),
        ({"valid": lambda rows: True}, "True or False for each"),
        ({"valid": lambda rows: rows[:, 0] > 99}, "rejects every input"),
        ({"valid": lambda rows: rows["a"] > 0}, "failed on a batch.*NumPy arrays"),
    ],
)
def test_mistakes_in_the_rules_are_named(model, people, options, message):
    with pytest.raises(dc.InputError, match=message):
        dc.Subject(model, people, **options)


def test_measurements_with_few_decimals_stay_continuous(model):
    x = np.random.default_rng(0).normal(size=(200, WIDTH)).round(1)
    assert dc.Subject(model, x).domain.is_continuous


def test_scores_scaled_to_fifths_are_not_taken_for_pixels(model):
    x = np.random.default_rng(0).integers(0, 6, (50, WIDTH)) / 5
    assert np.allclose(dc.Subject(model, x).domain.resolution, 0.2)


def linear(shape):
    return randomised(
        keras.Sequential([keras.Input(shape), keras.layers.Flatten(), keras.layers.Dense(2)]), 0
    )


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 3, 1, 2), (0, 1, 3, 2)])
@pytest.mark.parametrize("sides", [(12, 1), (8, 8)])
def test_channels_in_other_units_keep_their_own_in_any_layout(sides, order):
    rng, size = np.random.default_rng(0), (60, *sides)
    x = np.stack([rng.uniform(0, 1, size), rng.uniform(950, 1050, size), rng.choice([-0.7, 1.3], size)], -1)
    data = x.transpose(order)
    subject = dc.Subject(linear(data.shape[1:]), data)
    expected = np.broadcast_to(x.max(axis=(0, 1, 2)), x.shape).transpose(order)[0].ravel()
    assert subject.domain.picture is None and np.array_equal(subject.domain.high, expected)
    assert np.array_equal(subject.domain.immovable(0.9), np.flatnonzero(expected == 1.3))


def test_a_rare_flag_among_standardised_channels_stays_a_flag():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 12, 12, 1))
    x[:, :, 5] = np.where(rng.random((60, 12, 1)) < 0.01, 4, -0.1)
    assert np.array_equal(dc.Subject(linear((12, 12, 1)), x).domain.immovable(0.9), np.arange(5, 144, 12))


def test_each_step_of_a_one_hot_sequence_keeps_one_letter():
    x = np.eye(6, dtype="f4")[np.random.default_rng(0).integers(0, 6, (30, 8))][..., None]
    subject = dc.Subject(linear((8, 6, 1)), x)
    flat, domain = x.reshape(30, -1), subject.domain
    moved = domain.moved(flat, domain.rounded(np.random.default_rng(1).uniform(*domain.step_limits(flat))))
    assert (moved.reshape(30, 8, 6).sum(axis=2) == 1).all() and (moved != flat).any()


def test_a_flat_square_is_a_picture_only_if_its_neighbours_vary_together():
    rng, model = np.random.default_rng(0), linear((64,))
    digits = dc.example("mnist").x[:100, 2:26, 2:26].reshape(-1, 8, 3, 8, 3).mean(axis=(2, 4)) // 16
    assert dc.Subject(model, digits.reshape(-1, 64), scale=1).domain.picture == (8, 8)
    answers = np.clip(np.rint(rng.normal(3, 1, (100, 1)) + rng.normal(size=(100, 64))), 1, 5)
    flags = np.c_[rng.integers(18, 200, (100, 4)), rng.integers(0, 2, (100, 60))].astype("uint8")
    for table in answers, flags, flags > 0:
        domain = dc.Subject(model, table).domain
        assert domain.picture is None and np.array_equal(domain.high, table.max(axis=0))


@pytest.mark.parametrize("method", ["gradient", "lp"])
def test_at_radius_1_a_search_changes_categories_where_nothing_else_can_move(model, method):
    rng = np.random.default_rng(0)
    raw = np.hstack([np.eye(size)[rng.integers(0, size, 200)] for size in (4, 4, 3, 4)])[:, :WIDTH]
    x = ((raw - raw.mean(axis=0)) / raw.std(axis=0)).astype("f4")
    x1, x2 = generated(dc.Subject(model, x), radius=1, method=method, goal="closest")
    assert len(x2) >= 7 and (x1 != x2).any(axis=1).all()
    hot = x2 > 0
    assert np.array_equal(x2, np.where(hot, x.max(axis=0), x.min(axis=0)))
    counts = np.add.reduceat(hot, [0, 4, 8, 11], axis=1, dtype=int)
    assert (counts[:, :3] == 1).all() and (counts[:, 3] <= 1).all()
