"""The built wheel holds all that the main job needs."""

import subprocess
import sys
import zipfile
from pathlib import Path

MAIN_JOB = """
import deepcover_lab as dc
from deepcover_lab.cli.launch import tutorials
assert "site" in dc.__file__ and len(tutorials()) == 8
assert dc.lab(dc.example("mnist")).wait()
"""


def test_the_wheel_is_small_and_runs_the_main_job_outside_the_checkout(tmp_path, monkeypatch):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=Path(__file__).parents[1],
        check=True,
    )
    [wheel] = tmp_path.glob("*.whl")
    assert wheel.stat().st_size < 10**7
    with zipfile.ZipFile(wheel) as archive:
        assert any("labextensions/deepcover-lab" in name for name in archive.namelist())
        archive.extractall(tmp_path / "site")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    subprocess.run([sys.executable, "-c", MAIN_JOB], cwd=tmp_path, check=True)
