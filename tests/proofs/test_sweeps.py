import networks
import numpy as np
import oracle
import pytest

import deepcover_lab as dc
from deepcover_lab.proofs.prover import Prover
from deepcover_lab.search.plan import Plan

LITTLE = 1e-4


def make_subject():
    x = np.random.default_rng(1).uniform(-1, 1, (12, 2)).astype("float32")
    return dc.Subject(networks.dense(1, (2,), (6, 5)), x, value_range=(-1, 1))


def generate(subject, **options):
    return dc.generate(subject, "SS", **{"workers": 1, "progress": False} | options)


def pairs(results):
    return {(result.condition, result.decision) for result in results}


def proofs(suite):
    return {
        (result.condition, result.decision): (result.proof, result.reason) for result in suite.uncoverable
    }


@pytest.fixture(scope="module")
def subject():
    return make_subject()


@pytest.fixture(scope="module")
def suite(subject):
    return generate(subject)


def test_nine_pairs_in_ten_of_a_small_network_are_settled(subject, suite):
    oracle.check(subject.model, suite.witnesses)
    assert suite.complete and suite.covered + len(suite.uncoverable) + len(suite.not_found) == suite.total
    assert suite.coverage < 0.6 and suite.settled >= 0.9
    assert sum(len(gap.results) for gap in suite.gaps()) == suite.total - suite.covered


def test_proofs_cost_no_coverage(subject, suite):
    without = generate(subject, effort=0)
    assert not without.uncoverable and pairs(without.witnesses) <= pairs(suite.witnesses)


def test_a_stuck_neuron_spares_its_pairs_their_search(subject, suite, monkeypatch):
    searched, search = [], Plan.search

    def spy(plan, task, pairs, *others):
        searched.extend((pairs.source, neuron) for neuron in pairs.conditions.ravel().tolist())
        return search(plan, task, pairs, *others)

    monkeypatch.setattr(Plan, "search", spy)
    generate(subject)
    stuck = {
        (r.proof.feature.layer, *r.proof.feature.neurons)
        for r in suite.uncoverable
        if "never" in r.proof.claim
    }
    assert stuck and searched and not stuck & set(searched)


def test_proofs_come_back_from_the_file(subject, suite, tmp_path):
    suite.save(tmp_path / "suite.npz")
    for loaded in (dc.load_suite(tmp_path / "suite.npz"), dc.load_suite(tmp_path / "suite.npz", subject)):
        assert proofs(loaded) == proofs(suite) and loaded.settled == suite.settled


def test_more_effort_resumes_after_a_stop_and_repeats_nothing(suite, tmp_path, monkeypatch):
    subject, path, asked, pair = make_subject(), tmp_path / "suite.npz", [], Prover.pair
    first = generate(subject, effort=LITTLE, path=path)
    assert first.complete and len(first.not_found) > len(suite.not_found) + 3

    monkeypatch.setattr(Prover, "pair", lambda *given: asked.append(given[2:]) or pair(*given))
    stopped = generate(subject, path=path, cancelled=lambda: len(asked) > 3)
    assert not stopped.complete and stopped.settled > first.settled
    resumed = generate(subject, path=path)
    assert resumed.complete and pairs(resumed.uncoverable) == pairs(suite.uncoverable)
    assert len(asked) <= len(set(asked)) + 1 and set(asked) <= pairs(first.not_found)


def test_a_larger_radius_keeps_only_the_proofs_that_hold_everywhere(subject, suite):
    wider = generate(subject, fill=suite, radius=0.3, effort=0)
    everywhere = [result for result in suite.uncoverable if result.scope == "everywhere"]
    assert pairs(wider.uncoverable) == pairs(everywhere) != pairs(suite.uncoverable)


def test_a_witness_of_far_apart_inputs_takes_the_place_of_a_proof_near_the_data(subject, suite):
    measured = dc.measure(subject, "SS")
    overturned = [result for result in suite.uncoverable if pairs([result]) <= pairs(measured.witnesses)]
    assert overturned and {result.scope for result in overturned} == {"near the data"}
    assert pairs(overturned) <= pairs(generate(subject, fill=measured).witnesses)


def test_proofs_do_not_pass_to_another_model(suite):
    assert not suite.replay(networks.dense(2, (2,), (6, 5))).suite.uncoverable
