"""Leaves the lab running in a browser through 500 quick changes, with sweeps started and stopped.

python benchmarks/soak.py
"""

import random
import sys
import tempfile
import time
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from jupyter_driver import JupyterServer, NotebookPage, chromium
from lab_page import LabPage

ROUNDS, CHANGES = 5, 100
CELL = "import gc, os, deepcover_lab as dc\n(lab := dc.lab(dc.example('mnist')))"


def sweep_for_a_while(lab, starts="nearest"):
    lab.open_tab("Coverage")
    for label, value in {"Goal": "adversarial", "Pairs a layer": "all", "Starting inputs": starts}.items():
        lab.page.locator(".dc-sweep").get_by_label(label).select_option(value)
    lab.page.get_by_role("button", name="Generate").click()
    lab.page.wait_for_timeout(700)


def workers_of(kernel):
    return [child for child in kernel.children(recursive=True) if "LokyProcess" in " ".join(child.cmdline())]


def one_round(notebook, lab, rng):
    sweep_for_a_while(lab)
    lab.page.get_by_role("button", name="Stop").click()
    lab.open_tab("Explore")
    for _ in range(CHANGES):
        lab.type(rng.choice(["Condition", "Decision"]), str(rng.randrange(48)))
    lab.type("Condition", str(condition := rng.randrange(48)))
    lab.type("Decision", str(decision := rng.randrange(48)))
    lab.shows(f"hidden1[{condition}] → hidden2[{decision}]")
    expected = notebook.value(f"float(lab.subject.values(lab.wait().x2[None])['hidden2'][0, {decision}])")
    notebook.wait_until(lambda: abs(lab.value("hidden2", decision, panel=1) - expected) < 1e-4, "the picture")
    notebook.execute("lab.coverage.wait(); gc.collect()")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, JupyterServer(folder) as server, chromium() as browser:
        with NotebookPage(server, browser, [CELL], viewport=(1440, 1300)) as notebook:
            lab, rng = LabPage(notebook).shows(), random.Random(0)
            kernel = psutil.Process(notebook.value("os.getpid()"))
            for done in range(1, ROUNDS + 1):
                one_round(notebook, lab, rng)
                megabytes, objects = kernel.memory_info().rss >> 20, notebook.value("len(gc.get_objects())")
                print(
                    f"{done * CHANGES} changes: the picture is current; {megabytes} MB, {objects:,} objects",
                    flush=True,
                )
            notebook.execute(
                "dc.coverage.sweep.workers.POOL_PAYS_S = 0"
            )  # this sweep is too quick to need them
            sweep_for_a_while(lab, starts="random")
            notebook.wait_until(lambda: len(workers_of(kernel)) > 1, "the sweep's worker processes")
            workers, started = workers_of(kernel), [kernel, *kernel.children(recursive=True)]
        time.sleep(5)
        left = [
            process
            for process in started
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        ]
        print(
            f"Of {len(started)} processes ({len(workers)} of them workers), "
            f"{len(left)} are left after the kernel ended in mid-sweep."
        )
