"""Which device and number format this machine is fastest in."""

import ctypes
import os
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch

from owod_common.command import announce
from owod_common.errors import UserError

_exact = ContextVar("exact", default=False)


def pick_device(name: str = "auto") -> torch.device:
    """Under torchrun, `cuda` gives each process its own GPU, and `cuda:N` gives them all one."""
    if not re.fullmatch(r"auto|mps|(cpu|cuda)(:[0-9]+)?", name):
        raise UserError(f"unknown device {name!r}: use auto, cpu, cuda, cuda:N or mps")
    if name == "mps":
        if not torch.backends.mps.is_available():
            raise UserError("mps was asked for, but PyTorch finds no Apple GPU; use --device cpu")
        announce("device: mps (untested)")
        return torch.device("mps")
    if name.startswith("cpu") or (name == "auto" and not torch.cuda.is_available()):
        announce("device: cpu" + f" ({_why_no_gpu()})" * (name == "auto"))
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise UserError(f"CUDA was asked for, but {_why_no_gpu()}; use --device cpu")
    device = torch.device("cuda", _gpu_index(name.partition(":")[2]))
    announce(f"device: {device} ({torch.cuda.get_device_name(device)})")
    return device


def _why_no_gpu() -> str:
    return "PyTorch finds no GPU" if torch.version.cuda else "this PyTorch is built without CUDA"


def _gpu_index(asked: str) -> int:
    gpus = torch.cuda.device_count()
    if asked:
        if int(asked) >= gpus:
            raise UserError(f"there is no cuda:{asked}: the last GPU here is cuda:{gpus - 1}")
        return int(asked)
    index = int(os.environ.get("LOCAL_RANK", 0))
    ranks = int(os.environ.get("LOCAL_WORLD_SIZE", index + 1))
    if ranks > gpus:
        raise UserError(
            f"{ranks} processes need a GPU each, and this machine has {gpus}: "
            f"use --nproc-per-node {gpus}, or --device cuda:0 to share one"
        )
    return index


def keep_freed_memory() -> None:
    """glibc hands each large tensor back to the kernel, and the next one pays for fresh pages."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL("libc.so.6")
        libc.mallopt(mmap_threshold, 2**28)
        libc.mallopt(trim_threshold, 2**30)


@contextmanager
def only_fp32() -> Iterator[None]:
    """For what this thread loads and runs meanwhile."""
    before = _exact.set(True)
    try:
        yield
    finally:
        _exact.reset(before)


def fast_dtype(device: torch.device) -> torch.dtype:
    """bf16 where the processor has instructions for it. Emulated bf16 is slower than fp32."""
    if os.environ.get("OWOD_FP32") or _exact.get() or device.type == "mps":
        return torch.float32
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return torch.bfloat16 if native else torch.float32


def compact_dtype(device: torch.device) -> torch.dtype:
    """For a large frozen model, which in fp32 would not fit on the GPUs that lack bf16."""
    halved = device.type != "cpu" and not os.environ.get("OWOD_FP32")
    return torch.float16 if halved and fast_dtype(device) == torch.float32 else fast_dtype(device)


def mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=fast_dtype(device) == torch.bfloat16)
