"""How long the Step tab takes from a click to the repaint, in JupyterLab on Chromium.

python benchmarks/browser_step.py [example ...]
"""

import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from jupyter_driver import JupyterServer, NotebookPage, chromium

ROUNDS = 5
CELL = """
import deepcover_lab as dc
from deepcover_lab.widgets.step_tab import StepTab
tab = StepTab({subject})
tab.wait()
tab
"""
# Ends at the first frame after the heatmap is drawn and the path through the layers has changed.
TIMED_CLICK = """async (button) => {
    const [host, path] = [".deepcover-host", ".dct-path"].map((name) => () => document.querySelector(name))
    const [paints, html, start] = [host().dataset.paints, path().innerHTML, performance.now()]
    button.click()
    while (host().dataset.paints === paints || path().innerHTML === html) {
        if (performance.now() - start > 60000) throw new Error("no repaint")
        await new Promise((resolve) => setTimeout(resolve))
    }
    await new Promise(requestAnimationFrame)
    return (performance.now() - start) / 1000
}"""


def time_steps(subject: str) -> dict[str, float]:
    """Median seconds for a "step" and a "what_if". The first round, which compiles, is left out.

    The chosen neuron's profile follows in the background, and is not counted.
    """
    with (
        tempfile.TemporaryDirectory() as folder,
        JupyterServer(folder) as server,
        chromium() as browser,
        NotebookPage(server, browser, [CELL.format(subject=subject)], viewport=(1440, 1400)) as notebook,
    ):
        notebook.page.wait_for_selector(".deepcover-host:not([data-paints='0'])")
        steps = notebook.value("len(tab.subject.layers)") - 1

        def click(name: str) -> float:
            notebook.execute("tab.wait()")
            notebook.page.wait_for_timeout(200)
            return notebook.page.get_by_role("button", name=name, exact=True).evaluate(TIMED_CLICK)

        times: dict[str, list[float]] = {"step": [], "what_if": []}
        for done in range(ROUNDS + 1):
            stepped = [click(name) for name in ["Forward"] * steps + ["Back"] * steps]
            edited = click("Set to its value at x1")
            click("Undo edits")
            if done:
                times["step"] += stepped
                times["what_if"].append(edited)
    return {name: statistics.median(seconds) for name, seconds in times.items()}


if __name__ == "__main__":
    for example in sys.argv[1:] or ["mnist", "mnist_cnn"]:
        print(example, time_steps(f"dc.example({example!r})"))
