"""Each private name of Keras that is used still does what it is used for."""

import inspect

import keras
import numpy as np
from keras import layers as L

from deepcover_lab.models.keras import private
from deepcover_lab.models.keras.twins import twin


def test_calls_in_order():
    start, shared, last = keras.Input((2,)), L.Dense(2), L.Add()
    model = keras.Model(start, last([shared(shared(start)), start]))
    first, *rest = private.calls_in_order(model)
    assert [node.operation for node in (first, *rest)] == [shared, shared, last]
    assert first.arguments.fill_in({id(start): "x"}) == (("x",), {}) and first.arguments.args[0] is start
    assert rest[-1].outputs[0] is model.outputs[0]


def test_call_behind():
    start, layer = keras.Input((2,)), L.ReLU()
    once = layer(start)
    node = private.call_behind(layer(once))
    assert node.operation is layer and node.input_tensors[0] is once


def test_maker_of():
    layer = L.ReLU()
    assert private.maker_of(layer(keras.Input((2,)))) is layer
    assert private.maker_of(keras.KerasTensor((2,))) is None


def test_calls_forgotten():
    layer = L.ReLU()
    with private.calls_forgotten([layer]):
        layer(keras.Input((2,)))
    output = layer(keras.Input((2,)))
    assert layer.output is output


def test_all_layers():
    cell = L.SimpleRNNCell(2)
    layers = private.all_layers(model := keras.Sequential([L.RNN(cell)]))
    assert layers[0] is model and cell in layers


def test_structures():
    start = keras.Input((2,), name="a")
    inputs, outputs = private.structures(keras.Model({"a": start}, {"b": start + 1}))
    assert inputs["a"] is start and list(outputs) == ["b"]
    assert private.structures(keras.Sequential([start, L.Dense(3)]))[1].shape == (None, 3)


def test_takes_training():
    assert private.takes_training(L.Dropout(0.5)) and not private.takes_training(L.ReLU())


def test_mask_of():
    masked = L.Masking()(np.array([[[1.0], [0.0]]]))
    assert keras.ops.convert_to_numpy(private.mask_of(masked)).tolist() == [[True, False]]


def test_set_mask():
    x = keras.ops.convert_to_tensor([[[1.0], [3.0]]])
    private.set_mask(x, keras.ops.convert_to_tensor([[True, False]]))
    assert keras.ops.convert_to_numpy(L.GlobalAveragePooling1D()(x)) == 1


def test_in_float32():
    private.in_float32(copy := twin(layer := L.ReLU(dtype="mixed_float16")))
    assert (copy.compute_dtype, layer.compute_dtype) == ("float32", "float16")


def test_operations():
    start, known = keras.Input((2,)), private.operations()
    for tensor in (start - 1, start[:, 0], keras.ops.relu(start), keras.activations.relu(start)):
        kind = type(private.maker_of(tensor))
        assert known[kind.__name__] is kind


def test_start_from():
    with keras.StatelessScope():
        variable = keras.Variable(keras.initializers.Zeros(), shape=(2,))
        private.start_from(variable, np.ones(2, "float32"))
    assert variable.numpy().tolist() == [1, 1]


def test_attributes():
    wrapper = L.TimeDistributed(inner := L.Dense(2))
    assert private.attributes(wrapper)["layer"] is inner


def test_each_is_tested():
    functions = inspect.getmembers(private, inspect.isfunction)
    assert {f"test_{name}" for name, f in functions if f.__module__ == private.__name__} <= set(globals())
