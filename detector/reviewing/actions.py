"""What a person can do to boxes. Each action gives its title, and the marks as they become."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import structs

from detector.data.formats.annotations import Box
from detector.discovery.marks import NOT_AN_OBJECT, Mark, Marks, box_key, rounded
from detector.reviewing.board import SAME_BOX, Board, overlapping
from owod_common.errors import UserError

Change = tuple[str, Marks]
LEAST_SIDE = 2  # pixels


def name(board: Board, keys: Sequence[str], label: str) -> Change:
    if not label:
        raise UserError("a class needs a name, which cannot be 'unknown' or 'group-N'")
    said = "Marked {} as not an object" if label == NOT_AN_OBJECT else "Named {} “{}”"
    return said.format(_boxes(keys), label), _with(board, keys, label=label, dropped=False)


def drop(board: Board, keys: Sequence[str]) -> Change:
    return f"Dropped {_boxes(keys)}", _with(board, keys, dropped=True)


def restore(board: Board, keys: Sequence[str]) -> Change:
    return f"Put back {_boxes(keys)}", _with(board, keys, label="", pile="", dropped=False)


def gather(board: Board, keys: Sequence[str]) -> Change:
    """Merges groups, or splits crops off one. Boxes that are merged with a class join it."""
    labels = {"" if mark.dropped else mark.label for mark in board.chosen(keys).values()}
    if len(labels) == 2 and "" in labels:
        return name(board, keys, max(labels))
    return f"Made a group of {_boxes(keys)}", _piled(board, keys, 1)


def split(board: Board, keys: Sequence[str]) -> Change:
    rows = board.found.rows(board.chosen(keys))
    sides = board.found.tree.halves(rows) if len(rows) > 1 else np.zeros(len(rows), bool)
    if not (second := {board.found.keys[row] for row in rows[sides]}):
        raise UserError("these boxes cannot be told apart; select some, and split those off")
    first = [key for key in keys if key not in second]
    title = f"Split a group into {len(first)} and {_boxes(list(second))}"
    return title, _piled(board, first, 2) | _piled(board, sorted(second), 1)


def move(board: Board, key: str, box: Box) -> Change:
    return "Fixed a box", _with(board, [key], box=_inside(box, board.chosen([key])[key].size))


def draw(board: Board, photo: str, size: tuple[int, int], box: Box, label: str) -> Change:
    box = _inside(box, size)
    title = f"Drew a box of “{label}”" if label else "Drew a box"
    return title, {_free_key(board, photo, box): Mark(photo, size, box, label, pile="drawn")}


def replace(board: Board, photos: set[str], marks: Marks, source: str) -> Change:
    """An export's boxes take the place of all others on its photos."""
    left = {photo: dict(board.by_photo.get(photo, {})) for photo in photos}
    changed = _with(board, [key for own in left.values() for key in own], dropped=True)
    for mark in marks.values():
        if same := overlapping(left[mark.photo], mark, SAME_BOX):
            old = left[mark.photo].pop(same[0])
            changed[same[0]] = structs.replace(old, box=mark.box, label=mark.label or old.label)
        else:
            changed[_free_key(board, mark.photo, mark.box)] = mark
    return f"Imported {_boxes(list(marks))} from {source}", changed


def _free_key(board: Board, photo: str, box: Box) -> str:
    key = box_key(photo, box)
    while key in board.marks:  # another box started there, and may have been moved since
        key = box_key(key, box)
    return key


def _with(board: Board, keys: Sequence[str], **fields: object) -> Marks:
    return {key: structs.replace(mark, **fields) for key, mark in board.chosen(keys).items()}


def _piled(board: Board, keys: Sequence[str], step: int) -> Marks:
    """A pile's name is a falling number, so that the latest comes first."""
    numbers = (int(mark.pile) for mark in board.marks.values() if mark.pile.isdecimal())
    pile = f"{min(numbers, default=10**6) - step:06}"
    return _with(board, keys, pile=pile, label="", dropped=False)


def _inside(box: Box, size: tuple[int, int]) -> Box:
    x0, y0, x1, y1 = rounded(min(max(value, 0), most) for value, most in zip(box, size * 2))
    if not all(map(math.isfinite, box)) or min(x1 - x0, y1 - y0) < LEAST_SIDE:
        raise UserError(f"a box must be at least {LEAST_SIDE} pixels each way, on the photo")
    return x0, y0, x1, y1


def _boxes(keys: Sequence[str]) -> str:
    return "1 box" if len(keys) == 1 else f"{len(keys):,} boxes"
