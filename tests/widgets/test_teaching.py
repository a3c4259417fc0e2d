from itertools import combinations

import pytest

import deepcover_lab as dc


def test_one_set_of_four_rows_covers_all_three_conditions_and_no_three_rows_do():
    table = dc.coffee_table()

    def covers_all(rows):
        for number, test in enumerate(table.tests, 1):
            test.value = number in rows
        return "3 of 3 conditions" in table.verdict.value

    assert not any(map(covers_all, combinations(range(1, 9), 3)))
    assert list(filter(covers_all, combinations(range(1, 9), 4))) == [(1, 2, 3, 5)]
    assert covers_all([1, 2, 3, 5])
    assert table.covered == {"kettle": (1, 5), "cup": (1, 3), "coffee": (1, 2)}


@pytest.mark.parametrize(("stronger", "weaker"), [("VS", "DS"), ("VV", "DV")])
def test_witnesses_follow_the_diagrams_arrows(stronger, weaker):
    assert f"{stronger} implies {weaker}" in dc.criteria_diagram().value
    moons = dc.example("moons")
    witnesses = dc.measure(moons, stronger).witnesses
    assert witnesses
    for witness in witnesses:
        implied = dc.compare(moons, weaker, witness.x1, witness.x2).witnesses
        assert witness.decision in [other.decision for other in implied]
