import gc
import re
import subprocess
import sys
import threading
import weakref
from dataclasses import replace

import ipywidgets
import numpy as np
import pyomo.environ as pyo
import pytest

import deepcover_lab as dc
from deepcover_lab.models.keras.backend import keras
from deepcover_lab.results import Obstacle, Remedy
from deepcover_lab.views.advice import advice
from deepcover_lab.views.display import picture
from deepcover_lab.views.text import ranges
from deepcover_lab.widgets.explore.controls import read_neurons
from deepcover_lab.widgets.kit.sheet import Sheet
from deepcover_lab.widgets.kit.style import close_children
from deepcover_lab.widgets.lab import Lab

HOSTILE = "<img src=x onerror=alert(1)>$$'"


@pytest.fixture(scope="module")
def mnist():
    return dc.example("mnist")


@pytest.fixture
def open_lab():
    labs = []
    yield lambda *arguments, **options: labs.append(dc.lab(*arguments, **options)) or labs[-1]
    for lab in labs:
        lab.close()


@pytest.fixture
def lab(open_lab, mnist):
    opened = open_lab(mnist)
    opened.wait()
    return opened


def visible(widget):
    if widget.layout.display != "none":
        yield widget
        for child in getattr(widget, "children", ()):
            yield from visible(child)


def text(widget):
    parts = list(visible(widget))
    written = [html for part in parts if isinstance(part, Sheet) for html in part.read().values()]
    return " ".join([*written, *(part.value for part in parts if isinstance(part, ipywidgets.HTML))])


def press(lab, button):
    assert f'data-key="{button}"' in text(lab)
    lab.explore.answer.sheet.press(button)


def control(lab, label):
    [found] = (part for part in visible(lab) if getattr(part, "description", None) == label)
    return found


def dense(names, outputs, activation=None):
    keras.utils.set_random_seed(0)
    hidden = keras.layers.Dense(8, activation="relu", name=names[0])
    return keras.Sequential(
        [keras.Input((4,)), hidden, keras.layers.Dense(outputs, activation, name=names[1])]
    )


def test_it_opens_on_a_decisive_witness_and_gives_the_accuracy(lab, mnist):
    assert lab.witness.decisive
    assert (lab.condition, lab.decision) == (lab.witness.condition, lab.witness.decision)
    assert f"accuracy {mnist.accuracy:.1%}" in text(lab)


@pytest.mark.parametrize("criterion", ["ss", "SV", "VS", dc.VV(g2=dc.Absolute(0.5)), "DS", dc.DV(h=dc.L2(9))])
def test_every_clause_is_ticked_and_the_python_line_gives_the_same_witness(lab, mnist, criterion):
    lab.choose(criterion=criterion, radius=0.2)
    witness = lab.wait()
    assert witness and "✗" not in text(lab) and text(lab).count("✓") >= 2
    again = eval(lab.query.code(), {"dc": dc, "subject": mnist})
    assert again.criterion == witness.criterion
    np.testing.assert_array_equal(again.x2, witness.x2)


def test_the_other_feature_follows_one_that_moves_to_another_layer(lab):
    lab.condition = ("hidden3", 4)
    assert lab.decision.layer == "logits"
    lab.decision = ("hidden3", [2, 1])
    assert (lab.condition.layer, lab.decision.neurons) == ("hidden2", (1, 2))
    assert lab.wait().decision == lab.decision
    assert control(lab, "Decision").value == "1-2"


def test_the_condition_and_each_criterions_settings_survive_a_change_of_criterion(lab):
    edits = [
        ("Condition", "5"),
        ("Slack (ω)", 0.05),
        ("Criterion", "SV"),
        ("At least", 3),
        ("Criterion", "DS"),
    ]
    for label, value in edits:
        control(lab, label).value = value
    assert len(lab.condition.neurons) == 64
    control(lab, "Decision").value = "7"
    control(lab, "Criterion").value = "SS"
    assert (lab.criterion, lab.condition.neurons) == (dc.SS(0.05), (5,))
    control(lab, "Criterion").value = "SV"
    assert lab.criterion == dc.SV(dc.Ratio(3), 0.05)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("radious", 0.1, "Did you mean 'radius'"),
        ("radius", 2, "at most 1"),
        ("goal", "nearest", "no goal"),
        ("criterion", "XX", "no criterion"),
        ("condition", ("hidden1", 64), "there is no 64"),
        ("decision", ("hidden1", 0), "No layer feeds"),
        ("start", 10**6, "no input"),
    ],
)
def test_a_bad_option_fails_at_once_and_changes_nothing(lab, mnist, name, value, message):
    before = lab.witness
    with pytest.raises(dc.InputError, match=message):
        setattr(lab, name, value)
    with pytest.raises(dc.InputError, match=message):
        dc.lab(mnist, **{name: value})
    assert lab.wait() is before


def test_each_control_changes_the_search(lab):
    edits = {"Criterion": "SV", "Decision's change": "absolute", "At least": 0.25, "Slack (ω)": 0.05}
    edits |= {"Layers": ("hidden2", "hidden3"), "Condition": "5", "Goal": "closest", "Start input": "7"}
    for label, value in edits.items():
        control(lab, label).value = value
    assert lab.wait().criterion == dc.SV(dc.Absolute(0.25), 0.05)
    assert (lab.condition, lab.goal, lab.start) == (dc.Feature("hidden2", (5,)), "closest", 7)


def test_a_mistake_in_a_control_is_shown_and_undone(lab):
    before, typed = lab.witness, control(lab, "Condition").value
    control(lab, "Condition").value = "3-99999999999"
    assert "0 to 63" in text(lab)
    assert lab.wait() is before and control(lab, "Condition").value == typed
    control(lab, "Condition").value = "3"
    assert lab.wait() and "0 to 63" not in text(lab)


def test_a_searchs_error_is_shown_in_place_of_the_picture(lab):
    lab.criterion = dc.DS(dc.SSIM(0.1))
    with pytest.raises(dc.InputError, match="SSIM"):
        lab.wait()
    assert lab.witness is None and "Use L1" in text(lab) and "dc-checks" not in text(lab)
    lab.criterion = "DS"
    assert lab.wait() and lab.error is None


def test_a_suites_witness_opens_with_the_suites_options(lab, mnist):
    suite = dc.generate(mnist, "SV", goal="closest", sample=1, radius=0.2, workers=1)
    lab.tab = "LP"
    lab.show(witness := suite.witnesses[-1], suite.options)
    assert lab.wait() is witness
    assert (lab.tab, lab.goal, lab.radius, lab.decision) == ("Explore", "closest", 0.2, witness.decision)
    assert "<table" in picture(suite)


def test_not_found_says_what_to_try_in_the_words_of_the_controls(lab, mnist):
    lab.choose(radius=0.001, start=0, effort=0)
    assert isinstance(lab.wait(), dc.NotFound) and lab.witness is None
    assert "Try a larger Radius" in text(lab) and "dc-checks" not in text(lab)
    lab.choose(criterion=dc.DS(dc.L2(1e-6)), radius=1)
    assert not lab.wait() and "Layer distance" in advice(lab.result) and "Radius" not in advice(lab.result)
    assert not re.search("omega|method=|bound h", advice(replace(lab.result, remedies=tuple(Remedy))))


def test_a_search_can_be_stopped_and_run_again(lab):
    began, release = threading.Event(), threading.Event()

    def slow_rule(model):
        model.rule = pyo.Constraint(expr=model.x[0] == model.x1[0])
        began.set()
        release.wait(60)

    lab.choose(constraints=slow_rule)
    assert began.wait(60)
    lab.explore.answer.sheet.press("Stop")
    release.set()
    assert lab.wait().obstacle is Obstacle.STOPPED and "Stopped:" in text(lab)
    press(lab, "Search again")
    assert lab.wait() and "Search again" not in text(lab)


def test_a_proof_gives_its_reason_and_its_milp_and_can_be_asked_for(open_lab, tmp_path, monkeypatch):
    """relu(s) + relu(-s) - relu(s + 0.1) - relu(-s + 0.1) is negative, which bounds alone do not show."""
    layers = [keras.layers.Dense(4, "relu", name="hidden"), keras.layers.Dense(1, name="out")]
    model, kernel = keras.Sequential([keras.Input((12,)), *layers]), np.outer(np.ones(12), [1, -1, 1, -1])
    model.set_weights([kernel, np.array([0, 0, 0.1, 0.1]), np.array([[1], [1], [-1], [-1]]), np.zeros(1)])
    subject = dc.Subject(model, np.random.default_rng(0).normal(size=(20, 12)), head="regression")
    lab = open_lab(subject, condition=("hidden", 0), effort=0)
    assert type(lab.wait()) is dc.NotFound
    press(lab, "Prove harder")
    assert lab.wait().method == "MILP"
    assert "Uncoverable: hidden[0] → out[0]" in text(lab) and lab.result.reason in text(lab)
    assert "does not show" not in text(lab) and "Prove harder" not in text(lab)
    monkeypatch.chdir(tmp_path)
    lab.lp.save_button.click()
    lab.lp.wait()
    assert "The MILP for hidden[0] → out[0]" in text(lab.lp) and "subject to" in text(lab.lp)
    assert re.search("binary|general", (tmp_path / "pair.lp").read_text())


def test_the_first_witness_is_on_show_before_the_lp_refines_it(lab):
    shown, show = [], lab.explore.show
    lab.explore.show = lambda *given: (show(*given), shown.append((text(lab), lab.witness)))
    lab.condition = ("hidden1", 1)
    lab.wait()
    (early, unfinished), (last, _) = shown
    assert "Covered: hidden1[1]" in early and "by gradient search" in early and unfinished is None
    assert "dc-early" in early and "dc-early" not in last and "by the LP" in last


def test_the_frame_waits_for_no_slow_library():
    code = """
import sys, deepcover_lab as dc
from deepcover_lab.widgets.lab import Lab
Lab._submit = lambda *_: None
dc.lab(dc.example("toy")).wait()
assert not {"bokeh.models", "pandas", "pyomo"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_newer_choice_replaces_a_running_search(lab):
    began, release, seen = threading.Event(), threading.Event(), []
    lab.observe(lambda change: seen.append(change.new), "witness")
    lab.constraints = lambda model: (began.set(), release.wait(60))
    assert began.wait(60) and lab.witness is None
    lab.choose(constraints=None, condition=("hidden1", 1))
    release.set()
    lab.wait()
    assert [witness.condition.neurons for witness in seen if witness] == [(1,)]


def test_a_witness_from_python_is_shown_itself(lab, mnist):
    lab.witness = given = dc.cover(mnist, "VS", ("hidden2", 3), ("hidden3", 7), goal="closest")
    assert lab.wait() is given and lab.witness is given
    assert (control(lab, "Criterion").value, control(lab, "Decision").value) == ("VS", "7")


def test_a_witness_from_elsewhere_is_replayed_first(lab, mnist):
    loose = replace(lab.witness, subject=None, decisive=False)
    lab.witness = loose
    assert lab.wait().subject is mnist and lab.witness.decisive
    with pytest.raises(dc.InputError, match="do not cover"):
        lab.witness = replace(loose, x2=loose.x1)


def test_two_labs_keep_their_own_choices(lab, open_lab, mnist):
    before = lab.witness
    other = open_lab(mnist, criterion="DV", decision=("logits", 3))
    assert other.wait().criterion == dc.DV()
    assert lab.wait() is before and "logits[3]" not in text(lab)


def test_hidden_tabs_are_built_late_and_catch_up(lab):
    assert "Tight rows" not in text(lab)
    lab.tab = "LP"
    lab.tab = "Explore"
    old = text(lab.lp)
    lab.condition = ("hidden1", 1)
    lab.wait()
    assert "hidden1[1] is" not in old
    lab.tab = "LP"
    lab.lp.wait()
    assert "hidden1[1] is" in text(lab)
    assert lab.plane is None


def test_the_saved_lp_has_the_same_optimum_and_replaces_no_file(lab, tmp_path, monkeypatch):
    import highspy

    monkeypatch.chdir(tmp_path)
    lab.lp.save_button.click()
    lab.lp.wait()
    assert "subject to" in text(lab.lp) and f"<b>{lab.witness.lp.optimum:.6g}</b>" in text(lab.lp)
    assert f"The LP for hidden1[{lab.condition.neurons[0]}] → hidden2[{lab.decision.neurons[0]}]" in text(
        lab.lp
    )
    solver = highspy.Highs()
    solver.readModel("pair.lp")
    solver.run()
    assert solver.getObjectiveValue() == pytest.approx(lab.witness.lp.optimum, rel=1e-5)
    (tmp_path / "pair.lp").write_text("mine")
    lab.lp.save_button.click()
    lab.lp.wait()
    assert (tmp_path / "pair.lp").read_text() == "mine" and "there already" in text(lab.lp)


def test_the_lp_tab_offers_to_search_again_where_there_is_no_lp(lab):
    lab.method = "gradient"
    assert lab.wait().method == "gradient"
    assert "there is no LP" in text(lab.lp)
    pair = lab.condition, lab.decision
    assert lab.lp.solve_button in visible(lab.lp)
    lab.lp.solve_button.click()
    found = lab.wait()
    assert (found.condition, found.decision) == pair and found.lp.tight[0] in text(lab.lp)
    assert lab.lp.solve_button not in visible(lab.lp)


def test_the_lab_opens_on_the_tab_that_is_named(open_lab, mnist):
    lab = open_lab(mnist, tab="LP", method="lp")
    assert lab.wait().lp and lab.tab == "LP"
    with pytest.raises(dc.InputError, match="tab"):
        open_lab(mnist, tab="Plane")


def test_the_frame_does_not_wait_for_explore_and_a_choice_made_meanwhile_stands(open_lab, mnist, monkeypatch):
    release, begin = threading.Event(), Lab._open
    monkeypatch.setattr(Lab, "_open", lambda *arguments: release.wait() and begin(*arguments))
    lab, closed = open_lab(mnist), open_lab(mnist)
    assert "Coverage" in lab._tabs.titles and not lab._tabs.built
    lab.condition = ("hidden1", 7)
    closed.close()
    release.set()
    assert lab.wait().condition.neurons == (7,) and closed.worker.wait(60) and not closed._tabs.built


def test_closing_frees_every_widget(mnist):
    registry = ipywidgets.widgets.widget._instances
    before = set(registry)
    lab = dc.lab(mnist)
    lab.wait()
    assert lab.lp.wait() and lab.step.wait() and lab.coverage.wait()
    lab.close()
    with pytest.raises(dc.InputError, match="closed"):
        lab.choose(radius=0.2)
    assert [registry[key] for key in set(registry) - before] == []
    lab = weakref.ref(lab)
    gc.collect()
    assert lab() is None


def test_a_lab_inside_a_box_stops_its_worker_before_it_locks_its_tabs(lab):
    """The worker takes the two locks in that order, so the other order could deadlock."""
    closed = []
    for name, part in {"worker": lab.worker, "tabs": lab._tabs}.items():
        part.close = lambda name=name, close=part.close: (closed.append(name), close())
    close_children(ipywidgets.Box([lab]))
    assert closed[:2] == ["worker", "tabs"]


def test_a_regressor_shows_its_output_and_no_label(open_lab):
    x = np.random.default_rng(0).normal(size=(60, 4)).astype("float32")
    model = dense(["hidden", "out"], 1)
    lab = open_lab(dc.Subject(model, x))
    expected = float(model(lab.wait().x2[None])[0, 0])
    shown = lab.explore.answer.sheet.read()["scores"].split("</td></tr></table>")[-2].rpartition(">")[2]
    assert float(shown) == pytest.approx(expected, abs=1e-5)
    assert "regressor" in text(lab) and "label stays" not in text(lab)


def test_a_table_tells_a_changed_label_from_an_error_and_names_what_could_not_move(open_lab):
    x = np.random.default_rng(0).normal(size=(200, 4)).astype("float32")
    x[:, 3] = x[:, 3] > 0
    names = {"columns": ["a", "b", "c", "smoker"], "class_names": ["ill", "well"]}
    lab = open_lab(dc.Subject(dense(["hidden", "out"], 2), x, **names), goal="adversarial")
    assert lab.wait().adversarial and not lab.witness.is_error
    verdict = lab.explore.answer.sheet.read()["status"]
    assert re.search("label changes: (ill → well|well → ill)", verdict) and "adversarial" not in verdict
    assert "smoker&#x27; could not move" in verdict


def drawn(lab, name):
    return lab.explore.answer._inputs._sources[name].data


def test_each_of_several_inputs_is_drawn_in_its_own_way(open_lab):
    keras.utils.set_random_seed(0)
    rng, shapes = np.random.default_rng(0), {"photo": (12, 12, 3), "pulse": (20, 2), "facts": (3,)}
    inputs = {name: keras.Input(shape, name=name) for name, shape in shapes.items()}
    joined = keras.layers.Concatenate()([keras.layers.Flatten()(x) for x in inputs.values()])
    model = keras.Model(inputs, keras.layers.Dense(2)(keras.layers.Dense(6, "relu")(joined)))
    x = {name: rng.normal(size=(40, *shape)).astype("float32") for name, shape in shapes.items()}
    x["photo"] = rng.integers(0, 256, x["photo"].shape, np.uint8)
    lab = open_lab(dc.Subject(model, x, scale={"photo": 1 / 255}))
    witness = lab.wait()
    np.testing.assert_array_equal(drawn(lab, "pictures")["image"][1] & 255, witness.x2["photo"][..., 0])
    assert np.corrcoef(drawn(lab, "lines")["ys"][0], witness.x1["pulse"][:, 0])[0, 1] < -0.999
    assert {"photo", "pulse", "facts[2]", f"{witness.x2['facts'][2]:.5g}"} <= set(drawn(lab, "texts")["text"])
    assert picture(witness).count("data:image/png") == 3 and "moves most" in picture(witness)


def test_the_start_is_drawn_beside_an_x1_that_has_moved(lab, mnist):
    assert drawn(lab, "titles")["text"][:-1] == ["x1", "x2"]
    lab.show(replace(lab.witness, moved=True, start=7))
    lab.wait()
    assert drawn(lab, "titles")["text"][0] == "start" and "x1 moved" in text(lab)
    np.testing.assert_array_equal(drawn(lab, "pictures")["image"][0] & 255, mnist.x[7].squeeze())
    assert picture(lab.witness).count("data:image/png") == 4


def test_users_names_stay_text(open_lab):
    x = np.random.default_rng(0).normal(size=(60, 4)).astype("float32")
    names = {
        "class_names": [HOSTILE, HOSTILE + "2"],
        "columns": [HOSTILE + c for c in "abcd"],
        "name": HOSTILE,
    }
    subject = dc.Subject(dense([HOSTILE, HOSTILE + "out"], 2, "softmax"), x, **names)
    lab = open_lab(subject)
    witness = lab.wait()
    assert lab.lp.wait()
    for page in (text(lab), picture(witness)):
        assert "&lt;img" in page and "<img src=x" not in page and "$$" not in page
    assert eval(lab.query.code(), {"dc": dc, "subject": subject}).condition == lab.condition


def test_a_large_colour_model_turns_to_the_page_of_its_condition(open_lab):
    keras.utils.set_random_seed(0)
    convolutions = [keras.layers.Conv2D(n, 3, activation="relu", name=f"conv{n}") for n in (64, 4)]
    ending = [keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(3, name="out")]
    model = keras.Sequential([keras.Input((32, 32, 3)), *convolutions, *ending])
    x = np.random.default_rng(0).integers(0, 256, (8, 32, 32, 3), np.uint8)
    subject = dc.Subject(model, x, scale=1 / 255)
    lab = open_lab(subject, criterion=dc.SS(omega=0.05), condition=subject.patch("conv64", 9, 9, 40))
    assert lab.wait() is not None
    assert lab.decision.neurons[0] // 4 == 8 * 28 + 8
    assert control(lab, "Condition channels").label == "32 to 47"


def test_a_witness_draws_itself_with_or_without_its_subject(lab):
    whole = picture(lab.witness)
    assert whole.count("data:image/png") == 3 and "✓" in whole
    assert picture(replace(lab.witness, subject=None)).count("data:image/png") == 3


def test_neurons_survive_being_written_and_read():
    assert ranges([0, 2, 3, 4, 9], "-") == "0, 2-4, 9"
    assert read_neurons("0, 2 - 4,9,", 10) == [0, 2, 3, 4, 9]


def test_the_verdict_says_whether_the_goal_was_met(lab):
    lab.goal = "adversarial"
    assert lab.wait().adversarial and "dc-fooled" in lab.explore.answer.sheet.read()["status"]
    assert "turned up" not in lab.explore.answer.sheet.read()["status"]
    sure = int(lab.subject.values(lab.subject.x)["logits"].max(axis=1).argmax())
    lab.choose(criterion=dc.DV(dc.Absolute(0.001)), start=sure, radius=0.004)
    assert (
        not lab.wait().adversarial
        and "No adversarial witness turned up" in lab.explore.answer.sheet.read()["status"]
    )
