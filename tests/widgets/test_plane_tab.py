import pytest

import deepcover_lab as dc
from deepcover_lab.widgets.plane_tab import PlaneTab


@pytest.fixture(scope="module")
def moons():
    return dc.example("moons")


def test_dragged_points_and_edits_outlast_a_visit_elsewhere_until_the_next_search(moons):
    lab = dc.lab(moons, tab="Plane")
    lab.wait(), lab.plane.move(1, (0.5, 0.25))
    lab.explain(int((moons.y != moons.predictions).argmax()))
    lab.tab = "Plane"
    assert lab.plane.inputs[1].tolist() == [0.5, 0.25]
    lab.goal = "closest"
    assert lab.wait().x2.tolist() == lab.plane.inputs[1].tolist()
    lab.close()


def test_a_point_typed_while_zoomed_stays_in_view(moons):
    tab = PlaneTab(moons)
    tab.move(0, (0, 0)), tab.move(1, (0.01, 0))
    tab.zoom.value = True
    tab.wait()
    assert tab.host.model.x_range.end < 1
    tab.fields[1][0].value = 1.5
    tab.wait()
    assert tab.host.model.x_range.start < 0 and tab.host.model.x_range.end > 1.5


def test_every_covered_pair_is_listed():
    tab = PlaneTab(dc.example("toy"))
    tab.criterion.label = "VV"
    tab.move(0, (0.1, 0.05)), tab.move(1, (1, 0.5)), tab.wait()
    assert tab.covered.value.count("<td>hidden[") == tab.suite.covered == 9
