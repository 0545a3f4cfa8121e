"""Fitting lessons to a few examples, against what the run remembers.

Shapes: R rows, as `Memory` has them; L lessons.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.cluster.hierarchy import fcluster, linkage
from torch import Tensor
from torch.nn import functional as F

from detector.modeling.common import boxes as B
from detector.modeling.quick.lessons import JUNK, RING_WEIGHT, Lessons, overruling
from detector.modeling.quick.memory import Memory

SHRINKAGE = 5.0  # of the whitening, relative to the mean variance
CORE_GAIN, RING_GAIN = 8.0, 3.0  # of the first guess: like the examples, and unlike around
PENALTY = 0.3  # on leaving that guess
# Weights in the loss: of a photo's examples together, and of one box of each other kind.
PHOTO, NEIGHBOUR, REMEMBERED, REGION = 12.0, 2.0, 0.3, 0.1
SAME_IOU, OTHER_IOU = 0.6, 0.35
PERHAPS_ONE = 0.8  # a box this like the examples, beside the marked one's, may be one unmarked
FOLDS, FEW_PHOTOS = 3, 5
JUNK_DISTANCE, MOST_JUNK = 0.6, 40  # between kinds of junk; and how many kinds
LEAST_LIKENESS = 0.25  # for a score of one half, on as clear an object as the examples are
TYPICAL_SCORE = 0.7  # of an example that was held out


@dataclass(frozen=True)
class Sighted:
    """One photo: the boxes that were marked on it, and the model's own candidates."""

    marked: Tensor  # (M, 4)
    labels: Tensor  # (M,) a class, or JUNK
    marked_rows: Tensor
    boxes: Tensor  # (N, 4)
    rows: Tensor
    objectness: Tensor  # (N,)


@dataclass(frozen=True)
class Trial:
    """What lessons that were fitted without them made of the examples and the remembered boxes."""

    scores: dict[int, list[float]]  # by class or JUNK, for each marked box; none from one photo
    kept: Tensor  # for each remembered box of a class that got no lesson, the share of its score


def learn(lessons: Lessons, memory: Memory, photos: Sequence[Sighted]) -> Trial:
    if not lessons.whitening.any():
        _whiten(lessons, memory)
    columns, labels = _columns(lessons, photos)
    remembered, classes = memory.rows()
    table = _Table(
        lessons, labels, list(zip(photos, columns)), remembered, classes, memory.regions()
    )
    weights = table.fitted(None)
    held_out = [table.fitted(fold) for fold in range(FOLDS)]

    halves, scores = [], {label: list[float]() for label in labels.tolist()}
    for column, label in enumerate(labels.tolist()):
        tried, usual = [], []
        for number, (photo, own) in enumerate(zip(photos, columns)):
            if (which := own == column).any():
                usual += _best_on(photo, which, photo.objectness)
                if table.taught_without(number % FOLDS)[column]:
                    used = held_out[number % FOLDS][column]
                    tried += _strengths(lessons, used, photo, which, junk=label == JUNK)
        halves.append(half := _half(tried, usual))
        scores[label] += tried if label == JUNK else [value / (value + half) for value in tried]
    lessons.add(weights, labels, torch.tensor(halves))

    inputs, folds = lessons.inputs(remembered), torch.arange(len(classes)) % FOLDS
    likeness = (inputs[:, None] * torch.stack(held_out)[folds]).sum(-1).sigmoid()
    kept = (1 - overruling(likeness)).prod(1)[~torch.isin(classes, labels)]
    for label in labels[labels >= 0].tolist():
        memory.add(label, torch.cat([p.marked_rows[p.labels == label] for p in photos]))
    return Trial(scores, kept)


def _whiten(lessons: Lessons, memory: Memory) -> None:
    """Directions in which boxes vary anyway say little about a class."""
    (objects, classes), regions = memory.rows(), memory.regions()[:, 0]
    groups = [regions, *(objects[classes == label, 0] for label in classes.unique())]
    spread = torch.cat([own - own.mean(0) for own in groups])
    variances, directions = torch.linalg.eigh(spread.T @ spread)
    lessons.centre[:] = regions.mean(0)
    lessons.whitening[:] = directions / (variances / variances.mean() + SHRINKAGE).sqrt()


def _columns(lessons: Lessons, photos: Sequence[Sighted]) -> tuple[list[Tensor], Tensor]:
    """Each marked box's lesson, and each lesson's label. Junk is of many kinds, a lesson each."""
    marked = torch.cat([photo.labels for photo in photos])
    keys, junk = marked.clone(), marked == JUNK
    if junk.sum() > 1:
        rows = torch.cat([photo.marked_rows for photo in photos])[junk]
        tree = linkage(_core(lessons.inputs(rows)).numpy(), "average", "cosine")
        kinds = fcluster(tree, JUNK_DISTANCE, "distance")
        kinds = kinds if kinds.max() <= MOST_JUNK else fcluster(tree, MOST_JUNK, "maxclust")
        keys[junk] = -torch.from_numpy(kinds).long()
    distinct, columns = keys.unique(return_inverse=True)
    return list(columns.split([len(photo.labels) for photo in photos])), distinct.clamp(min=JUNK)


def _core(inputs: Tensor) -> Tensor:
    return inputs[:, : inputs.shape[1] // 2]


def _strengths(
    lessons: Lessons, weights: Tensor, photo: Sighted, which: Tensor, *, junk: bool
) -> list[float]:
    """For each of a photo's marked boxes, that of the best candidate on it."""
    if junk:
        return (lessons.inputs(photo.marked_rows[which]) @ weights).sigmoid().tolist()
    likeness = (lessons.inputs(photo.rows) @ weights).sigmoid()
    return _best_on(photo, which, likeness * photo.objectness)


def _half(strengths: Sequence[float], objectness: Sequence[float]) -> float:
    """A typical example should be shown, but no box that is hardly like the examples."""
    typical = float(np.median(strengths)) * (1 / TYPICAL_SCORE - 1) if strengths else 0
    return max(typical, LEAST_LIKENESS * float(np.quantile(objectness, 0.75)), 1e-3)


def _best_on(photo: Sighted, which: Tensor, strength: Tensor) -> list[float]:
    on_it = B.iou(*B.cross(photo.marked[which], photo.boxes)) > 0.5
    return F.pad(on_it * strength, (0, 1)).amax(1).tolist()


class _Table:
    """Every row's inputs, and for each lesson its weight: above zero as an example, below zero as
    a counter-example."""

    def __init__(
        self,
        lessons: Lessons,
        labels: Tensor,
        photos: Sequence[tuple[Sighted, Tensor]],
        remembered: Tensor,
        classes: Tensor,
        regions: Tensor,
    ) -> None:
        self._lessons, self._labels = lessons, labels
        marked = _core(lessons.inputs(torch.cat([photo.marked_rows for photo, _ in photos])))
        owners = F.one_hot(torch.cat([own for _, own in photos]), len(labels)).float()
        self._prototypes = F.normalize(owners.T @ marked, dim=1)
        parts = [self._of_photo(*photo) for photo in photos]
        folds = [torch.full((len(own),), n % FOLDS) for n, (own, _) in enumerate(parts)]
        # The more photos a lesson has, the more must the earlier classes weigh against it.
        counts = torch.cat([own.unique() for _, own in photos]).bincount()
        many = (counts / FEW_PHOTOS).clamp(min=1)
        old = torch.where(classes[:, None] == labels, 1.0, -1.0) * REMEMBERED * many
        rest = (-REGION * (labels >= 0) * many).expand(len(regions), -1)
        parts += [(lessons.inputs(remembered), old), (lessons.inputs(regions), rest)]
        folds += [torch.arange(len(classes)) % FOLDS, torch.full((len(regions),), -1)]
        self._inputs, self._weights = map(torch.cat, zip(*parts))
        self._folds, self._marked = torch.cat(folds), len(self._inputs) - len(old) - len(rest)

    def _of_photo(self, photo: Sighted, columns: Tensor) -> tuple[Tensor, Tensor]:
        boxes = torch.cat([photo.marked, photo.boxes])
        inputs = self._lessons.inputs(torch.cat([photo.marked_rows, photo.rows]))
        owners, (own, marked) = F.one_hot(columns, len(self._labels)), B.cross(boxes, photo.marked)
        iou = (B.iou(own, marked)[..., None] * owners).amax(1)
        nested = torch.maximum(B.inside(own, marked), B.inside(marked, own)) > 0.5
        examples = (iou > SAME_IOU) / (iou > SAME_IOU).sum(0).clamp(min=1) * PHOTO

        # Any other object may be an unmarked one, unless it is unlike the marked ones.
        like, junk = _core(inputs) @ self._prototypes.T, self._labels < 0
        level = (like[: len(columns)] * owners).sum(0) / owners.sum(0).clamp(min=1)
        unlike = like < torch.where(junk, 0.5, PERHAPS_ONE) * level
        parts = (nested.float() @ owners.float() > 0) & ~junk
        others = (iou < OTHER_IOU) & (unlike | parts) & (owners.sum(0) > 0)
        sure = F.pad(photo.objectness, (len(columns), 0))[:, None]
        rivals = examples @ (self._labels[:, None] != self._labels).float()
        weights = torch.where(examples > 0, examples, -rivals - NEIGHBOUR * others * sure)
        used = weights.abs().amax(1) > 0.02
        return inputs[used], weights[used]

    def taught_without(self, fold: int) -> Tensor:
        rows = self._folds[: self._marked] != fold
        return (self._weights[: self._marked][rows] > 0).any(0)

    def fitted(self, without: int | None) -> Tensor:
        """(L, inputs): logistic regressions that start from each lesson's mean example."""
        rows = self._folds != (-2 if without is None else without)
        inputs, weights = self._inputs[rows], self._weights[rows]
        mean = F.normalize(weights.relu().T @ _core(inputs), dim=1)
        guess = F.pad(torch.cat([CORE_GAIN * mean, -RING_GAIN / RING_WEIGHT * mean], 1), (0, 1))
        change = torch.zeros_like(guess)
        change[:, -1] = -3
        optimizer = torch.optim.LBFGS(
            [change.requires_grad_()], max_iter=30, line_search_fn="strong_wolfe"
        )

        def loss() -> Tensor:
            optimizer.zero_grad()
            errors = F.binary_cross_entropy_with_logits(
                inputs @ (guess + change).T, (weights > 0).float(), weights.abs(), reduction="sum"
            )
            value = errors + PENALTY * change[:, :-1].square().sum()
            value.backward()
            return value

        optimizer.step(loss)
        return guess + change.detach()
