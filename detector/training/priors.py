"""What is loaded or fitted before training, not learned. Every process gets the same values."""

import random
from collections.abc import Sequence

import numpy as np
import torch

from detector.data.encoders import Encoder
from detector.modeling.base import OpenWorldModel
from detector.modeling.familiarity import Familiarity, appearance
from detector.modeling.ipow import IPOW
from detector.modeling.resnet import ResNetFPN, load_imagenet
from detector.training.examples import Example
from detector.training.mining import fit_judge

PRIOR_BOXES, FAMILIAR_IMAGES = 20_000, 300


def initialise(
    model: OpenWorldModel,
    examples: Sequence[Example],
    encoder: Encoder,
    device: torch.device,
    new_classes: range,
) -> None:
    seed = model.config.seed
    if new_classes.start == 0 and isinstance(model.backbone, ResNetFPN):
        load_imagenet(model.backbone.fpn.bottom_up, model.config.backbone.weights)
    if model.familiarity:
        for label in new_classes:
            fit_familiarity(model.familiarity, label, examples, encoder, seed)
    if not isinstance(model, IPOW):
        return
    boxes = np.concatenate([example.boxes[example.labels >= 0] for example in examples])
    model.prior.fit(torch.from_numpy(boxes[:: 1 + len(boxes) // PRIOR_BOXES]), seed)
    if model.judge:
        fit_judge(model.judge, examples, encoder, device, seed)


def fit_familiarity(
    familiarity: Familiarity, label: int, examples: Sequence[Example], encoder: Encoder, seed: int
) -> None:
    showing = list(
        {example.path: example for example in examples if label in example.labels}.values()
    )
    looks = []
    for example in random.Random(seed).sample(showing, min(FAMILIAR_IMAGES, len(showing))):
        sample = example.sample(encoder)
        looks.append(appearance(sample.inputs, sample.boxes[sample.labels == label]))
    if looks:
        images = torch.repeat_interleave(torch.tensor([len(own) for own in looks]))
        familiarity.fit(label, torch.cat(looks), images)
