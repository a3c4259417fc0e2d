LAB = 'import deepcover_lab as dc; lab = dc.lab(dc.example("mnist")); lab'
# The filled cells of the first panel as the page has them, and where on the screen the last one is.
FILLED = """() => {
    const named = host => [...host.bokehView?.owner.all_views() ?? []].find(v => v.model.name === "coverage-map")
    const plot = [...document.querySelectorAll(".dc-sweep .deepcover-host")].map(named).find(Boolean)
    if (!plot) return null
    const {image, condition, decision} = plot.model.renderers[0].data_source.data
    const filled = [...image[0].keys()].filter(place => image[0][place] > 2)
    const pair = [condition[0][filled.at(-1)], decision[0][filled.at(-1)]], box = plot.el.getBoundingClientRect()
    const at = [box.x + plot.frame.x_scale.compute(pair[0]), box.y + plot.frame.y_scale.compute(pair[1])]
    return filled.length ? {count: filled.length, pair, at} : null
}"""


def test_a_sweep_fills_the_map_stops_and_opens_a_cell(open_notebook):
    notebook = open_notebook([LAB], viewport=(1440, 1200))
    page = notebook.page
    page.get_by_role("tab", name="Coverage").click()
    page.locator(".dc-sweep").get_by_label("Goal").select_option("adversarial")
    page.get_by_role("button", name="Generate").click()
    first = notebook.wait_until(lambda: page.evaluate(FILLED))
    notebook.wait_until(lambda: page.evaluate(FILLED)["count"] > first["count"])
    page.get_by_role("button", name="Stop").click()
    page.get_by_text("Stopped with").wait_for()
    assert page.get_by_role("button", name="Resume").is_enabled()

    covered = notebook.value("int(lab.coverage.suite.by_layer().covered.iloc[0])")
    notebook.wait_until(lambda: page.evaluate(FILLED)["count"] == covered)
    cell = page.evaluate(FILLED)
    page.mouse.click(*cell["at"])
    notebook.wait_until(lambda: notebook.value("lab.tab") == "Explore")
    assert notebook.value("lab.wait().condition.neurons + lab.witness.decision.neurons") == cell["pair"]
    assert notebook.value("lab.goal") == "adversarial"
