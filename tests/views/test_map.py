import re
from collections import Counter

import numpy as np
import pytest

import deepcover_lab as dc
from deepcover_lab.models.keras.backend import keras
from deepcover_lab.views.suite import cells
from deepcover_lab.views.suite.coverage_map import CoverageMap
from deepcover_lab.views.suite.findings import causes_html, pairs_text

GROUPS = {"covered": cells.COVERED, "uncoverable": ["uncoverable"], "open": cells.OPEN}


@pytest.fixture(scope="module")
def subject():
    """Its second channel and the first neuron of `hidden` can never be positive."""
    keras.utils.set_random_seed(0)
    conv, hidden = (
        keras.layers.Conv1D(2, 2, activation="relu", name="conv"),
        keras.layers.Dense(4, "relu", name="hidden"),
    )
    last = keras.layers.Conv1D(2, 2, activation="relu", name="last")
    model = keras.Sequential(
        [keras.Input((5, 1)), conv, last, keras.layers.Flatten(), hidden, keras.layers.Dense(2)]
    )
    hidden.bias.assign([-50, 0, 0, 0])
    return dc.Subject(model, np.random.default_rng(0).normal(size=(30, 5, 1)).astype("f4"))


def any_suite(subject, rng):
    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    criterion = one_of("SS", "SS", "VS", "DS")
    choice = {
        "sample": one_of(None, 1, 7),
        "layers": one_of(None, ["last", "hidden"]),
        "seed": int(rng.integers(9)),
    }
    if criterion != "DS":
        choice |= one_of({}, {"top_k": 2}, {"features": "channels"})
    measured = dc.measure(subject, criterion, **choice)
    if rng.random() < 0.5:
        return measured
    reports, stop_after = [], one_of(1, np.inf, np.inf)
    search = {"fill": one_of(None, measured), "goal": "closest", "workers": 1, "progress": reports.append}
    return dc.generate(subject, criterion, **choice, **search, cancelled=lambda: len(reports) >= stop_after)


@pytest.mark.parametrize("seed", range(16))
def test_the_cells_add_up_to_the_totals_for_any_choice_of_pairs(subject, seed, tmp_path):
    any_suite(subject, np.random.default_rng(seed)).save(tmp_path / "suite.npz")
    suite = dc.load_suite(tmp_path / "suite.npz")
    drawn, opened = Counter(), []
    for panel in CoverageMap(suite).panels.values():
        [image], [decisions] = panel.source.data["image"], panel.source.data["decision"]
        drawn.update(np.array(list(cells.COLOURS))[image.ravel()])
        for (row, column), code in np.ndenumerate(image):
            result = panel.at(column + 0.4, row - 0.4)
            assert (result is None) == (code == cells.CODES["not chosen"])
            if result is not None:
                assert result.decision.neurons[0] == decisions[row, column]
                opened.append(result)
    totals = {"covered": len(suite.witnesses), "uncoverable": len(suite.uncoverable)}
    totals["open"] = suite.total - sum(totals.values())
    assert {group: sum(drawn[name] for name in names) for group, names in GROUPS.items()} == totals
    assert len({(result.condition, result.decision) for result in opened}) == suite.total
    assert set(map(id, suite.outcomes)) <= set(map(id, opened))
    for count, group in re.findall(r"<b>(\d+) (\w+)</b>", cells.legend_html(suite)):
        assert int(count) == totals[group]


def test_a_thinned_map_keeps_every_witness_and_says_how_many_gaps_it_leaves_out(monkeypatch):
    monkeypatch.setattr(cells, "MAX_EMPTY_TILES", 500)
    digits = dc.example("mnist_cnn")
    suite = dc.measure(
        dc.Subject(digits.model, digits.x[:6], scale=1 / 255), dc.SS(omega=0.3), layers=["conv2", "hidden"]
    )
    [panel] = CoverageMap(suite).panels.values()
    codes = panel.cells.codes
    assert np.count_nonzero(codes >= cells.CODES["decisive"]) == suite.covered > 0
    assert (
        f"({suite.total - np.count_nonzero(codes):,} open ones are not drawn)"
        in panel.figure.xaxis.axis_label
    )


def test_a_dead_neuron_is_the_first_cause_and_the_report_lists_every_gap(subject, tmp_path):
    suite = dc.generate(subject, layers=["last", "hidden"], goal="closest", workers=1, progress=False)
    assert "hidden[0] is never positive" in causes_html(suite).split("</li>")[0]
    page = dc.write_report(suite, tmp_path / "report.html", witnesses=0).read_text(encoding="utf-8")
    listed = set()
    for text in re.findall(r"class='pairs'>(.*?)<", page):
        for both in re.findall(r"last\[(.*?)\] → hidden\[(.*?)\]", text):
            conditions, decisions = (
                [n for a, b in re.findall(r"(\d+)–?(\d*)", side) for n in range(int(a), int(b or a) + 1)]
                for side in both
            )
            listed |= {(c, d) for c in conditions for d in decisions}
    assert listed == {
        gap.condition.neurons + gap.decision.neurons for gap in (*suite.uncoverable, *suite.not_found)
    }


def test_pairs_that_share_their_decisions_are_named_together():
    pairs = [
        (dc.Feature("a", (c,)), dc.Feature("b", (d,))) for c, d in [(0, 1), (1, 1), (3, 1), (4, 0), (4, 1)]
    ]
    assert pairs_text(pairs, False) == "a[0–1, 3] → b[1]; a[4] → b[0–1]"
