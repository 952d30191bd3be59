"""The guess at how long training takes."""

from glove_ooc.model.shape import Shape
from glove_ooc.runtime import limits
from glove_ooc.runtime.execution import Runtime
from glove_ooc.settings import TrainSettings
from glove_ooc.training.duration import DISK_SPEED, training_seconds
from glove_ooc.training.plan import make_plan
from glove_ooc.units import MIB


def test_only_a_layout_on_disk_is_expected_to_take_the_disks_time(monkeypatch):
    monkeypatch.setattr(limits, "cores", lambda: 64)
    stored, epochs, settings = 200_000_000, 15, TrainSettings()
    reading = epochs * 8 * stored / DISK_SPEED

    def seconds(memory):
        runtime = Runtime(memory, 64)
        plan = make_plan(100_000, stored, Shape.of(settings), runtime.room)
        return training_seconds(plan, stored, 2 * stored, settings, epochs, runtime)

    assert seconds(65_536 * MIB) < reading / 4
    assert seconds(1024 * MIB) > reading
