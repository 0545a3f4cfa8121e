"""Frozen features on disk, keyed by image content and backbone settings."""

import os
import time
from pathlib import Path

import safetensors
import safetensors.torch
from torch import Tensor

from owod_common.errors import UserError
from owod_common.files import cache_root, write_file

DEFAULT_GIGABYTES = 20


class FeatureCache:
    """When full it evicts entries that this process has not used, oldest first. If none is left
    it stops storing: a data set larger than the cache would otherwise evict what it needs next."""

    def __init__(self) -> None:
        self.folder = cache_root() / "features"
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            limit = float(os.environ.get("OWOD_FEATURE_CACHE_GB", DEFAULT_GIGABYTES))
        except ValueError:
            raise UserError("OWOD_FEATURE_CACHE_GB must be a number") from None
        self._opened = time.time()
        entries = [
            (entry.stat(), entry.path) for entry in os.scandir(self.folder) if entry.name[0] != "."
        ]
        self._room = limit * 1e9 - sum(stat.st_size for stat, _ in entries)
        self._evictable = [Path(path) for _, path in sorted(entries, key=lambda e: -e[0].st_mtime)]
        self._make_room(0)

    def get(self, key: str) -> dict[str, Tensor] | None:
        try:
            os.utime(self.folder / key)
            return safetensors.torch.load_file(self.folder / key)
        except (FileNotFoundError, safetensors.SafetensorError):
            return None

    def put(self, key: str, tensors: dict[str, Tensor]) -> None:
        content = safetensors.torch.save(tensors)
        if self._make_room(len(content)):
            write_file(self.folder / key, content, durable=False)
            self._room -= len(content)

    def _make_room(self, size: int) -> bool:
        while self._room < size and self._evictable:
            path = self._evictable.pop()
            try:
                if (stat := path.stat()).st_mtime < self._opened:
                    path.unlink()
                    self._room += stat.st_size
            except FileNotFoundError:
                continue  # another process evicted it
        return self._room >= size
