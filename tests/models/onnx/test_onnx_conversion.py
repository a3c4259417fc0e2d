import numpy as np
import pytest
from onnx_graphs import LINEAR, SMOOTH, Graph, random_graph, session

from deepcover_lab.models import open_model
from deepcover_lab.models.model import OFF
from deepcover_lab.network.smooth import FORMULAS, Formula
from deepcover_lab.network.wiring import adjacent_layers, wiring


def built(proto):
    model = open_model(proto, None)
    model.build(*model.declared_shapes.values())
    return model


def one_at_a_time(proto, x):
    shape, running = (
        [side.dim_value or 1 for side in proto.graph.input[0].type.tensor_type.shape.dim],
        session(proto),
    )
    return np.array([running.run(None, {"x": row.reshape(shape)})[0].ravel() for row in x])


def check_conversion(proto):
    """Against the whole graph in ONNX Runtime; and the gradient, against a small step."""
    model, rng = built(proto), np.random.default_rng(0)
    network, last = model.network, model.network.output
    x = rng.normal(size=(3, np.prod(*model.input_shapes.values()))).astype(model.dtype)
    ran = model.run(x, network.layers)
    np.testing.assert_allclose(
        model.run(x, [last], activated=True)[last], one_at_a_time(proto, x), 1e-4, 1e-4
    )
    done = model.forward(x, network.layers)
    for name, u in ran.items():
        np.testing.assert_allclose(done.u(name), u, 1e-3, 1e-4, err_msg=name)
    x, step, weights = x.astype(float), 1e-7 * rng.normal(size=x.shape), rng.normal(size=ran[last].shape)
    change = network.run(x + step, [last])[last] - network.run(x - step, [last])[last]
    gradient = model.forward(x, [last]).pull({last: weights})
    np.testing.assert_allclose(np.vecdot(gradient, 2 * step), np.vecdot(weights, change), 1e-3, 1e-11)
    return model, x.astype(model.dtype)


@pytest.mark.parametrize("smooth", [False, True])
def test_random_graphs_keep_their_values_gradients_and_wiring(smooth):
    blocks = SMOOTH + LINEAR[:8] if smooth else LINEAR
    for seed in range(2 * len(blocks)):
        print("seed", seed)
        model, x = check_conversion(random_graph(seed, blocks))
        network = model.network
        assert smooth or network.obstacle([network.output]) is None
        for source, target in adjacent_layers(network):
            edit = np.full((3, network.layers[source].size), np.nan, np.float32)
            edit[:, 0] = [-2, 0.5, 3]
            ran, computed = (engine.run(x, [target], {source: edit})[target] for engine in (model, network))
            np.testing.assert_allclose(computed, ran, 1e-3, 1e-4)
            if [b for a, b in adjacent_layers(network) if a == source] == [target]:
                changed = np.flatnonzero((ran != model.run(x, [target])[target]).any(axis=0))
                assert set(changed) <= set(wiring(network, source, target).decisions_of(np.array([0])))


@pytest.mark.parametrize("name", FORMULAS)
def test_each_formula_has_the_slope_of_its_values(name):
    function, slopes = FORMULAS[name]
    settings = {
        "elu": (1.2, 0.9, 1.1),
        "clip": (0.3, 0.5, 0, 1),
        "threshold": (0.4,),
        "power": (1.5,),
        "swish": (2,),
    }
    arity = 3 if name == "where" else getattr(function, "nin", 1)
    op = Formula(name, 50, settings.get(name, ()), arity)
    x = list(np.random.default_rng(0).uniform(0.1 if name in ("log", "power") else -4, 4, (arity, 1, 50)))
    for place, slope in enumerate(op.pull(np.ones((1, 50)), op.piece(x))):
        up, down = (op.apply([v + h * (n == place) for n, v in enumerate(x)], None) for h in (1e-6, -1e-6))
        np.testing.assert_allclose(slope, (up - down) / 2e-6, 1e-4, 1e-6)


def tanh_gelu(g, x):
    inner = g.Mul(g.Add(x, g.Mul(g.Pow(x, 3.0), 0.044715)), (2 / np.pi) ** 0.5)
    return g.Mul(g.Mul(x, 0.5), g.Add(g.Tanh(inner), 1.0))


@pytest.mark.parametrize(
    "name, spell",
    [
        ("silu", lambda g, x: g.Mul(g.Sigmoid(x), x)),
        ("gelu", lambda g, x: g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)), 0.5)),
        ("gelu", tanh_gelu),
        ("gelu", lambda g, x: g.Gelu(x, approximate="tanh")),
        ("mish", lambda g, x: g.Mul(x, g.Tanh(g.Softplus(x)))),
        ("hard_silu", lambda g, x: g.Mul(x, g.HardSigmoid(x, alpha=1 / 6))),
        ("hard_silu", lambda g, x: g.Div(g.Mul(x, g.Clip(g.Add(x, 3.0), 0.0, 6.0)), 6.0)),
        ("softplus", lambda g, x: g.Where(g.Greater(x, 20.0), x, g.Softplus(x))),
        ("elu", lambda g, x: g.Where(g.Greater(x, 0.0), x, g.Sub(g.Exp(x), 1.0))),
        ("hard_tanh", lambda g, x: g.Clip(x, -2.0, 2.0)),
        ("relu", lambda g, x: g.Max(x, 0.0)),
        ("relu6", lambda g, x: g.Clip(x, 0.0, 6.0)),
        ("leaky_relu", lambda g, x: g.Where(g.Less(x, 0.0), g.Mul(x, 0.1), x)),
        ("prelu", lambda g, x: g.Add(g.Relu(x), g.Mul(g.Relu(g.Neg(x)), g.weights(5)))),
    ],
)
def test_an_activation_is_one_layer_however_it_is_spelt(name, spell):
    g = Graph(opset=20)
    u = g.dense(g.input("N", 4), 4, 5)
    v = spell(g, u)
    end = g.Identity(g.Softmax(g.dense(v, 5, 3)))
    model, x = check_conversion(g.model(end))
    assert [(n, layer.activation) for n, layer in model.network.layers.items()] == [
        (v, name),
        (end, "softmax"),
    ]
    np.testing.assert_allclose(model.run(x, [v])[v], one_at_a_time(g.model(u), x), 1e-4, 1e-5)
    assert not model.run(x, [v], {v: np.full((3, 5), OFF)}, activated=True)[v].any()
    assert ("relu" in name) == (model.network.obstacle([end]) is None)


@pytest.mark.parametrize(
    "mix",
    [
        lambda g, x: g.Sub(x, g.ReduceMean(x, axes=[0])),
        lambda g, x: g.Mul(x, g.Softmax(x, axis=0)),
        lambda g, x: g.Slice(x, [-1], [-99], [0], [-1]),
        lambda g, x: g.Reshape(g.Transpose(x), [1, 4]),
        lambda g, x: g.Sub(*g.Split(g.Concat(x, g.Relu(x), axis=0), outputs=2)),
        lambda g, x: g.Add(g.Reshape(x, [4]), g.Relu(x)),
        lambda g, x: g.Reshape(g.Mul(g.Reshape(x, [2, 2]), g.weights(2, 2)), [1, 4]),
        lambda g, x: g.Gather(x, [0]),
    ],
)
def test_a_graph_for_one_input_gives_the_same_for_many_though_its_steps_would_mix_them(mix):
    g = Graph()
    check_conversion(g.model(g.dense(g.Relu(g.dense(mix(g, g.input(1, 4)), 4, 5)), 5, 2)))


def test_an_input_may_be_a_bare_vector_or_a_column():
    for shape in ([4], [4, 1]):
        g = Graph(dtype=np.float64)
        hidden = g.Relu(g.MatMul(g.weights(5, 4), g.input(*shape)))
        model, _ = check_conversion(g.model(g.MatMul(g.weights(2, 5), hidden), shape=[2, *shape[1:]]))
        assert model.dtype == np.float64 and [*model.input_shapes.values()] == [tuple(shape)]


def test_a_branch_on_a_shape_is_followed():
    g, yes, no = Graph(), Graph(), Graph()
    hidden = g.Relu(g.dense(g.input(1, 4), 4, 5))
    branches = {
        "then_branch": yes.model(yes.Neg(hidden)).graph,
        "else_branch": no.model(no.Abs(hidden)).graph,
    }
    check_conversion(g.model(g.dense(g.If(g.Equal(g.Size(hidden), 5), **branches), 5, 2)))


def test_feature_maps_know_where_their_channels_are():
    g = Graph()
    first = g.Relu(g.Conv(g.Transpose(g.input("N", 6, 5, 1), perm=[0, 3, 1, 2]), g.weights(2, 1, 3, 3)))
    last = g.Relu(g.Transpose(g.Conv(first, g.weights(7, 2, 2, 2)), perm=[0, 2, 3, 1]))
    layers = built(g.model(g.dense(g.Flatten(last), 42, 2))).network.layers
    assert (layers[first].shape, layers[first].grid.shape) == ((2, 4, 3), (4, 3, 2))
    assert layers[last].shape == layers[last].grid.shape == (3, 2, 7)
