"""The learning rate of each step."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

import torch
from torch.optim import lr_scheduler

from detector.settings.config import Schedule


def learning_rates(schedule: Schedule, phase_steps: Sequence[int]) -> Iterator[float]:
    """The schedulers turn a stand-in optimiser, so a resumed run skips to its step and a
    checkpoint needs no state of theirs."""
    for steps in phase_steps:
        stand_in = torch.optim.SGD([torch.zeros(1)], schedule.rate)
        scheduler = make_scheduler(stand_in, schedule, steps)
        stand_in.step()  # a scheduler expects its optimiser to go first
        for _ in range(steps):
            yield stand_in.param_groups[0]["lr"]
            scheduler.step()


def make_scheduler(
    optimizer: torch.optim.Optimizer, schedule: Schedule, steps: int
) -> lr_scheduler.LRScheduler:
    """A linear warm-up over at most a third of the steps, times tenfold drops or a cosine."""
    warmup = max(1, min(schedule.warmup, steps / 3))
    whole = int(warmup)
    drops = [bisect_left(range(steps), drop, key=lambda n: n / steps) for drop in schedule.drops]
    parts = [
        lr_scheduler.LinearLR(optimizer, 1 / whole, total_iters=whole - 1),
        lr_scheduler.ConstantLR(optimizer, whole / warmup, whole),  # a third need not be whole
        lr_scheduler.MultiStepLR(optimizer, drops)
        if drops
        else lr_scheduler.CosineAnnealingLR(optimizer, steps),
    ]
    return lr_scheduler.ChainedScheduler(parts)
