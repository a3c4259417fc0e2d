import re

import numpy as np
import pytest
from jupyter_driver import NotebookPage
from lab_page import LabPage, hold_still, press
from playwright.sync_api import expect

HOSTILE = "<img src=x onerror=alert(1)>$$"
CELLS = [
    "import deepcover_lab as dc, ipywidgets\n(lab := dc.lab(mnist := dc.example('mnist')))",
    "(room := ipywidgets.VBox())",
]
PAIR = "[lab.witness.condition.neurons, lab.witness.decision.neurons]"


@pytest.fixture(scope="module")
def opened(browser, server):
    with NotebookPage(server, browser, CELLS, viewport=(1440, 2400)) as notebook:
        LabPage(notebook).shows()
        yield notebook


@pytest.fixture
def lab(opened):
    opened.execute("""
for other in room.children: other.close()
room.children, lab.tab = [], "Explore"
lab.choose(criterion="SS", condition=("hidden1", 0), decision=("hidden2", 0), radius=0.1, start=None,
           constraints=None, effort=1)
lab.wait()""")
    yield LabPage(opened).shows("hidden1[0] → hidden2[0]")
    assert not opened.problems


def second_lab(lab, arguments):
    lab.tab.execute(f"room.children = [other := dc.lab({arguments})]; other.wait()")
    return LabPage(lab.tab, 1).shows()


def draws(lab, layer, neuron, name="lab", blend=1):
    """The page has the values that Keras gives for the neuron, at x1 and this far towards x2."""
    x1, x2 = f"{name}.witness.x1", f"{name}.witness.x2"
    inputs = f"__import__('numpy').stack([{x1}, {1.0 - blend} * {x1} + {float(blend)} * {x2}])"
    expected = lab.tab.value(f"{name}.subject.values({inputs})[{layer!r}][:, {neuron}].tolist()")
    lab.tab.wait_until(
        lambda: np.allclose([lab.value(layer, neuron, panel) for panel in (0, 1)], expected, atol=1e-5),
        f"{layer}[{neuron}] = {expected}",
    )
    return expected


def test_the_views_show_the_pair_chosen_by_the_controls(lab):
    lab.control("Layers").select_option(label="hidden2 → hidden3")
    lab.shows("→ hidden3[")
    lab.type("Condition", "5")
    lab.shows("hidden2[5] →")
    lab.type("Decision", "7")
    lab.shows("hidden2[5] → hidden3[7]")
    for layer, neuron in (("hidden2", 5), ("hidden3", 7)):
        assert np.prod(draws(lab, layer, neuron)) < 0
    grey = np.array(lab.data("pictures")["image"][1]) & 255
    assert grey.tolist() == lab.tab.value("lab.witness.x2.ravel().tolist()")
    lab.control("Criterion").select_option(label="distance-value (DV)")
    lab.shows("hidden2 → hidden3[7]")
    assert "dc.DV(), 'hidden2', ('hidden3', 7)" in lab.root.locator(".dc-code").inner_text()


def test_the_condition_and_the_slack_outlast_another_criterion(lab):
    lab.type("Condition", "5")
    lab.shows("hidden1[5] →")
    lab.type("Slack (ω)", "0.1")
    expect(lab.root.locator(".dc-code")).to_contain_text("omega=0.1")
    lab.control("Criterion").select_option(label="distance-sign (DS)")
    lab.shows("hidden1 →")
    lab.control("Criterion").select_option(label="sign-sign (SS)")
    lab.shows("hidden1[5] →")
    expect(lab.control("Slack (ω)")).to_have_value("0.1")


def test_both_tests_of_decisive_have_numbers_and_a_moved_x1_has_its_start(lab):
    pair = "dc.example('toy'), criterion=dc.SV(dc.Ratio(3)), condition=('hidden', 0), decision=('output', 1)"
    other = second_lab(lab, f"{pair}, radius=1").shows("x1 moved")
    for claim in ("With the condition held", "The condition alone"):
        expect(other.root.locator(".dc-checks tr", has_text=claim)).to_have_text(re.compile(r"✓.*\d → .\d"))
    other.tab.wait_until(lambda: other.data("titles")["text"][:3] == ["start", "x1", "x2"])


def test_click_shift_click_and_drag_choose_features(lab):
    lab.click("hidden1", 23)
    lab.shows("hidden1[23] → hidden2[0]")
    assert lab.control("Condition").input_value() == "23"
    assert np.prod(draws(lab, "hidden1", 23)) < 0
    lab.page.keyboard.down("Shift")
    lab.click("hidden2", 9)
    lab.page.keyboard.up("Shift")
    lab.shows("hidden1[23] → hidden2[0, 9]")
    lab.drag("hidden3", 1, 26)
    lab.tab.wait_until(lambda: lab.control("Decision").input_value() == "1-2, 25-26")
    assert lab.tab.value("lab.condition.layer") == "hidden2"


def test_the_arrow_keys_move_the_choice_that_a_slow_press_made(lab):
    press(lab.page, lab.cell("hidden2", 2))
    lab.shows("hidden1[0] → hidden2[2]")
    for key in ("ArrowRight", "ArrowRight", "ArrowDown", "Shift+ArrowLeft"):
        lab.page.keyboard.press(key)
    lab.tab.wait_until(lambda: lab.control("Decision").input_value() == "27-28")


@pytest.mark.parametrize("target", ["select", ".dc-title b", ".lm-TabBar-tab", ".dc-signs .deepcover-host"])
def test_no_key_or_shift_click_reaches_the_notebook(lab, target):
    state = """() => { const {content} = jupyterapp.shell.currentWidget
        return [content.widgets.map(cell => cell.model.type), content.selectedCells.length] }"""
    lab.page.locator(".jp-Cell .jp-InputPrompt").last.click()
    place = lab.root.locator(target).first
    place.focus() if target == "select" else place.click(modifiers=["Shift"], position={"x": 9, "y": 9})
    for key in ("m", "a", "x", "Shift+J", "d", "d"):
        lab.page.keyboard.press(key)
    assert lab.page.evaluate(state) == [["code", "code"], 1]


def test_a_projector_shows_the_three_views_at_once_and_a_click_brings_its_answer_back(lab):
    verdict, views = lab.root.locator(".dc-status"), lab.root.locator(".dc-explore .dc-card").all()
    lab.page.set_viewport_size({"width": 1280, "height": 720})
    hold_still(lab.page)
    try:
        lab.control("Criterion").evaluate("menu => menu.parentElement.scrollIntoView()")
        assert len(views) == 3
        for view in (verdict, *views):
            expect(view).to_be_in_viewport(ratio=0.99)
        lab.heatmap.evaluate("heatmap => heatmap.scrollIntoView()")
        expect(verdict).not_to_be_in_viewport()
        press(lab.page, lab.cell("hidden1", 4))
        lab.shows("hidden1[4] →")
        for view in (verdict, *views):
            expect(view).to_be_in_viewport(ratio=0.99)
    finally:
        lab.page.set_viewport_size({"width": 1440, "height": 2400})


def test_the_slider_moves_by_keyboard_and_plays_to_the_end(lab):
    lab.slider.press("Home")
    draws(lab, "hidden1", 0, blend=0)
    for _ in range(3):
        lab.slider.press("ArrowRight")
    draws(lab, "hidden1", 0, blend=0.03)
    assert lab.root.locator(".dc-marks .dc-condition, .dc-marks .dc-decision").count() == 2
    lab.root.get_by_label("Play from x1 to x2").press("Enter")
    draws(lab, "hidden1", 0)
    assert lab.tab.value("lab.position") == 1


def test_not_found_replaces_the_picture_and_a_mistake_is_undone(lab):
    lab.tab.execute("lab.effort = 0")
    lab.type("Radius", "0.001")
    lab.shows("Try a larger Radius")
    lab.page.mouse.move(*lab.cell("hidden1", 3))
    assert lab.page.get_by_text("hidden1[3]").inner_text() == "hidden1[3]"  # and no NaN
    lab.root.get_by_text("The inputs").wait_for(state="hidden")
    lab.type("Decision", "48")
    lab.root.get_by_role("alert").filter(has_text="0 to 47").wait_for()
    assert lab.tab.wait_until(lambda: lab.control("Decision").input_value() == "0")
    lab.type("Radius", "0.1")
    lab.shows("hidden1[0] → hidden2[0]")
    lab.root.get_by_text("The inputs").wait_for()


def test_a_slow_search_offers_to_stop(lab):
    lab.tab.execute("""
import threading, pyomo.environ as pyo
def slow_rule(model):
    model.rule = pyo.Constraint(expr=model.x[0] == model.x1[0])
    release.wait(60)
release = threading.Event()
lab.explore.answer.sheet.on_msg(lambda _, message, __: message.get("key") == "Stop" and release.set())
lab.constraints = slow_rule""")
    (stop := lab.root.get_by_role("button", name="Stop")).click()
    lab.shows("Stopped: hidden1[0] → hidden2[0]")
    expect(stop).to_be_hidden()


def test_prove_harder_leads_to_the_milp(lab):
    lab.tab.execute("""
import keras, numpy as np
layers = [keras.layers.Dense(4, "relu", name="hidden"), keras.layers.Dense(1, name="out")]
model, kernel = keras.Sequential([keras.Input((12,)), *layers]), np.outer(np.ones(12), [1, -1, 1, -1])
model.set_weights([kernel, np.array([0, 0, 0.1, 0.1]), np.array([[1], [1], [-1], [-1]]), np.zeros(1)])
never_positive = dc.Subject(model, np.random.default_rng(0).normal(size=(20, 12)), head="regression")
room.children = [dc.lab(never_positive, condition=("hidden", 0), effort=0)]""")
    other = LabPage(lab.tab, 1).shows("Not found")
    other.root.get_by_role("button", name="Prove harder").click()
    other.shows("by MILP").open_tab("LP")
    expect(other.root.locator(".dc-facts")).to_contain_text("of them binary")
    expect(other.root.locator(".dc-model")).to_contain_text("subject to")


def test_every_control_has_a_label_and_is_reached_by_tab(lab):
    lab.control("Criterion").focus()
    names = []
    for _ in range(12):
        names.append(
            lab.page.evaluate("(e => e.labels?.[0]?.innerText ?? e.ariaLabel)(document.activeElement)")
        )
        lab.page.keyboard.press("Tab")
    controls = lab.root.locator(".dc-explore :is(input, select, button):visible")
    assert len([name for name in names if name]) >= controls.count() - 1 > 9
    assert controls.evaluate_all("all => all.every(e => e.labels.length || e.ariaLabel)")


def test_the_other_tabs_open_on_the_witness(lab):
    lab.open_tab("LP")
    lab.root.locator(".dc-model", has_text="hidden1[0] is").wait_for()
    lab.open_tab("Step")
    lab.root.locator(".dc-panel .deepcover-host canvas:visible").first.wait_for()
    lab.open_tab("Coverage")
    lab.root.get_by_role("button", name="Generate").wait_for()
    assert not lab.root.locator(".dc-error").count()


def test_a_mislabelled_input_is_two_clicks_from_being_mended(lab):
    lab.open_tab("Mistakes")
    lab.root.locator(".dc-cards button:visible").first.press("Enter")
    lab.root.locator(".dct-labels", has_text="should be").wait_for()
    lab.root.locator(".dct-causes button", has_text="hidden3").click()
    lab.root.locator(".dct-here", has_text="hidden3 edited").wait_for()
    assert "should be" not in lab.root.locator(".dct-labels").inner_text()


def test_a_table_is_drawn_as_bars_and_two_labs_keep_apart(lab):
    other = second_lab(lab, "dc.example('cancer')")
    assert other.root.locator(".dc-scores", has_text="malignant").count()
    assert len(other.data("boxes")["top"]) == 60 and not other.data("pictures")["image"]
    other.click("hidden1", 2)
    other.shows("hidden1[2] →")
    draws(other, "hidden1", 2, "other")
    assert lab.tab.value(PAIR) == [[0], [0]]
    draws(lab, "hidden1", 2)


def test_a_cnn_marks_the_connected_conditions_and_the_receptive_field(lab):
    other = second_lab(lab, "dc.example('mnist_cnn'), goal='closest'")
    decision = lab.tab.value("int(other.subject.layer('conv2').grid[3, 4, 2])")
    other.click("conv2", decision)
    lab.tab.wait_until(lambda: other.control("Decision").input_value() == str(decision))
    other.shows(f"conv2[{decision}]")
    draws(other, "conv2", decision, "other")
    assert other.data("marks")["width"].count(1.5) == 8 * 3  # a block in each channel of each panel
    whole = other.data("panels")["cell"][0]
    other.page.keyboard.press("+")
    other.root.get_by_role("button", name="Zoom in").click()
    lab.tab.wait_until(lambda: other.data("panels")["cell"][0] == pytest.approx(4 * whole))
    press(lab.page, other.cell("conv2", decision + 16))
    lab.tab.wait_until(lambda: other.control("Decision").input_value() == str(decision + 16))
    field = other.data("boxes")
    assert field["right"][0] - field["left"][0] == pytest.approx(other.data("pictures")["dw"][0] * 14 / 28)


def test_names_stay_text_on_the_page_and_in_tooltips(lab):
    lab.tab.execute(f"""
import keras, numpy as np
keras.utils.set_random_seed(0)
name = {HOSTILE!r}
model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(8, "relu", name=name),
                          keras.layers.Dense(2, name=name + "2")])
x = np.random.default_rng(0).normal(size=(50, 3)).astype("float32")""")
    other = second_lab(lab, "dc.Subject(model, x, name='$a$', class_names=['$a$', name])")
    lab.page.mouse.move(*other.cell(HOSTILE, 1))
    lab.page.get_by_text(f"{HOSTILE}[1]: u =").wait_for()
    assert other.root.locator(".dc-title b").inner_text() == "$a$"
    assert not lab.page.locator("img[src=x], mjx-container").count()


def test_the_lab_survives_a_reload_and_the_notebook_stays_small(lab):
    lab.tab.reload()
    assert lab.tab.path.stat().st_size < 200_000
    lab.shows("hidden1[0] → hidden2[0]").click("hidden2", 3)
    lab.shows("hidden1[0] → hidden2[3]")
    draws(lab, "hidden2", 3)
