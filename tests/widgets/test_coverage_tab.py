from types import SimpleNamespace

import pytest

import deepcover_lab as dc
from deepcover_lab.widgets.coverage_tab import CoverageTab


@pytest.fixture(scope="module")
def subject():
    return dc.example("mnist")


@pytest.fixture
def opened():
    return []


@pytest.fixture
def tab(subject, opened):
    tab = CoverageTab(subject, SimpleNamespace(show=lambda *arguments: opened.append(arguments)))
    tab.controls["sample"].value = 20
    yield tab
    tab.close()


def press(tab, name):
    assert not tab.buttons[name].disabled
    tab.buttons[name].click()
    assert tab.wait(120)


def test_a_stopped_sweep_resumes_and_keeps_its_witnesses(tab):
    def stop_once_drawn(change):
        if "Searching:" in change.new:
            tab.buttons["Stop"].click()

    tab.status.observe(stop_once_drawn, "value")
    press(tab, "Generate")
    stopped = tab.suite
    assert stopped.pending and "Stopped" in tab.status.value
    tab.status.unobserve(stop_once_drawn, "value")
    press(tab, "Resume")
    assert tab.suite.complete and set(stopped.witnesses) < set(tab.suite.witnesses)


def test_gaps_are_filled_only_while_the_controls_match(tab, subject):
    press(tab, "Measure")
    measured = tab.suite
    assert measured.covered == dc.measure(subject, sample=20).covered
    tab.controls["criterion"].value = "DS"
    assert tab.buttons["Resume"].disabled and "controls have changed" in tab.status.value
    tab.controls["criterion"].value = "SS"
    press(tab, "Resume")
    assert set(measured.witnesses) < set(tab.suite.witnesses)


def test_the_list_and_the_gallery_open_pairs(tab, opened):
    tab.controls["goal"].value = "adversarial"
    press(tab, "Generate")
    tab.view.pairs["pair"].index = 2
    tab.view.pairs.button.click()
    tab.view.gallery.cards.pick(0)
    adversarial = [w for w in tab.suite.witnesses if w.adversarial]
    closest = min(adversarial, key=lambda w: w.distance)
    assert opened == [(adversarial[2], tab.suite.options), (closest, tab.suite.options)]


def test_the_further_plots_are_drawn_on_request(tab):
    press(tab, "Generate")
    press(tab, "Compare with top 10")
    assert "strongest" in tab.view.extra_plot.model.title.text.text
    press(tab, "Time some LPs")
    assert "LP size" in tab.view.extra_plot.model.children[0].title.text.text


def test_a_mistake_shows_in_the_widget_and_leaves_no_old_picture(tab):
    press(tab, "Measure")
    tab.controls["radius"].value = 7
    press(tab, "Generate")
    assert "radius must be" in tab.notice.value
    assert tab.suite is None and not tab.buttons["Generate"].disabled


def test_saving_never_replaces_another_runs_file(tab, tmp_path):
    tab.view.files.file_name.value = str(tmp_path / "run")
    press(tab, "Generate")
    tab.view.files.save.click()
    tab.view.files.report.click()
    press(tab, "Measure")
    tab.view.files.save.click()
    assert "already exists" in tab.view.files.message.value
    assert dc.load_suite(tmp_path / "run.npz").kind == "generate" and (tmp_path / "run.html").exists()
