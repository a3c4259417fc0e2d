import networks
import numpy as np
import oracle

import deepcover_lab as dc
from deepcover_lab.proofs import prover as proving


def test_a_dense_sample_finds_starts_where_the_pair_can_be_covered(prover_of, monkeypatch):
    monkeypatch.setattr(proving, "PAIR_WORK", 0)
    model, x = networks.dense(1, (2,), (6, 5)), np.random.default_rng(1).uniform(-1, 1, (40, 2)).astype("f4")
    prover, checked = prover_of(dc.Subject(model, x, value_range=(-1, 1)), effort=0.01), 0
    for condition, decision in np.ndindex(6, 5):
        if found := prover.pair(dc.SS(), dc.Feature("h1", (condition,)), dc.Feature("h2", (decision,))):
            assert np.abs(found.x - x[found.origins]).max() <= 0.2
            u = {name: values for name, (values, _) in oracle.run(model, np.resize(found.x, (36, 2))).items()}
            checked += any(
                oracle.condition_holds(dc.SS(), [condition], u["h1"][a], u["h1"][b])
                and oracle.decision_holds(dc.SS(), [decision], u["h2"][a], u["h2"][b])
                for a, b in np.ndindex(len(found.x), len(found.x))
            )
    assert checked >= 3
