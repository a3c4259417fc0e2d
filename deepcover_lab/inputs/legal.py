"""Works out the Domain: what the data shows, and then what the user's options say instead."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from deepcover_lab.errors import InputError, Option
from deepcover_lab.inputs.domain import LEVELS, Domain, Group
from deepcover_lab.inputs.grids import MAX_STEPS, are_multiples, have_two_values, is_eight_bit, scaled_grid
from deepcover_lab.inputs.groups import find_groups
from deepcover_lab.inputs.places import Places
from deepcover_lab.inputs.samples import Samples
from deepcover_lab.inputs.units import Units
from deepcover_lab.network.arrays import Array


@dataclass(frozen=True, eq=False)
class Stated:
    """The user's options, for each value of an input. Numbers are NaN where nothing is stated."""

    low: Array
    high: Array
    resolution: Array
    own_range: Array  # stated for this value in particular, and not for the input as a whole
    own_resolution: Array
    fixed: Array
    categories: list[Array]

    @classmethod
    def of(cls, places: Places, value_range: Any, resolution: Any, fixed: Any, categories: Any) -> Stated:
        lows, highs = places.ends(value_range)
        low, own_low = places.numbers("value_range", lows)
        high, own_high = places.numbers("value_range", highs)
        steps, own_steps = places.numbers("resolution", resolution)
        return cls(
            low, high, steps, own_low | own_high, own_steps, places.mask(fixed), places.groups(categories)
        )


class _Shown(NamedTuple):
    """What the data shows, for each value of an input."""

    low: Array
    high: Array
    resolution: Array
    two_valued: Array


def find_domain(samples: Samples, stated: Stated, ids: Array) -> Domain:
    """`ids` are the positions that the model reads as such."""
    layout, x = samples.layout, samples.flat
    by_part = [_shown_by(x[:, at], units) for at, units in zip(layout.slices, samples.units)]
    shown = _Shown(*map(np.concatenate, zip(*(values for values, _ in by_part))))
    shown.two_valued[ids] = False
    shown, groups = _with_categories(shown, samples, stated)

    # A setting for the whole input leaves flags alone. One for a single column can make it more than a flag.
    is_whole = (shown.low % 1 == 0) & (shown.high % 1 == 0)
    is_count = stated.own_range & is_whole & ((stated.low < shown.low) | (stated.high > shown.high))
    is_finer = stated.own_resolution & (stated.resolution < 0.999 * shown.resolution)
    in_picture = layout.spread([part.picture is not None for part in layout.parts])
    is_finer |= in_picture & (stated.resolution < shown.resolution)
    two_valued = shown.two_valued & (~(is_count | is_finer) | _members(groups, layout.size))
    groups += _shown_groups(samples, shown, two_valued & ~_members(groups, layout.size))
    is_kept = two_valued | _absent_categories(groups, shown) & ~stated.own_range

    low, high = _stated_range(shown, samples, stated)
    steps = _stated_resolution(np.where(shown.two_valued, is_whole, shown.resolution), samples, stated)
    grids = [
        (at.start + places, values)
        for at, (_, found) in zip(layout.slices, by_part)
        for places, values in found
        if np.isnan(stated.resolution[at.start + places]).all()
    ]
    is_narrow = layout.spread([part.dtype == "float32" != x.dtype.name for part in layout.parts])
    return Domain(
        x.dtype,
        low=np.where(is_kept, shown.low, low),
        high=np.where(is_kept, shown.high, high),
        resolution=np.where(two_valued, shown.resolution, steps),
        fixed=stated.fixed,
        picture=layout.parts[0].picture if len(layout.parts) == 1 else None,
        ids=ids,
        two_valued=np.flatnonzero(two_valued),
        groups=tuple(groups),
        grids=tuple(grids),
        in_float32=np.flatnonzero(is_narrow),
    )


def _shown_by(x: Array, units: Units) -> tuple[_Shown, list[tuple[Array, Array]]]:
    """Also the places and the values of each scaled grid."""
    pooled = units.pooled(x)
    low, high = pooled.min(axis=0).astype(float), pooled.max(axis=0).astype(float)
    eight_bit = is_eight_bit(x)
    steps = np.full_like(low, 1 / LEVELS) if eight_bit else are_multiples(pooled, 1).astype(float)
    two_valued = have_two_values(pooled, low, high)
    if units.picture:
        two_valued &= (steps == 0) | (steps == high - low)  # black and white may be all that 8 bits hold
    steps, grids, places = np.where(two_valued, high - low, steps), [], units.places
    # Thirds and fifths are multiples of 1/255 too, but pixels have more shades than those give.
    may_be_coarser = eight_bit and len(np.unique(x[:MAX_STEPS])) <= LEVELS / 3
    for unit in () if units.picture else np.flatnonzero(~two_valued & ((steps == 0) | may_be_coarser)):
        if grid := scaled_grid(pooled[:, unit]):
            steps[unit] = grid.step
            grids.append((places[:, unit], grid.values))
    return _Shown(*map(units.spread, (low, high, steps, two_valued))), grids


def _shown_groups(samples: Samples, shown: _Shown, candidates: Array) -> list[Group]:
    """Those among channels hold at every step of a series."""
    groups = []
    for at, units in zip(samples.layout.slices, samples.units):
        places = units.places + at.start
        is_absent = (shown.low == shown.high)[places[0]]
        if len(chosen := np.flatnonzero(candidates[places].all(axis=0))) > 1:
            hot = units.pooled(samples.flat[:, at])[:, chosen] == shown.high[places[0, chosen]]
            order = np.cumsum(~is_absent)[chosen]  # a category that no row has does not part its neighbours
            for members, is_complete in find_groups(hot, order):
                in_units = chosen[np.searchsorted(order, members)]
                groups += [Group(positions, is_complete) for positions in places[:, in_units]]
    return groups


def _with_categories(shown: _Shown, samples: Samples, stated: Stated) -> tuple[_Shown, list[Group]]:
    low, high, steps, two_valued = (values.copy() for values in shown)
    groups, name = [], samples.places.name
    for positions in stated.categories:
        x = samples.flat[:, positions]
        least, most = x.min(axis=0).astype(float), x.max(axis=0).astype(float)
        if (more := ((x != least) & (x != most)).any(axis=0)).any():
            column = name(positions[more.argmax()])
            raise InputError(Option("categories"), f" names {column!r}, which has more than two values.")
        if np.isin(x, (0, 1)).all():  # then a category that no row has is known too
            least[:], most[:] = 0, 1
        hot = ((x == most) & (most > least)).sum(axis=1)
        if hot.max() > 1:
            raise InputError(
                f"Input {hot.argmax()} has {hot.max()} of the columns {[name(at) for at in positions]} set, "
                "so they are no one-hot group. Check ",
                Option("categories"),
                ".",
            )
        low[positions], high[positions], steps[positions] = least, most, most - least
        two_valued[positions] = True
        groups.append(Group(positions, bool(hot.all())))
    return _Shown(low, high, steps, two_valued), groups


def _members(groups: list[Group], size: int) -> Array:
    return np.isin(np.arange(size), [at for group in groups for at in group.positions])


def _absent_categories(groups: list[Group], shown: _Shown) -> Array:
    """Columns of zeros in or beside a group. They may be categories of it, so they stay zero."""
    is_zero, reached = (shown.low == 0) & (shown.high == 0), _members(groups, len(shown.low))
    while (beside := is_zero & ~reached & (np.convolve(reached, [1, 1, 1])[1:-1] > 0)).any():
        reached |= beside
    return reached & is_zero


def _stated_range(shown: _Shown, samples: Samples, stated: Stated) -> tuple[Array, Array]:
    low, high = (np.where(np.isnan(s), d, s) for s, d in ((stated.low, shown.low), (stated.high, shown.high)))
    if np.isnan(stated.low).all():
        return low, high
    for part, at in zip(samples.layout.parts, samples.layout.slices):
        if np.dtype(part.dtype).kind == "f":
            most = np.finfo(part.dtype).max
            low[at], high[at] = (end[at].clip(-most, most).astype(part.dtype) for end in (low, high))
        else:
            holds = np.iinfo(part.dtype)
            low[at], high[at] = np.ceil(low[at]).clip(min=holds.min), np.floor(high[at]).clip(max=holds.max)
    least, most = samples.flat.min(axis=0), samples.flat.max(axis=0)
    if (outside := (least < low) | (most > high)).any():
        place = int(outside.argmax())
        raise InputError(
            f"Value {samples.places.name(place)!r} runs from {least[place]:g} to {most[place]:g} in the data, "
            "outside ",
            Option("value_range", python="value_range"),
            f" ({low[place]:g}, {high[place]:g}). Widen it.",
        )
    return low, high


def _stated_resolution(shown: Array, samples: Samples, stated: Stated) -> Array:
    steps, layout = np.where(np.isnan(stated.resolution), shown, stated.resolution), samples.layout
    is_integer = layout.spread([np.dtype(part.dtype).kind != "f" for part in layout.parts])
    if ((steps < 0) | is_integer & ((steps % 1 > 0) | (steps == 0))).any():
        raise InputError(
            "resolution must be 0 (continuous) or more, and a whole number above 0 for integer data."
        )
    return steps


def with_rule(domain: Domain, samples: Samples, valid: Any) -> Domain:
    """Adds the user's own test of inputs."""
    if valid is None:
        return domain

    def passes(rows: Array) -> Array:
        said = samples.ask("valid", valid, rows)
        if said.size != len(rows) or not np.isin(said, (0, 1)).all():
            raise InputError(
                Option("valid"),
                f" must give True or False for each input. For {len(rows)} it gave {said.dtype} {said.shape}.",
            )
        return said.astype(bool).ravel()

    if not any(passes(rows).any() for rows in np.array_split(samples.flat, -(-len(samples.flat) // 256))):
        raise InputError(
            Option("valid"), " rejects every input of the data. It gets them in the data's units, unscaled."
        )
    return replace(domain, valid=passes)
