import re
from dataclasses import replace

import numpy as np
import pytest

import deepcover_lab as dc
from deepcover_lab.models.keras.backend import keras
from deepcover_lab.views.subject import title_html
from deepcover_lab.views.tables import suite_html, suite_rows


@pytest.fixture(scope="module")
def subject():
    return dc.example("cancer")


@pytest.fixture(scope="module")
def suite(subject):
    return dc.generate(subject, goal="adversarial", sample=30, workers=1)


def data_of(figure):
    return [renderer.data_source.data for renderer in figure.renderers]


def test_the_table_has_the_decisive_share_beside_every_coverage(suite):
    headings, *rows = suite_rows(suite)
    assert headings[3:5] == ["coverage", "decisive"]
    assert [row[0] for row in rows] == ["hidden1 → hidden2", "hidden2 → logits", "all"]
    assert rows[-1][4] == f"{np.mean([w.decisive for w in suite.witnesses]):.2%}"


def test_a_name_stays_text_in_the_table(suite):
    assert "<i>" not in suite_html(replace(suite, metadata=replace(suite.metadata, name="<i>")))


def test_the_distance_curve_counts_adversarial_witnesses(suite):
    curve, _ = data_of(dc.plot_distances(suite, suite).model)
    assert curve["y"][-1] > 0
    for distance, share in zip(curve["x"], curve["y"]):
        assert share == np.mean([w.adversarial and w.distance <= distance for w in suite.witnesses])


def test_the_bars_are_the_suites_figures(subject, suite):
    decisive = data_of(dc.plot_layers(suite).model)[1]["value"]
    assert decisive[1] == np.mean([w.decisive for w in suite.witnesses if w.decision.layer == "logits"])
    every, top = dc.measure(subject), dc.measure(subject, top_k=2)
    assert [bars["value"][0] for bars in data_of(dc.plot_top_k(every, top).model)] == [
        every.coverage,
        top.coverage,
    ]
    with pytest.raises(dc.InputError, match="without top_k"):
        dc.plot_top_k(top, every)
    with pytest.raises(dc.InputError, match="no adversarial figure"):
        dc.plot_distances(every)
    with pytest.raises(dc.InputError, match="not a list"):
        dc.plot_distances([every, top])
    with pytest.raises(dc.InputError, match="one suite or more"):
        dc.plot_distances()


def test_lp_sizes_go_by_depth(subject):
    pairs = [(("hidden2", 0), ("logits", 0)), (("hidden1", 0), ("hidden2", 0))]
    found = [dc.cover(subject, "SS", *pair, method="lp") for pair in pairs]
    papers, rows, *_ = data_of(dc.plot_lp_sizes(found).model.children[0])
    assert rows["value"].tolist() == [w.lp.constraints for w in reversed(found)]
    assert (papers["value"] > rows["value"]).all()
    with pytest.raises(dc.InputError, match="method='lp'"):
        dc.plot_lp_sizes([replace(found[0], lp=None)])


def test_a_samples_coverage_is_shown_as_an_estimate_with_its_interval(suite):
    low, high = suite.coverage_interval
    assert suite_rows(suite)[-1][suite_rows(suite)[0].index("coverage")].startswith("about ")
    assert f"95% interval {low:.2%} to " in suite_html(suite) and low < high
    assert len(dc.plot_map(suite).model.children[0].children) == len(suite.totals)


def test_what_no_criterion_sees_shows_in_the_title_the_summary_and_the_report(tmp_path):
    keras.utils.set_random_seed(0)
    layers = [keras.layers.GRU(2, name="memory"), keras.layers.Dense(3, "relu"), keras.layers.Dense(2)]
    x = np.random.default_rng(0).normal(size=(9, 3, 2)).astype("f4")
    subject = dc.Subject(keras.Sequential([keras.Input((3, 2)), *layers]), x)
    suite = dc.measure(subject)
    report = dc.write_report(suite, tmp_path / "report.html").read_text(encoding="utf-8")
    for page in (title_html(subject), suite_html(suite), report):
        assert re.search(r"memory\S* \(6[78]", page)  # 36 of its 53 weights
