"""From Detectron2's dict for one image to our sample."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from detector.modeling.backbones.encoders import Encoder, PixelEncoder, make_encoder
from detector.modeling.common.batch import Sample
from detector.settings.config import Backbone
from owod_common.errors import UserError, listing
from owod_common.hardware import fast_dtype

Record = dict[str, Any]


def shared_encoder(settings: Backbone, device: torch.device) -> Encoder:
    """It lives outside the module, so that neither a checkpoint nor a copy holds a frozen
    backbone."""
    return _encoder(settings, device, fast_dtype(device))


@lru_cache(maxsize=4)
def _encoder(settings: Backbone, device: torch.device, _: torch.dtype) -> Encoder:
    return make_encoder(settings, device, cached=True)


def pixels_of(record: Record) -> Tensor:
    """(height, width, 3) uint8."""
    image = record["image"]
    if image.dim() != 3 or len(image) != 3:
        raise UserError(
            f"'image' must be RGB of shape (3, height, width), not {tuple(image.shape)}"
        )
    if image.dtype != torch.uint8:
        image = image.detach().float().round().clamp(0, 255).byte()
    return image.permute(1, 2, 0)


def output_size(record: Record) -> tuple[int, int]:
    height, width = record["image"].shape[1:]
    return int(record.get("width", width)), int(record.get("height", height))


def picture_of(record: Record) -> Image.Image:
    return Image.fromarray(pixels_of(record).cpu().numpy())


def labelled(record: Record, encoder: Encoder, classes: Sequence[str]) -> Sample:
    if "instances" not in record:
        raise UserError("training needs 'instances' with each image; to predict, call eval()")
    boxes, labels = _labels(record["instances"], classes)
    pixels = pixels_of(record)
    height, width = pixels.shape[:2]
    # The mapper has drawn a training size, which a ResNet can take as it is.
    as_given = isinstance(encoder, PixelEncoder)
    sample = Sample(pixels, (width, height)) if as_given else encoder.encode(picture_of(record))
    limits = torch.tensor([width, height] * 2)
    boxes = (boxes / limits).clamp(0, 1) * torch.tensor(sample.size * 2)
    kept = (boxes[:, 2:] > boxes[:, :2]).all(1)
    return replace(
        sample, boxes=boxes[kept], labels=labels[kept], seed=int(torch.randint(2**62, ()))
    )


def _labels(instances: Any, classes: Sequence[str]) -> tuple[Tensor, Tensor]:
    if not instances.get_fields():
        return torch.zeros(0, 4), torch.zeros(0, dtype=torch.int64)
    boxes, labels = instances.gt_boxes.tensor.cpu(), instances.gt_classes.long().cpu()
    if odd := sorted(set(labels.tolist()) - set(range(len(classes)))):
        raise UserError(
            f"gt_classes has {listing(odd)}, but the known classes are 0 to {len(classes) - 1} "
            f"({listing(classes)}); leave unknown objects unlabelled in training"
        )
    if not boxes.isfinite().all():
        raise UserError("gt_boxes has a coordinate that is not a finite number")
    return boxes, labels
