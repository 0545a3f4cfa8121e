"""A folder's unknown boxes, kept in the cache so that the model sees each photo once."""

import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from detector.discovery.grouping import Find, concepts_told, find_unknowns
from detector.inference.engine import Engine
from detector.runs.folder import WEIGHTS, Run
from detector.settings.flags import Display
from owod_common.files import cache_root, digest, file_digest, write_file

VERSION = 2  # raise it when the same run and settings come to give other boxes
SAVE_EVERY = 60  # seconds
MOST_KEPT = 40  # files in the cache, of which the oldest go
COLUMNS = {"box": np.float64, "score": np.float64, "look": np.float16, "concepts": np.float16}
Stamp = tuple[int, int]


class Finds:
    def __init__(self, run: Run, folder: Path, display: Display) -> None:
        self._display, config = display, msgspec.to_builtins(run.settings.config)
        model = file_digest(run.path / WEIGHTS), config, asdict(display)
        key = digest([VERSION, model, str(folder.resolve())])[:32]
        self.file = cache_root() / "finds" / f"{key}.safetensors"
        self.concepts: list[str] = []  # what the columns of a find's `concepts` are
        self.sees = False  # whether those are seen on the object
        self._by_photo: dict[Path, tuple[Stamp, list[Find]]] = {}
        self._load()

    def of(self, paths: Sequence[Path]) -> list[Find]:
        return [find for path in paths for find in self._by_photo.get(path, (0, ()))[1]]

    def unseen(self, paths: Sequence[Path]) -> list[Path]:
        """The photos that are new, or have changed."""
        return [path for path in paths if self._by_photo.get(path, (0,))[0] != _stamp(path)]

    def look(self, paths: Sequence[Path], engine: Engine) -> Iterator[Path]:
        """Run the model, and yield each photo once it is done. An interruption loses little."""
        saved, stamps = time.monotonic(), list(map(_stamp, paths))
        self.concepts, self.sees = concepts_told(engine), bool(engine.sight)
        try:
            for own, path, stamp in zip(find_unknowns(engine, paths, self._display), paths, stamps):
                self._by_photo[path] = stamp, own
                if time.monotonic() > saved + SAVE_EVERY:
                    self._save()
                    saved = time.monotonic()
                yield path
        finally:
            self._save()

    def _save(self) -> None:
        photos = [
            (str(path), stamp, own[0].size if own else None, len(own))
            for path, (stamp, own) in self._by_photo.items()
        ]
        finds = self.of(list(self._by_photo))
        arrays = {
            name: np.array([getattr(find, name) for find in finds], dtype=kind)
            for name, kind in COLUMNS.items()
        }
        about = json.dumps([self.concepts, self.sees, photos]).encode()
        arrays["about"] = np.frombuffer(about, np.uint8)
        write_file(self.file, safetensors.numpy.save(arrays), durable=False)
        for old in sorted(self.file.parent.glob("[!.]*"), key=_stamp)[:-MOST_KEPT]:
            old.unlink(missing_ok=True)

    def _load(self) -> None:
        try:
            arrays = safetensors.numpy.load_file(self.file)
        except (OSError, safetensors.SafetensorError):
            return
        self.concepts, self.sees, photos = json.loads(arrays["about"].tobytes())
        boxes, scores, *others = (arrays[name] for name in COLUMNS)
        rows = zip(boxes.tolist(), scores.tolist(), *others)
        for name, stamp, size, count in photos:
            path = Path(name)
            own = [Find(path, tuple(size), *next(rows)) for _ in range(count)]
            self._by_photo[path] = tuple(stamp), own


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return 0, 0
    return status.st_mtime_ns, status.st_size
