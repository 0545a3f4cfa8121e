"""What a run has been taught since its training: classes, corrections and things to ignore.

A lesson is a linear classifier on a box's frozen features. The trained model stays as it is, and a
lesson touches its scores only on boxes that are surely like the lesson's examples.
Shapes: N boxes, L lessons, C classes, of which the first were trained.
"""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from detector.modeling.common.batch import Batch, Candidates, Evidence
from detector.modeling.common.layers import in_fp32
from detector.modeling.common.model import Factors, product
from detector.modeling.quick.familiarity import appearance
from detector.modeling.quick.memory import surroundings
from detector.modeling.quick.model import Quick

JUNK = -1  # in place of a class
EXAMPLES = "examples"  # the factor that marks a score as a lesson's
RING_WEIGHT = 0.6
LIKELY, SURE = 0.55, 0.85  # between these, a lesson takes over from another class
COLUMNS = ("weights", "labels", "rounds", "halves")


class Lessons(nn.Module):
    centre: Tensor  # (width,)
    whitening: Tensor  # (width, width); zero until the first lesson
    weights: Tensor  # (L, 2 * width + 1); the last is the bias
    labels: Tensor  # (L,) a class, or JUNK
    rounds: Tensor  # (L,) a later round overrules an earlier one
    halves: Tensor  # (L,) the strength that is shown as a score of one half

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("whitening", torch.zeros(width, width))
        self.register_buffer("weights", torch.zeros(0, 2 * width + 1))
        self.register_buffer("labels", torch.zeros(0, dtype=torch.int64))
        self.register_buffer("rounds", torch.zeros(0, dtype=torch.int64))
        self.register_buffer("halves", torch.zeros(0))
        self.register_load_state_dict_pre_hook(_make_room)

    def add(self, weights: Tensor, labels: Tensor, halves: Tensor) -> None:
        rounds = torch.full_like(labels, len(self.rounds.unique()))
        for name, rows in zip(COLUMNS, (weights, labels, rounds, halves)):
            setattr(self, name, torch.cat([getattr(self, name), rows.to(self.centre.device)]))

    def inputs(self, rows: Tensor) -> Tensor:
        """(N, 2 * width + 1), from rows as `Memory` has them."""
        core, ring = F.normalize((rows - self.centre) @ self.whitening, dim=-1).unbind(1)
        return torch.cat([core, RING_WEIGHT * ring, torch.ones_like(core[:, :1])], 1)

    @in_fp32
    def forward(self, rows: Tensor) -> Tensor:
        """(N, L): how surely each box is like each lesson's examples."""
        return (self.inputs(rows) @ self.weights.T).sigmoid().clamp(1e-9, 0.9999)


def _make_room(lessons: Lessons, weights: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for name in COLUMNS:
        if (stored := weights.get(prefix + name)) is not None:
            setattr(lessons, name, getattr(lessons, name).new_zeros(stored.shape))


def objectness(unknown: Factors) -> Tensor:
    """How much a box is one whole object, from the factors of its unknown score."""
    return product({k: v for k, v in unknown.items() if k not in ("no known class", "scale")}) ** 2


def overruling(likeness: Tensor) -> Tensor:
    return ((likeness - LIKELY) / (SURE - LIKELY)).clamp(0, 0.97)


class Taught(Quick):
    def __init__(self, trained: Quick, trained_classes: int, classes: int, width: int) -> None:
        parts = dict(trained.named_children())
        super().__init__(**parts, fit_emphasis=trained.fit_emphasis)  # type: ignore[arg-type]
        self.trained_classes, self.classes, self.lessons = trained_classes, classes, Lessons(width)

    def seniority(self) -> tuple[int, ...]:
        """For each class, the round that brought it; the trained ones come before any."""
        rounds = dict(
            zip(self.lessons.labels.flip(0).tolist(), self.lessons.rounds.flip(0).tolist())
        )
        return tuple(
            rounds.get(c, 0) if c >= self.trained_classes else -1 for c in range(self.classes)
        )

    def detect(self, batch: Batch) -> Candidates:
        found = self.propose(batch)
        factors, others = self.factors(found.evidence, {})
        known = product(factors)
        if found.nameable is not None:  # a lesson may name any box
            known = known * (found.nameable[:, None] | (factors[EXAMPLES] < 1))
        boxes = found.shown_boxes()
        return Candidates(boxes, found.unknown_boxes, known, product(others), found.evidence)

    def untaught_factors(self, evidence: Evidence) -> tuple[Factors, Factors]:
        return super().factors(evidence, {})

    def factors(self, evidence: Evidence, others: Factors) -> tuple[Factors, Factors]:
        known, unknown = super().factors(evidence, others)
        if evidence.looks is None or evidence.around is None:
            return known, unknown
        lessons, trained, whole = self.lessons, product(known), objectness(unknown)[:, None]
        count = trained.shape[1]
        # A spare lesson that is like nothing keeps every maximum below from being empty.
        likeness = F.pad(lessons(torch.stack([evidence.looks, evidence.around], 1)), (0, 1))
        labels, rounds = (
            F.pad(own, (0, 1), value=JUNK) for own in (lessons.labels, lessons.rounds)
        )
        of_class = labels[:, None] == torch.arange(self.classes, device=labels.device)  # (L, C)

        # A trained class is better known than a few examples can tell, save where they are sure.
        strength = torch.where((labels >= 0) & (labels < count), overruling(likeness), likeness)
        later = (rounds[:, None] > rounds) & (labels[:, None] != labels)
        strength = strength * _left_by(likeness, later) * whole
        strength = strength / (strength + F.pad(lessons.halves, (0, 1), value=1))
        taught, best = (strength[..., None] * of_class).max(1)
        left = F.pad(_left_by(likeness, ~of_class[:, :count]), (0, self.classes - count))
        decided = taught >= F.pad(trained, (0, self.classes - count)) * left

        def widened(factor: Tensor) -> Tensor:
            return F.pad(factor.expand(-1, count), (0, self.classes - count))

        like = likeness.gather(1, best).clamp(min=1e-9)
        own = {EXAMPLES: like, "objectness": whole, "calibration": taught / (like * whole + 1e-30)}
        kept = {name: widened(factor) for name, factor in known.items()} | {"other examples": left}
        one = torch.ones_like(taught)
        known = {n: torch.where(decided, own.get(n, one), kept.get(n, one)) for n in kept | own}
        return known, unknown | {"unlike taught examples": 1 - likeness.amax(1)}

    def _seen(self, evidence: Evidence, batch: Batch, shown: Tensor) -> Evidence:
        features = batch.inputs[0]
        looks, around = appearance(features, shown), surroundings(features, shown)
        return replace(super()._seen(evidence, batch, shown), looks=looks, around=around)


def _left_by(likeness: Tensor, overrules: Tensor) -> Tensor:
    """(N, X): the share of each score that the lessons leave, by `overrules` (L, X)."""
    return ((1 - overruling(likeness)).log() @ overrules.float()).exp()
