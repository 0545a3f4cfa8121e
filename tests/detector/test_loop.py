"""The loop's rates and its loader."""

import math
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from concepts.benchmark import load_benchmark
from detector.data.dataset import Dataset
from detector.modeling.backbones.encoders import PixelEncoder
from detector.settings.config import load_config
from detector.training.examples import Feed
from detector.training.rates import learning_rates
from detector.training.retention import plan
from owod_common.errors import UserError
from owod_common.parallel import read_ahead

PAPER = load_config("ipow", "paper", 0, ["backbone.train_sides=64,96", "train.steps=7"])


@given(
    st.lists(st.integers(0, 120), min_size=1, max_size=2),
    st.integers(0, 50),
    st.lists(st.integers(0, 100).map(lambda percent: percent / 100), max_size=3),
)
def test_the_rates_follow_their_formula(phases, warmup, drops):
    def factor(step, steps):
        done = step / steps
        decay = 0.1 ** sum(done >= d for d in drops) if drops else math.cos(math.pi * done / 2) ** 2
        return decay * min(1, (step + 1) / max(1, min(warmup, steps / 3)))

    schedule = replace(PAPER.train, warmup=warmup, drops=tuple(drops))
    expected = [0.02 * factor(step, steps) for steps in phases for step in range(steps)]
    assert list(learning_rates(schedule, phases)) == pytest.approx(expected, rel=1e-9)


def test_workers_change_no_image_and_use_no_shared_memory(scenes):
    planned = plan(Dataset(load_benchmark(scenes / "benchmark.yaml")), 1, PAPER)
    examples, phases = planned.examples, planned.phases
    feed = Feed(examples, PixelEncoder(PAPER.backbone))
    alone, together = (
        [sample for batch in feed.read(feed.batches(phases, 3, 0), workers) for sample in batch]
        for workers in (0, 4)
    )
    assert len(alone) == len(together) == 21
    for a, b in zip(alone, together):
        assert a.seed == b.seed and a.inputs.equal(b.inputs) and a.boxes.equal(b.boxes)
        assert not b.inputs.is_shared()


def test_workers_read_at_once_and_not_far_ahead():
    meeting, batches = threading.Barrier(3, timeout=20), iter([[0, 1, 2]] * 100)
    assert sorted(next(read_ahead(lambda _: meeting.wait(), batches, 3))) == [0, 1, 2]
    assert len(list(batches)) == 97


def test_a_workers_error_reaches_the_trainer_as_it_is():
    def read(name):
        raise UserError(f"{name} is damaged")

    with pytest.raises(UserError, match=r"^a\.jpg is damaged$"):
        list(read_ahead(read, [["a.jpg"]], 2))
