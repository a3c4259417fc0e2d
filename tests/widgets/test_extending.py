from dataclasses import dataclass

import ipywidgets
import pytest

import deepcover_lab as dc
from deepcover_lab.criteria.criteria import CRITERIA
from deepcover_lab.criteria.parts import PARTS
from deepcover_lab.widgets.tabs import TABS, Tab


@pytest.fixture
def criterion():
    @dataclass(frozen=True, repr=False)
    class Gentle(dc.Criterion):
        g: dc.Change = dc.Absolute(0.05)
        h: dc.LayerDistance | None = dc.Linf(3)
        meaning = "The condition changes sign, and the decision moves while its layer stays near."

        def clauses(self):
            return dc.Clause(dc.SignChange()), dc.Clause(self.g, distance=self.h)

    yield Gentle()
    del CRITERIA["Gentle"], PARTS["Gentle"]


def test_a_users_criterion_searches_measures_saves_loads_and_shows_in_the_lab(criterion, tmp_path):
    moons = dc.example("moons")
    assert dc.measure(moons, criterion).covered
    dc.generate(moons, criterion, sample=3, workers=1, progress=False).save(tmp_path / "suite.npz")
    loaded = dc.load_suite(tmp_path / "suite.npz", moons)
    assert loaded.criterion == criterion

    lab = dc.lab(moons, witness=loaded.witnesses[0])
    lab.wait()
    assert "decision layer&#x27;s Linf distance is at most 3" in lab.explore.answer.sheet.read()["checks"]
    assert "✗" not in lab.explore.answer.sheet.read()["checks"]
    assert lab.explore.controls["Gentle.g"].description == "Decision's change"
    lab.explore.controls["Gentle.h.Linf.d"].value = 4
    assert lab.wait().criterion.h == dc.Linf(4)
    lab.coverage.controls["criterion"].value = "Gentle"
    lab.coverage.buttons["Measure"].click()
    assert lab.coverage.wait() and lab.coverage.suite.criterion == criterion
    lab.close()


def test_a_new_tab_is_one_class():
    class NotesTab(Tab):
        def follow(self):
            self.children = [ipywidgets.HTML(self.lab.goal)]

    lab = dc.lab(dc.example("toy"), tab="Notes", goal="closest")
    del TABS["Notes"]
    lab.wait()
    assert lab._tabs.titles[-1] == "Notes" and lab._tabs.get("Notes").children[0].value == "closest"
    lab.close()
