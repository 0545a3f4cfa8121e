"""Which device and number format this machine is fastest in."""

import ctypes
import os
import platform

import torch

from owod_common.errors import UserError


def pick_device(name: str = "auto") -> torch.device:
    if name == "auto":
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu"
    if name.split(":")[0] not in ("cpu", "cuda"):
        raise UserError(f"unknown device {name!r}: use auto, cpu or cuda")
    if name != "cpu" and not torch.cuda.is_available():
        raise UserError("CUDA was asked for, but PyTorch finds no GPU; use --device cpu")
    return torch.device(name)


def keep_freed_memory() -> None:
    """glibc hands each large tensor back to the kernel, and the next one pays for fresh pages."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL("libc.so.6")
        libc.mallopt(mmap_threshold, 2**28)
        libc.mallopt(trim_threshold, 2**30)


def fast_dtype(device: torch.device) -> torch.dtype:
    """bf16 where the processor has instructions for it. Emulated bf16 is slower than fp32."""
    if os.environ.get("OWOD_FP32"):
        return torch.float32
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return torch.bfloat16 if native else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=fast_dtype(device) == torch.bfloat16)
