import itertools

import numpy as np
import oracle
import pandas as pd
import pytest
from networks import convolutional, dense, normal

import deepcover_lab as dc
from deepcover_lab.coverage.measure import matching, measuring, patterns

CRITERIA = [
    *(
        dc.SS(),
        dc.SV(),
        dc.VS(),
        dc.VV(),
        dc.DS(),
        dc.DV(),
        dc.SS(omega=0.5),
        dc.SV(dc.Absolute(1.5), omega=0.5),
    ),
    *(dc.VV(dc.Ratio(20), dc.Ratio(50)), dc.VS(dc.Absolute(1.5)), dc.SV(dc.Boundary()), dc.VV(dc.Boundary())),
    *(dc.DS(dc.L2(0.3)), dc.DV(h=dc.Linf(0.2))),
]


def all_pairs_count(subject, criterion, features=None, reference=None):
    u = {name: values[0] for name, values in oracle.run(subject.model, subject.x).items()}
    ranges, covered = oracle.ranges_on(subject.model, reference) if reference is not None else {}, set()
    for a, b in subject.adjacent:
        conditions, decisions = (
            [tuple(neurons) for layer, neurons in features if layer == name]
            if features
            else [(n,) for n in range(u[name].shape[1])]
            for name in (a, b)
        )
        conditions = [tuple(range(u[a].shape[1]))] if criterion.whole_layer else conditions
        for i, j in itertools.permutations(range(len(subject.x)), 2):
            if oracle.flipped(u[a][i], u[a][j]).sum() <= 3:
                cs = [
                    c
                    for c in conditions
                    if oracle.condition_holds(criterion, c, u[a][i], u[a][j], ranges.get(a))
                ]
                ds = [
                    d
                    for d in decisions
                    if cs and oracle.decision_holds(criterion, d, u[b][i], u[b][j], ranges.get(b))
                ]
                covered |= {(a, c, b, d) for c in cs for d in ds}
    return covered


def pairs(suite):
    found = {
        (w.condition.layer, w.condition.neurons, w.decision.layer, w.decision.neurons)
        for w in suite.witnesses
    }
    assert len(found) == suite.covered
    return found


@pytest.fixture(
    scope="module", params=[(0, 3, (4, 6)), (1, 8, (7, 5))], ids=["few patterns", "many patterns"]
)
def subject(request):
    seed, inputs, widths = request.param
    x = normal(seed, 60, [inputs])
    return dc.Subject(dense(seed, (inputs,), widths), np.concatenate([x, x[:4]]))


@pytest.mark.parametrize("criterion", CRITERIA, ids=repr)
def test_measure_equals_an_all_pairs_count(subject, criterion, monkeypatch):
    reference = normal(9, 30, subject.x.shape[1:])
    expected = all_pairs_count(subject, criterion, reference=reference)
    assert pairs(dc.measure(subject, criterion, reference=reference)) == expected
    monkeypatch.setattr(matching, "SMALL_LINK", 1)  # so that links are split to the end
    monkeypatch.setattr(measuring, "KEPT_NEURONS", 0)
    assert pairs(dc.measure(subject, criterion, reference=reference)) == expected


@pytest.mark.parametrize("criterion", CRITERIA[:8], ids=repr)
def test_measure_on_the_users_features_equals_an_all_pairs_count(subject, criterion):
    features = [
        ("h1", [0]),
        ("h1", [1, 2]),
        ("h2", [0, 3]),
        ("h2", [1]),
        ("h2", [2, 3, 4]),
        ("out", [0, 1]),
        ("out", [2]),
    ]
    suite = dc.measure(subject, criterion, features=features)
    assert suite.total == (5 if criterion.whole_layer else 12)
    assert pairs(suite) == all_pairs_count(subject, criterion, features)


def test_measured_witnesses_are_right_about_themselves(subject):
    oracle.check(subject.model, dc.measure(subject, "SS").witnesses + dc.measure(subject, "VV").witnesses)


def test_wide_layers_are_matched_one_sign_apart():
    x = normal(0, 1, [3]) + 0.02 * normal(1, 40, [3])
    wide = dc.Subject(dense(0, (3,), (200, 30)), x)
    criterion = dc.SV(dc.Absolute(0.01))
    assert pairs(dc.measure(wide, criterion)) == all_pairs_count(wide, criterion) != set()


def test_a_sample_is_measured_on_the_pairs_that_generate_takes(subject):
    generated = dc.generate(subject, "SS", sample=10, seed=3, progress=False)
    chosen = {(r.condition, r.decision) for r in generated.outcomes}
    everything = {(w.condition, w.decision) for w in dc.measure(subject, "SS").witnesses}
    assert {
        (w.condition, w.decision) for w in dc.measure(subject, "SS", sample=10, seed=3).witnesses
    } == everything & chosen


def test_only_connected_pairs_count_in_a_convolution():
    maps = dc.Subject(convolutional(1), normal(0, 1, (8, 8, 1)) + 0.05 * normal(1, 30, (8, 8, 1)))
    suite = dc.measure(maps, "SV", layers=["c1", "c2"])
    expected = {pair for pair in all_pairs_count(maps, dc.SV()) if pair[0] == "c1"}
    near = {
        p
        for p in expected
        if all(0 <= c - 2 * d < 4 for c, d in zip(divmod(p[1][0] // 3, 6), divmod(p[3][0] // 4, 2)))
    }
    assert pairs(suite) == near != expected


def test_boundary_needs_a_reference_and_limits_are_stated(subject, monkeypatch):
    with pytest.raises(dc.InputError, match="reference="):
        dc.measure(subject, dc.SV(dc.Boundary()))
    monkeypatch.setattr(patterns, "MAX_WORD_COMPARISONS", 8)
    with pytest.raises(dc.InputError, match="at most 4 inputs"):
        dc.measure(subject, dc.SS(omega=0.5))


def test_neighbouring_criteria_equal_plain_counts(subject):
    reference = normal(9, 30, subject.x.shape[1:])
    u, (low, high) = (
        oracle.run(subject.model, subject.x)["h2"][0],
        oracle.ranges_on(subject.model, reference)["h2"],
    )
    table = dc.measure(subject, "SS", reference=reference).neighbours(sections=4, top_m=2).loc["h2"]
    neurons = range(u.shape[1])
    assert table["neuron"] == np.mean([any(u[:, n] >= 0) for n in neurons])
    assert table["boundary"] == np.mean([any((u[:, n] < low[n]) | (u[:, n] > high[n])) for n in neurons])
    assert table["multisection"] == np.mean(
        [np.histogram(u[:, n], 4, (low[n], high[n]))[0] > 0 for n in neurons]
    )
    assert table["top_m"] == len({n for row in u for n in np.argsort(row)[-2:]}) / len(neurons)
    assert list(dc.measure(subject, "SS").neighbours()) == ["neuron", "top_m"]


def test_named_columns_are_matched_by_name_in_any_order():
    cancer = dc.example("cancer")
    reversed_table = pd.DataFrame(cancer.x, columns=cancer.columns).iloc[:, ::-1]
    ranges = dc.measure(cancer, sample=5, reference=reversed_table).ranges
    assert all(np.array_equal(ranges[name], cancer.profile.ranges[name]) for name in cancer.layers)
    assert np.array_equal(cancer.samples.one(reversed_table.iloc[3]), cancer.x[3])


def test_a_measurement_reports_its_progress_and_can_be_stopped_at_any_of_it(subject, tmp_path, capsys):
    shares, options = [], {"criterion": dc.SS(omega=0.5), "reference": subject.x}
    whole = dc.measure(subject, **options)
    assert whole.complete and not capsys.readouterr().err  # no bar goes into a pipe
    dc.measure(subject, progress=shares.append, **options)
    assert shares == sorted(set(shares)) and shares[0] == 0 and shares[-1] > 0.8
    for count in range(1, len(shares) + 1, 4):
        seen = []
        part = dc.measure(subject, progress=seen.append, cancelled=lambda: len(seen) >= count, **options)  # noqa: B023
        assert seen == shares[:count] and not part.complete and "not yet tried" in repr(part)
        assert [*map(repr, part.witnesses)] == [*map(repr, whole.witnesses[: part.covered])]
    part.save(tmp_path / "part.npz")
    assert not dc.load_suite(tmp_path / "part.npz").complete
