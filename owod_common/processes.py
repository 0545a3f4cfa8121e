"""Several processes, as torchrun starts them. With one process, all of this is a plain call."""

import atexit
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
from torch.nn.parallel import DistributedDataParallel

from owod_common.command import progress
from owod_common.errors import UserError
from owod_common.parallel import threaded

PATIENCE = timedelta(hours=6)  # the others wait while the first builds a vocabulary or a report
_messages: list[Any] = []  # the one reference to the group, if any


def join(device: torch.device) -> None:
    if device.type == "cuda" and device.index is not None:
        torch.cuda.set_device(device)
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and not torch.distributed.is_initialized():
        torch.distributed.init_process_group("gloo", timeout=PATIENCE)
        _messages.append(torch.distributed.new_group(timeout=PATIENCE))
        atexit.register(_leave)


def _leave() -> None:
    """A group's threads abort the process if they free a message while Python shuts down. They
    end with its last reference, and parts of PyTorch keep the default group for ever."""
    torch.distributed.destroy_process_group(_messages.pop())


@contextmanager
def in_step(model: torch.nn.Module, device: torch.device) -> Iterator[torch.nn.Module]:
    """The model, with its gradients averaged over the processes."""
    if count() == 1:
        yield model
        return
    group = torch.distributed.new_group(backend=_gradient_backend(device), timeout=PATIENCE)
    yield DistributedDataParallel(
        model, process_group=group, broadcast_buffers=False, find_unused_parameters=True
    )
    # Not after an error: that would wait for the others, who are waiting for this one.
    torch.distributed.destroy_process_group(group)


def _gradient_backend(device: torch.device) -> str:
    """NCCL is the faster, but refuses two processes on one GPU."""
    if device.type != "cuda":
        return "gloo"
    gpus = gathered(str(torch.cuda.get_device_properties(device).uuid))
    return "nccl" if len(set(gpus)) == len(gpus) else "gloo"


def rank() -> int:
    return torch.distributed.get_rank() if torch.distributed.is_initialized() else 0


def count() -> int:
    return torch.distributed.get_world_size() if torch.distributed.is_initialized() else 1


def gathered[T](value: T) -> list[T]:
    """Every process's value, on every process."""
    values = [value] * count()
    if len(values) > 1:
        torch.distributed.all_gather_object(values, value, group=next(iter(_messages), None))
    return values


def on_first[R](action: Callable[[], R]) -> R:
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


def spread[T, R](function: Callable[[T], R], items: Sequence[T], label: str) -> list[R]:
    """Map over items, each on one process; every process gets all results, in order."""
    step = count()
    own = items[rank() :: step]
    shares = gathered(list(progress(threaded(function, own), label, total=len(own))))
    return [shares[index % step][index // step] for index in range(len(items))]
