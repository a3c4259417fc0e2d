import pytest
from playwright.sync_api import expect

TAB = "Step"
HOLD_EDITS = """
import threading
release, what_if = threading.Event(), dc.Trace.what_if
dc.Trace.what_if = lambda *arguments: release.wait() and what_if(*arguments)
"""


@pytest.fixture
def page(lone_tab):
    lone_tab.execute("tab.show(0, 1); tab.wait()")
    shows(lone_tab.page, ".dct-path", "x2 #1")
    return lone_tab.page


def shows(page, selector, text):
    expect(page.locator(selector)).to_contain_text(text)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).press("Enter")


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.get_by_label(label, exact=True).press("Enter")


def test_the_keyboard_steps_and_runs_to_a_flip(page):
    press(page, "Forward")
    shows(page, ".dct-here", "output2 of 3 flip")
    press(page, "Back")
    shows(page, ".dct-here", "hidden1 of 3 flip")
    enter(page, "x1: input no.", "2")
    shows(page, ".dct-path", "x1 #2")
    enter(page, "x2: input no.", "3")
    shows(page, ".dct-here", "hidden0 of 3 flip")
    press(page, "Run to first flip")
    shows(page, ".dct-here", "output")


def test_a_click_on_a_layer_goes_there_and_keeps_the_focus(page):
    page.locator("button.dct-stop", has_text="output").click()
    shows(page, ".dct-here:focus", "output")


def test_switching_a_neuron_off_changes_the_label_until_it_is_undone(page):
    enter(page, "Neuron", "1")
    shows(page, ".dc-controls .dc-trace", "hidden[1]")
    press(page, "Switch off")
    shows(page, ".dct-effect", "is 0 (33.3%); unedited it is 1 (98.2%)")
    press(page, "Undo edits")
    shows(page, ".dct-labels", "x2: 1 (98.2%)")


def test_a_click_on_the_heatmap_chooses_a_neuron(page):
    x, y = page.locator(".deepcover-host").evaluate("""el => {
        const {left, top, cell} = el.bokehDocument.get_model_by_name("panels").data
        const {x_scale, y_scale} = el.bokehView.frame, box = el.bokehView.el.getBoundingClientRect()
        return [box.x + x_scale.compute(left[1] + 2.5 * cell[1]), box.y + y_scale.compute(top[1] + cell[1] / 2)]
    }""")
    page.mouse.click(x, y, delay=450)
    shows(page, ".dc-controls .dc-trace", "hidden[2]")
    page.keyboard.press("ArrowLeft")
    shows(page, ".dc-controls .dc-trace", "hidden[1]")


def test_a_listed_neuron_is_chosen_by_a_slow_click_or_by_a_key(page):
    page.locator("tr[data-pick='2'] td").nth(2).click(delay=450)
    shows(page, ".dc-controls .dc-trace", "hidden[2]")
    page.locator(".dct-lists").get_by_role("button", name="neuron 0").first.press("Enter")
    shows(page, ".dc-controls .dc-trace", "hidden[0]")


def test_a_second_edit_joins_one_that_is_still_computing(lone_tab, page):
    lone_tab.execute(HOLD_EDITS)
    for neuron in "12":
        enter(page, "Neuron", neuron)
        shows(page, ".dc-controls .dc-trace", f"hidden[{neuron}]")
        press(page, "Switch off")
    enter(page, "Neuron", "0")
    shows(page, ".dc-controls .dc-trace", "hidden[0]")
    lone_tab.execute("dc.Trace.what_if = what_if; release.set()")
    shows(page, ".dct-effect", "With 2 neurons edited")


def test_a_slow_edit_is_stopped_and_forgotten(lone_tab, page):
    lone_tab.execute(HOLD_EDITS)
    enter(page, "Neuron", "1")
    shows(page, ".dc-controls .dc-trace", "hidden[1]")
    press(page, "Switch off")
    (stop := page.get_by_role("button", name="Stop")).click(delay=450)
    expect(stop).to_be_hidden()
    lone_tab.execute("dc.Trace.what_if = what_if")
    enter(page, "Neuron", "2")
    shows(page, ".dc-controls .dc-trace", "hidden[2]")
    press(page, "Switch off")
    shows(page, ".dct-effect", "With 1 neuron edited")
    lone_tab.execute("release.set()")


def test_a_mistake_is_shown_in_the_tab(page):
    enter(page, "x2: input no.", "99")
    shows(page, ".dc-panel [role=alert]", "There is no input 99")
