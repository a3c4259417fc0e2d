import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest

import deepcover_lab as dc
from deepcover_lab.widgets.coverage_tab import CoverageTab
from deepcover_lab.widgets.sweep import runs
from deepcover_lab.widgets.sweep.sizing import SECONDS, short_sample


@pytest.fixture(scope="module")
def subject():
    return dc.example("mnist")


@pytest.fixture
def opened():
    return []


@pytest.fixture
def tab(subject, opened, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(runs, "LONG_S", float("inf"))
    tab = CoverageTab(subject, SimpleNamespace(show=lambda *arguments: opened.append(arguments)))
    tab.controls.set(sample=5)
    yield tab
    tab.close()


def press(tab, name):
    assert not tab.buttons[name].disabled
    tab.buttons[name].click()
    assert tab.wait(300)


def write(tab, button):
    button.click()
    assert tab.wait(300)


def stopped_early(tab, name, sign="Searching:"):
    """Stop is pressed at the first sign of progress."""

    def stop(change):
        if sign in change.new:
            tab.buttons["Stop"].click()

    tab.status.observe(stop, "value")
    press(tab, name)
    tab.status.unobserve(stop, "value")
    return tab.suite


def pairs(results):
    return {(result.condition, result.decision) for result in results}


def test_a_stopped_sweep_resumes_with_its_own_settings_whatever_the_controls_say(tab):
    assert stopped_early(tab, "Generate").pending and "Stopped" in tab.status.value
    tab.controls["criterion"].value = "DS"
    press(tab, "Resume")
    assert tab.suite.complete and len(tab.runs) == 1
    assert (tab.suite.criterion, tab.suite.options["goal"]) == (dc.SS(), "decisive")


def test_a_stopped_measurement_is_not_kept(tab):
    assert stopped_early(tab, "Measure", "<progress value=") is None
    assert "not kept" in tab.notice.value and not tab.buttons["Measure"].disabled


def test_a_stopped_report_leaves_no_file(tab, tmp_path):
    press(tab, "Measure")
    errand, threads = tab.files._errands[".html"], []

    def stop(change):
        if "<progress value=" in change.new:
            threads.append(threading.current_thread())
            errand.button.click()

    errand.status.observe(stop, "value")
    write(tab, tab.files.report)
    threads[0].join()
    assert not list(tmp_path.iterdir()) and not tab.files.message.value and errand.layout.display == "none"


def test_no_slip_loses_a_run(tab):
    press(tab, "Generate")
    first = tab.suite
    tab.controls["radius"].value = 5
    assert "at most 1" in tab.notice.value and tab.controls["radius"].value == 0.1
    tab.controls.set(criterion=dc.DS(dc.SSIM(0.1)))
    press(tab, "Measure")
    assert "SSIM" in tab.notice.value and tab.suite is first
    tab.controls.set(criterion=dc.DS())
    press(tab, "Measure")
    assert [run.suite.kind for run in tab.runs] == ["generate", "measure"]
    tab.menu.index = 0
    assert tab.suite is first and tab.controls["criterion"].value == "SS"
    assert sum(len(panel.cells.results) for panel in tab.view.map.panels.values()) == first.total


def test_gaps_are_tried_again_with_a_larger_radius_and_stop_forgets_nothing(tab):
    tab.controls.set(radius=0.004, goal="closest")
    press(tab, "Generate")
    narrow = tab.suite
    assert narrow.not_found
    press(tab, "Fill the gaps")
    assert "Raise Radius" in tab.notice.value
    tab.controls["radius"].value = 0.3
    assert pairs(stopped_early(tab, "Fill the gaps").outcomes) >= pairs(
        [*narrow.witnesses, *narrow.not_found]
    )
    press(tab, "Resume")
    assert pairs(narrow.witnesses) < pairs(tab.suite.witnesses) and tab.runs[0].suite is narrow


def test_proving_harder_settles_more_in_the_same_run():
    toy = dc.example("toy")
    tab = CoverageTab(toy)
    tab.open_suite(dc.generate(toy, radius=0.01, goal="closest", effort=0, workers=1, progress=False))
    assert tab.wait(300) and tab.suite.not_found and not tab.suite.uncoverable
    press(tab, "Prove harder")
    assert tab.suite.uncoverable and (tab.suite.options["effort"], len(tab.runs)) == (10, 1)
    assert f"<b>{len(tab.suite.uncoverable)} uncoverable</b>" in tab.view._headline.value
    tab.close()


def test_a_filled_measurement_does_not_put_its_own_inputs_under_the_radius(tab):
    tab.controls.set(sample=20)
    press(tab, "Measure")
    measured = tab.suite
    press(tab, "Fill the gaps")
    assert pairs(measured.witnesses) < pairs(tab.suite.witnesses) and measured.distances.min() > 0.1
    assert f"{measured.covered} witnesses from given inputs, at any distance" in tab.view._headline.value


def test_the_list_and_the_gallery_open_pairs(tab, opened):
    tab.controls.set(goal="adversarial")
    press(tab, "Generate")
    tab.view.pairs["pair"].index = 2
    tab.view.pairs.button.click()
    tab.view.gallery.cards.pick(0)
    adversarial = [w for w in tab.suite.witnesses if w.adversarial]
    assert opened[0][0] in adversarial and opened[0][0].decision.layer in tab.view.pairs["pair"].label
    assert opened[1] == (min(adversarial, key=lambda w: w.distance), tab.suite.options)


def test_further_plots_and_the_mutation_score_come_on_request_and_the_report_gets_the_score(tab, tmp_path):
    press(tab, "Generate")
    press(tab, "Compare with top 10")
    assert "strongest" in tab.extras.plot.model.title.text.text
    press(tab, "Time some LPs")
    assert "LP size" in tab.extras.plot.model.children[0].title.text.text
    press(tab, "Inject faults")
    write(tab, tab.files.report)
    score = tab.runs[0].score
    for page in (tab.extras.score.value, (tmp_path / "coverage.html").read_text(encoding="utf-8")):
        assert f"<b>{score.score:.2%}</b>of 400" in page
        assert f"<b>{score.plain:.2%}</b>are caught by as many plain" in page


def test_saving_never_replaces_another_runs_file(tab, tmp_path):
    press(tab, "Measure")
    write(tab, tab.files.save)
    write(tab, tab.files.save)
    assert "Wrote" in tab.files.message.value
    tab.controls.set(criterion=dc.DS())
    press(tab, "Measure")
    tab.files.save.click()
    assert "already exists" in tab.files.message.value
    assert dc.load_suite(tmp_path / "coverage.npz").criterion == dc.SS()


def test_a_long_sweep_saves_itself_and_a_new_tab_offers_only_the_files_that_fit(
    tab, subject, tmp_path, monkeypatch
):
    dc.measure(dc.example("toy")).save(tmp_path / "toy.npz")
    (tmp_path / "junk.npz").write_text("not an archive")
    monkeypatch.setattr(runs, "LONG_S", 0)
    stopped_early(tab, "Generate")
    assert "Kept in mnist-SS-autosave-1.npz" in tab.status.value

    later = CoverageTab(subject)
    later.wait()
    assert [name for name, _ in later.saved.menu.options] == ["mnist-SS-autosave-1.npz"]
    later.saved.button.click()
    later.wait()
    press(later, "Resume")
    assert later.suite.complete and dc.load_suite(later.runs[0].checkpoint).covered == later.suite.covered
    later.close()


def test_a_suite_is_replayed_before_the_lab_shows_it(subject):
    suite = dc.generate(subject, sample=2, workers=1, progress=False)
    first, *others = suite.witnesses
    with pytest.warns(UserWarning, match="left out"):
        lab = dc.lab(subject, suite=replace(suite, witnesses=[replace(first, x2=first.x1), *others]))
    assert lab.tab == "Coverage" and pairs(lab.coverage.suite.witnesses) == pairs(others)
    assert "1 of its witnesses" in lab.coverage.notice.value
    lab.close()
    with pytest.raises(dc.InputError, match="another model"):
        dc.lab(dc.example("toy"), suite=suite)


@pytest.mark.parametrize("seconds_a_pair", [1e-4, 0.004, 0.05, 0.4])
@pytest.mark.parametrize("compiling", [0, 1])
def test_a_first_sweep_is_sized_to_be_short_whatever_a_pair_costs(seconds_a_pair, compiling):
    now, layers, size, overhead = [0.0], 3, 5000, 0.2

    def sweep(sample, progress, cancelled):
        progress(None)
        now[0] += overhead + compiling * (now[0] == 0)
        for _ in range(layers * sample):
            if cancelled():
                return SimpleNamespace(complete=False)
            now[0] += seconds_a_pair
        return SimpleNamespace(
            complete=True, total=layers * sample, totals=[SimpleNamespace(all_pairs=size)] * layers
        )

    sample = short_sample(sweep, bool, lambda: now[0])
    seconds = now[0] + layers * (sample or size) * seconds_a_pair
    assert seconds <= SECONDS and (sample is None or seconds > SECONDS / 3)
