"""What a model is given and what it returns.

Shapes: B images, G labelled boxes, P mined objects, N candidate boxes, C known classes.
Labels are padded to one length, so that losses need no loop over images and no host round trip.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from detector.modeling.common import boxes as B

PADDING, CROWD = -1, -2  # in place of a class index


@dataclass(frozen=True)
class Glance:
    """What the teacher saw in one picture, before any text is named."""

    vectors: Tensor  # (T, text width), one for each of its T boxes
    shifts: Tensor  # (T, 1)
    boxes: Tensor  # (T, 4) as fractions of the whole image

    def scores(self, texts: Tensor) -> Tensor:
        """(T, K): how well each of its boxes fits each text, from 0 to 1."""
        return (self.vectors.float() @ texts.T + self.shifts).sigmoid()

    def to(self, device: torch.device) -> "Glance":
        return Glance(self.vectors.to(device), self.shifts.to(device), self.boxes.to(device))


@dataclass(frozen=True)
class Sample:
    """One image. All boxes are in the pixels of `size`."""

    inputs: Tensor  # (height, width, channels): uint8 pixels, or frozen patch features
    size: tuple[int, int]  # width, height
    regions: Tensor = field(default_factory=lambda: torch.zeros(0, 4))  # label-free proposals
    boxes: Tensor = field(default_factory=lambda: torch.zeros(0, 4))
    labels: Tensor = field(default_factory=lambda: torch.zeros(0, dtype=torch.int64))
    mined: Tensor = field(
        default_factory=lambda: torch.zeros(0, 5)
    )  # unlabelled objects: box, score
    seed: int = 0


@dataclass(frozen=True)
class Batch:
    inputs: Tensor  # (B, height, width, channels)
    sizes: Tensor  # (B, 1, 2) width, height
    regions: Tensor  # (B, regions, 4)
    boxes: Tensor  # (B, G, 4)
    labels: Tensor  # (B, G)
    mined: Tensor  # (B, P, 5)
    pixel_sizes: tuple[tuple[int, int], ...] = ()  # `sizes`, on the host
    generators: tuple[torch.Generator, ...] = ()
    glance: Glance | None = None  # of the one image of a test batch

    @classmethod
    def of(cls, samples: Sequence[Sample], device: torch.device) -> "Batch":
        height, width = (max(s.inputs.shape[axis] for s in samples) for axis in (0, 1))
        inputs = samples[0].inputs.new_zeros(
            len(samples), height, width, samples[0].inputs.shape[2]
        )
        for canvas, sample in zip(inputs, samples):
            canvas[: sample.inputs.shape[0], : sample.inputs.shape[1]] = sample.inputs

        def padded(name: str, value: int = 0, spare: int = 1) -> Tensor:
            rows = pad_sequence([getattr(s, name) for s in samples], True, value)
            return F.pad(rows, (0, 0) * (rows.dim() - 2) + (0, spare), value=value)  # never empty

        sizes = torch.tensor([[s.size] for s in samples], dtype=torch.float32)
        tensors = (
            inputs,
            sizes,
            padded("regions", spare=0),
            padded("boxes"),
            padded("labels", PADDING),
            padded("mined"),
        )
        a, b, c, d, e, f = (tensor.to(device, non_blocking=True) for tensor in tensors)
        generators = tuple(torch.Generator().manual_seed(s.seed) for s in samples)
        return cls(a, b, c, d, e, f, tuple(s.size for s in samples), generators)

    def uniform(self, *shape: int) -> Tensor:
        """(B, *shape). Each image has its own stream, whichever batch or process it falls in."""
        draws = torch.stack([torch.rand(shape, generator=g) for g in self.generators])
        return draws.clamp(1e-6, 1 - 1e-6).to(self.inputs.device, non_blocking=True)

    def normal(self, *shape: int) -> Tensor:
        return torch.special.ndtri(self.uniform(*shape))

    def in_crowd(self, boxes: Tensor) -> Tensor:
        """A box within a crowd is neither one object nor background."""
        covered = B.inside(*B.cross(boxes, self.boxes)) > 0.5
        return (covered & (self.labels == CROWD)[:, None]).any(-1)


@dataclass(frozen=True)
class Evidence:
    """All that the scores of N boxes are computed from. What a model lacks is None."""

    logits: Tensor  # (N, 1 + C); column 0 is background (IPOW) or unknown (OrthogonalDet)
    z: Tensor | None = None  # (N, width) the feature that the logits and concepts are read from
    objectness: Tensor | None = None  # (N,)
    outline: Tensor | None = None  # (N,) the class-blind judge's score
    proposal: Tensor | None = None  # (N,) the score of the dense head for any object
    looks: Tensor | None = None  # (N, width) the mean frozen token
    around: Tensor | None = None  # (N, width) that of its surroundings
    seen: Tensor | None = None  # (N, concepts) the probability that each is visible on the object
    familiarity: Tensor | None = None  # (N, C) how like each class's training boxes
    discriminative: Tensor | None = None  # (N, concepts) activations, from 0 to 1
    shared: Tensor | None = None  # (N, concepts)
    residual: Tensor | None = None  # (N,) the strongest residual concept
    background: Tensor | None = None  # (N,) Eq. 22: how unlike the background the box is
    fit: Tensor | None = None  # (N,) the expected IoU with the object
    teacher: Tensor | None = None  # (N, C + 1) its belief in each class, and in any thing
    claimed: Tensor | None = None  # (N,) how far another box on the same object is a known one
    view: Tensor | None = None  # (N,) which of a photo's views the box was found in
    maps: Tensor | None = None  # (patches, concepts) of the whole image, so not a row for each box

    def present(self) -> dict[str, Tensor]:
        """The fields that have a row for each box."""
        values = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "maps"}
        return {name: value for name, value in values.items() if value is not None}

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        rows = [part.present() for part in parts]
        return cls(**{name: torch.cat([own[name] for own in rows]) for name in rows[0]})

    def __getitem__(self, rows: Tensor | int) -> Self:
        return replace(self, **{name: value[rows] for name, value in self.present().items()})


@dataclass(frozen=True)
class Proposed:
    """One image's boxes before they are scored."""

    rois: Tensor  # (N, 4) where the evidence was read
    boxes: Tensor  # (N, 4) where a known object would be
    unknown_boxes: Tensor  # (N, 4) where an unknown one would be
    evidence: Evidence
    nameable: Tensor | None = None  # (N,) those that may get a known class, if not all

    def shown_boxes(self) -> Tensor:
        if self.nameable is None:
            return self.boxes
        return torch.where(self.nameable[:, None], self.boxes, self.unknown_boxes)


@dataclass(frozen=True)
class Candidates:
    """One image's boxes before thresholds and non-maximum suppression."""

    boxes: Tensor
    unknown_boxes: Tensor
    known: Tensor  # (N, C)
    unknown: Tensor  # (N,)
    evidence: Evidence

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        a, b, c, d = map(torch.cat, zip(*(part._columns() for part in parts)))
        return cls(a, b, c, d, Evidence.joined([part.evidence for part in parts]))

    def __getitem__(self, rows: Tensor) -> "Candidates":
        a, b, c, d = (column[rows] for column in self._columns())
        return Candidates(a, b, c, d, self.evidence[rows])

    def _columns(self) -> tuple[Tensor, ...]:
        return self.boxes, self.unknown_boxes, self.known, self.unknown
