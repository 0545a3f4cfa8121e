"""Learning which patches are an object's from boxes alone.

A linear classifier first learns what each class's patches look like, as whatever its boxes have in
common. Its rough masks then teach the class-blind head.
Shapes: G labelled boxes, P patches, C classes.
"""

import random
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from detector.modeling.backbones.encoders import Encoder
from detector.modeling.common import boxes as B
from detector.modeling.common.batch import CROWD
from detector.modeling.common.patches import parts
from detector.modeling.sight.ownership import Ownership, Reach
from detector.training.descent import descend
from detector.training.examples import Example

PATCHES, BOXES, BATCH = 200, 12, 4  # of each image; and images in a step
RING = 1.5  # patches this far out, where 1 is the edge, are taught as not the object's
Scene = tuple[Tensor, Tensor, Tensor]  # features, boxes, labels


def fit_ownership(
    ownership: Ownership, examples: Sequence[Example], encoder: Encoder, steps: int
) -> None:
    device = ownership.embed.weight.device
    usable = [e for e in examples if len(e.labels) and CROWD not in e.labels]
    samples = (e.sample(encoder) for e in random.Random(0).sample(usable, min(steps, len(usable))))
    scenes = [(s.inputs.to(device), s.boxes.to(device), s.labels.to(device)) for s in samples]
    if not scenes:
        return
    classifier = _patch_classifier(scenes, min(steps, 300))
    masks = [_rough_masks(classifier, *scene) for scene in scenes]

    def one_image(index: int) -> Tensor:
        (features, boxes, _), (wanted, weights) = scenes[index], masks[index]
        rows = torch.randperm(len(boxes))[:BOXES]
        noise = 0.04 * torch.randn(len(rows), 4).to(device) * B.twice(B.sides(boxes[rows]))
        logits = ownership.logits(features, boxes[rows] + noise)[0]
        errors = F.binary_cross_entropy_with_logits(
            logits, wanted[rows], weights[rows], reduction="none"
        )
        return (errors.sum(1) / weights[rows].sum(1).clamp(min=1)).mean()

    def loss() -> Tensor:
        return torch.stack(
            [one_image(i) for i in torch.randint(len(scenes), (BATCH,)).tolist()]
        ).mean()

    descend(ownership.parameters(), loss, steps)


def _tokens(features: Tensor) -> Tensor:
    tokens = parts(features)[..., 0, :].flatten(0, 1).float()
    return F.pad(F.layer_norm(tokens, tokens.shape[1:]), (0, 1), value=1)


def _prior(features: Tensor, boxes: Tensor, labels: Tensor, classes: int) -> Tensor:
    """(P, 1 + C): what a patch may be, by the boxes that it lies in. Column 0 is background."""
    central = Reach(features, boxes).centrality()
    by_class = central.new_zeros(classes, central.shape[1]).scatter_reduce(
        0, labels[:, None].expand_as(central), central, "amax"
    )
    return torch.cat([(1 - central.amax(0, keepdim=True)) ** 4 / 2 + 1e-3, by_class]).T


def _patch_classifier(scenes: Sequence[Scene], steps: int) -> Tensor:
    classes, rows = 1 + max(int(labels.max()) for *_, labels in scenes), []
    generator = torch.Generator().manual_seed(0)
    for scene in scenes:
        prior = _prior(*scene, classes)
        kept = torch.randperm(len(prior), generator=generator)[:PATCHES]
        rows.append((_tokens(scene[0])[kept].to(scene[0].dtype), prior[kept]))
    tokens, priors = map(torch.cat, zip(*rows))
    weights = priors.new_zeros(1 + classes, tokens.shape[1])

    def loss() -> Tensor:
        drawn = torch.randint(len(tokens), (2048,))
        believed = F.linear(tokens[drawn], weights).float().softmax(1)
        return -((believed * priors[drawn]).sum(1) + 1e-6).log().mean()

    descend([weights], loss, steps, rate=6e-3)
    return weights


def _rough_masks(
    classifier: Tensor, features: Tensor, boxes: Tensor, labels: Tensor
) -> tuple[Tensor, Tensor]:
    """Targets and their weights (G, P). Where two boxes of one class meet, nothing is known."""
    belief = F.linear(_tokens(features), classifier).softmax(1)
    belief = F.normalize(belief * _prior(features, boxes, labels, len(classifier) - 1), p=1)
    reach = Reach(features, boxes)
    inside = reach.within()
    wanted = belief[:, labels + 1].T * inside
    contested = ((labels[:, None] == labels).float() @ inside > 1) & (wanted > 0.3)
    return wanted, reach.within(RING) * ~contested
