"""How hard to try: the rounds of gradient search, and the LP's share, for each kind of model and goal."""

import math
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from deepcover_lab.search.goals import Goal
from deepcover_lab.search.task import Pairs, Task

PATIENCE = 8  # iterations within one radius
LARGE, HUGE = 2000, 1_000_000  # neurons
FEW_INPUTS = 8  # up to here, their whole space can be searched or split
ALL = 99
OVERSHOOT = 1.25  # times the step that would just meet the bounds


class Round(NamedTuple):
    """Descend from the starts ranked `first` up to `last`, within the first `rungs` radii."""

    rungs: int
    first: int
    last: int
    patience: int = PATIENCE  # iterations within the last radius
    steps: int = 1000  # iterations in all
    other_way: bool = False  # for a change of value: the way that looks harder
    near_miss: float = math.inf  # only for pairs that earlier rounds missed by less, in spreads
    stall: float = math.inf  # iterations that an attempt may go without getting nearer
    gain: float = 0.9  # of its least squared miss so far: what counts as getting nearer
    overshoot: float = OVERSHOOT
    for_the_last: bool = False  # only where few pairs are left
    rise: float = 0.02  # in spreads: how near zero an x1 that moves must bring the condition


class Effort(NamedTuple):
    """The most that one pair gets of the LP."""

    starts: int
    solves: int
    rows: int  # in one LP
    near_miss: float = math.inf
    for_the_last: bool = False


class Schedule(NamedTuple):
    before: tuple[Round, ...]
    lp: Effort
    after: tuple[Round, ...] = ()


# For any witness: first within the smallest radii, then within all, then from further down the ranking.
NEAR = (Round(1, 0, 1), Round(1, 1, 3), Round(3, 0, 2), Round(3, 2, 4))
FAR = (Round(ALL, 0, 1, 16), Round(ALL, 1, 4, 32), Round(ALL, 4, 16, 40, near_miss=0.3, stall=14))
HARD = (
    Round(ALL, 0, 4, 32, other_way=True),
    Round(ALL, 16, 64, 60, near_miss=0.15, stall=14, for_the_last=True),
    Round(ALL, 64, 256, 80, near_miss=0.06, stall=14, for_the_last=True),
)
# For a single pair, several starts at once cost little more than one.
NEAR_ALONE, FAR_ALONE = (Round(1, 0, 4), Round(3, 0, 4)), (Round(ALL, 0, 4, 24), Round(ALL, 4, 16, 32))

# The ranking knows a cause well, so after a few starts it pays better to move x1.
CAUSES = (
    Round(ALL, 0, 1, 16, stall=10),
    Round(ALL, 1, 4, 24, stall=8),
    Round(ALL, 4, 16, 24, near_miss=0.1, stall=8),
)
CAUSE_ALONE = (Round(ALL, 0, 4, 24, stall=8),)
CAUSES_FROM_MAPS = (Round(ALL, 0, 1, 12, stall=5), Round(ALL, 1, 3, 12, near_miss=0.03, stall=5))

# Beyond a modest size every pass is dear, and an attempt that does not keep halving its way seldom arrives.
# The model runs four attempts at the price of one, and more follow only where those came near.
ONE_BATCH = (
    Round(ALL, 0, 4, 24, steps=48, stall=5, gain=0.5),
    Round(ALL, 4, 12, 24, steps=48, near_miss=0.03, stall=5, gain=0.5),
)
# In a huge one it runs one. If x1 cannot move instead, staying with a start pays better than trying the next.
ONE_BY_ONE = (
    Round(ALL, 0, 1, 40, steps=40, stall=4, gain=0.5),
    Round(ALL, 1, 2, 40, steps=40, near_miss=0.1, stall=4, gain=0.5),
)
FEW_AND_LONG = (Round(ALL, 0, 1, 40, steps=40), Round(ALL, 1, 2, 40, steps=40))

# Moving x1. After each round, only the pairs that it missed by less than `near_miss` go on. The nearer zero the
# condition, the fewer other signs its step disturbs; but on a few pixels it cannot always be put that near.
_move = partial(Round, ALL, patience=32, stall=10, overshoot=1)
MOVES = (
    _move(0, 2, near_miss=1, rise=0.005),
    _move(2, 6, near_miss=0.3),
    _move(6, 16, near_miss=0.1, rise=0.005),
    _move(16, 48, near_miss=0, for_the_last=True),
)
ONE_MOVE = (_move(0, 4, stall=6, gain=0.7),)
SINGLE_MOVES = (_move(0, 1, stall=6, gain=0.7), _move(1, 2, stall=6, gain=0.7))
# With few inputs the brink may be within reach of only a few starts, and trying thousands is cheap.
EVERY_MOVE = tuple(_move(*ends) for ends in pairwise((0, 16, 128, 512, 2048, 8192)))
HOPELESS = 0.3  # in spreads: a pair that is missed by this much from one brink gets no other
FROM_BRINK = (Round(ALL, 0, 1, 24, steps=36, stall=12),)
FROM_BRINK_ON_MAPS = (Round(ALL, 0, 3, 24, steps=30, stall=10),)
FROM_BRINK_IF_DEAR = (Round(ALL, 0, 1, 24, steps=24, stall=6, gain=0.7),)

NO_LP = Effort(0, 0, 0, near_miss=-1)
LP_ALONE, LP_ALONE_FROM_BRINK = Effort(128, 200, 600), Effort(2, 4, 300)
LP_REFINE = Effort(6, 5, 60)  # of a witness that is already found
LP_RESCUE = Effort(6, 12, 300, 0.08, for_the_last=True)
LP_FROM_BRINK = Effort(2, 4, 300, 0.08, for_the_last=True)
LP_ON_MAPS, LP_FROM_BRINK_ON_MAPS = Effort(128, 24, 600), Effort(1, 2, 100, 0.08)


def schedule(task: Task, pairs: Pairs, goal: Goal, descends: bool, has_lp: bool) -> Schedule:
    from_maps, on_maps = (len(task.network.layers[name].shape) > 1 for name in (pairs.source, pairs.target))
    is_alone = len(pairs) == 1
    if not descends:
        return Schedule((), LP_ALONE if task.origins is None else LP_ALONE_FROM_BRINK)
    if task.origins is not None and not task.network.is_modest:
        return Schedule(FROM_BRINK_IF_DEAR, NO_LP)
    if task.origins is not None and on_maps:
        return Schedule(FROM_BRINK_ON_MAPS, LP_FROM_BRINK_ON_MAPS)
    if task.origins is not None:
        return Schedule(
            FROM_BRINK, LP_FROM_BRINK if goal.takes_any or task.network.neurons < 4 * LARGE else NO_LP
        )
    if task.network.neurons >= HUGE:
        return Schedule(ONE_BY_ONE if task.may_move else FEW_AND_LONG, NO_LP)
    if not task.network.is_modest:
        return Schedule(ONE_BATCH, NO_LP)
    if goal.needs_causes and task.may_move:
        return Schedule(CAUSES_FROM_MAPS if from_maps else CAUSE_ALONE if is_alone else CAUSES, NO_LP)
    skips_near = task.random_seed is not None or not goal.takes_any
    near = () if skips_near else NEAR_ALONE if is_alone else NEAR
    far = FAR_ALONE if is_alone else FAR
    if has_lp and on_maps and goal.takes_any and not task.criterion.condition.omega:
        # Between feature maps a few pixels must keep many signs, which takes the LP's exactness.
        before = near[:1] + near[-1:]
        return Schedule(before, LP_ON_MAPS) if task.may_move else Schedule(before, LP_ALONE, far[:1])
    rescue = LP_RESCUE if len(task.starts.x) > 1 else LP_ALONE  # a named start always gets its LP
    if task.random_seed is not None:  # a wide miss then says more of the start than of the pair
        rescue = rescue._replace(near_miss=math.inf)
    return Schedule(_worthwhile(near + far, task, goal), rescue, _worthwhile(HARD, task, goal))


def moves(task: Task, goal: Goal) -> tuple[Round, ...]:
    if not task.may_move or task.origins is not None:
        return ()
    if task.network.neurons >= HUGE:
        return SINGLE_MOVES[: 1 + goal.takes_any]
    if not task.network.is_modest:
        return ONE_MOVE
    return EVERY_MOVE if _is_cheap(task) and goal.takes_any else MOVES


def are_the_last(task: Task, left: int, total: int) -> bool:
    """Where many pairs hold out, most have no witness to find, and the dearest rounds would gain little."""
    return not task.may_move or _is_cheap(task) or left <= max(8, 0.1 * total)


def _is_cheap(task: Task) -> bool:
    return task.starts.x.shape[1] <= FEW_INPUTS and task.network.neurons < LARGE


def _worthwhile(rounds: tuple[Round, ...], task: Task, goal: Goal) -> tuple[Round, ...]:
    """A large model gets fewer starts, and so does a mere preference."""
    most = (256 if task.network.neurons < LARGE else 64) // (1 if goal.takes_any else 4)
    has_two_ways = not task.criterion.decision.flips_sign
    if task.random_seed is not None:
        rounds = tuple(stage._replace(near_miss=math.inf, stall=math.inf) for stage in rounds)
    return tuple(stage for stage in rounds if stage.last <= most and (has_two_ways or not stage.other_way))
