import time

from glove_ooc.native import jit
from glove_ooc.runtime import progress


def test_the_rate_and_the_time_left_leave_out_compiling(monkeypatch):
    now, lines = [1000.0], []
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(jit.WORK_CLOCK, "_state", (0.0, None))
    monkeypatch.setattr(progress.Reporter, "say", lambda _, line: lines.append(line))

    def compile_slowly(*_):
        now[0] += 90
        return lambda: None

    monkeypatch.setattr(jit.Kernel, "_build", compile_slowly)
    with progress.Reporter(quiet=False).progress("working", 200, "pairs") as advance:
        jit.kernel(lambda: None)()
        now[0] += 10
        advance(100)
    assert lines == ["working: 100 pairs, 10.0 pairs/s, 50%, 00:10 left"]
