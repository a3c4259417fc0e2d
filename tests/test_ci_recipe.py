"""The commands and the pytest file of docs/ci.md, as printed there."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import deepcover_lab as dc
from deepcover_lab.cli import main

PAGE = (Path(__file__).parents[1] / "docs" / "ci.md").read_text(encoding="utf-8")


def test_the_recipe_passes_rounded_weights_and_fails_a_cut_neuron(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    subject = dc.example("mnist")
    model, weights = subject.model, subject.model.get_weights()
    np.savez("test.npz", x=subject.x, y=subject.y)
    model.save("released.keras")
    model.save("retrained.keras")
    model.set_weights([values.astype("float16") for values in weights])
    model.save("candidate.keras")
    commands = {line: shlex.split(line) for line in re.findall(r"^deepcover-lab (.*)", PAGE, re.MULTILINE)}
    Path("test_model.py").write_text(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1])
    with_pytest = ["test_model.py", "--import-mode=importlib"]
    assert [main(command) for command in commands.values()] == [0] * 4 and pytest.main(with_pytest) == 0

    weights[2][:, 0] = 0
    model.set_weights(weights)
    model.save("candidate.keras")
    capsys.readouterr()
    assert main(commands["check suite.npz candidate.keras"]) == 1
    [advice] = re.findall(r"dc\.trace\(.*", capsys.readouterr().out)
    assert eval(advice, {"dc": dc, "subject": dc.example("mnist")}).parts_at == "hidden2"
    assert pytest.main(with_pytest) == pytest.ExitCode.TESTS_FAILED
