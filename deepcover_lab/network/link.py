"""The part of a network that lies between two adjacent layers."""

from dataclasses import replace

from deepcover_lab.network.graph import Network


def link_between(network: Network, source: str, target: str) -> Network | None:
    """A network whose input is the source's u. None if anything reaches the target by another way."""
    first, last = network.layers[source], network.layers[target]
    nodes = network.nodes | {first.v: network.nodes[first.v]._replace(inputs=(0,))}
    link = replace(network, nodes=nodes, layers={source: replace(first, u=0), target: last})
    needed = link.before([target])
    if any(0 in nodes[number].inputs for number in needed if number != first.v):
        return None
    return replace(link, nodes={number: nodes[number] for number in needed})
