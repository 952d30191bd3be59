import signal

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
