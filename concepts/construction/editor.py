"""Applies one set of edits to a draft, and notes what they changed."""

import numpy as np

from concepts.construction.draft import CERTAIN, Draft
from concepts.construction.edits import Cells, Edits, Logged, edit_log, settled_cells, summary
from concepts.vocabulary import Vocabulary
from owod_common.errors import UserError, suggestion


class Editor:
    def __init__(self, vocabulary: Vocabulary, draft: Draft, edits: Edits) -> None:
        self._draft, self._edits = draft, edits
        self._earlier, self._settled = summary(edit_log(vocabulary)), settled_cells(vocabulary)
        self._done = Logged(edits.source, edits.automatic, task=vocabulary.task)

    def apply(self) -> Logged:
        edits = self._edits
        for text in filter(self._matches, edits.drop):
            if self._may_drop(text):
                self._drop(text)
                self._done.drop.append(text)
        for old in filter(self._matches, edits.rename):
            self._rename(old, edits.rename[old])
        renamed = self._earlier.rename | self._done.rename
        for text, cells in edits.cells.items():
            text = text if text in self._draft.columns else renamed.get(text, text)
            if self._matches(text):
                self._correct(text, cells)
        for text in filter(self._draft.columns.__contains__, edits.add):
            self._add(text)
        return self._done

    def _matches(self, text: str) -> bool:
        columns = self._draft.columns
        gone = (*self._earlier.drop, *self._earlier.rename, *self._done.drop)
        if text not in columns and text not in gone and not self._edits.skip_unmatched:
            raise UserError(f"the edits name {text!r}, no concept{suggestion(text, columns)}")
        return text in columns

    def _may_drop(self, text: str) -> bool:
        if not self._edits.automatic:
            return True
        kept = self._draft.is_inherited(text) or text in self._settled
        return not kept and not self._confuses(text, np.zeros(len(self._draft.classes)))

    def _confuses(self, text: str, column: np.ndarray) -> bool:
        """Whether this column would leave two classes alike, or a class with no concept."""
        draft = self._draft
        in_use = np.array([other in draft.discriminative for other in draft.columns])

        def faults(has: np.ndarray) -> int:
            bare = ~(has & (in_use | ~has.all(0))).any(1)
            return int(bare.sum()) + len(has) - len({row.tobytes() for row in has})

        changed = np.array(list((draft.columns | {text: column}).values())).T
        return faults(changed > 0) > faults(draft.table() > 0)

    def _drop(self, text: str) -> None:
        draft = self._draft
        if draft.is_inherited(text):
            raise UserError(
                f"{text!r} comes from an earlier task, whose concepts keep their places: "
                "rename or correct it, or drop it when building that task"
            )
        del draft.columns[text]
        draft.discriminative.pop(text, None)
        draft.shared = [other for other in draft.shared if other != text]

    def _rename(self, old: str, new: str) -> None:
        draft = self._draft
        if new == old or (self._edits.automatic and old in self._settled):
            return
        self._done.rename[old] = new
        if new in draft.shared or new in draft.discriminative:
            self._drop(old)  # merges into the concept that is there
            return
        draft.columns[new] = draft.columns.pop(old)
        draft.discriminative = {new if t == old else t: p for t, p in draft.discriminative.items()}
        draft.shared = [new if text == old else text for text in draft.shared]

    def _correct(self, text: str, cells: Cells) -> None:
        draft, automatic = self._draft, self._edits.automatic
        settled, before = self._settled.get(text, set()), draft.columns[text]
        ruled: dict[str, bool] = {}
        for name, has in cells.stated(draft.classes).items():
            index, column = draft.classes.index(name), draft.columns[text].copy()
            column[index] = CERTAIN if has else -CERTAIN
            same = column[index] == before[index]
            if automatic and (same or name in settled or self._confuses(text, column)):
                continue
            if not same or name not in settled:
                draft.columns[text], ruled[name] = column, has
        if not ruled:
            return
        noted = Cells([n for n in ruled if ruled[n]], [n for n in ruled if not ruled[n]])
        if cells.only is not None and not automatic:  # the many that it confirms go without saying
            reversed_ = [name for name in noted.lacks if before[draft.classes.index(name)] > 0]
            noted = Cells(lacks=reversed_, only=draft.holders(text))
        self._done.cells[text] = noted

    def _add(self, text: str) -> None:
        draft, holders = self._draft, self._draft.holders(text)
        if text in draft.shared or (len(holders) < 2 and text in draft.discriminative):
            return
        if holders:
            draft.include(text)
            self._done.add.append(text)
        elif self._edits.skip_unmatched:
            self._done.cells.pop(text, None)
            del draft.columns[text]
        else:
            raise UserError(f"the LLM gives {text!r} to no class; say which have it under 'cells'")
