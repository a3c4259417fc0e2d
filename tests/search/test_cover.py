"""Whatever `cover` returns satisfies the definition, and is a legal input."""

import keras
import numpy as np
import oracle
import pyomo.environ as pyo
import pytest
from networks import convolutional, dense, normal, randomised, residual

import deepcover_lab as dc
from deepcover_lab.models.keras import batching
from deepcover_lab.search.gradient.descent import descend
from deepcover_lab.search.schedule import Round
from deepcover_lab.search.setup import make_task
from deepcover_lab.search.targets import Targets
from deepcover_lab.search.task import Pairs

CRITERIA = [
    *(dc.SS(), dc.SV(), dc.VS(), dc.VV(), dc.DS(), dc.DV(), dc.SS(omega=0.4), dc.SV(dc.Absolute(0.1))),
    *(dc.SV(dc.Boundary()), dc.VS(dc.Absolute(0.2)), dc.DV(dc.Boundary())),
    *(dc.DS(dc.L1(0.5)), dc.DS(dc.L2(0.2)), dc.DV(h=dc.Linf(0.1))),
]
GOALS = ["closest", "decisive", "adversarial"]


def data(kind, seed):
    """Inputs, the scale, and the step between legal values."""
    rng = np.random.default_rng(seed)
    pixels = rng.integers(0, 256, (200, 4, 3))
    pixels[0], pixels[1] = 0, 255
    mixed = np.column_stack(
        [normal(seed, 200, [9]), rng.integers(-20, 20, 200), rng.integers(0, 2, 200), np.ones(200)]
    )
    return {
        "continuous": (normal(seed, 200, [12]), 1, 0),
        "bytes": (pixels.astype("uint8"), 1 / 64, 1),
        "fractions": ((pixels / 255).astype("float32"), 4, 1 / 255),
        "whole": (rng.integers(-50, 50, (200, 12)), 1 / 30, 1),
        "mixed": (mixed, 1, np.array([0] * 9 + [1] * 3)),
    }[kind]


def assert_legal(witness, x, resolution, radius):
    axis = None if x.ndim > 2 else 0
    low, high = x.min(axis=axis).astype(float), x.max(axis=axis).astype(float)
    assert witness.x2.dtype == x.dtype and witness.x2.shape == x.shape[1:]
    assert np.array_equal(witness.x1, x[witness.start]) != witness.moved
    for made in (witness.x1, witness.x2):
        assert (np.abs(made.astype(float) - x[witness.start]) <= radius * (high - low) + 1e-6).all()
        assert (low <= made).all() and (made <= high).all()
    moves = np.abs(witness.x2.astype(float) - witness.x1)
    assert (moves <= radius * (high - low) + 1e-6).all()
    assert witness.distance == pytest.approx((moves / np.maximum(high - low, 1e-9)).max(), abs=1e-5)
    ticks = witness.x2 / np.where(resolution, resolution, np.inf)
    np.testing.assert_allclose(ticks, np.rint(ticks), atol=1e-4)


@pytest.mark.parametrize("method", ["lp", "gradient"])
@pytest.mark.parametrize(
    ("seed", "kind"), list(enumerate(["continuous", "bytes", "fractions", "whole", "mixed"]))
)
def test_witnesses_on_random_networks_satisfy_the_definitions(seed, kind, method):
    (x, scale, resolution), rng = data(kind, seed), np.random.default_rng(seed)
    model, offset = dense(seed), -2 if x.ndim > 2 else 0
    subject, found = dc.Subject(model, x, scale=scale, offset=offset), []
    for number, criterion in enumerate(CRITERIA * 2):
        source, target = subject.adjacent[number % 2]
        several = 1 + (number % 5 == 0), 1 + (number % 7 == 0)
        condition = source if criterion.whole_layer else (source, rng.choice(6, several[0], replace=False))
        decision = target, rng.choice(3, several[1], replace=False)
        result = dc.cover(
            subject, criterion, condition, decision, goal=GOALS[number % 3], radius=0.2, method=method
        )
        found += [result] if result else []
    assert len(found) > len(CRITERIA)  # most of them
    for witness in found:
        assert witness.method == method
        assert_legal(witness, x, resolution, 0.2)
    oracle.check(model, found, lambda x: x * scale + offset, oracle.ranges_on(model, x * scale + offset))


@pytest.mark.parametrize("method", ["lp", "gradient"])
@pytest.mark.parametrize("make", [convolutional, residual])
def test_witnesses_through_pools_and_skips_satisfy_the_definitions(make, method):
    model = make(1)
    x = np.random.default_rng(0).integers(0, 256, (100, *model.inputs[0].shape[1:]), dtype="uint8")
    subject = dc.Subject(model, x, scale=1 / 64, offset=-2)
    options = {"sample": 6, "method": method, "goal": "decisive", "progress": False}
    suites = [dc.generate(subject, name, **options) for name in ("SS", "VV", "DS")]
    assert sum(suite.covered for suite in suites) >= 0.6 * sum(suite.total for suite in suites)
    oracle.check(model, [witness for suite in suites for witness in suite.witnesses], lambda x: x / 64 - 2)


@pytest.fixture(scope="module")
def subject():
    return dc.Subject(dense(0), normal(0, 200, [12]))


PAIR = ("SS", ("h1", 1), ("h2", 2))


def test_goals_are_met_and_closest_is_closest(subject):
    closest, decisive, adversarial = (dc.cover(subject, *PAIR, goal=goal) for goal in GOALS)
    assert decisive.decisive and adversarial.adversarial
    assert closest.distance <= min(decisive.distance, adversarial.distance)


@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "gelu"])
def test_smooth_models_get_gradient_search(activation):
    model = dense(2, activation=activation)
    smooth = dc.Subject(model, normal(0, 200, [12]))
    witness = dc.cover(smooth, *PAIR, radius=0.3)
    assert witness.method == "gradient" and witness.lp is None
    oracle.check(model, [witness])
    with pytest.raises(dc.InputError, match="'h1' is not a piecewise-linear"):
        dc.cover(smooth, *PAIR, method="lp")


def test_an_unknown_layer_after_the_decision_does_not_stop_the_lp():
    hidden = [keras.layers.Dense(6, activation="relu", name=name) for name in ("h1", "h2")]
    stack = [
        keras.Input((12,)),
        *hidden,
        keras.layers.LayerNormalization(),
        keras.layers.Dense(3, name="out"),
    ]
    model = randomised(keras.Sequential(stack), 0)
    partly = dc.Subject(model, normal(0, 200, [12]))
    found = [dc.cover(partly, *PAIR), dc.cover(partly, "SS", ("h2", 1), ("out", 0))]
    assert [witness.method for witness in found] == ["lp", "gradient"]
    oracle.check(model, found)


@pytest.mark.parametrize(
    ("outputs", "head", "has_labels"), [(1, "sigmoid", True), (1, None, False), (3, "softmax", True)]
)
def test_heads(outputs, head, has_labels):
    model, x = dense(0, outputs=outputs, head=head), normal(0, 200, [12])
    model.layers[-1].bias.assign_sub(np.median(oracle.run(model, x)["out"][0], axis=0))  # so that labels vary
    witness = dc.cover(
        dc.Subject(model, x), *PAIR, goal="adversarial" if has_labels else "closest", radius=0.3
    )
    assert (witness.labels is not None) == witness.adversarial == has_labels
    oracle.check(model, [witness])


def test_a_named_start_may_be_mislabelled_and_is_then_never_adversarial(subject):
    y = subject.predictions.copy()
    start = dc.cover(subject, *PAIR).start
    y[start] = (y[start] + 1) % 3
    labelled = dc.Subject(subject.model, subject.x, y)
    assert dc.cover(labelled, *PAIR).start != start
    for given in (start, subject.x[start]):
        witness = dc.cover(labelled, *PAIR, start=given, goal="adversarial", radius=0.5)
        assert witness.start == start and not witness.adversarial


def test_fixed_columns_and_given_ranges_are_respected(subject):
    held = dc.Subject(
        subject.model, subject.x, fixed=[0, "c3"], value_range=(-10, 10), columns=[f"c{i}" for i in range(12)]
    )
    for method in ("lp", "gradient"):
        witness = dc.cover(held, *PAIR, method=method)
        assert np.array_equal(witness.x1[[0, 3]], witness.x2[[0, 3]])
        assert witness.distance == pytest.approx(np.abs(witness.x2 - witness.x1).max() / 20)


@pytest.mark.parametrize("kind", ["continuous", "bytes"])
def test_the_users_constraints_hold(kind):
    x, scale, _ = data(kind, 0)

    def same_total_and_first_half(m):
        m.total = pyo.Constraint(expr=sum(m.x.values()) <= sum(m.x1))
        m.half = pyo.Constraint(range(6), rule=lambda m, i: m.x[i] == m.x1[i])

    subject = dc.Subject(dense(0), x, scale=scale, offset=-2 if x.ndim > 2 else 0)
    witness = dc.cover(subject, *PAIR, constraints=same_total_and_first_half)
    x1, x2 = witness.x1.ravel().astype(float), witness.x2.ravel().astype(float)
    assert x2.sum() <= x1.sum() + 1e-5
    np.testing.assert_allclose(x1[:6], x2[:6], atol=1e-6)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        (lambda m: m.x[0] * m.x[1] <= 1, "linear"),
        (lambda m: m.x[0] * float("nan") + m.x[1] <= 1, "NaN"),
        (lambda m: m.x[99] <= 1, "failed"),
    ],
)
def test_bad_constraints_are_refused(subject, expression, message):
    with pytest.raises(dc.InputError, match=message):
        dc.cover(
            subject, *PAIR, constraints=lambda m: m.add_component("c", pyo.Constraint(expr=expression(m)))
        )


@pytest.mark.parametrize("size", [1e-300, 1e30, 1e300])
def test_extreme_constraints_do_not_stop_the_process(subject, size):
    def extreme(m):
        m.c = pyo.Constraint(expr=size * m.x[0] + min(size, 1) * m.x[1] >= size * 100)

    assert not dc.cover(subject, *PAIR, constraints=extreme)


def test_not_found_is_falsy_and_says_what_to_try(subject):
    result = dc.cover(subject, *PAIR, radius=1e-6, effort=0)
    assert isinstance(result, dc.NotFound) and not result
    assert "attempts" in result.reason and "larger radius" in result.advice
    assert not isinstance(result, dc.Uncoverable) and repr(result).startswith("Not found")


def test_not_found_names_a_neuron_that_never_changes_sign():
    model, (_, _, (layer, neuron)) = dense(0), PAIR
    kernel, bias = model.get_layer(layer).get_weights()
    bias[neuron] = -1000
    model.get_layer(layer).set_weights([kernel, bias])
    result = dc.cover(dc.Subject(model, normal(0, 200, [12])), *PAIR, effort=0)
    assert f"{layer}[{neuron}] is negative on all 200 starting inputs" in result.reason


def test_a_radius_below_the_resolution_is_named_as_the_cause():
    result = dc.cover(dc.Subject(dense(0), data("bytes", 0)[0], scale=1 / 64), *PAIR, radius=0.001)
    assert "No input value can move" in result.reason


@pytest.mark.parametrize("seed", range(3))
def test_a_step_spread_over_many_pixels_is_not_rounded_away(seed):
    """Each pixel's share of the move is far below one grey level, and the search has just six passes."""
    keras.utils.set_random_seed(seed)
    convolution, hidden = keras.layers.Conv2D(8, 3, activation="relu"), keras.layers.Dense(4, "relu")
    model = keras.Sequential([keras.Input((32, 32, 3)), convolution, keras.layers.Flatten(), hidden])
    pixels = np.random.default_rng(seed).integers(0, 256, (200, 32, 32, 3), "uint8")
    wide, layers = dc.Subject(model, pixels, scale=1 / 255), [convolution.name, hidden.name]
    task = make_task(wide, dc.SS(0.1), layers, 0.1)
    starts = np.abs(task.starts.u[hidden.name][:, :1]).argmin(axis=0)
    conditions = np.abs(task.starts.u[convolution.name][starts]).argmin(axis=1, keepdims=True)
    pairs = Pairs(*layers, conditions, np.array([[0]]))
    targets = Targets.of(task, pairs, starts, False)
    found, steps, _ = descend(
        task, wide.network, pairs, starts, targets, np.zeros(1), Round(1, 0, 1, steps=6)
    )
    assert len(found) and np.abs(steps).max() == 1


@pytest.mark.parametrize(("free", "lanes"), [(0, 4), (2**20, 4), (2**24, 32), (2**40, 256)])
def test_gradient_search_takes_as_many_attempts_as_the_device_has_room_for(free, lanes, monkeypatch):
    monkeypatch.setattr(batching, "device_memory", lambda _: free)
    monkeypatch.setattr(batching, "CPU_VALUES", 2**15)
    layers = keras.layers.Conv2D(8, 3, activation="relu"), keras.layers.Flatten(), keras.layers.Dense(4)
    model = randomised(keras.Sequential([keras.Input((28, 28, 1)), *layers]), 0)
    subject, sizes = dc.Subject(model, normal(0, 100, [28, 28, 1])), []
    forward = subject.runner.model.forward
    monkeypatch.setattr(subject.runner.model, "forward", lambda *a: sizes.append(done := forward(*a)) or done)
    suite = dc.generate(subject, dc.SS(0.1), goal="closest", sample=40, method="gradient", progress=False)
    assert max(done.size for done in sizes) == lanes and suite.covered > 30
    oracle.check(model, suite.witnesses)


def test_a_proposal_that_keras_does_not_confirm_is_no_witness():
    wrong = dc.Subject(dense(0), normal(0, 200, [12]))
    assert dc.cover(wrong, *PAIR, method="lp")
    run = wrong.runner.model.run
    wrong.runner.model.run = lambda *args, **kwargs: {
        name: np.abs(u) for name, u in run(*args, **kwargs).items()
    }
    assert "did not confirm" in dc.cover(wrong, *PAIR, method="lp").reason


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("SS", ("hidden1", 0), ("h2", 0)), {}, "no layer 'hidden1'.*h1, h2, out"),
        (("SS", ("h1", 7), ("h2", 0)), {}, "7 neurons, numbered 0 to 6"),
        (("SS", ("h1", -1), ("h2", 0)), {}, "there is no -1"),
        (("SS", ("h1", []), ("h2", 0)), {}, "one or more"),
        (("SS", ("h1", 1.5), ("h2", 0)), {}, "whole numbers"),
        (("SS", ("h1", 0), ("out", 0)), {}, "not adjacent.*'h2'"),
        (("SS", ("h2", 0), ("h1", 0)), {}, "not adjacent"),
        (("SS", "h1", ("h2", 0)), {}, "needs the condition's neurons"),
        (("DS", ("h1", 0), ("h2", 0)), {}, "whole layer"),
        (("XX", ("h1", 0), ("h2", 0)), {}, "no criterion"),
        ((dc.DS(dc.SSIM(0.1)), "h1", ("h2", 0)), {}, "feature maps"),
        (PAIR, {"goal": "decisiv"}, "Did you mean 'decisive'"),
        (PAIR, {"radius": float("nan")}, "radius"),
        (PAIR, {"radius": 25}, "at most 1"),
        (PAIR, {"start": 200}, "no input 200"),
        (PAIR, {"start": np.full(12, np.nan)}, "NaN"),
        (PAIR, {"start": np.full(12, 255.0)}, "outside the data's"),
        (PAIR, {"solver": "nonesuch"}, "no solver"),
        (PAIR, {"method": "magic"}, "no method"),
    ],
)
def test_mistakes_are_named(subject, arguments, options, message):
    with pytest.raises(dc.InputError, match=message):
        dc.cover(subject, *arguments, **options)


def test_unconnected_neurons_are_not_a_pair():
    with pytest.raises(dc.InputError, match="receptive field"):
        dc.cover(dc.Subject(convolutional(0), normal(0, 5, (8, 8, 1))), "SS", ("c1", 107), ("c2", 0))


def test_channels_patches_and_ssim_on_feature_maps():
    model = convolutional(1)
    maps = dc.Subject(model, normal(0, 100, (8, 8, 1)))
    assert maps.channel("c2", 1).neurons == (1, 5, 9, 13)
    patch = maps.patch("c1", range(2), 0, 2)
    assert patch.neurons == (2, 20)
    oracle.check(model, [dc.cover(maps, dc.SS(omega=0.1), patch, ("c2", 0), radius=0.3)])
    for method in ("lp", "gradient"):
        witness = dc.cover(maps, dc.DS(dc.SSIM(0.001)), "c1", ("c2", 0), method=method)
        u = maps.values(np.array([witness.x1, witness.x2]))["c1"]
        assert dc.SSIM(1).between(u[:1], u[1:], maps.layer("c1")) <= 0.001


def test_blank_patches_with_no_bias_are_left_exactly_as_they_are():
    convolutions = [
        keras.layers.Conv2D(2, 2, use_bias=False, activation="relu", name=name) for name in ("c1", "c2")
    ]
    model = randomised(
        keras.Sequential(
            [keras.Input((6, 6, 1)), *convolutions, keras.layers.Flatten(), keras.layers.Dense(2)]
        ),
        1,
    )
    x = np.random.default_rng(0).integers(-100, 100, (200, 6, 6, 1))
    x[:, :, :2] = 0
    subject = dc.Subject(model, x, scale=0.01)
    for method in ("lp", "gradient"):
        witness = dc.cover(subject, "DS", "c1", subject.patch("c2", 1, 1, 0), method=method)
        assert not witness.x2[:, :2].any()
        oracle.check(model, [witness], lambda x: x / 100)
