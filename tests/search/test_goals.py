import keras
import networks
import numpy as np
import oracle
import pytest
from keras import layers

import deepcover_lab as dc

QUIET = {"progress": False, "workers": 1}


def two_conditions(x, bias=0.0):
    """hidden is relu(x), and out[0] is hidden[0] + 10 * hidden[1] + bias."""
    stack = [keras.Input((2,)), layers.Dense(2, "relu", name="hidden"), layers.Dense(1, name="out")]
    model = keras.Sequential(stack)
    model.set_weights([np.eye(2), np.zeros(2), np.array([[1.0], [10.0]]), np.array([bias])])
    return dc.Subject(model, np.array(x, "float32"), value_range=(-2, 2), resolution=0)


@pytest.mark.parametrize(
    ("x2", "decisive", "influence"),
    [
        ([0.8, 0.1], True, 1.0),
        ([0.8, 0.12], True, 0.8),
        (
            [0.01, 0.1495],
            False,
            0.01 / 0.505,
        ),  # without the condition there is no change, but the rest did the work
        ([0.8, 0.2], False, 0.8 / 1.8),  # the condition is enough, and so is the rest
    ],
)
def test_a_witness_is_decisive_only_both_ways(x2, decisive, influence):
    subject = two_conditions([[-0.5, 0.1], x2], bias=-1.5)
    [witness] = dc.compare(subject, "SS", 0, 1).witnesses
    assert witness.decisive == decisive and witness.influence == pytest.approx(influence, rel=1e-3)


def test_a_change_of_value_the_other_way_does_not_spoil_a_cause():
    subject = two_conditions(
        [[-0.5, 0.1], [1.9, 0.04]]
    )  # out goes from 1 to 2.3; without the condition, to 0.4
    [witness] = dc.compare(subject, "SV", 0, 1).witnesses
    assert witness.decisive
    oracle.check(subject.model, [witness])


@pytest.mark.parametrize("criterion", ["SS", "SV", "VS", "VV", "DS", "DV"])
@pytest.mark.parametrize("activation", ["relu", "leaky_relu"])
def test_a_sweep_finds_causes_by_default(criterion, activation):
    subject = dc.Subject(networks.dense(3, (30,), activation=activation), networks.normal(3, 400, (30,)))
    suite = dc.generate(subject, criterion, **QUIET)
    assert suite.coverage > 0.85 and suite.decisive_share > 0.9
    oracle.check(subject.model, suite.witnesses)
    if criterion == "SS":
        assert min(witness.influence for witness in suite.witnesses if witness.decisive) > 0.5


@pytest.mark.parametrize(
    ("make", "shape"), [(networks.convolutional, (8, 8, 1)), (networks.residual, (6, 6, 2))]
)
@pytest.mark.parametrize("method", ["auto", "gradient"])
def test_causes_are_found_through_pools_and_skips(make, shape, method):
    subject = dc.Subject(make(1), networks.normal(1, 300, shape))
    suite = dc.generate(subject, sample=6, method=method, **QUIET)
    assert sum(witness.decisive for witness in suite.witnesses) > 0.7 * suite.total
    oracle.check(subject.model, suite.witnesses)


@pytest.fixture(scope="module")
def far_from_the_brink():
    """From the one input, turning hidden[0] on within the radius cannot alone lift out above zero."""
    return two_conditions([[-0.2, 0.1]], bias=-2.0)


@pytest.mark.parametrize("method", ["auto", "lp", "gradient"])
def test_x1_moves_where_no_start_gives_a_cause(far_from_the_brink, method):
    subject = far_from_the_brink
    witness = dc.cover(subject, "SS", ("hidden", 0), ("out", 0), method=method)
    assert witness.decisive and witness.moved and witness.start == 0
    for one, other in ((subject.x[0], witness.x1), (subject.x[0], witness.x2), (witness.x1, witness.x2)):
        assert 0 < np.abs(one - other).max() <= 0.1 * 4
    oracle.check(subject.model, [witness])


def test_x1_stays_where_it_need_not_or_may_not_move(far_from_the_brink):
    def anywhere(model):
        import pyomo.environ as pyo

        model.bound = pyo.Constraint(expr=model.x[0] <= 2)

    pair = far_from_the_brink, "SS", ("hidden", 0), ("out", 0)
    witnesses = [
        dc.cover(*pair, **options)
        for options in ({"goal": "closest"}, {"start": 0}, {"constraints": anywhere})
    ]
    witnesses += dc.generate(far_from_the_brink, starts="random", features=pair[2:], **QUIET).witnesses
    assert [(w.moved, w.decisive, w.x1.tolist()) for w in witnesses] == [
        (False, False, pair[0].x[0].tolist())
    ] * 4


@pytest.fixture(scope="module")
def mnist():
    return dc.example("mnist")


def leads(model, x, labels):
    logits = list(oracle.run(model, x / 255).values())[-1][0]
    own = logits[np.arange(len(x)), labels].copy()
    logits[np.arange(len(x)), labels] = -np.inf
    return own - logits.max(axis=1)


@pytest.mark.parametrize(("method", "sample"), [("auto", 20), ("lp", 2)])
def test_sensitive_inputs_lie_just_beyond_the_reach_of_rounding(mnist, method, sample):
    rounded = keras.models.clone_model(mnist.model)
    rounded.set_weights([weights.astype("float16") for weights in mnist.model.get_weights()])
    most = np.abs(np.subtract(*(leads(m, mnist.x, mnist.predictions) for m in (mnist.model, rounded)))).max()
    suite = dc.generate(mnist, goal="sensitive", sample=sample, method=method, **QUIET)
    oracle.check(mnist.model, suite.witnesses, lambda x: x / 255)
    x2, labels = (np.array(column) for column in zip(*((w.x2, w.labels[0]) for w in suite.witnesses)))
    margins = leads(mnist.model, x2, labels)
    assert [w.sensitive for w in suite.witnesses] == ((margins >= most) & (margins <= 3 * most)).tolist()
    assert suite.coverage == 1 and np.mean([w.sensitive for w in suite.witnesses]) > 0.8


@pytest.mark.parametrize("goal", ["adversarial", "sensitive"])
def test_a_goal_about_labels_is_refused_on_a_regressor(far_from_the_brink, goal):
    with pytest.raises(dc.InputError, match="regressor"):
        dc.cover(far_from_the_brink, "SS", ("hidden", 0), ("out", 0), goal=goal)


def test_a_cancelled_search_says_that_it_was_stopped(mnist):
    result = dc.cover(mnist, "SS", ("hidden1", 0), ("hidden2", 0), cancelled=lambda: True)
    assert "stopped" in result.reason and not result.advice
