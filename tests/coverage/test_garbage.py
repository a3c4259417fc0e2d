import gc

import pytest

from deepcover_lab.coverage.garbage import making_old


@pytest.mark.parametrize("prepare", [gc.enable, gc.disable, gc.freeze])
def test_the_collector_is_left_as_the_user_had_it(prepare):
    prepare()
    before = gc.isenabled(), bool(gc.get_freeze_count())
    try:
        with making_old():
            assert not gc.isenabled()
        assert (gc.isenabled(), bool(gc.get_freeze_count())) == before
    finally:
        gc.unfreeze()
        gc.enable()
