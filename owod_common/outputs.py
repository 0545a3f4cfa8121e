"""The one rule for outputs: a command replaces only what it wrote itself and nobody has changed.

A folder's `.owod/<command>.json` lists what the command wrote there, with each file's hash.
"""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import filelock

from owod_common.command import note
from owod_common.errors import UserError, listing
from owod_common.files import file_digest, read_json, staged, write_json

RECEIPTS = ".owod"
Receipt = dict[str, list[str]]  # a file has two hashes while it is being replaced


@dataclass(frozen=True)
class Outputs:
    """What one command has in one folder. Names are paths from the folder."""

    folder: Path
    command: str
    receipts: str = RECEIPTS

    @classmethod
    def of_file(cls, path: Path, command: str) -> "Outputs":
        """A single file has receipts of its own: it may lie in a folder that many people share."""
        return cls(path.parent, command, f".{path.name}{RECEIPTS}")

    def written(self) -> Receipt:
        """Every file that the command left here, changed since or not."""
        receipt = self._private("json")
        return read_json(receipt, Receipt, 1000) if receipt.exists() else {}

    def intact(self, name: str) -> bool:
        return _holds(self.folder / name, self.written().get(name, ()))

    def check(self, names: Iterable[str]) -> None:
        """Refuse if writing these would lose anything. Call it before the slow work."""
        self._refuse_others(names, self.written())

    @contextmanager
    def replacing(self, names: Iterable[str] = (), *, whole: bool = True) -> Iterator[Path]:
        """Check `names`, and yield an empty folder whose files move in once the block succeeds.

        If they are the `whole` of the command's output, its other unchanged files are removed.
        """
        self.check(names)
        draft = self._private("partial")
        with self._locked():
            shutil.rmtree(draft, ignore_errors=True)  # a killed command's
            draft.mkdir()
            try:
                yield draft
                self._move_in(draft, whole=whole)
            finally:
                shutil.rmtree(draft, ignore_errors=True)

    def set_aside(self, names: Iterable[str]) -> None:
        """Make room, losing nothing, where the command's files came without their receipt."""
        there = [name for name in names if (self.folder / name).exists()]
        if there and not self._private("json").exists():
            places = (self.folder / f"earlier-{number}" for number in count(1))
            aside = next(place for place in places if not place.exists())
            aside.mkdir()
            for name in there:
                (self.folder / name).rename(aside / name)
            note(f"Moved {listing(there)} to {aside}.")

    def _move_in(self, draft: Path, *, whole: bool) -> None:
        files = (path for path in sorted(draft.rglob("*")) if path.is_file())
        new = {path.relative_to(draft).as_posix(): [file_digest(path)] for path in files}
        old = self.written()
        both = old | {name: [*old.get(name, ()), *hashes] for name, hashes in new.items()}
        self._refuse_others(new, both)  # again: somebody may have been editing meanwhile
        write_json(self._private("json"), both)  # first, so that a kill leaves no file unowned
        for name in old.keys() - new.keys() if whole else ():
            path = self.folder / name
            if ".." not in Path(name).parts and not os.path.isabs(name) and _holds(path, old[name]):
                path.unlink()
        for name in sorted(new, key=lambda name: name[0] == "."):  # a hidden stamp comes last
            with staged(self.folder / name) as target:
                shutil.move(draft / name, target)
        kept = {name: hashes for name, hashes in old.items() if (self.folder / name).exists()}
        write_json(self._private("json"), kept | new)

    def _refuse_others(self, names: Iterable[str], own: Receipt) -> None:
        paths = {self.folder / name: own.get(name, ()) for name in names}
        taken = [p for p, hashes in paths.items() if os.path.lexists(p) and not _holds(p, hashes)]
        folders = {
            above for parent in {p.parent for p in paths} for above in (parent, *parent.parents)
        }
        taken += [folder for folder in folders if folder.is_file()]
        if taken:
            raise UserError(
                f"will not overwrite {listing(taken, 3)}: changed since {self.command} wrote it, "
                "or written by something else. Move it away, or send the output elsewhere"
            )

    @contextmanager
    def _locked(self) -> Iterator[None]:
        (self.folder / self.receipts).mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self._private("lock"))
        with suppress(filelock.Timeout):
            lock.acquire(timeout=0)
        if not lock.is_locked:
            note(f"Waiting for another {self.command} that is writing to {self.folder}.")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def _private(self, kind: str) -> Path:
        return self.folder / self.receipts / f"{self.command}.{kind}"


@contextmanager
def replacing_file(path: Path, command: str) -> Iterator[Path]:
    """The same rule for a single file. Yields the path to write."""
    with Outputs.of_file(path, command).replacing([path.name]) as draft:
        yield draft / path.name


def _holds(path: Path, hashes: Iterable[str]) -> bool:
    """No command writes a link, so one is somebody else's whatever it leads to."""
    return bool(hashes) and path.is_file() and not path.is_symlink() and file_digest(path) in hashes
