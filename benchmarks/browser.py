"""How quickly the lab answers in a real JupyterLab: `python benchmarks/browser.py mnist`."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from jupyter_driver import JupyterServer, NotebookPage, chromium
from lab_page import LabPage

# Timed in the page: from the next such event, to the frame after every picture has been drawn anew.
STOPWATCH = """(root, event) => {
    const hosts = [...root.querySelectorAll(".dc-explore .deepcover-host")]
    const before = hosts.map(el => el.dataset.paints)
    const drawn = (el, i) => el.dataset.paints !== before[i] || !el.offsetWidth
    window.stopwatch = new Promise(resolve => document.addEventListener(event, ({timeStamp}) => {
        const look = () => hosts.every(drawn) && !root.querySelector(".dc-busy")
            ? requestAnimationFrame(() => resolve((performance.now() - timeStamp) / 1000))
            : setTimeout(look, 2)
        look()
    }, {capture: true, once: true}))
}"""
PICKS = """[int(n) for n in np.random.default_rng(0).permutation(
    lab.subject.wiring(lab.condition.layer, lab.decision.layer).conditions_of(np.array(lab.decision.neurons))
) if n not in lab.condition.neurons]"""
COVERAGE_BUTTONS = ("Measure", "Generate", "Save suite", "Write report")
PEAK_MB = "(lambda r: r.getrusage(r.RUSAGE_SELF).ru_maxrss / 1024)(__import__('resource'))"
PAUSE_MS = 400  # or Bokeh takes two clicks for a double click


def time_lab(subject: str, openings: int = 3, moves: int = 21, sweeps: bool = False) -> dict[str, float]:
    """Median seconds to the first picture (once Keras is imported), from a click, and from a slider move.

    `subject` is the code that makes one. Each opening is a new kernel and a new page.
    Clicks choose conditions at random, found or not.
    """
    opening = f"import deepcover_lab as dc\n(lab := dc.lab({subject}))"
    times: dict[str, list[float]] = {"first_picture": [], "click": [], "slider": []}
    with tempfile.TemporaryDirectory() as folder, JupyterServer(folder) as server, chromium() as browser:
        for left in reversed(range(openings)):
            with NotebookPage(server, browser, [opening], run=False, viewport=(1440, 1300)) as notebook:
                notebook.execute("import numpy as np; from deepcover_lab.models.keras.backend import keras")
                started = time.perf_counter()
                notebook.run_all()
                lab = LabPage(notebook).shows()
                times["first_picture"].append(time.perf_counter() - started)
                if not left:
                    times["slider"] = [_slide(lab) for _ in range(moves)]
                    layer = notebook.value("lab.condition.layer")
                    times["click"] = [_click(lab, layer, n) for n in notebook.value(PICKS)[:moves]]
                if sweeps and not left:
                    times |= {name: [_press(lab, name)] for name in COVERAGE_BUTTONS}
                    times["peak MB"] = [notebook.value(PEAK_MB)]
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def _slide(lab: LabPage) -> float:
    _ready(lab, "input")
    lab.slider.press("ArrowLeft")
    return lab.page.evaluate("stopwatch")


def _click(lab: LabPage, layer: str, neuron: int) -> float:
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


if __name__ == "__main__":
    for example in sys.argv[1:] or ["mnist", "mnist_cnn"]:
        print(example, time_lab(f"dc.example({example!r})"))
