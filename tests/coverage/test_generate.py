import io
import sys

import keras
import numpy as np
import oracle
import pytest
from networks import convolutional, dense, normal

import deepcover_lab as dc
from deepcover_lab.coverage.sweep import run
from deepcover_lab.progress_bar import progress_bar


@pytest.fixture(scope="module")
def subject():
    x = np.random.default_rng(0).integers(0, 256, (300, 6, 6), dtype="uint8")
    return dc.Subject(dense(0, (6, 6), (10, 8)), x, scale=1 / 64, offset=-2)


@pytest.fixture(scope="module")
def suite(subject):
    return dc.generate(subject, "SS", goal="closest")


@pytest.fixture(scope="module")
def maps():
    """No pixel can move, so a sweep gives up on each pair at once."""
    return dc.Subject(convolutional(1), normal(0, 5, (8, 8, 1)), fixed=range(64))


def pairs(suite):
    return {(result.condition, result.decision) for result in suite.outcomes}


@pytest.mark.parametrize("name", ["SS", "SV", "VS", "VV", "DS", "DV"])
@pytest.mark.parametrize("goal", ["closest", "decisive", "adversarial"])
def test_every_pair_gets_a_true_witness_or_a_reason(subject, name, goal):
    suite = dc.generate(subject, name, goal=goal)
    assert suite.total == len(pairs(suite)) == (8 + 3 if name[0] == "D" else 10 * 8 + 8 * 3)
    assert suite.complete and suite.coverage > 0.7 and all(gap.reason for gap in suite.not_found)
    assert suite.distances.max() <= 0.1
    oracle.check(subject.model, suite.witnesses, lambda x: x / 64 - 2)


def test_a_goal_raises_its_share_and_never_lowers_coverage(subject, suite):
    decisive, adversarial = (dc.generate(subject, "SS", goal=goal) for goal in (None, "adversarial"))
    assert decisive.decisive_share > suite.decisive_share + 0.3
    assert adversarial.adversarial_share > suite.adversarial_share + 0.3
    assert min(decisive.covered, adversarial.covered) >= suite.covered


def test_top_k_keeps_each_decisions_largest_weights(subject):
    kernel = np.abs(subject.model.get_layer("h2").get_weights()[0])
    expected = {(int(c), d) for d in range(8) for c in np.argsort(-kernel[:, d])[:3]}
    chosen = pairs(dc.generate(subject, "SS", layers=["h1", "h2"], top_k=3))
    assert {(c.neurons[0], d.neurons[0]) for c, d in chosen} == expected
    sampled = pairs(dc.generate(subject, "SS", layers=["h1", "h2"], top_k=3, sample=5))
    assert len(sampled) == 5 and sampled < chosen


def test_a_sample_is_drawn_from_each_two_layers_by_the_seed(subject):
    one, again, other = (dc.generate(subject, "SS", sample=30, seed=seed) for seed in (1, 1, 2))
    assert one.by_layer().pairs.tolist() == [30, 24]
    assert pairs(one) == pairs(again) != pairs(other)


def test_random_starts_are_spread_out_and_further(subject, suite):
    random = dc.generate(subject, "SS", starts="random")
    assert np.median(random.distances) > 2 * np.median(suite.distances)
    assert not np.array_equal(
        random.inputs[:5], dc.generate(subject, "SS", starts="random", seed=1).inputs[:5]
    )


def test_fill_keeps_what_was_measured_and_searches_the_gaps(subject, suite):
    subject = dc.Subject(subject.model, subject.x[:30], scale=1 / 64, offset=-2)
    measured = dc.measure(subject, "SS")
    filled = dc.generate(subject, "SS", fill=measured)
    assert 0 < measured.covered < filled.covered and pairs(filled) == pairs(suite)
    assert [w for w in filled.witnesses if w.method == "given"] == measured.witnesses
    with pytest.raises(dc.InputError, match="must be a suite for VV"):
        dc.generate(subject, "VV", fill=measured)


def test_fill_retries_the_witnesses_that_miss_a_named_goal(subject, suite):
    assert (
        dc.generate(subject, fill=suite).witnesses[: suite.covered // 2]
        == suite.witnesses[: suite.covered // 2]
    )
    better = dc.generate(subject, goal="decisive", fill=suite)
    assert better.decisive_share > suite.decisive_share + 0.3 and pairs(better) == pairs(suite)
    now = {(w.condition, w.decision): w for w in better.witnesses}
    for old in suite.witnesses:
        new = now[old.condition, old.decision]
        assert new is old if old.decisive else new is old or new.decisive


def test_fill_keeps_no_witness_from_beyond_a_named_radius(subject):
    far = dc.generate(subject, goal="adversarial", radius=0.4, sample=10)
    assert dc.generate(subject, sample=10, fill=far).distances.max() == far.distances.max() > 0.1
    assert dc.generate(subject, sample=10, fill=far, radius=0.05).distances.max() <= 0.05


@pytest.mark.parametrize(
    ("criterion", "options"),
    [
        ("SS", {}),
        ("SS", {"top_k": 2}),
        ("SS", {"top_k": 10**20, "sample": 7, "seed": 2}),
        ("SV", {"features": "channels"}),
        ("DS", {"sample": 5}),
    ],
)
def test_a_suite_knows_its_chosen_pairs_also_without_its_model(maps, criterion, options, tmp_path):
    every_outcome = dc.generate(maps, criterion, **options)
    dc.measure(maps, criterion, **options).save(tmp_path / "measured.npz")
    loaded = dc.load_suite(tmp_path / "measured.npz")
    chosen = [pair for total in loaded.totals for pair in loaded.chosen(*total[:2])]
    assert len(chosen) == loaded.total and set(chosen) == pairs(every_outcome)
    assert len(loaded.chosen("c1", "c2", most=3)) == 3


def test_no_progress_bar_goes_to_a_pipe(monkeypatch):
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    assert progress_bar(True, "SS", "pairs", 10).disable
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert not progress_bar(True, "SS", "pairs", 10).disable


def test_opening_and_one_search_draw_a_bar_on_a_terminal_unless_told_not_to(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := io.StringIO())
    monkeypatch.setattr(terminal, "isatty", lambda: True)
    monkeypatch.setattr("deepcover_lab.progress_bar.DELAY_S", 0)
    subject = dc.example("toy")
    pair = [(layer, 0) for layer in subject.adjacent[0]]
    dc.cover(subject, "SS", *pair, progress=False)
    assert "Opening" in terminal.getvalue() and "steps" not in terminal.getvalue()
    dc.cover(subject, "SS", *pair)
    assert "steps" in terminal.getvalue()


def test_channels_can_be_the_features():
    maps = dc.Subject(convolutional(1), normal(0, 50, (8, 8, 1)))
    suite = dc.generate(maps, dc.DV(dc.Absolute(0.01)), features="channels")
    assert suite.by_layer().pairs.tolist() == [4, 3]
    assert maps.channel("c2", 0) in {decision for _, decision in pairs(suite)}
    oracle.check(maps.model, suite.witnesses)


def test_a_huge_sweep_is_refused_with_its_count_and_a_sample_of_it_is_not():
    convolutions = [keras.layers.Conv2D(32, 3, padding="same", activation="relu") for _ in range(2)]
    large = dc.Subject(keras.Sequential([keras.Input((64, 64, 1)), *convolutions]), normal(0, 2, (64, 64, 1)))
    with pytest.raises(dc.InputError, match=f"{190**2 * 32 * 32:,} pairs.*sample="):
        dc.generate(large, "SS")
    assert dc.measure(large, "SS").total == 190**2 * 32 * 32
    assert dc.generate(large, dc.SS(omega=0.01), sample=2).total == 2


def test_an_interrupt_returns_what_was_found(subject, suite, monkeypatch):
    def interrupt(so_far):
        if so_far.covered:
            raise KeyboardInterrupt

    monkeypatch.setattr(run, "SHOW_EVERY_S", 0)
    partial = dc.generate(subject, "SS", progress=interrupt)
    assert 0 < partial.covered < suite.covered and not partial.complete
    assert f"{partial.pending} not yet tried" in repr(partial)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layers": ["h1"]}, "no pairs.*h1 and h2"),
        ({"layers": ["h1", "h9"]}, "no layer 'h9'"),
        ({"top_k": 0}, "top_k"),
        ({"sample": 0.5}, "sample"),
        ({"seed": -1}, "seed"),
        ({"workers": 0}, "workers"),
        ({"executor": "dask"}, "Executor"),
        ({"starts": "far"}, "nearest, random"),
        ({"features": "neurons"}, "list of features"),
        ({"path": "/no/such/folder/run.npz"}, "cannot be saved"),
        ({"path": "~nobody-here/run.npz"}, "no such folder"),
    ],
)
def test_mistakes_are_named(subject, options, message):
    with pytest.raises(dc.InputError, match=message):
        dc.generate(subject, "SS", **options)


def test_the_figures_follow_from_the_witnesses(subject):
    suite = dc.generate(subject, "SS", goal="adversarial")
    frame, by_layer = suite.to_frame(), suite.by_layer()
    found = frame[frame.covered]
    assert len(frame) == suite.total and by_layer.covered.sum() == len(found) == suite.covered
    assert (
        suite.decisive_share == found.decisive.mean() and suite.adversarial_share == found.adversarial.mean()
    )
    assert suite.adversarial_inputs == found[found.adversarial].x2.nunique()
    assert suite.decision_coverage == len(found.groupby(["decision_layer", "decision"])) / 11
    assert len(np.unique(suite.inputs, axis=0)) == len(suite.inputs)
    assert np.array_equal(suite.inputs[found.x2.to_numpy(int)], [witness.x2 for witness in suite.witnesses])


def test_training_data_is_ready_for_the_model_and_keeps_x1s_label(subject):
    suite = dc.generate(subject, "SS", goal="adversarial", sample=10)
    x, y = suite.training_data()
    np.testing.assert_allclose(x, suite.inputs / 64 - 2)
    assert y[suite.input_numbers].tolist() == [[witness.labels[0]] * 2 for witness in suite.witnesses]


def test_replay_tells_which_witnesses_hold_on_another_model(subject, suite):
    assert suite.replay(subject).holds.all()
    renamed = [keras.layers.Dense(n, activation=a) for n, a in ((10, "relu"), (8, "relu"), (3, None))]
    other = keras.Sequential([keras.Input((6, 6)), keras.layers.Flatten(), *renamed])
    other.set_weights([w + 0.002 * normal(1, 1, w.shape)[0] for w in subject.model.get_weights()])
    other.layers[-1].bias.assign_add([0.5, 0, 0])
    replayed = suite.replay(other)
    before, after = (oracle.run(other, suite.inputs[column] / 64 - 2) for column in suite.input_numbers.T)
    names = dict(zip(subject.layers, (layer.name for layer in renamed)))

    def holds(row, w):
        (a1, a2), (b1, b2) = (
            [u[names[f.layer]][0][row] for u in (before, after)] for f in (w.condition, w.decision)
        )
        return oracle.condition_holds(w.criterion, w.condition.neurons, a1, a2) and oracle.decision_holds(
            w.criterion, w.decision.neurons, b1, b2
        )

    assert replayed.holds.tolist() == [holds(row, w) for row, w in enumerate(suite.witnesses)]
    labels = zip(*(u[names["out"]][0].argmax(axis=1).tolist() for u in (before, after)))
    assert replayed.relabelled.tolist() == [new != w.labels for new, w in zip(labels, suite.witnesses)]
    assert 0 < replayed.suite.covered < suite.covered and replayed.relabelled.any()
    with pytest.raises(dc.InputError, match="shapes"):
        suite.replay(dense(0, (6, 6), (9, 8)))
