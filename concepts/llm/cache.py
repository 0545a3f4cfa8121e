"""Answers on disk, as text. Nothing is evicted and nothing is ever unpickled."""

import json
import sqlite3
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import diskcache
import msgspec
from diskcache.core import MODE_RAW

from owod_common.errors import UserError
from owod_common.files import cache_root, read_lines, write_file

FORMAT = 1


class Entry(msgspec.Struct, forbid_unknown_fields=True):
    """One line of an export. `about` names the question for a person who reads the file."""

    key: str
    about: str
    answer: dict[str, Any]
    format: int = FORMAT


class _TextDisk(diskcache.Disk):
    def get(self, key: Any, raw: bool) -> str:
        return self._text(key, raw)

    def store(self, value: Any, read: bool, key: Any = None) -> tuple[int, int, None, str]:
        return 0, MODE_RAW, None, value

    def fetch(self, mode: int, filename: str, value: Any, read: bool) -> str:
        return self._text(value, mode == MODE_RAW)

    def _text(self, value: Any, raw: bool) -> str:
        if not raw or not isinstance(value, str):
            raise UserError(
                f"the cache in {self._directory} holds a row that is not text; delete it"
            )
        return value


class AnswerCache:
    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or cache_root() / "answers"
        with self._explained():
            self._rows = diskcache.Cache(str(self.folder), disk=_TextDisk, eviction_policy="none")
        weakref.finalize(self, self._rows.close)  # which leaves all answers in the one file

    def lookup(self, keys: Sequence[str]) -> list[dict[str, Any] | None]:
        with self._explained(), self._rows.transact(retry=True):
            rows = [self._rows.get(key) for key in keys]
            return [row and self._decoded(row, self.folder).answer for row in rows]

    def add(self, entries: Sequence[Entry]) -> int:
        """Store all entries or none. An answer that is already there stays."""
        with self._explained(), self._rows.transact(retry=True):
            return sum(self._rows.add(e.key, msgspec.json.encode(e).decode()) for e in entries)

    def export_to(self, path: Path) -> int:
        with self._explained():
            lines = [self._rows[key] + "\n" for key in self._rows.iterkeys()]
        write_file(path, "".join(json.dumps(json.loads(line)) + "\n" for line in lines))
        return len(lines)

    def import_from(self, path: Path) -> int:
        lines = enumerate(read_lines(path, 1000), 1)
        return self.add([self._decoded(line, f"{path}, line {number}") for number, line in lines])

    @staticmethod
    def _decoded(row: str, origin: object) -> Entry:
        try:
            entry = msgspec.json.decode(row, type=Entry)
        except (msgspec.DecodeError, RecursionError) as error:
            raise UserError(f"{origin}: {error}") from None
        if entry.format > FORMAT:
            raise UserError(f"{origin} has answers of format {entry.format}; upgrade owod-concepts")
        return entry

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise UserError(
                f"the answer cache in {self.folder} failed ({error}); it needs free space on a "
                "local disk, not NFS. Choose its place with --cache"
            ) from None
