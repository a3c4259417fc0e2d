"""Mistakes, Step and Plane together in one lab, on a small screen."""

import re

import pytest
from jupyter_driver import NotebookPage
from lab_page import LabPage, hold_still
from playwright.sync_api import expect

CELL = """
import deepcover_lab as dc, keras, numpy as np
moons = dc.example("moons")
damaged = keras.models.clone_model(moons.model)
damaged.set_weights(moons.model.get_weights())
damaged.get_layer("hidden2").kernel.assign(-damaged.get_layer("hidden2").kernel.value)
damaged.save("damaged.keras")
y = np.where(np.arange(len(moons.y)) < 30, 1 - moons.y, moons.y)
lab = dc.lab(dc.Subject(moons.model, moons.x, y, class_names=["upper", "lower"]))
lab
"""


@pytest.fixture(scope="module")
def lab(browser, server):
    with NotebookPage(server, browser, [CELL], viewport=(1280, 720)) as notebook:
        yield LabPage(notebook).shows()


def scroll_to_bottom_edge(element):
    element.evaluate("el => el.scrollIntoView({block: 'end'})")


def open_a_mistake(lab):
    lab.open_tab("Mistakes")
    hold_still(lab.page)
    card = lab.root.locator(".dc-cards > button").last
    card.evaluate("el => el.scrollIntoView({block: 'start'})")
    number = card.locator("small").inner_text()
    card.click(delay=450)
    expect(lab.root.locator(".dct-path")).to_contain_text(f"x2 {number}")


def test_the_cause_of_a_card_low_on_the_page_comes_into_view(lab):
    open_a_mistake(lab)
    expect(lab.root.get_by_text("Why the labels differ")).to_be_in_viewport()
    expect(lab.root.get_by_text("taken from x1")).to_be_in_viewport(ratio=0.99)
    lab.root.locator(".dct-causes button").first.click(delay=450)
    expect(lab.root.locator(".dct-effect")).to_be_in_viewport(ratio=0.99)


@pytest.mark.parametrize(
    ("button", "threshold", "answer"),
    [
        ("Run to first flip", "0.5", "is the first layer where a sign flips"),
        ("Run to difference", "2", "There is no layer"),
    ],
)
def test_the_answer_to_a_run_button_comes_into_view(lab, button, threshold, answer):
    lab.tab.execute("lab.tab = 'Step'; lab.step.show(0, int((y != y[0]).argmax())); lab.step.wait()")
    lab.root.get_by_label("Difference above").fill(threshold)
    lab.page.keyboard.press("Tab")
    hold_still(lab.page)
    scroll_to_bottom_edge(run := lab.root.get_by_role("button", name=button))
    run.click(delay=450)
    for shown in (
        lab.root.get_by_text(answer),
        lab.root.locator(".dct-here"),
        lab.root.locator(".dct-lists"),
    ):
        expect(shown).to_be_in_viewport(ratio=0.99)


def test_what_two_points_cover_is_in_view_beside_the_plane(lab):
    lab.open_tab("Plane")
    hold_still(lab.page)
    (plane := lab.root.locator(".dc-plane")).evaluate("el => el.scrollIntoView({block: 'start'})")
    for shown in (plane.locator(".deepcover-host"), lab.root.get_by_text(re.compile(r"^\d+ of \d+ pairs$"))):
        expect(shown).to_be_in_viewport(ratio=0.99)


def test_typed_points_outlast_the_opening_of_a_mistake(lab):
    lab.open_tab("Plane")
    (field := lab.root.get_by_label("x2 across")).click()
    lab.page.keyboard.press("Control+a")
    lab.page.keyboard.type("0.125\n")
    open_a_mistake(lab)
    lab.open_tab("Plane")
    assert lab.tab.value("lab.plane.inputs[1, 0]") == 0.125
    expect(field).to_have_value("0.125")


def test_a_new_version_is_opened_by_its_path_and_its_damaged_layer_is_named(lab):
    lab.open_tab("Step")
    (path := lab.root.get_by_label("Compare with a new version")).click()
    lab.page.keyboard.type("damage.keras\n")
    expect(lab.root.get_by_role("alert")).to_contain_text("damage.keras")
    path.press("Control+a")
    lab.page.keyboard.type("damaged.keras\n")
    lab.root.get_by_label("Changed labels").select_option(index=1)
    expect(lab.root.get_by_text("With the old hidden2, the label goes")).to_be_in_viewport()
    lab.root.locator(".dct-causes").get_by_role("button", name="hidden2").press("Enter")
    expect(lab.root.locator(".dct-here")).to_contain_text("hidden2 edited")
    lab.root.get_by_role("button", name="Back to one version").press("Enter")
    expect(lab.root.locator(".dct-labels")).to_contain_text("x2:")
