"""IPOW's concept decomposition model: from a feature z to concept activations and class logits."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from concepts.vocabulary import Pinned
from detector.modeling.common.batch import Evidence
from detector.modeling.common.layers import Readout, image_mean, in_fp32, orthonormal
from detector.modeling.common.model import Factors
from detector.modeling.concepts.decomposition import (
    BackgroundSpace,
    Decomposition,
    background_score,
    principal_components,
)
from detector.modeling.concepts.residual import ResidualConcepts
from detector.settings.config import Concepts
from owod_common.errors import UserError

MARGIN = 3.0  # Eq. 13's δ, between logits


class ConceptSet(nn.Module):
    """Named directions. A cosine (Eq. 12, 15) is no probability, so it gets a scale and a bias."""

    directions: Tensor  # (concepts, width)
    holders: Tensor  # (classes, concepts) 1 where the class has the concept

    def __init__(
        self, vectors: np.ndarray, centre: np.ndarray, holders: np.ndarray, width: int
    ) -> None:
        super().__init__()
        centred = torch.from_numpy(vectors.astype(np.float32) - centre)
        directions = F.normalize(centred @ orthonormal(len(centre), width, seed=2), dim=1)
        self.register_buffer("directions", directions, persistent=False)
        self.register_buffer("holders", torch.from_numpy(holders).float(), persistent=False)
        self.log_scale = nn.Parameter(torch.tensor(math.log(2.5 * math.sqrt(width))))
        self.bias = nn.Parameter(torch.full((len(vectors),), -1.0))

    def forward(self, unit: Tensor) -> Tensor:
        return self.log_scale.exp() * (unit @ self.directions.T) + self.bias


class Bottleneck(nn.Module):
    """Eq. 14. It has no bias, so a margin between two classes is a sum over concepts."""

    GAIN = 2.0

    def __init__(self, holders: Tensor) -> None:
        super().__init__()
        signs = 2 * F.pad(holders, (0, 0, 1, 0)) - 1  # the background has no concept
        self.weight = nn.Parameter(signs / math.sqrt(holders.shape[1]) / self.GAIN)

    def forward(self, activations: Tensor) -> Tensor:
        return self.GAIN * (2 * activations - 1) @ self.weight.T

    def shares(self, activations: Tensor, winner: Tensor, rival: Tensor) -> Tensor:
        """Each concept's part of logits[winner] - logits[rival]."""
        return self.GAIN * (2 * activations - 1) * (self.weight[winner] - self.weight[rival])


def discriminative_loss(logits: Tensor, has: Tensor) -> Tensor:
    """Eq. 13 as a hinge: a class that has a concept lies a margin above one that lacks it."""
    return F.relu(MARGIN / 2 - (2 * has - 1) * logits).mean(-1)


def shared_loss(logits: Tensor, has: Tensor) -> Tensor:
    """Eq. 16, as a mean over concepts."""
    return F.binary_cross_entropy_with_logits(logits, has, reduction="none").mean(-1)


def rectification(shared: Tensor, holders: Tensor, eta: float) -> Tensor:
    """Eq. 23's factor, in log space. A class with no shared concept is left as it is."""
    mean_log = shared.clamp(min=1e-12).log() @ holders.T / holders.sum(1).clamp(min=1)
    return (eta * mean_log).exp()


def foreground_cues(evidence: Evidence) -> list[Tensor]:
    """Eq. 24's reasons to believe in an object: shared concepts, and unlikeness to background."""
    strongest = None if evidence.shared is None else evidence.shared.amax(-1)
    return [cue for cue in (strongest, evidence.residual, evidence.background) if cue is not None]


def unknown_factors(cues: list[Tensor], known: Tensor) -> Factors:
    """Eq. 24."""
    return {"foreground": torch.stack(cues).amax(0), "no known class": 1 - known.amax(-1)}


class ConceptModel(nn.Module):
    """With every switch off, this is a plain linear classifier."""

    def __init__(self, width: int, pinned: Pinned, settings: Concepts) -> None:
        super().__init__()
        vocabulary, vectors = pinned.vocabulary, pinned.embeddings
        self.settings = settings
        self.discriminative = self.shared = self.residual = self.background = None

        def concept_set(name: str) -> ConceptSet:
            holders = vocabulary.holders(getattr(vocabulary, name))
            if settings.shuffle:
                holders = np.random.default_rng(0).permuted(holders, axis=0)
            return ConceptSet(getattr(vectors, name), vectors.centre, holders, settings.width)

        if settings.discriminative or settings.shared:
            if 2 * settings.width > min(width, 2 * len(vectors.centre)):
                raise UserError(f"concepts.width must be at most half of the head's width, {width}")
            self.decomposition = Decomposition(width, settings.width)
        if settings.discriminative:
            self.discriminative = concept_set("discriminative")
            self.bottleneck = Bottleneck(self.discriminative.holders)
        else:
            self.linear = Readout(width, 1 + len(vocabulary.classes), std=0.01)
        if settings.shared and vocabulary.shared:
            self.shared = concept_set("shared")
            if settings.residual:
                self.residual = ResidualConcepts(self.shared.directions, settings.residual)
        if settings.background:
            self.background = BackgroundSpace(width, settings.background_rank)

    @in_fp32
    def logits(self, z: Tensor) -> Tensor:
        if self.discriminative is None:
            return self.linear(z)
        return self.bottleneck(self.discriminative(self._units(z)[0]).sigmoid())

    @in_fp32
    def evidence(self, z: Tensor) -> Evidence:
        """For one image's boxes: z is (N, width)."""
        z, found = z.float(), {"logits": self.logits(z), "z": z.float()}
        if self.discriminative:
            found["discriminative"] = self.discriminative(self._units(z)[0]).sigmoid()
        if self.shared:
            found["shared"] = self.shared(self._units(z)[1]).sigmoid()
        if self.residual:
            found["residual"] = self.residual(self._units(z)[1]).sigmoid()
        if self.background:
            centre, basis = self.background.centre, self.background.basis
            if self.settings.background_fit == "image":
                centre, basis = principal_components(
                    z[found["logits"].argmax(-1) == 0], basis.shape[1]
                )
            found["background"] = background_score(z, centre, basis)
        return Evidence(**found)

    @in_fp32
    def rectification(self, evidence: Evidence) -> Factors:
        if self.shared is None or evidence.shared is None or not self.settings.rectify:
            return {}
        factor = rectification(evidence.shared, self.shared.holders, self.settings.eta)
        return {"rectification": factor}

    @in_fp32
    def losses(self, z: Tensor, labels: Tensor, is_background: Tensor) -> dict[str, Tensor]:
        """z is (B, N, width). `labels` are class indices, or negative for any other box."""
        is_object, classes = (labels >= 0).float(), labels.clamp(min=0)
        counted, losses = is_object + is_background, {}
        if self.discriminative:
            logits = self.discriminative(self._units(z)[0])
            errors = discriminative_loss(logits, self.discriminative.holders[classes])
            losses["discriminative"] = image_mean(errors, is_object)
        if self.shared:
            v = self._units(z)[1]
            has = self.shared.holders[classes] * is_object[..., None]
            losses["shared"] = 2 * image_mean(shared_loss(self.shared(v), has), counted)
            if self.residual:
                losses |= self.residual.losses(v, self.shared.directions, is_object, counted)
        return losses

    def _units(self, z: Tensor) -> list[Tensor]:
        return [F.normalize(part, dim=-1) for part in self.decomposition(z.float())]
