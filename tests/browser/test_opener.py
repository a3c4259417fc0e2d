import shutil
from pathlib import Path

import numpy as np
from playwright.sync_api import expect

import deepcover_lab.examples

FILES = Path(deepcover_lab.examples.__file__).parent / "files"
CELL = """
import tempfile
import deepcover_lab as dc
tempfile.tempdir = {folder!r}
lab = dc.lab()
lab
"""
HOLD_MOONS = """
import threading
from deepcover_lab.widgets import opener
release, held = threading.Event(), []

def example(name):
    if name == "moons":
        held.append(threading.current_thread())
        release.wait()
    return dc.example(name)

opener.example = example
"""


def test_an_uploaded_model_and_data_reach_a_witness_take_another_scale_and_an_opening_stops(
    open_notebook, tmp_path
):
    with np.load(FILES / "digits.npz") as digits:
        x, y = (digits[name].repeat(2, axis=0) for name in "xy")
    np.savez(tmp_path / "my digits.npz", x=x.astype(float), y=y)
    assert (tmp_path / "my digits.npz").stat().st_size > 10 * 2**20  # more than one message can hold
    shutil.copy(FILES / "mnist.keras", tmp_path / "mine.keras")
    (scratch := tmp_path / "scratch").mkdir()
    notebook = open_notebook([CELL.format(folder=str(scratch))], viewport=(1440, 1400))
    page = notebook.page

    for what, name in {"model": "mine.keras", "data": "my digits.npz"}.items():
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name=f"Upload {what}").press("Enter")
        chooser.value.set_files(tmp_path / name)
        page.get_by_placeholder(f"{name} (uploaded)").wait_for()
    assert len(list(scratch.glob("deepcover-upload-*/*"))) == 2

    page.get_by_role("button", name="Open", exact=True).click()
    page.get_by_label("scale=1/255: accuracy 9").check()
    page.get_by_role("button", name="Open", exact=True).click()
    expect(page.locator(".jp-OutputArea")).to_contain_text("dc.cover(")
    assert notebook.value("[bool(lab.lab.witness), len(lab.lab.subject.x)]") == [True, len(x)]

    page.get_by_role("button", name="Change the scale").click()
    page.get_by_placeholder("1/255, one a channel").click(click_count=3)
    page.keyboard.type("1/256")
    notebook.wait_until(lambda: notebook.value("lab.opener.options['scale'].value") == "1/256")
    page.keyboard.press("Enter")
    expect(page.locator(".dc-title:visible")).to_contain_text("scale 1/256")

    page.get_by_role("button", name="Change the scale").click()
    page.get_by_placeholder("added after scaling").fill("-0.4")
    notebook.wait_until(lambda: notebook.value("lab.opener.options['offset'].value") == "-0.4")
    page.keyboard.press("Enter")
    page.get_by_text("Your scale scores far less").wait_for()
    page.get_by_label("mine, as typed").check()
    page.get_by_role("button", name="Open", exact=True).click()
    expect(page.locator(".dc-title:visible")).to_contain_text("offset -0.4")

    page.get_by_role("button", name="Open another model").click()
    page.get_by_role("button", name="Remove").first.click()
    notebook.wait_until(lambda: len(list(scratch.glob("deepcover-upload-*/*"))) == 1)
    page.get_by_role("button", name="Back to").click()
    expect(page.locator(".dc-title")).to_be_visible()

    notebook.execute(HOLD_MOONS)
    page.get_by_role("button", name="Open another model").click()
    page.get_by_role("button", name="moons", exact=True).click()
    page.get_by_text("Opening moons").wait_for()
    page.get_by_role("button", name="Stop").click(delay=450)
    page.get_by_text("Opening moons").wait_for(state="hidden")
    page.get_by_role("button", name="toy", exact=True).click()
    expect(page.locator(".dc-title:visible")).to_contain_text("toy")
    notebook.execute("release.set(); held[0].join()")
    assert notebook.value("[each.subject.name for each in lab.labs]") == ["toy"]
