import threading

import pytest

from dtdsl import threads


def test_results_come_in_order_and_inner_work_stays_on_its_thread():
    def work(item):
        inner = set(threads.each(lambda _: threading.get_ident(), range(3)))
        return item, inner == {threading.get_ident()}

    with threads.limited_to(3):
        assert list(threads.each(work, range(20))) == [(item, True) for item in range(20)]


def test_one_tasks_error_ends_the_others_before_it_is_raised():
    running, ended = threading.Event(), []

    def work(fails):
        if fails:
            running.wait()
            raise ValueError
        running.set()
        try:
            while True:
                threads.stop_if_abandoned()
        finally:
            ended.append(True)

    with threads.limited_to(2), pytest.raises(ValueError):
        list(threads.each(work, [True, False]))
    assert ended == [True]
