"""After training: IPOW's background concepts (Eq. 21), from the finished model's RoI features."""

import random
from collections.abc import Sequence

import torch
from torch import Tensor

from detector.modeling.backbones.encoders import Encoder
from detector.modeling.common import boxes as B
from detector.modeling.common.batch import Batch
from detector.modeling.common.model import OpenWorldModel
from detector.modeling.methods import concept_model
from detector.modeling.quick.model import Quick
from detector.training.examples import Example
from owod_common.hardware import mixed_precision
from owod_common.processes import spread

IMAGES, ROIS = 128, 64  # of each image
BACKGROUND_IOU = 0.3


def fit_background(
    model: OpenWorldModel, examples: Sequence[Example], encoder: Encoder, device: torch.device
) -> None:
    if not (space := concept_model(model.eval()).background):
        return
    method = model.method if isinstance(model, Quick) else model  # its RoIs are all that counts

    @torch.no_grad()
    def background_rois(example: Example) -> Tensor:
        batch = Batch.of([example.sample(encoder)], device)
        with mixed_precision(device):
            found = method.propose(batch)
        assert found.evidence.z is not None
        objects = torch.cat([batch.boxes[0], batch.mined[0, :, :4]])
        z = found.evidence.z[B.iou(*B.cross(found.rois, objects)).amax(1) < BACKGROUND_IOU]
        return z[:: 1 + len(z) // ROIS].float().cpu()

    chosen = random.Random(0).sample(examples, min(IMAGES, len(examples)))
    space.fit(torch.cat(spread(background_rois, chosen, "background concepts")))
