import threading

import pytest

import deepcover_lab as dc
from deepcover_lab.debug.query import Query

HOSTILE = "<img src=x>"


@pytest.fixture(scope="module")
def subject():
    mnist = dc.example("mnist")
    return dc.Subject(
        mnist.model, mnist.x, mnist.y, scale=1 / 255, class_names=[f"{HOSTILE}{n}" for n in range(10)]
    )


@pytest.fixture
def open_lab():
    labs = []
    yield lambda subject: labs.append(dc.lab(subject)) or labs[-1]
    for lab in labs:
        lab.close()


def test_a_kind_of_mistake_leads_to_an_input_and_its_cause(subject, open_lab):
    lab = open_lab(subject)
    lab.wait(), lab.mistakes.wait()
    lab.mistakes.kind.index = 1
    lab.mistakes.gallery.cards.pick(0)
    lab.step.wait()
    number = lab.step.trace.numbers[1]
    assert lab.tab == "Step" and (subject.y[number], subject.predictions[number]) == lab.mistakes.kind.value
    lab.step.why.findings.pick(1)
    lab.step.wait()
    assert list(lab.step.trace.edits) == ["hidden2"] and lab.step.trace.labels[1] == subject.y[number]
    pages = [lab.mistakes.gallery.cards.value, lab.step.why.findings.value]
    assert all("&lt;img src=x&gt;" in page and HOSTILE not in page for page in pages)


def test_the_pages_show_each_mistake_once(subject, open_lab):
    tab = open_lab(subject).mistakes
    tab.wait()
    pages = tab.gallery.cards.value
    while not tab.gallery.later.disabled:
        tab.gallery.later.click()
        pages += tab.gallery.cards.value
    wrong = subject.y != subject.predictions
    assert [pages.count(f">#{n}<") for n in range(len(wrong))] == wrong.astype(int).tolist()


def test_a_search_that_ends_later_leaves_the_mistake_on_show(subject, open_lab, monkeypatch):
    lab, release, search = open_lab(subject), threading.Event(), Query.search
    lab.wait()
    monkeypatch.setattr(Query, "search", lambda *arguments: release.wait(30) and search(*arguments))
    lab.goal = "closest"
    lab.explain(number := int((subject.y != subject.predictions).argmax()))
    release.set()
    lab.wait(), lab.step.wait()
    assert lab.step.trace.numbers[1] == number
    lab.goal = "decisive"
    lab.wait(), lab.step.wait()
    assert (lab.step.trace.x2 == lab.witness.x2).all()


def test_a_typed_mistake_can_be_compared_and_a_large_model_waits_for_the_button(
    subject, open_lab, monkeypatch
):
    lab = open_lab(subject)
    lab.wait(), (step := lab.step).wait()
    monkeypatch.setattr("deepcover_lab.network.graph.SMALL", 0)
    step.inputs.numbers[1].value = str(number := int((subject.y != subject.predictions).argmax()))
    step.wait(), step.inputs.nearest.click(), step.wait()
    assert step.trace.labels[0] == subject.y[number] and not step.why.causes
    step.why.find.click(), step.wait()
    assert [cause.layer for cause in step.why.causes] == [None, *subject.layers[:-1]]


def test_without_labels_there_is_no_such_tab(subject, open_lab):
    assert open_lab(dc.Subject(subject.model, subject.x[:50], scale=1 / 255)).mistakes is None
