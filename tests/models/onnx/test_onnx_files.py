import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx_graphs import Graph, mlp, saved, session
from onnx_oracle import Oracle

import deepcover_lab as dc

X = np.random.default_rng(0).normal(size=(60, 4)).astype(np.float32)
BESIDE = {"save_as_external_data": True, "location": "weights.bin", "size_threshold": 0}
EXPECTED = session(mlp()).run(None, {"x": X})[0]


def outputs(subject, x=X):
    return subject.values(x, activated=True)[subject.layers[-1]]


def test_a_file_is_covered_without_keras(tmp_path):
    code = (
        "import sys, numpy as np, deepcover_lab as dc;"
        "subject = dc.Subject(sys.argv[1], np.random.default_rng(0).normal(size=(50, 4)));"
        "suite = dc.generate(subject, dc.SS(), sample=3); assert suite.witnesses; suite.replay(sys.argv[1]);"
        "assert not {'keras', 'jax', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, saved(mlp(), tmp_path / "model")], check=True)


@pytest.mark.parametrize("method", ["lp", "gradient"])
def test_both_searches_give_true_witnesses(method):
    suite = dc.generate(dc.Subject(mlp(1), X), dc.SS(), method=method, sample=5)
    Oracle(mlp(1)).check(suite.witnesses)


@pytest.mark.parametrize("options", [{"batch": 1}, {"batch": 7}, {"opset": 7}, {"dtype": np.float64}])
def test_batch_opset_and_type_make_no_difference(options):
    np.testing.assert_allclose(outputs(dc.Subject(mlp(**options), X)), EXPECTED, atol=1e-6)


def test_half_precision_is_tested_as_a_copy_that_says_so():
    subject = dc.Subject(mlp(dtype=np.float16), X)
    np.testing.assert_allclose(outputs(subject), EXPECTED, atol=5e-3)
    assert subject.runner.model.notes[0].startswith("The model computes in half precision,")


def test_nodes_may_be_out_of_order_and_in_functions():
    model = mlp()
    nodes = list(model.graph.node)[::-1]
    relu = next(node for node in nodes if node.op_type == "Relu")
    body = [onnx.helper.make_node("Relu", ["a"], ["b"])]
    model.functions.append(onnx.helper.make_function("own", "Block", ["a"], ["b"], body, model.opset_import))
    model.opset_import.append(onnx.helper.make_opsetid("own", 1))
    relu.op_type, relu.domain = "Block", "own"
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    subject = dc.Subject(model, X)
    np.testing.assert_allclose(outputs(subject), EXPECTED, atol=1e-6)
    assert len(subject.layers) == 3


def test_a_fixed_batch_whose_inputs_mix_is_refused():
    g = Graph()
    x = g.input(8, 4)
    with pytest.raises(dc.InputError, match="exactly 8 inputs at once"):
        dc.Subject(g.model(g.dense(g.Sub(x, g.ReduceMean(x, axes=[0])), 4, 2), shape=[8, 2]), X)


def test_one_of_several_outputs_is_chosen_and_only_its_operators_matter():
    g = Graph()
    scores = g.dense(g.Relu(g.dense(g.input("N", 4), 4, 5)), 5, 3)
    model = g.model(label := g.ArgMax(scores), scores)
    with pytest.raises(dc.InputError, match="Name the one to test"):
        dc.Subject(model, X)
    assert dc.Subject(model, X, output=scores).layers[-1] == scores
    with pytest.raises(dc.InputError, match=f"operator ArgMax .at '{label}'"):
        dc.Subject(model, X, output=0)


@pytest.mark.parametrize(
    "step, message",
    [
        (lambda g, x: g.CumSum(x, 1), "operator CumSum"),
        (lambda g, x: g.Relu(x, domain="example.org"), "operator example.org.Relu"),
        (lambda g, x: g.Add(x, g.RandomNormal(shape=[4])), "operator RandomNormal"),
        (lambda g, x: g.Dropout(x, 0.5, True), "training mode"),
        (lambda g, x: g.Pow(x, x), "Pow .* in this form"),
        (lambda g, x: g.Mul(x, [1, np.nan, 1, 1]), "hold NaN"),
        (lambda g, x: g.MatMul(x, g.weights(5, 4)), "cannot run on this input, at the MatMul node"),
        (lambda g, x: g.Add(x, g.ReduceSum(g.ConstantOfShape([10**6, 10**6]))), "over the limit"),
        (lambda g, x: g.ReduceSum(g.Expand(x, [10**9, 4]), [0]), "over the limit"),
    ],
)
def test_a_graph_that_cannot_be_tested_is_refused_by_its_cause(step, message):
    g = Graph()
    with pytest.raises(dc.InputError, match=message):
        dc.Subject(g.model(g.dense(step(g, g.input(1, 4)), 4, 2)), X)


def test_a_file_cut_off_anywhere_is_refused(tmp_path):
    content = mlp().SerializeToString()
    for length in [*range(1, 8), *range(8, len(content), 41), *range(len(content) - 8, len(content))]:
        (tmp_path / "cut.onnx").write_bytes(content[:length])
        with pytest.raises(dc.InputError, match="cut.onnx .*cut off"):
            dc.Subject(tmp_path / "cut.onnx", X)


def test_what_is_too_large_is_refused_before_it_is_read(tmp_path):
    with saved(mlp(), tmp_path / "long.onnx").open("ab") as file:
        file.truncate(3 * 2**30)
    with pytest.raises(dc.InputError, match="3.00 GiB, over"):
        dc.Subject(tmp_path / "long.onnx", X)
    (model := mlp()).graph.initializer[0].dims[:] = [10**6, 10**6]
    with pytest.raises(dc.InputError, match="over the limit"):
        dc.Subject(saved(model, tmp_path / "wide.onnx"), X)
    model = mlp()
    for depth in range(40):
        calls = [onnx.helper.make_node(f"F{depth + 1}", ["a"], [name], domain="own") for name in "bc"]
        model.functions.append(onnx.helper.make_function("own", f"F{depth}", ["a"], ["b"], calls, []))
    model.graph.node[2].op_type, model.graph.node[2].domain = "F0", "own"
    with pytest.raises(dc.InputError, match="nodes, over the limit"):
        dc.Subject(saved(model, tmp_path / "deep.onnx"), X)


def test_weights_beside_the_model_are_read_and_missed_when_gone(tmp_path):
    path, weights = saved(mlp(), tmp_path / "model.onnx", **BESIDE), tmp_path / "weights.bin"
    assert dc.Subject(path, X).fingerprint == dc.Subject(mlp(), X).fingerprint
    with pytest.raises(dc.InputError, match="Give the model's path"):
        dc.Subject(onnx.load(path, load_external_data=False), X)
    weights.write_bytes(weights.read_bytes()[:-1])
    with pytest.raises(dc.InputError, match="weights.bin.* is cut off"):
        dc.Subject(path, X)
    weights.unlink()
    with pytest.raises(dc.InputError, match="Put that file in the same folder"):
        dc.Subject(path, X)


@pytest.mark.parametrize("way", ["relative", "absolute", "link", "attribute"])
def test_weights_outside_the_folder_are_never_read(tmp_path, way):
    model = onnx.load(saved(mlp(), tmp_path / "model.onnx", **BESIDE), load_external_data=False)
    (folder := tmp_path / "inner").mkdir()
    (folder / "link").symlink_to(tmp_path / "weights.bin")
    location = {"absolute": str(tmp_path / "weights.bin"), "link": "link"}.get(way, "../weights.bin")
    for tensor in model.graph.initializer:
        tensor.external_data[0].value = location
    while way == "attribute" and model.graph.initializer:
        tensor = model.graph.initializer.pop()
        model.graph.node.append(onnx.helper.make_node("Constant", [], [tensor.name], value=tensor))
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(dc.InputError, match="not a file in its own folder"):
        dc.Subject(folder / "model.onnx", X)


def test_ids_keep_their_values_while_another_input_is_searched():
    g = Graph()
    rows = g.Gather(g.weights(7, 3), g.input("N", name="shop", dtype=np.int64))
    hidden = g.Relu(g.dense(g.Concat(g.input("N", 4), rows, axis=1), 7, 6))
    model = g.model(g.dense(hidden, 6, 3))
    data = {"x": X, "shop": np.arange(len(X)) % 7}
    subject = dc.Subject(model, data)
    assert (subject.predictions == session(model).run(None, data)[0].argmax(axis=1)).all()
    witnesses = dc.generate(subject, dc.SS(), method="lp").witnesses
    assert witnesses and all(w.x1["shop"] == w.x2["shop"] for w in witnesses)
    with pytest.raises(dc.InputError, match="ids from 0 to 6"):
        dc.Subject(model, data | {"shop": data["shop"] + 1})


def test_a_stuck_neuron_is_proven_so():
    g = Graph()
    maps = g.Conv(g.input(1, 1, 2, 2), np.ones((2, 1, 2, 1)), [0.0, 100.0])  # neurons 2 and 3 are always on
    subject = dc.Subject(g.model(g.dense(g.Flatten(first := g.Relu(maps)), 4, 2)), X)
    decision = (subject.layers[-1], 0)
    assert isinstance(dc.cover(subject, "SS", (first, 2), decision), dc.Uncoverable)
    assert dc.cover(subject, dc.SV(dc.Absolute(1e-3), omega=1), (first, 1), decision)


def test_a_twin_runs_with_other_weights_and_leaves_the_model_be():
    subject, other = dc.Subject(mlp(), X), mlp()
    model, kernel = subject.runner.model, other.graph.initializer[2]
    assert model.weight_roles[kernel.name] == (subject.layers[1], 1, True)
    kernel.CopyFrom(onnx.numpy_helper.from_array(changed := -model.weights[kernel.name], kernel.name))
    twin, last = model.with_weights({kernel.name: changed}), subject.layers[-1]
    theirs = session(other).run(None, {"x": X})[0]
    np.testing.assert_allclose(twin.run(X, [last], activated=True)[last], theirs, atol=1e-6)
    np.testing.assert_allclose(twin.forward(X, [last]).u(last), twin.run(X, [last])[last], atol=1e-5)
    np.testing.assert_allclose(outputs(subject), EXPECTED, atol=1e-6)
    assert twin.fingerprint == dc.Subject(other, X).fingerprint["model"] != model.fingerprint
