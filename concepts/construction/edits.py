"""Corrections to a vocabulary, as a file states them and as its provenance records them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from concepts.vocabulary import Vocabulary
from owod_common.errors import UserError, suggestion
from owod_common.yaml_files import read_yaml

MAX_TEXT = 80


class Cells(Struct, forbid_unknown_fields=True, omit_defaults=True):
    has: list[str] = []
    lacks: list[str] = []
    only: list[str] | None = None  # these have it, and every other known class lacks it

    def stated(self, classes: Sequence[str]) -> dict[str, bool]:
        """Whether each class has the concept, for the classes that this says anything of."""
        holders = {*self.has, *(self.only or ())}
        named = holders | set(self.lacks if self.only is None else classes)
        return {name: name in holders for name in classes if name in named}


class Edits(Struct, forbid_unknown_fields=True, omit_defaults=True):
    source: str = ""  # who made the edits
    automatic: bool = False  # a program's edits, which give way to a reviewer's
    skip_unmatched: bool = False  # for one file that serves several tasks or benchmarks
    rename: dict[str, str] = {}
    drop: list[str] = []
    add: list[str] = []
    cells: dict[str, Cells] = {}

    def __bool__(self) -> bool:
        return bool(self.rename or self.drop or self.add or self.cells)


class Logged(Edits):
    """What one set of edits changed."""

    task: int = 1


def load_edits(path: Path, classes: Sequence[str]) -> Edits:
    edits = read_yaml(path, Edits)
    for text in (*edits.add, *edits.rename.values()):
        if not 0 < len(text) <= MAX_TEXT or not text.isprintable():
            raise UserError(f"{path}: {text[:40]!r} must be 1 to {MAX_TEXT} printable characters")
    for text, cells in edits.cells.items():
        for name in (*cells.has, *cells.lacks, *(cells.only or ())):
            if name not in classes and not edits.skip_unmatched:
                raise UserError(f"{path}: {name!r} is not a class{suggestion(name, classes)}")
        if both := set(cells.lacks) & {*cells.has, *(cells.only or ())}:
            raise UserError(f"{path}: {min(both)!r} both has and lacks {text!r}")
    return edits


def edit_log(vocabulary: Vocabulary | None) -> list[Logged]:
    """Every edit in a vocabulary's history, oldest first. A version with no log has their sum."""
    if not vocabulary:
        return []
    summed = {**vocabulary.provenance.get("edits", {}), "task": vocabulary.task}
    log = msgspec.convert(vocabulary.provenance.get("edit_log", [summed]), list[Logged])
    return [entry for entry in log if entry]


def settled_cells(vocabulary: Vocabulary) -> dict[str, set[str]]:
    """For each concept that a reviewer named, added or corrected, the classes they ruled on."""
    settled: dict[str, set[str]] = {}
    for entry in edit_log(vocabulary):
        for text in entry.drop:
            settled.pop(text, None)
        for old, new in entry.rename.items():
            if old in settled or not entry.automatic:
                settled.setdefault(new, settled.pop(old, set()))
        if not entry.automatic:
            known = vocabulary.classes[: sum(vocabulary.task_sizes[: entry.task])]
            for text in (*entry.add, *entry.cells):
                settled.setdefault(text, set()).update(entry.cells.get(text, Cells()).stated(known))
    return settled


def summary(log: Sequence[Logged]) -> Edits:
    total = Edits("; ".join(dict.fromkeys(entry.source for entry in log if entry.source)))
    for entry in log:
        total.drop = [text for text in (*total.drop, *entry.drop) if text not in entry.add]
        total.add = list(dict.fromkeys([*total.add, *entry.add]))
        total.rename |= entry.rename
        total.cells = {entry.rename.get(text, text): c for text, c in total.cells.items()}
        for text, cells in entry.cells.items():
            before, has = total.cells.get(text, Cells()), [*cells.has, *(cells.only or ())]
            total.cells[text] = Cells(
                [name for name in before.has if name not in (*has, *cells.lacks)] + has,
                [name for name in before.lacks if name not in (*has, *cells.lacks)] + cells.lacks,
            )
    return total


def edit_provenance(log: Sequence[Logged]) -> dict[str, Any]:
    recorded = {"edits": summary(log), "edit_log": log}
    return dict(msgspec.json.decode(msgspec.json.encode(recorded)))
