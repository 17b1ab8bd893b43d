from concurrent.futures import ThreadPoolExecutor
from threading import Event

import cv2
import pytest
from threadpoolctl import ThreadpoolController

from milcore.stats.bootstrap import replicate
from milcore.stats.sample import Sample
from tests.threads import blas_threads


@pytest.fixture
def three_blas_threads():
    """Set by a thread that ends, since threadpoolctl lets no other change the count while that one lives."""
    with ThreadPoolExecutor(1) as pool:
        limit = pool.submit(ThreadpoolController().limit, limits=3, user_api="blas").result()
    yield
    with ThreadPoolExecutor(1) as pool:
        pool.submit(limit.restore_original_limits).result()


def test_the_bootstrap_leaves_the_thread_counts_alone_even_when_sessions_overlap_and_fail(three_blas_threads):
    sample, during = Sample.of([0, 1, 0, 1], [0.1, 0.7, 0.4, 0.3]), []
    before, sessions = (blas_threads(), cv2.getNumThreads()), []

    def session(inside, may_leave):
        def statistic(weights):
            during.append(min(blas_threads()))
            inside.set()
            may_leave.wait(60)
            raise ValueError("cut short")

        replicate(sample, statistic, resamples=10)

    with ThreadPoolExecutor(2) as pool:
        for inside, may_leave in [(Event(), Event()), (Event(), Event())]:
            sessions.append((pool.submit(session, inside, may_leave), may_leave))
            inside.wait(60)
        # The first to come is the first to go, which is the order that nested limits get wrong.
        for running, may_leave in sessions:
            may_leave.set()
            with pytest.raises(ValueError, match="cut short"):
                running.result()
    assert (blas_threads(), cv2.getNumThreads()) == before
    assert during == [1, 1]
