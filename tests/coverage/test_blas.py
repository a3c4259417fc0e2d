from threadpoolctl import ThreadpoolController, threadpool_limits

from deepcover_lab.coverage.blas import one_blas_thread


def threads():
    return [library["num_threads"] for library in ThreadpoolController().select(user_api="blas").info()]


def test_searches_that_overlap_give_the_user_back_their_threads():
    with threadpool_limits(2, user_api="blas"):
        before, first, second = threads(), one_blas_thread(), one_blas_thread()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
        assert threads() == before
