"""Every box of a round as it stands, and the piles that the page shows them in."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from detector.discovery.folder import Discovery
from detector.discovery.marks import NOT_AN_OBJECT, Given, Mark, Marks, box_key, rounded
from detector.discovery.tree import Rows, Tree
from detector.evaluation.matching import paired_iou
from owod_common.errors import UserError

SAME_OBJECT = 0.5  # IoU
KINDS = ("own", "group", "rest", "class", "junk", "dropped")


class Found:
    """The model's unknown boxes, as marks that say nothing yet."""

    def __init__(self, tree: Tree, concepts: Sequence[str], discovery: Discovery) -> None:
        self.tree, self.concepts = tree, concepts
        names = {path: discovery.name_of(path) for path in {find.path for find in tree.finds}}
        marks = [Mark(names[find.path], find.size, rounded(find.box)) for find in tree.finds]
        self.keys = [box_key(mark.photo, mark.box) for mark in marks]
        self.marks = dict(zip(self.keys, marks))
        self.row = {key: row for row, key in enumerate(self.keys)}
        self.on_photo: dict[str, list[str]] = defaultdict(list)
        for key, mark in self.marks.items():
            self.on_photo[mark.photo].append(key)

    def rows(self, keys: Iterable[str]) -> Rows:
        return np.array(sorted(self.row[key] for key in keys if key in self.row), dtype=np.int64)

    def overlapping(self, mark: Mark) -> list[str]:
        keys = self.on_photo.get(mark.photo, [])
        boxes = np.array([self.marks[key].box for key in keys]).reshape(-1, 4)
        return list(compress(keys, paired_iou(np.array(mark.box), boxes) > SAME_OBJECT))


class Board:
    def __init__(self, found: Found, given: Given, reviewed: Marks) -> None:
        self.found, self.given = found, given
        said = given.under(reviewed)
        # An object has one box: a person's or an export's, if there is one, or else the model's.
        hidden = {key for photo in given.exported for key in found.on_photo.get(photo, ())}
        for key in said.keys() - found.marks.keys():
            mark = said[key]
            if key in reviewed or mark.label or mark.photo in given.exported:
                hidden.update(() if mark.dropped else found.overlapping(mark))
            elif found.overlapping(mark):
                del said[key]
        self.marks = {key: mark for key, mark in found.marks.items() if key not in hidden} | said
        self.moved = {key: m.box for key, m in reviewed.items() if self._has_moved(key, m)}

    def chosen(self, keys: Iterable[str]) -> Marks:
        try:
            return {key: self.marks[key] for key in keys}
        except KeyError:
            raise UserError(
                "the boxes have changed since the page showed them; try again"
            ) from None

    @cached_property
    def by_photo(self) -> dict[str, Marks]:
        found: dict[str, Marks] = {}
        for key, mark in self.marks.items():
            if not mark.dropped:
                found.setdefault(mark.photo, {})[key] = mark
        return found

    def piles(self, distance: float, smallest: int) -> list[dict[str, Any]]:
        """Each box is in one. Only those of the kind `group` depend on the two numbers."""
        found, tree = self.found, self.found.tree
        fixed: dict[tuple[str, str], list[str]] = defaultdict(list)
        for key, mark in self.marks.items():
            fixed[_place(mark)].append(key)
        free = fixed.pop(("rest", ""), [])
        groups = [self._keys(rows) for rows in tree.groups(distance, smallest, found.rows(free))]
        grouped = {key for keys in groups for key in keys}
        piles = [(*place, self._typical_first(keys)) for place, keys in sorted(fixed.items())]
        piles += [("group", "", keys) for keys in groups]
        rest = sorted(set(free) - grouped, key=lambda key: (found.row.get(key, -1), key))
        piles += [("rest", "", rest)]  # the surest first
        return [
            {
                "kind": kind,
                "name": name,
                "ids": keys,
                "photos": len({self.marks[key].photo for key in keys}),
                "concepts": list(tree.usual(found.rows(keys), found.concepts)),
            }
            for kind, name, keys in sorted(piles, key=lambda pile: KINDS.index(pile[0]))
            if keys
        ]

    def _keys(self, rows: Rows) -> list[str]:
        return [self.found.keys[row] for row in rows.tolist()]

    def _typical_first(self, keys: Sequence[str]) -> list[str]:
        drawn = [key for key in keys if key not in self.found.row]
        return drawn + self._keys(self.found.tree.typical_first(self.found.rows(keys)))

    def _has_moved(self, key: str, mark: Mark) -> bool:
        first = self.found.marks.get(key) or self.given.marks.get(key)
        return not first or first.box != mark.box


def _place(mark: Mark) -> tuple[str, str]:
    if mark.dropped:
        return "dropped", ""
    if mark.label:
        return ("junk", "") if mark.label == NOT_AN_OBJECT else ("class", mark.label)
    return ("own", mark.pile) if mark.pile else ("rest", "")
