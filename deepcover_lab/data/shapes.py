"""What a model's declared input shape says about the data that it needs."""

import math

type Declared = tuple[int | None, ...] | None  # the shape of a model's input, as far as the model says


def size_of(shape: Declared) -> int | None:
    return None if shape is None or None in shape else math.prod(side or 1 for side in shape)


def channel_move(given: tuple[int, ...], declared: Declared) -> tuple[int, int] | None:
    """From where to where a batch's channel axis must go, if pictures fit the model in that way alone."""

    def fits(shape: tuple[int, ...]) -> bool:
        return all(side in (None, mine) for side, mine in zip(declared or (), shape))

    if declared is None or not len(given) == len(declared) == 3 or fits(given):
        return None
    if given[2] <= 4 and fits((given[2], *given[:2])):
        return -1, 1
    return (1, -1) if given[0] <= 4 and fits((*given[1:], given[0])) else None
