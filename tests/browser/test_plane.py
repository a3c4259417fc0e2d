import pytest
from jupyter_driver import NotebookPage
from playwright.sync_api import expect

CELL = """
import deepcover_lab as dc
from deepcover_lab.widgets.plane_tab import PlaneTab
tab = PlaneTab(dc.example("toy"))
tab.wait()
tab
"""


@pytest.fixture(scope="module")
def notebook(browser, server):
    with NotebookPage(server, browser, [CELL], viewport=(1440, 1200)) as opened:
        opened.page.wait_for_selector(".deepcover-host:not([data-paints='0'])")
        yield opened


def shows(notebook, text):
    expect(notebook.page.locator(".dc-panel")).to_contain_text(text, timeout=30_000)


def on_screen(notebook, x, y):
    return notebook.page.locator(".deepcover-host").evaluate(f"""el => {{
        const {{x_scale, y_scale}} = el.bokehView.frame, box = el.bokehView.el.getBoundingClientRect()
        return [box.x + x_scale.compute({x}), box.y + y_scale.compute({y})]
    }}""")


def test_dragging_and_typing_an_input_change_what_is_covered(notebook):
    page = notebook.page
    shows(notebook, "2 of 9 pairs")  # the paper's a and b
    page.mouse.move(*on_screen(notebook, 0, -0.98))
    page.mouse.down()
    page.mouse.move(*on_screen(notebook, -0.5, 0.5), steps=8)
    page.mouse.up()
    notebook.wait_until(
        lambda: notebook.value("tab.inputs[1].tolist()") == pytest.approx([-0.5, 0.5], abs=0.02)
    )
    shows(notebook, "0 of 9 pairs")
    for label, text in {"x2 across": "0", "x2 up": "-1"}.items():
        page.get_by_label(label).fill(text)
        page.get_by_label(label).press("Enter")
    shows(notebook, "2 of 9 pairs")
    page.get_by_label("Criterion").select_option("DS")
    shows(notebook, "0 of 3 pairs")
    page.get_by_label("Safety boxes").select_option("4 × 4")
    shows(notebook, "4 of 16 boxes")
