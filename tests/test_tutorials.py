"""Each tutorial runs in a real kernel, as a reader would run it, and then with its exercise solved."""

import contextlib
import re
import threading

import nbformat
import psutil
import pytest
from nbclient import NotebookClient

from deepcover_lab.cli import launch

TUTORIALS = launch.tutorials()
MEMORY_CAP = 1.5e9  # bytes, for the kernel with its workers

# A lab works in the background, and shows an error where a cell would raise it.
PRINT_ERRORS_ON_SHOW = """
import gc, ipywidgets
from deepcover_lab.widgets.kit.worker import Worker
workers = [thing for thing in gc.get_objects() if type(thing) is Worker]
while busy := [worker for worker in workers if not worker.wait(0)]:
    busy[0].wait()
for box in [thing for thing in gc.get_objects() if issubclass(type(thing), ipywidgets.HTML)]:
    if 'role="alert"' in box.value:
        print(box.value)
"""


def tagged(notebook, tag):
    [cell] = [cell for cell in notebook.cells if tag in cell.metadata.get("tags", [])]
    return cell


def printed(cell):
    return "".join(output.text for output in cell.outputs if output.get("name") == "stdout")


def run(notebook, folder):
    """Run every cell. Returns the most memory that the kernel and its workers held together."""
    client = NotebookClient(notebook, timeout=300, resources={"metadata": {"path": folder}})
    samples, finished = [], threading.Event()

    def watch():
        kernel = psutil.Process(client.km.provisioner.pid)
        while not finished.wait(0.1):
            with contextlib.suppress(psutil.NoSuchProcess):
                family = [kernel, *kernel.children(recursive=True)]
                samples.append(sum(process.memory_info().rss for process in family))

    client.on_notebook_start = lambda notebook: threading.Thread(target=watch, daemon=True).start()
    try:
        client.execute()
    finally:
        finished.set()
    return max(samples)


@pytest.mark.parametrize("path", TUTORIALS, ids=lambda path: path.stem)
def test_tutorial_runs_within_its_memory_and_its_answer_passes_its_check(path, tmp_path):
    notebook = nbformat.read(path, 4)
    unsolved = tagged(notebook, "check")
    answer = re.search(r"```python\n(.*?)```", tagged(notebook, "answer").source, re.DOTALL)[1]
    solved, errors = map(nbformat.v4.new_code_cell, [answer + unsolved.source, PRINT_ERRORS_ON_SHOW])
    notebook.cells += [solved, errors]

    assert run(notebook, tmp_path) < MEMORY_CAP
    assert printed(errors) == ""
    assert printed(unsolved).startswith("Not yet")
    assert printed(solved).startswith("Right")
    assert not list(tmp_path.iterdir())


def test_an_error_that_only_a_widget_shows_is_noticed(tmp_path):
    broken = "from deepcover_lab.widgets.kit.panel import Panel; Panel().work(lambda: 1 / 0, print)"
    cells = [nbformat.v4.new_code_cell(code) for code in (broken, PRINT_ERRORS_ON_SHOW)]
    run(notebook := nbformat.v4.new_notebook(cells=cells), tmp_path)
    assert "ZeroDivisionError" in printed(notebook.cells[-1])


def test_eight_tutorials_are_saved_without_outputs_and_each_links_to_the_next():
    assert len(TUTORIALS) == 8
    for path, following in zip(TUTORIALS, [*TUTORIALS[1:], TUTORIALS[0]]):
        cells = nbformat.read(path, 4).cells
        assert not any(cell.get("outputs") for cell in cells)
        assert f"]({following.name})" in cells[-1].source
