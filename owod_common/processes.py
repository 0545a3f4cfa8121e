"""Several processes, as torchrun starts them. With one process, all of this is a plain call."""

import os
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import TypeVar

import torch

from owod_common.command import progress
from owod_common.errors import UserError
from owod_common.parallel import threaded

T = TypeVar("T")
R = TypeVar("R")


def join(device: torch.device) -> None:
    if device.type == "cuda" and device.index is not None:
        torch.cuda.set_device(device)
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and not torch.distributed.is_initialized():
        # The others wait while the first builds a vocabulary or writes a report.
        backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
        torch.distributed.init_process_group(backend, timeout=timedelta(hours=6))


def rank() -> int:
    return torch.distributed.get_rank() if torch.distributed.is_initialized() else 0


def count() -> int:
    return torch.distributed.get_world_size() if torch.distributed.is_initialized() else 1


def gathered(value: T) -> list[T]:
    """Every process's value, on every process."""
    values = [value] * count()
    if len(values) > 1:
        torch.distributed.all_gather_object(values, value)
    return values


def on_first(action: Callable[[], R]) -> R:
    """Run on the first process, and hand its result or its error to all."""
    outcome: R | UserError | None = None
    if rank() == 0:
        try:
            outcome = action()
        except UserError as error:
            outcome = error
    outcome = gathered(outcome)[0]
    if isinstance(outcome, UserError):
        raise outcome
    return outcome  # type: ignore[return-value]


def spread(function: Callable[[T], R], items: Sequence[T], label: str) -> list[R]:
    """Map over items, each on one process; every process gets all results, in order."""
    step = count()
    own = items[rank() :: step]
    shares = gathered(list(progress(threaded(function, own), label, total=len(own))))
    return [shares[index % step][index // step] for index in range(len(items))]
