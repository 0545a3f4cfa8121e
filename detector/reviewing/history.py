"""Changes to a discovery's files, each written at once and open to being undone.

A step changes some entries of one file, in one atomic write. Its record is written first, so a
kill at any moment leaves at worst a step whose undoing changes nothing.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from detector.discovery.folder import EDITS, MARKS, POINTS
from owod_common.errors import UserError
from owod_common.files import read_json, write_file
from owod_common.outputs import RECEIPTS
from owod_common.yaml_files import read_yaml, write_yaml

Kind = Literal["marks", "points", "cells"]
FILES = {"marks": MARKS, "points": POINTS, "cells": EDITS}
HEADING = "# detector.review rewrites this file, and keeps its entries but not its comments.\n"
SOURCE = "the review page"
MOST_STEPS = 1000


class Clicked(Struct, frozen=True):
    image: str  # from the discovery's folder
    at: tuple[float, float]


class Title(Struct):
    title: str


class Step(Title):
    kind: Kind
    before: dict[str, Any]  # None stands for no entry
    after: dict[str, Any]


class History:
    def __init__(self, discovery: Path) -> None:
        self._discovery, self.folder = discovery, discovery / RECEIPTS / "review"

    def change(self, title: str, kind: Kind, entries: Mapping[str, Any]) -> None:
        now, wanted = self._entries(kind), _plain(entries)
        if not (after := {key: value for key, value in wanted.items() if now.get(key) != value}):
            return
        step, done = Step(title, kind, {key: now.get(key) for key in after}, after), self._steps()
        for file in (*self._steps("undone"), *done[:-MOST_STEPS]):
            file.unlink()
        record = self.folder / f"{int(done[-1].stem) + 1 if done else 1:09}.done"
        write_file(record, msgspec.json.encode(step))
        try:
            self._write(kind, after)
        except UserError:
            record.unlink()
            raise

    def undo(self) -> str:
        for file in self._steps()[-1:]:
            step = read_json(file, Step, 1000)
            self._write(step.kind, step.before)
            file.rename(file.with_suffix(".undone"))
            return f"Undone: {step.title}"
        raise UserError("there is nothing to undo")

    def redo(self) -> str:
        for file in self._steps("undone")[:1]:
            step = read_json(file, Step, 1000)
            file.rename(file.with_suffix(".done"))
            self._write(step.kind, step.after)
            return step.title
        raise UserError("there is nothing to redo")

    def titles(self) -> dict[str, str | None]:
        """Of the steps that undo and redo would take."""
        files = {"undo": self._steps()[-1:], "redo": self._steps("undone")[:1]}
        return {
            k: read_json(own[0], Title, 1000).title if own else None for k, own in files.items()
        }

    def _steps(self, state: str = "done") -> list[Path]:
        return sorted(self.folder.glob(f"[0-9]*.{state}"))

    def _entries(self, kind: Kind) -> dict[str, Any]:
        """Read anew each time, since a person may have edited the file."""
        file = self._discovery / FILES[kind]
        if not file.exists():
            return {}
        if kind == "marks":
            return read_json(file, dict, 1000)
        if kind == "points":
            return _plain(read_yaml(file, dict[str, list[Clicked]]))
        return dict(read_yaml(file, dict).get("cells", {}))

    def _write(self, kind: Kind, changes: Mapping[str, Any]) -> None:
        file, entries = self._discovery / FILES[kind], self._entries(kind) | dict(changes)
        entries = {key: value for key, value in entries.items() if value is not None}
        if kind == "marks":
            write_file(file, msgspec.json.encode(entries))
        elif kind == "points":
            write_yaml(file, entries, HEADING)
        else:
            others = read_yaml(file, dict) if file.exists() else {}
            write_yaml(file, {"source": SOURCE} | others | {"cells": entries}, HEADING)


def _plain(entries: Mapping[str, Any]) -> dict[str, Any]:
    return dict(msgspec.json.decode(msgspec.json.encode(entries)))
