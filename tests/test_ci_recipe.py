"""The commands and the pytest file of docs/guides/release.md, as printed there."""

import re
import shlex
from pathlib import Path

import pytest

import deepcover_lab as dc
from deepcover_lab.cli import main

PAGE = (Path(__file__).parents[1] / "docs" / "guides" / "release.md").read_text(encoding="utf-8")


def test_the_recipe_fails_a_cut_neuron_and_passes_rounded_weights(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    make_files, test_file = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    generate, mutate, check, afresh = map(shlex.split, re.findall(r"^deepcover-lab (.*)", PAGE, re.MULTILINE))
    exec(make_files, {})
    Path("test_model.py").write_text(test_file)
    with_pytest = ["test_model.py", "--import-mode=importlib"]

    assert [main(command) for command in (generate, mutate, check)] == [0, 0, 1]
    [advice] = re.findall(r"dc\.trace\(.*", capsys.readouterr().out)
    assert eval(advice, {"dc": dc, "subject": dc.example("mnist")}).restoring == ("hidden2",)
    assert pytest.main(with_pytest) == pytest.ExitCode.TESTS_FAILED

    model = dc.example("mnist").model
    model.set_weights([values.astype("float16") for values in model.get_weights()])
    model.save("candidate.keras")
    model.save("retrained.keras")
    assert [main(check), main(afresh), pytest.main(with_pytest)] == [0, 0, 0]
