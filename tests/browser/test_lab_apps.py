import pytest
from lab_page import LabPage

CELL = "%load_ext deepcover_lab\nimport deepcover_lab as dc\ntoy = dc.example('toy')\n%deepcover toy radius=1"


@pytest.mark.parametrize("app", ["notebook", "voila"])
def test_the_lab_answers_a_click_outside_jupyterlab(open_notebook, app):
    lab = LabPage(open_notebook([CELL], app=app, viewport=(1024, 1100))).shows()
    other = (int(lab.control("Decision").input_value()) + 1) % 3
    lab.click("output", other)
    lab.root.locator(".dc-code", has_text=f"('output', {other})").wait_for()
    lab.open_tab("Plane")
    lab.root.locator(".dc-panel .deepcover-host canvas:visible").first.wait_for()
