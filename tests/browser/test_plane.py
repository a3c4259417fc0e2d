from functools import partial

import numpy as np
import pytest
from playwright.sync_api import expect

TAB = "Plane"


def shows(lone_tab, text):
    expect(lone_tab.page.locator(".dc-panel")).to_contain_text(text)


def on_screen(lone_tab, x, y):
    return lone_tab.page.locator(".deepcover-host").evaluate(f"""el => {{
        const {{x_scale, y_scale}} = el.bokehView.frame, box = el.bokehView.el.getBoundingClientRect()
        return [box.x + x_scale.compute({x}), box.y + y_scale.compute({y})]
    }}""")


def slow_drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.wait_for_timeout(450)
    page.mouse.move(*end, steps=4)
    page.mouse.up()


def type_in(page, label, text):
    page.get_by_label(label).click()
    page.keyboard.press("Control+a")
    page.keyboard.type(f"{text}\n")


def test_dragging_and_typing_an_input_change_what_is_covered(lone_tab):
    page = lone_tab.page
    shows(lone_tab, "2 of 9 pairs")  # the paper's a and b
    slow_drag(page, on_screen(lone_tab, 0, -1), on_screen(lone_tab, -0.5, 0.5))
    lone_tab.wait_until(
        lambda: lone_tab.value("tab.inputs[1].tolist()") == pytest.approx([-0.5, 0.5], abs=0.02)
    )
    shows(lone_tab, "0 of 9 pairs")
    for label, text in {"x2 across": "0", "x2 up": "-1"}.items():
        type_in(page, label, text)
    shows(lone_tab, "2 of 9 pairs")
    page.get_by_label("Criterion").select_option("DS")
    shows(lone_tab, "0 of 3 pairs")
    page.get_by_label("Safety boxes").select_option("4 × 4")
    shows(lone_tab, "4 of 16 boxes")


@pytest.mark.parametrize(
    ("pixels", "moved"),
    [((0, 0), 1), ((0, 8), 0), ((-24, 0), 0), ((22, 0), 1)],
    ids=["x2", "rim", "tag 1", "tag 2"],
)
def test_of_two_points_that_coincide_the_one_under_the_pointer_offers_a_grip_and_moves(
    lone_tab, pixels, moved
):
    page = lone_tab.page
    lone_tab.execute("tab.move(0, (0.25, 0)); tab.move(1, (0.25, 0)); tab.wait()")
    drawn = "el => el.bokehDocument.get_model_by_name('inputs').data.y.every(y => y === 0)"
    lone_tab.wait_until(lambda: page.locator(".deepcover-host").evaluate(drawn))
    start, end = (np.add(on_screen(lone_tab, 0.25, y), pixels).tolist() for y in (0, 0.5))
    page.mouse.move(*end)
    expect(page.locator(".bk-events")).not_to_have_css("cursor", "grab")
    page.mouse.move(*start)
    expect(page.locator(".bk-events")).to_have_css("cursor", "grab")
    slow_drag(page, start, end)
    expected = [[0.25, 0.5 * (which == moved)] for which in (0, 1)]
    lone_tab.wait_until(lambda: np.allclose(lone_tab.value("tab.inputs.tolist()"), expected, atol=0.01))


def test_a_point_typed_while_zoomed_is_drawn_inside_the_window(lone_tab):
    page = lone_tab.page
    lone_tab.execute("tab.move(0, (0, 0)); tab.move(1, (0.05, 0))")
    right_edge = partial(page.locator(".deepcover-host").evaluate, "el => el.bokehView.model.x_range.end")
    page.get_by_label("Zoom to x1 and x2").press("Space")
    lone_tab.wait_until(lambda: right_edge() < 0.5)
    type_in(page, "x2 across", "7")
    shows(lone_tab, "7 is outside the range, -1 to 1")
    lone_tab.wait_until(lambda: right_edge() > 1)
