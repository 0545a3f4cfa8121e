"""The short optimisation that the parts outside the detector's training are fitted by."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from owod_common.command import progress
from owod_common.hardware import mixed_precision


def descend(
    parameters: Iterable[Tensor],
    loss: Callable[[], Tensor],
    steps: int,
    rate: float = 2e-3,
    label: str = "fitting",
) -> None:
    """`loss` draws its own batch from the global generator, which is seeded here."""
    trained = [parameter.requires_grad_() for parameter in parameters]
    optimizer = torch.optim.AdamW(trained, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, steps + 20, pct_start=0.1)
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(0)
        for _ in progress(range(steps), label, delay=5):
            with mixed_precision(trained[0].device):
                value = loss()
            value.backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
    for parameter in trained:
        parameter.requires_grad_(False)
