import pytest
from playwright.sync_api import expect

TAB = "Plane"


def shows(lone_tab, text):
    expect(lone_tab.page.locator(".dc-panel")).to_contain_text(text, timeout=30_000)


def on_screen(lone_tab, x, y):
    return lone_tab.page.locator(".deepcover-host").evaluate(f"""el => {{
        const {{x_scale, y_scale}} = el.bokehView.frame, box = el.bokehView.el.getBoundingClientRect()
        return [box.x + x_scale.compute({x}), box.y + y_scale.compute({y})]
    }}""")


def test_dragging_and_typing_an_input_change_what_is_covered(lone_tab):
    page = lone_tab.page
    shows(lone_tab, "2 of 9 pairs")  # the paper's a and b
    page.mouse.move(*on_screen(lone_tab, 0, -0.98))
    page.mouse.down()
    page.mouse.move(*on_screen(lone_tab, -0.5, 0.5), steps=8)
    page.mouse.up()
    lone_tab.wait_until(
        lambda: lone_tab.value("tab.inputs[1].tolist()") == pytest.approx([-0.5, 0.5], abs=0.02)
    )
    shows(lone_tab, "0 of 9 pairs")
    for label, text in {"x2 across": "0", "x2 up": "-1"}.items():
        page.get_by_label(label).fill(text)
        page.get_by_label(label).press("Enter")
    shows(lone_tab, "2 of 9 pairs")
    page.get_by_label("Criterion").select_option("DS")
    shows(lone_tab, "0 of 3 pairs")
    page.get_by_label("Safety boxes").select_option("4 × 4")
    shows(lone_tab, "4 of 16 boxes")
