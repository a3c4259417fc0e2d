"""Stand-ins for steps that only Keras can run, but whose wiring is known. Their weights are all one."""

from deepcover_lab.network.ops import Dense, Linear


class AtEachPosition(Dense):
    """Each output reads all the channels of its own position, as in LayerNormalization."""

    is_piecewise_linear = False


class ValueByValue(Linear):
    """Each output reads one value of each input, as in Multiply."""

    is_piecewise_linear = False
