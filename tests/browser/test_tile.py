from jupyter_driver import Tab
from lab_page import LabPage


def test_the_tile_makes_a_notebook_and_runs_the_lab(browser, server):
    with Tab(server, browser) as tab:
        tab.visit("lab/workspaces/tile")
        tile = tab.page.locator(".jp-LauncherCard", has_text="DeepCover Lab")
        icon = tile.locator("img")
        tab.wait_until(lambda: icon.evaluate("image => image.naturalWidth"), "the icon")
        assert not tab.page.get_by_text("official Jupyter news").count()
        icon.click()
        tab.page.locator(".jp-InputPrompt", has_text="[1]").wait_for()
        cell = tab.page.evaluate("jupyterapp.shell.currentWidget.model.toJSON().cells[0]")
        assert cell["source"] == "import deepcover_lab as dc\n\ndc.lab()"
        tab.page.get_by_role("button", name="moons", exact=True).click()
        assert "accuracy" in LabPage(tab).shows("Covered:").root.locator(".dc-title").inner_text()
        line = tab.page.locator(".dc-code").inner_text()
        tab.command("notebook:insert-cell-below")
        tab.command("notebook:replace-selection", text=f"print({line}.status, lab.tab)")
        tab.command("notebook:run-cell")
        printed = tab.page.locator(".jp-CodeCell").nth(1).locator(".jp-OutputArea-output")
        tab.wait_until(lambda: printed.inner_text().strip(), "the cell's output")
        assert printed.inner_text().strip() == "covered Explore"
