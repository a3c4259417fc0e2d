"""A pair as questions, from its simplest part to the whole. If any has no answer, the pair is uncoverable."""

from collections.abc import Iterator

import numpy as np

from deepcover_lab.criteria.changes import Absolute, Boundary, Ratio, SignChange
from deepcover_lab.criteria.clause import Clause
from deepcover_lab.criteria.criteria import Criterion
from deepcover_lab.criteria.features import Feature
from deepcover_lab.criteria.proof import Claim
from deepcover_lab.network.graph import Network
from deepcover_lab.network.ops import Dense
from deepcover_lab.proofs.demands import Demand, Question

WHOLE_LAYER = 256  # in a larger layer, only the neurons that feed the decision are asked to keep their signs


def is_understood(criterion: Criterion) -> bool:
    """A user's own clause or value function may ask for anything."""
    known = SignChange, Ratio, Absolute, Boundary, type(None)
    return all(
        type(c) is Clause and type(c.change) in known for c in (criterion.condition, criterion.decision)
    )


def questions(
    network: Network, criterion: Criterion, condition: Feature, decision: Feature
) -> Iterator[tuple[Claim, Question]]:
    clause, layer = criterion.condition, network.layers[condition.layer]
    own, others = () if criterion.whole_layer else condition.neurons, np.arange(layer.size)
    if layer.size > WHOLE_LAYER:
        weights = np.isin(np.arange(network.layers[decision.layer].size), decision.neurons)[None] * 1.0
        others = np.flatnonzero(network.slopes(decision.layer, weights, layer.name))
    spare = int(clause.allowance(layer, len(own))) - len(own) * clause.flips_sign
    move = clause.distance.neuron_bound if clause.distance else np.inf
    alone = Demand(layer.name, own, clause.change, tuple(np.setdiff1d(others, own).tolist()), spare, move)
    follows = Demand(decision.layer, decision.neurons, criterion.decision.change)
    if own:
        yield "condition", (Demand(layer.name, own, clause.change),)
    yield "decision", (follows,)
    if own and layer.size <= WHOLE_LAYER:
        yield "not alone", (alone,)
    yield "not together", (alone, follows)


def twin_of(network: Network, clause: Clause, condition: Feature) -> Feature | None:
    """A neuron that must keep its sign, but is the condition's times a power of two, which rounds alike."""
    layer, size = network.layers[condition.layer], len(condition.neurons)
    op = network.nodes[layer.u].op if layer.u else None
    if not (type(op) is Dense and op.positions == 1 and clause.allowance(layer, size) == size):
        return None
    weights = np.vstack([op.kernel, op.bias])
    weights = np.ldexp(weights, -np.frexp(np.abs(weights).max(axis=0))[1])
    same = np.any([(weights == weights[:, [neuron]]).all(axis=0) for neuron in condition.neurons], axis=0)
    twins = np.setdiff1d(np.flatnonzero(same), condition.neurons)
    return Feature(layer.name, (int(twins[0]),)) if len(twins) else None
