"""Checks witnesses by running the whole ONNX file in ONNX Runtime. It imports nothing of the product."""

import numpy as np
import onnx
from onnx_graphs import session
from oracle import condition_holds, decision_holds


class Oracle:
    """For models whose activations are one node each."""

    def __init__(self, model, prepare=lambda x: x, lowest=False):
        self.model, self.prepare, self.sign = model, prepare, -1 if lowest else 1
        self.makers = {node.output[0]: node for node in model.graph.node}
        self.end = model.graph.output[0].name
        weights = {tensor.name for tensor in model.graph.initializer}
        [self.input] = [value for value in model.graph.input if value.name not in weights]

    def u(self, layer):
        node = self.makers[layer]
        return layer if layer == self.end and node.op_type not in ("Softmax", "Sigmoid") else node.input[0]

    def runner(self, tensors, cut=None):
        """A function from one input to these tensors. Those that read `cut` get its second argument instead."""
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        del model.graph.output[:]
        model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, dict.fromkeys(tensors)))
        if cut:
            model.graph.input.append(
                onnx.helper.make_tensor_value_info("given", onnx.TensorProto.FLOAT, None)
            )
            for node in model.graph.node:
                node.input[:] = ["given" if name == cut else name for name in node.input]
        running = session(model)
        shape = [side.dim_value or 1 for side in self.input.type.tensor_type.shape.dim]

        def run(x, given=None):
            feeds = {self.input.name: np.float32(self.prepare(x)).reshape(shape)}
            return dict(
                zip(dict.fromkeys(tensors), running.run(None, feeds | ({"given": given} if cut else {})))
            )

        return run

    def check(self, witnesses):
        """Asserts that each witness covers its pair, and that it is right about itself."""
        assert witnesses
        for source, target in {(w.condition.layer, w.decision.layer) for w in witnesses}:
            a, b = self.u(source), self.u(target)
            whole, edited = self.runner([a, source, b, self.end]), self.runner([b], cut=source)
            for w in (w for w in witnesses if (w.condition.layer, w.decision.layer) == (source, target)):
                one, two, neurons = whole(w.x1), whole(w.x2), list(w.condition.neurons)
                assert condition_holds(w.criterion, neurons, one[a].ravel(), two[a].ravel()), w

                def shows(values, w=w, start=one[b], b=b):
                    return decision_holds(w.criterion, w.decision.neurons, start.ravel(), values[b].ravel())

                assert shows(two), w
                if w.decisive:
                    undone, alone = two[source].copy(), one[source].copy()
                    undone.flat[neurons], alone.flat[neurons] = alone.flat[neurons], undone.flat[neurons]
                    assert shows(edited(w.x1, alone)) and not shows(edited(w.x2, undone)), w
                if w.labels:
                    assert w.labels == tuple(
                        (self.sign * values[self.end]).argmax() for values in (one, two)
                    ), w
