"""The `paper` recipe's backbone: Detectron2's ResNet-50 and FPN, with ImageNet weights."""

import re
from pathlib import Path

import safetensors.torch
from detectron2.layers import Conv2d
from detectron2.modeling.backbone.fpn import FPN, LastLevelMaxPool
from detectron2.modeling.backbone.resnet import BasicStem, ResNet
from torch import Tensor, nn
from torch.nn import functional as F

from detector.modeling.common.batch import Batch
from detector.modeling.common.layers import FoldedConv, normalised
from detector.modeling.common.pooling import Pyramid
from owod_common import hub
from owod_common.errors import UserError, listing

STAGES = ["res2", "res3", "res4", "res5"]


class ResNetFPN(nn.Module):
    channels = 256

    def __init__(self) -> None:
        super().__init__()
        stages = ResNet.make_default_stages(50, norm="FrozenBN", stride_in_1x1=False)
        resnet = ResNet(BasicStem(norm="FrozenBN"), stages, out_features=STAGES, freeze_at=2)
        for module in list(resnet.modules()):
            for name, child in module.named_children():
                if isinstance(child, Conv2d):
                    setattr(module, name, FoldedConv(child))
        self.fpn = FPN(resnet, STAGES, self.channels, top_block=LastLevelMaxPool())

    def forward(self, batch: Batch) -> Pyramid:
        pixels = normalised(batch.inputs)
        for image, (width, height) in zip(pixels, batch.pixel_sizes):
            image[height:], image[:, width:] = 0, 0
        pixels = F.pad(pixels, (0, 0, 0, -pixels.shape[2] % 32, 0, -pixels.shape[1] % 32))
        levels = self.fpn(pixels.permute(0, 3, 1, 2)).values()
        return Pyramid([level.permute(0, 2, 3, 1) for level in levels], [4, 8, 16, 32, 64])


def imagenet_weights(name: str) -> dict[str, Tensor]:
    """A torchvision or timm ResNet-50, from a file or the hub, under Detectron2's names."""
    path = Path(name) if Path(name).is_file() else hub.model_folder(name) / "model.safetensors"
    try:
        weights = safetensors.torch.load_file(path)
    except (safetensors.SafetensorError, OSError) as error:
        raise UserError(f"{path} must be a safetensors file of a ResNet-50 ({error})") from None
    renamed = {}
    for key, value in weights.items():
        key = re.sub(r"^layer(\d)", lambda found: f"res{int(found[1]) + 1}", key)
        key = re.sub(r"bn(\d)", r"conv\1.norm", key)
        key = key.replace("downsample.0", "shortcut").replace("downsample.1", "shortcut.norm")
        if not key.startswith("fc.") and not key.endswith("num_batches_tracked"):
            renamed[key if key.startswith("res") else f"stem.{key}"] = value
    return renamed


def load_imagenet(resnet: nn.Module, name: str) -> None:
    weights, own = imagenet_weights(name), resnet.state_dict()
    if wrong := [k for k, v in own.items() if k not in weights or weights[k].shape != v.shape]:
        raise UserError(
            f"{name} is not a torchvision ResNet-50: it has no fitting {listing(wrong)}"
        )
    resnet.load_state_dict({key: weights[key] for key in own})
