"""Every box of a round as it stands, and the piles that the page shows them in."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from detector.discovery.folder import Discovery
from detector.discovery.marks import NOT_AN_OBJECT, Given, Mark, Marks, box_key, rounded
from detector.discovery.tree import Rows, Tree
from detector.evaluation.matching import paired_iou
from owod_common.errors import UserError

SAME_OBJECT, SAME_BOX = 0.5, 0.8  # IoU; some formats move a box by a pixel or two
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

    def overlapping(self, mark: Mark, least: float) -> list[str]:
        own = {key: self.marks[key] for key in self.on_photo.get(mark.photo, ())}
        return overlapping(own, mark, least)


def overlapping(marks: Marks, mark: Mark, least: float) -> list[str]:
    """The nearest first."""
    keys, boxes = list(marks), np.array([own.box for own in marks.values()]).reshape(-1, 4)
    shares = paired_iou(np.array(mark.box), boxes)
    return [keys[index] for index in np.argsort(-shares) if shares[index] > least]


class Board:
    def __init__(self, found: Found, given: Given, reviewed: Marks) -> None:
        self.found, self.given = found, given
        said = given.under(reviewed)
        # An object has one box. A person's or an export's takes the place of the model's,
        # but where a file only repeats the model's box, that one stays: it has a look to group by.
        absent = {key for photo in given.exported for key in found.on_photo.get(photo, ())}
        covered: set[str] = set()
        for key in said.keys() - found.marks.keys():
            mark, exported = said[key], said[key].photo in given.exported
            repeated = found.overlapping(mark, SAME_BOX if exported else SAME_OBJECT)
            if repeated and not mark.label and key not in reviewed:
                absent.discard(repeated[0])
                del said[key]
            elif not mark.dropped and (key in reviewed or not exported):
                covered.update(found.overlapping(mark, SAME_OBJECT))
        self.marks = {key: mark for key, mark in found.marks.items() if key not in absent} | said
        for key in covered - reviewed.keys():
            if key in self.marks and not self.marks[key].label:
                del self.marks[key]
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
