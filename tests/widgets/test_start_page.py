import html
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import deepcover_lab as dc
import deepcover_lab.examples

FILES = Path(deepcover_lab.examples.__file__).parent / "files"


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = dc.lab()
    yield page
    page.close()


@pytest.fixture
def digits(tmp_path):
    with np.load(FILES / "digits.npz") as data:
        np.savez(tmp_path / "digits.npz", x=data["x"][::5], y=data["y"][::5])
    return {"Model": FILES / "mnist.keras", "Data": tmp_path / "digits.npz"}


def enter(page, files=(), **options):
    for what, path in dict(files).items():
        page.opener.files[what].text.value = str(path)
    for name, text in options.items():
        page.opener.options[name].value = text
    page.opener.guarded(page.opener.open_files)()
    page.opener.wait()
    return page.opener.notice.value


def example(page, name):
    page.opener.examples[name].click()
    page.opener.wait()
    page.lab.wait()
    return page.lab


def test_the_opener_asks_for_an_option_and_takes_it(page, tmp_path):
    with np.load(FILES / "cancer.npz") as data:
        pd.DataFrame(data["x"], columns=data["columns"]).assign(label=data["y"] + 1).to_csv(
            "rows.csv", index=False
        )
    assert "More options: First label" in enter(page, {"Model": FILES / "cancer.keras", "Data": "rows.csv"})
    assert page.opener.more.value and page.lab is None
    enter(page, first_label="1")
    assert page.lab.subject.accuracy > 0.9


@pytest.mark.parametrize("way_out", ["another", "revise"])
def test_one_models_options_do_not_pass_to_the_next(page, digits, way_out):
    enter(page, digits, scale="1/255", class_names=",".join("abcdefghij"))
    assert "scale 1/255" in page.lab.children[1].value
    getattr(page, way_out).click()
    page.opener.wait()
    page.opener.more.value = False
    assert "Choose the scale" in enter(page, {"Model": shutil.copy(digits["Model"], "other.keras")})
    page.opener.scales.index = 0
    enter(page)
    assert page.lab.subject.class_names[7] == "7"


def test_a_poor_scale_is_questioned_can_be_kept_and_is_changed_with_the_same_files(page, digits):
    assert "far less" in enter(page, digits, scale="1/127.5", offset="-1") and page.lab is None
    page.opener.scales.index = len(page.opener.scales.options) - 1
    enter(page)
    poor = page.lab.subject.accuracy
    assert "scale 1/127.5, offset -1" in page.lab.children[1].value
    page.revise.click()
    page.opener.wait()
    page.opener.scales.index = 0
    enter(page)
    assert page.lab.subject.accuracy > 0.95 > poor and len(page.labs) == 1


def test_an_onnx_file_opens(page, shared):
    files = {"Model": shared / "models/onnx/acasxu_1_1.onnx", "Data": shared / "data/acasxu_uniform.npz"}
    assert enter(page, files, head="lowest") == "" and page.lab.subject.head.kind == "lowest"


def test_a_suite_is_recognised_and_opens_with_its_example(page):
    dc.measure(dc.example("toy")).save("saved.npz")
    assert "is a saved suite" in enter(page, {"Data": "saved.npz"})
    page.opener.files["Suite"].text.value = "saved.npz"
    assert example(page, "toy").tab == "Coverage" and page.lab.coverage.suite.kind == "measure"


def test_leaving_a_model_stops_its_sweep_and_there_is_a_way_back(page):
    first = example(page, "moons")
    first.coverage.controls.set(sample=0)
    first.coverage.status.observe(lambda change: "Searching:" in change.new and page.another.click(), "value")
    first.coverage.buttons["Generate"].click()
    first.coverage.wait()
    assert first.coverage.suite.pending
    example(page, "toy")
    page.another.click()
    [back] = (button for button in page._ways_back.children if button.description == "Back to moons")
    back.click()
    assert page.lab is first and first.layout.display is None and first.coverage.suite.pending


def test_the_line_of_python_runs_in_the_notebook_and_no_variable_is_replaced(page, monkeypatch):
    shell = InteractiveShell(config=Config(HistoryManager={"enabled": False}))
    shell.user_ns["subject"] = "mine"
    monkeypatch.setattr("deepcover_lab.widgets.namespace.get_ipython", lambda: shell)
    lab = example(page, "moons")
    lab.start = lab.witness.x1
    lab.wait()
    line = html.unescape(re.sub("<[^>]*>", "", lab.explore._code.value))
    np.testing.assert_array_equal(eval(line, shell.user_ns).x2, lab.witness.x2)
    assert shell.user_ns["subject"] == "mine" and shell.user_ns["lab"] is lab


def test_half_an_upload_is_not_opened_and_an_upload_can_be_removed(page):
    field = page.opener.files["Model"]
    paths = []
    for end in (field.remove.click, page.close):
        field.upload._handle_custom_msg({"kind": "start", "id": "a", "name": "model.keras", "size": 6}, [])
        field.upload._handle_custom_msg({"kind": "piece", "id": "a"}, [b"abc"])
        paths.append(field.upload.path)
        assert paths[-1].read_bytes() == b"abc" and "still on its way" in enter(page)
        end()
        assert not paths[-1].parent.exists()


def test_an_upload_over_the_limit_is_refused_before_it_is_sent(page):
    upload = page.opener.files["Data"].upload
    upload._handle_custom_msg({"kind": "start", "id": "a", "name": "big.npz", "size": 2**40}, [])
    assert "big.npz is over the limit" in page.opener.notice.value and upload.path is None
