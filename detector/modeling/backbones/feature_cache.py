"""Frozen features on disk, keyed by image content and backbone settings."""

import os
import time
from contextlib import suppress
from pathlib import Path

import filelock
import safetensors
import safetensors.torch
from torch import Tensor

from owod_common.errors import UserError
from owod_common.files import cache_root, write_file

DEFAULT_GIGABYTES = 24


class FeatureCache:
    """When full it evicts entries that this process has not used, oldest first. If none is left
    it stops storing: a data set larger than the cache would otherwise evict what it needs next.

    All processes count the folder's size in one file, so that together they keep to the limit.
    """

    def __init__(self) -> None:
        self.folder = cache_root() / "features"
        self._limit, self._opened = _limit(), time.time()
        self._size_file = self.folder.with_suffix(".size")
        self._lock = filelock.FileLock(self.folder.with_suffix(".lock"), poll_interval=0.002)
        with self._lock:
            self._reserve(0, self._scan())

    def get(self, key: str) -> dict[str, Tensor] | None:
        try:
            os.utime(self.folder / key)
            return safetensors.torch.load_file(self.folder / key)
        except (FileNotFoundError, safetensors.SafetensorError):
            return None

    def put(self, key: str, tensors: dict[str, Tensor]) -> None:
        content = safetensors.torch.save(tensors)
        with self._lock:
            # The user may empty the cache at any time.
            used = int(self._size_file.read_text()) if self._size_file.exists() else self._scan()
            with suppress(FileNotFoundError):
                used -= _remove(self.folder / key)  # damaged, or just stored by another process
            if self._reserve(len(content), used):
                write_file(self.folder / key, content, durable=False)

    def _scan(self) -> int:
        """List what may be evicted, and return the folder's true size."""
        self.folder.mkdir(parents=True, exist_ok=True)
        stats = {path: path.stat() for path in self.folder.iterdir()}
        self._evictable = sorted(stats, key=lambda path: -stats[path].st_mtime)
        return sum(stat.st_size for stat in stats.values())

    def _reserve(self, size: int, used: int) -> bool:
        while used + size > self._limit and self._evictable:
            path = self._evictable.pop()
            with suppress(FileNotFoundError):  # another process evicted it
                if path.stat().st_mtime < self._opened:
                    used -= _remove(path)
        fits = used + size <= self._limit
        write_file(self._size_file, str(used + size * fits), durable=False)
        return fits


def _remove(path: Path) -> int:
    size = path.stat().st_size
    path.unlink()
    return size


def _limit() -> float:
    with suppress(ValueError):
        if (gigabytes := float(os.environ.get("OWOD_FEATURE_CACHE_GB", DEFAULT_GIGABYTES))) >= 0:
            return gigabytes * 1e9
    raise UserError("OWOD_FEATURE_CACHE_GB must be a number, 0 or more")
