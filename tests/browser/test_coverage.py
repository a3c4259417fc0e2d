from lab_page import LabPage, hold_still, press
from playwright.sync_api import expect

from deepcover_lab.views.suite.cells import CODES

LAB = """
import deepcover_lab as dc

moons = dc.example("moons")
bias = moons.model.get_layer("hidden2").bias
bias.assign([-1000, *bias.numpy()[1:]])
lab = dc.lab(dc.Subject(moons.model, moons.x, name="dead end"), tab="Coverage")
lab
"""
HOLD_UNTIL_STOPPED = """
hold = lambda change: "Searching:" in change.new and lab.coverage._stopped.wait()
lab.coverage.status.observe(hold, "value")
"""
# A cell of the first panel that has this code, as the page has it, and where on the screen it is.
CELL = """code => {
    const named = host => [...host.bokehView?.owner.all_views() ?? []].find(v => v.model.name === "coverage-map")
    const plot = [...document.querySelectorAll(".dc-sweep .deepcover-host")].map(named).find(Boolean)
    if (!plot?.has_finished() || !plot.el.offsetWidth) return null
    const {image, condition, decision} = plot.model.renderers[0].data_source.data
    const place = image[0].indexOf(code)
    if (place < 0) return null
    plot.el.scrollIntoView({block: "center"})
    const pair = [condition[0][place], decision[0][place]], box = plot.el.getBoundingClientRect()
    return {pair, at: [box.x + plot.frame.x_scale.compute(pair[0]), box.y + plot.frame.y_scale.compute(pair[1])]}
}"""


def open_cell(notebook, state):
    LabPage(notebook).open_tab("Coverage")
    hold_still(notebook.page)
    cell = notebook.wait_until(lambda: notebook.page.evaluate(CELL, CODES[state]), f"a cell that is {state}")
    press(notebook.page, cell["at"])
    notebook.wait_until(lambda: notebook.value("lab.tab") == "Explore")
    assert notebook.value("lab.wait().condition.neurons + lab.decision.neurons") == cell["pair"]


def test_a_sweep_outlasts_slips_and_a_restart_and_its_cells_open(open_notebook):
    notebook = open_notebook([LAB], viewport=(1280, 720))
    page, tab = notebook.page, notebook.page.locator(".dc-sweep")

    def click(name, then):
        tab.get_by_role("button", name=name).click()
        tab.get_by_text(then).first.wait_for()

    notebook.execute(HOLD_UNTIL_STOPPED)
    tab.get_by_label("Pairs a layer").select_option("all")
    tab.get_by_label("Goal").select_option("closest")
    click("Generate", "Searching: 60 pairs")
    click("Stop", "Stopped with")
    tab.get_by_label("Radius").click(click_count=3)
    page.keyboard.type("5\n", delay=80)
    tab.get_by_text("at most 1").wait_for()
    tab.get_by_label("Conditions").select_option("top 3")
    click("Measure", "the data's own inputs, top 3 conditions")
    expect(tab.locator(".dc-totals")).to_contain_text("not covered")
    open_cell(notebook, "no result")
    assert notebook.value("getattr(lab.result, 'obstacle', None) != dc.results.Obstacle.UNTRIED")

    LabPage(notebook).open_tab("Coverage")
    notebook.execute("lab.coverage.status.unobserve(hold, 'value'); dc.widgets.sweep.runs.LONG_S = 0")
    click("Fill the gaps", "Done. Kept in dead-end-SS-autosave-1.npz")
    expect(tab.locator(".dc-suite").first).to_contain_text("witnesses from given inputs")
    expect(tab.get_by_label("Saved suites")).to_contain_text("autosave-1")
    tab.get_by_label("Run", exact=True).select_option(index=0)
    tab.get_by_text("Stopped with").wait_for()
    tab.get_by_label("File name").fill("dead end")
    click("Save suite", "Wrote ")

    notebook.restart()
    root = LabPage(notebook).root
    expect(root.locator("button:visible, select:visible, input:visible")).to_have_count(0)
    expect(root).to_be_in_viewport()
    assert "Run this cell again" in root.evaluate("el => getComputedStyle(el, '::before').content")

    notebook.run_all()
    expect(tab.get_by_label("Saved suites")).to_contain_text("dead end.npz")
    click("Open suite", "Stopped with")
    click("Resume", "Done.")
    expect(tab.locator(".dc-causes li").first).to_contain_text("hidden2[0] is never positive")
    open_cell(notebook, "uncoverable")
    expect(page.locator(".dc-explore .dc-status")).to_contain_text("hidden2[0] is never positive")
    assert notebook.value("[lab.result.status, lab.goal]") == ["uncoverable", "closest"]

    LabPage(notebook).open_tab("Coverage")
    notebook.execute(HOLD_UNTIL_STOPPED.replace("Searching:", "value=").replace(".status.", ".extras.news."))
    click("Inject faults", "Not all the faults have been tried")
    tab.get_by_role("button", name="Stop").last.click()
    expect(tab.get_by_role("button", name="Stop")).to_have_count(1)
    click("Write report", "Wrote ")
    notebook.command("docmanager:open", path="coverage.html")
    report = page.frame_locator(".jp-HTMLViewer iframe")
    expect(report.locator("figure > :is(img, .bars)").first).to_be_visible()
    for text in ("hidden2[0] is never positive", "uncoverable everywhere", "injected faults are caught"):
        expect(report.locator("main")).to_contain_text(text)
