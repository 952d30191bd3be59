import signal
import threading

import pytest

from glove_ooc.errors import Stopped
from glove_ooc.runtime.execution import Runtime
from glove_ooc.runtime.stop import Stop


def test_no_item_is_drawn_beyond_one_that_fills_the_room():
    sizes, drawn = [1, 1, 1, 100, 1, 1], []
    results = Runtime(100, 2).map(lambda size: -size, (drawn.append(size) or size for size in sizes), int)
    assert [(result, len(drawn)) for result in results] == [(-1, 4)] * 3 + [(-100, 4)] + [(-1, 6)] * 2


def test_a_signal_waits_for_the_end_of_a_shelter():
    stop, finished = Stop(), []
    with pytest.raises(Stopped), stop.on_signals(), stop.waiting(), stop.sheltered():
        signal.raise_signal(signal.SIGTERM)
        finished.append(True)
    assert finished


def test_steps_reuse_threads_but_not_after_a_failure_or_the_end():
    runtime, before = Runtime(0, 3), threading.active_count()

    def threads_used():
        together = threading.Barrier(3)
        return set(
            runtime.map(lambda _: (together.wait(10), threading.current_thread())[1], range(3), lambda _: 0)
        )

    with runtime.pools.keeping(3):
        first = threads_used()
        assert threads_used() == first
        with pytest.raises(ZeroDivisionError):
            runtime.each(lambda number: 1 / number, range(3), lambda _: 0)
        assert not threads_used() & first
    assert threading.active_count() <= before
