import pytest

from ensemble.commands.meter import Meter
from ensemble.core import progress
from ensemble.core.progress import Step


def test_time_left_counts_from_where_a_task_resumed():
    meter = Meter()
    meter.advance(Step("training", 40, 100), now=0)
    meter.advance(Step("training", 50, 100, "epoch 3"), now=20)
    meter.advance(Step("tagging", 0, 8), now=20)
    assert meter.line(now=20) == "training 50%, 0:01:40 left (epoch 3); tagging 0%"


def test_a_failed_task_leaves_the_line():
    meter = Meter()
    listening = progress.listening(lambda step: meter.advance(step, 0))
    with pytest.raises(MemoryError), listening, progress.within("bert"):
        progress.report("training", 1, 4)
        assert meter.line(0) == "bert: training 25%"
        raise MemoryError
    assert meter.line(0) == ""
