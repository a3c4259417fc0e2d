"""How quickly the lab answers in a real JupyterLab: `python benchmarks/browser.py mnist --against OLD_CHECKOUT`."""

import argparse
import compileall
import shutil
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from common import print_table
from jupyter_driver import JupyterServer, NotebookPage, chromium
from lab_page import LabPage

ROOT = Path(__file__).parents[1]

# Timed in the page, from the next such event: to the frame after every picture has been drawn anew, and to the
# frame after the search has ended and its last picture is drawn. They differ where a witness is shown early.
STOPWATCH = """(root, event) => {
    const hosts = [...root.querySelectorAll(".dc-explore .deepcover-host")]
    const before = hosts.map(el => el.dataset.paints)
    const drawn = (el, i) => (el.dataset.paints !== before[i] && el.bokehView?.has_finished()) || !el.offsetWidth
    const until = (busy, since) => new Promise(resolve => {
        const look = () => hosts.every(drawn) && !root.querySelector(busy)
            ? requestAnimationFrame(() => resolve((performance.now() - since) / 1000))
            : setTimeout(look, 2)
        look()
    })
    window.stopwatch = new Promise(resolve => document.addEventListener(event, ({timeStamp}) => {
        resolve(Promise.all([until(".dc-busy", timeStamp), until(".dc-busy, .dc-early", timeStamp)]))
    }, {capture: true, once: true}))
}"""
# Likewise from the running of the cell: to the lab's tabs, and to its pictures.
OPENING = """async () => {
    const began = performance.now()
    const until = holds => new Promise(resolve => {
        const look = () => holds()
            ? requestAnimationFrame(() => resolve((performance.now() - began) / 1000))
            : setTimeout(look, 5)
        look()
    })
    const isDrawn = el => el.bokehView?.has_finished()
    const hasPair = el => el.bokehDocument?.get_model_by_name("marks")?.get_length()
    const hosts = () => [...document.querySelectorAll(".dc-explore .deepcover-host:not(.dc-busy *)")]
    jupyterapp.commands.execute("notebook:run-all-cells")
    return Promise.all([
        until(() => document.querySelector(".dc-lab .lm-TabBar-tab")),
        until(() => hosts().some(hasPair) && hosts().every(isDrawn)),
    ])
}"""
PREPARE = """
import os, sys
sys.path.insert(0, {checkout!r})
os.environ.setdefault("KERAS_BACKEND", "jax")
import deepcover_lab, keras, numpy as np
assert deepcover_lab.__file__.startswith({checkout!r})
"""
PICKS = """[int(n) for n in np.random.default_rng(0).permutation(
    lab.subject.wiring(lab.condition.layer, lab.decision.layer).conditions_of(np.array(lab.decision.neurons))
) if n not in lab.condition.neurons]"""
COVERAGE_BUTTONS = ("Measure", "Generate", "Save suite", "Write report")
PEAK_MB = "(lambda r: r.getrusage(r.RUSAGE_SELF).ru_maxrss / 1024)(__import__('resource'))"
PAUSE_MS = 400  # so that each action starts on an idle page


def time_lab(
    subject: str, openings: int = 3, moves: int = 21, sweeps: bool = False, checkout: Path = ROOT
) -> dict[str, float]:
    """Median seconds to the frame and the first picture (once Keras is imported), from a click, and from the slider.

    `subject` is the code that makes one. Each opening is a new kernel, which runs `checkout`, and a new page.
    Clicks choose conditions at random, found or not.
    """
    opening = f"import deepcover_lab as dc\n(lab := dc.lab({subject}))"
    times: dict[str, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, JupyterServer(folder) as server, chromium() as browser:
        installed = _as_installed(checkout, Path(folder) / "installed")
        for left in reversed(range(openings)):
            with NotebookPage(server, browser, [opening], run=False, viewport=(1440, 1300)) as notebook:
                notebook.execute(PREPARE.format(checkout=str(installed)))
                for name, seconds in zip(("frame", "first_picture"), notebook.page.evaluate(OPENING)):
                    times[name].append(seconds)
                lab = LabPage(notebook).shows()
                if not left:
                    times["slider"] = [_slide(lab) for _ in range(moves)]
                    layer = notebook.value("lab.condition.layer")
                    clicks = [_click(lab, layer, n) for n in notebook.value(PICKS)[:moves]]
                    times["click"], times["click, to the last picture"] = map(list, zip(*clicks))
                if sweeps and not left:
                    times |= {name: [_press(lab, name)] for name in COVERAGE_BUTTONS}
                    times["peak MB"] = [notebook.value(PEAK_MB)]
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def _as_installed(checkout: Path, folder: Path) -> Path:
    """A copy of the package with its bytecode, as pip leaves it."""
    compileall.compile_dir(shutil.copytree(checkout / "deepcover_lab", folder / "deepcover_lab"), quiet=1)
    return folder


def _slide(lab: LabPage) -> float:
    _ready(lab, "input")
    lab.slider.press("ArrowLeft")
    return lab.page.evaluate("stopwatch")[0]


def _click(lab: LabPage, layer: str, neuron: int) -> list[float]:
    _ready(lab, "pointerup")
    lab.click(layer, neuron)
    return lab.page.evaluate("stopwatch")


def _press(lab: LabPage, button: str) -> float:
    """From a click in the Coverage tab until its work is done, with the tab's own choice of pairs."""
    lab.open_tab("Coverage")
    lab.page.wait_for_timeout(1000)
    started = time.perf_counter()
    lab.page.get_by_role("button", name=button).click()
    lab.tab.execute("lab.coverage.wait()")
    return time.perf_counter() - started


def _ready(lab: LabPage, event: str) -> None:
    lab.page.wait_for_timeout(PAUSE_MS)
    lab.root.evaluate(STOPWATCH, event)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", nargs="*", default=["mnist", "mnist_cnn"])
    parser.add_argument(
        "--against", type=Path, help="another checkout of this project, to time in the same run"
    )
    parser.add_argument("--openings", type=int, default=3)
    arguments, rows = parser.parse_args(), []
    for example in arguments.examples:
        timing = partial(time_lab, f"dc.example({example!r})", arguments.openings)
        now, other = timing(), arguments.against and timing(checkout=arguments.against)
        for name, seconds in now.items():
            rows.append({"example": example, "to": name, "seconds": f"{seconds:.3f}"})
            if other:
                rows[-1] |= {
                    "the other": f"{other[name]:.3f}",
                    "times as quick": f"{other[name] / seconds:.2f}",
                }
    print_table("The lab in JupyterLab", rows)


if __name__ == "__main__":
    main()
