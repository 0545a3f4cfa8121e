"""Average linkage of the finds' looks. Built once, the tree is cut at any distance in no time."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy
from scipy.cluster.hierarchy import fcluster, linkage

from detector.discovery.grouping import Find
from owod_common.command import note
from owod_common.files import write_file

MOST_BOXES = 12_000  # clustering holds all their distances
BLOCK = 512
USUAL = 0.4  # the least mean activation at which a concept is listed for a group
Rows = np.ndarray  # places in `Tree.finds`


class Tree:
    def __init__(self, finds: Sequence[Find], beside: Path | None = None) -> None:
        """It is kept `beside` a file, for the next time that the finds are the same."""
        if len(finds) > MOST_BOXES:
            note(f"Grouping the best {MOST_BOXES:,} of {len(finds):,} unknown boxes.")
        self.finds = sorted(finds, key=lambda find: -find.score)[:MOST_BOXES]
        self._scores = np.array([find.score for find in self.finds])
        self._concepts = np.array([find.concepts for find in self.finds], dtype=np.float32)
        looks = np.array([find.look for find in self.finds] or [np.ones(1)], dtype=np.float32)
        looks -= 0.5 * looks.mean(0)  # not all of it: the photos may show a single kind of thing
        self._looks = looks / np.linalg.norm(looks, axis=1, keepdims=True).clip(1e-9)
        self._merges = _remembered(self._looks, beside) if len(self.finds) > 1 else None

    def groups(self, distance: float, smallest: int, among: Rows | None = None) -> list[Rows]:
        """The best group first, each with its most typical box first. A group that has
        the `smallest` size stays one when only a few of its boxes are `among` those asked for."""
        rows = np.arange(len(self.finds)) if among is None else among
        if self._merges is None or not len(rows):
            return []
        labels = fcluster(self._merges, distance, "distance")
        rows = rows[np.bincount(labels)[labels[rows]] >= smallest]
        rows = rows[labels[rows].argsort(kind="stable")]
        cut = np.split(rows, np.flatnonzero(np.diff(labels[rows])) + 1)
        groups = [self.typical_first(own) for own in cut if len(own)]
        return sorted(groups, key=self.merit, reverse=True)

    def merit(self, rows: Rows) -> float:
        """Sure, coherent and large groups are the likeliest to be a class."""
        total = self._looks[rows].sum(0)
        likeness = (total @ total - len(rows)) / max(1, len(rows) * (len(rows) - 1))  # of a pair
        return float(self._scores[rows].mean() * max(likeness, 0.01) * np.log1p(len(rows)))

    def typical_first(self, rows: Rows) -> Rows:
        looks = self._looks[rows]
        return rows[np.argsort(-looks @ looks.sum(0), kind="stable")]

    def halves(self, rows: Rows) -> np.ndarray:
        """For each row, its side of the direction in which the looks differ most."""
        looks = self._looks[rows] - self._looks[rows].mean(0)
        return looks @ np.linalg.eigh(looks.T @ looks).eigenvectors[:, -1] > 0

    def usual(self, rows: Rows, concepts: Sequence[str]) -> dict[str, float]:
        means = self._concepts[rows].sum(0) / max(1, len(rows))
        leading = np.argsort(-means)[:5] if len(rows) else ()
        return {concepts[j]: round(float(means[j]), 2) for j in leading if means[j] >= USUAL}


def _remembered(looks: np.ndarray, beside: Path | None) -> np.ndarray:
    if not beside:
        return _merges(looks)
    file, key = beside.with_suffix(".tree"), hashlib.sha256(looks.tobytes()).hexdigest()
    with suppress(OSError, KeyError, safetensors.SafetensorError):
        return safetensors.numpy.load_file(file)[key]
    merges = _merges(looks)
    write_file(file, safetensors.numpy.save({key: merges}), durable=False)
    return merges


def _merges(looks: np.ndarray) -> np.ndarray:
    """Cosine distances by matrix products, which are many times quicker than SciPy's own."""
    count, end = len(looks), 0
    distances = np.empty(count * (count - 1) // 2)
    for top in range(0, count, BLOCK):
        block = (1 - looks[top : top + BLOCK] @ looks[top:].T).clip(0, 2)
        for index, row in enumerate(block):
            start, end = end, end + len(row) - index - 1
            distances[start:end] = row[index + 1 :]
    return linkage(distances, "average")
