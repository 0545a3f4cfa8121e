"""A reviewer's corrections: rename, drop or add a concept, or set cells of the table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from concepts.construction.draft import CERTAIN, Draft
from owod_common.errors import UserError, suggestion
from owod_common.yaml_files import read_yaml

MAX_TEXT = 80


class Cells(Struct, forbid_unknown_fields=True, omit_defaults=True):
    has: list[str] = []
    lacks: list[str] = []
    only: list[str] | None = None  # these have it, and every other known class lacks it


class Edits(Struct, forbid_unknown_fields=True, omit_defaults=True):
    source: str = ""  # who made the edits
    skip_unmatched: bool = False  # for one file that serves several tasks or benchmarks
    rename: dict[str, str] = {}
    drop: list[str] = []
    add: list[str] = []
    cells: dict[str, Cells] = {}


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


def recorded_edits(provenance: dict[str, Any]) -> Edits:
    return msgspec.convert(provenance.get("edits", {}), Edits)


def apply_edits(draft: Draft, edits: Edits, record: Edits) -> None:
    """Change the draft, and add to `record` each edit that changed something."""

    def matches(text: str) -> bool:
        already = text in record.drop or text in record.rename
        if text not in draft.columns and not already and not edits.skip_unmatched:
            raise UserError(f"the edits name {text!r}, no concept{suggestion(text, draft.columns)}")
        return text in draft.columns

    before = msgspec.to_builtins(record)
    for text in filter(matches, edits.drop):
        _drop(draft, text)
        record.drop.append(text)
    for old in filter(matches, edits.rename):
        _rename(draft, old, edits.rename[old])
        record.rename[old] = edits.rename[old]
    for text, cells in edits.cells.items():
        if matches(text := record.rename.get(text, text)):
            _correct(draft, text, cells, record)
    for text in edits.add:
        if _add(draft, text, required=not edits.skip_unmatched) and text not in record.add:
            record.add.append(text)
    if edits.source not in record.source and msgspec.to_builtins(record) != before:
        record.source = "; ".join(filter(None, [record.source, edits.source]))


def _drop(draft: Draft, text: str) -> None:
    if text in draft.inherited:
        raise UserError(
            f"{text!r} comes from an earlier task, whose concepts keep their places: "
            "rename or correct it, or drop it when building that task"
        )
    del draft.columns[text]
    draft.discriminative.pop(text, None)
    draft.shared = [other for other in draft.shared if other != text]


def _rename(draft: Draft, old: str, new: str) -> None:
    if new != old and (new in draft.shared or new in draft.discriminative):
        _drop(draft, old)  # merges into the concept that is there
        return
    column = draft.columns.pop(old)
    draft.columns[new] = column
    draft.discriminative = {new if t == old else t: p for t, p in draft.discriminative.items()}
    draft.shared = [new if text == old else text for text in draft.shared]
    draft.inherited = {new if text == old else text for text in draft.inherited}


def _correct(draft: Draft, text: str, cells: Cells, record: Edits) -> None:
    column = draft.columns[text]
    for index, name in enumerate(draft.classes):
        has = name in cells.has or name in (cells.only or ())
        if not has and name not in cells.lacks and cells.only is None:
            continue
        if has != (column[index] > 0):
            noted = record.cells.setdefault(text, Cells())
            noted.has = [other for other in noted.has if other != name] + [name] * has
            noted.lacks = [other for other in noted.lacks if other != name] + [name] * (not has)
            column[index] = CERTAIN if has else -CERTAIN


def _add(draft: Draft, text: str, *, required: bool) -> bool:
    if text in draft.shared:
        return True
    holders = np.flatnonzero(draft.columns.get(text, np.zeros(0)) > 0).tolist()
    if len(holders) > 1:
        draft.shared.append(text)
    elif holders:
        others = [(holders[0], b) for b in range(len(draft.classes)) if b != holders[0]]
        draft.discriminative.setdefault(text, others)
    elif required:
        raise UserError(f"the LLM gives {text!r} to no class; say which have it under 'cells'")
    return bool(holders)
