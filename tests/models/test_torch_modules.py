import importlib
import io
import os
import pickle

import numpy as np
import pytest
from oracle import condition_holds, decision_holds

import deepcover_lab as dc

torch = (importlib.import_module if os.environ.get("CI") else pytest.importorskip)("torch")
nn = torch.nn

PICTURES = np.random.default_rng(0).integers(0, 256, (40, 8, 8), np.uint8)
ROWS = np.random.default_rng(0).normal(size=(40, 4)).astype(np.float32)


def cnn():
    """In training mode, but for one part."""
    torch.manual_seed(0)
    maps = [nn.Conv2d(1, 3, 3), nn.BatchNorm2d(3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()]
    module = nn.Sequential(*maps, nn.Dropout(), nn.Linear(27, 6), nn.SiLU(), nn.Linear(6, 3))
    module[1].running_mean += 0.2
    for layer in (module[0], module[6], module[8]):
        layer.weight.data -= layer.weight.data.mean(-1, keepdim=True)  # so that signs vary with the input
        layer.weight.data *= 8
    module[3].eval()
    return module


@pytest.fixture(scope="module")
def subject():
    return dc.Subject(cnn(), PICTURES, scale=1 / 255)


def test_the_module_is_left_as_it_was(subject):
    fresh = cnn()
    assert [part.training for part in subject.model.modules()] == [part.training for part in fresh.modules()]
    assert all(map(torch.equal, subject.model.state_dict().values(), fresh.state_dict().values()))
    assert [layer.activation for layer in subject.network.layers.values()] == ["relu", "silu", "linear"]


def test_witnesses_hold_in_pytorch_and_are_traced_saved_and_replayed(subject, tmp_path):
    suite, module = dc.generate(subject, dc.SS(0.1), sample=4), cnn().eval()
    ends = dict(zip(subject.layers, (2, 7, 9)))

    def u(layer, x):
        return module[: ends[layer]](torch.tensor(x / 255).float()[None, None]).detach().numpy().ravel()

    assert {w.decision.layer for w in suite.witnesses} == set(subject.layers[1:])
    for w in suite.witnesses:
        for holds, feature in ((condition_holds, w.condition), (decision_holds, w.decision)):
            assert holds(w.criterion, feature.neurons, u(feature.layer, w.x1), u(feature.layer, w.x2))
    for layer in dc.trace(subject, w):
        np.testing.assert_allclose(layer.u2, u(layer.name, w.x2), atol=1e-5)
    suite.save(tmp_path / "suite.npz")
    replay = dc.load_suite(tmp_path / "suite.npz").replay(module)
    assert replay.holds.all()


def test_training_the_module_further_is_noticed(subject):
    bias = subject.model[-1].bias.data
    bias.neg_()
    with pytest.raises(dc.InputError, match="weights have changed"):
        dc.generate(subject, dc.SS())
    bias.neg_()


def test_a_transformer_has_gradients_and_says_that_its_attention_is_left_out():
    torch.manual_seed(0)
    block = nn.TransformerEncoderLayer(4, 2, 6, activation="gelu", batch_first=True)
    module = nn.Sequential(nn.Linear(8, 4), nn.Tanh(), block, nn.Flatten(), nn.Linear(32, 3))
    subject = dc.Subject(module, PICTURES, scale=1 / 255)
    assert [layer.activation for layer in subject.network.layers.values()] == ["tanh", "gelu", "linear"]
    [share] = subject.runner.model.opaque.values()
    assert 0.15 < share < 0.35  # 80 of the 289 weights
    x, last = torch.tensor(PICTURES[:1] / 255).float().requires_grad_(), subject.layers[-1]
    module.eval()(x).sum().backward()
    pulled = subject.runner.model.forward(x.detach().numpy().reshape(1, -1), [last]).pull(
        {last: np.ones((1, 3))}
    )
    np.testing.assert_allclose(pulled.ravel(), x.grad.ravel(), atol=1e-5)


class Shop(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.hidden, self.last = nn.Embedding(7, 3), nn.Linear(7, 6), nn.Linear(6, 3)

    def forward(self, numbers, shop):
        hidden = torch.relu(self.hidden(torch.cat([numbers, self.table(shop)], 1)))
        return {"hidden": hidden, "scores": self.last(hidden)}


def test_inputs_and_outputs_go_by_name_and_ids_as_integers():
    torch.manual_seed(0)
    data = {"shop": np.arange(len(ROWS)) % 7, "numbers": ROWS}
    subject = dc.Subject(module := Shop(), data, output="scores")
    scores = module(**{name: torch.tensor(x) for name, x in data.items()})["scores"]
    assert (subject.predictions == scores.argmax(1).numpy()).all()
    assert subject.layers[-1] == "scores" and subject.runner.model.id_positions.tolist() == [4]


class Mixing(nn.Module):
    def forward(self, x):
        return torch.relu(x - x.mean(0)) @ torch.ones(4, 2)


class Branching(nn.Module):
    def forward(self, x):
        return torch.relu(x) if x.sum() > 0 else -x


@pytest.mark.parametrize(
    "module, message",
    [
        (Mixing(), "mix the inputs of a batch"),
        (Branching(), "cannot be exported"),
        (nn.Linear(5, 2), r"cannot run on inputs of shape \(4,\)"),
    ],
)
def test_a_module_that_cannot_be_tested_is_refused_and_keeps_its_mode(module, message):
    with pytest.raises(dc.InputError, match=message):
        dc.Subject(module, ROWS)
    assert module.training


@pytest.mark.parametrize("is_zip", [True, False])
def test_a_saved_module_is_never_unpickled(tmp_path, is_zip):
    class Trap:
        def __reduce__(self):
            return io.open, (str(tmp_path / "ran"), "w")

    torch.save(Trap(), tmp_path / "model.pt", pickle, _use_new_zipfile_serialization=is_zip)
    with pytest.raises(dc.InputError, match=r"(?s)load_state_dict.*model.pt.*torch.onnx.export"):
        dc.Subject(tmp_path / "model.pt", ROWS)
    assert not (tmp_path / "ran").exists()
