"""The class-blind heads that ship with the package: they are part of the starter."""

import torch
from torch import nn

from detector.modeling.backbones.encoders import Encoder
from detector.modeling.common.layers import freeze
from detector.modeling.methods import find
from detector.modeling.quick.ipow import RegionIPOW
from detector.runs.folder import STARTER, WEIGHTS, Run, open_run
from detector.runs.weights import load_tensors, trained_model
from detector.settings.config import Config
from owod_common.hardware import fast_dtype

CLASS_BLIND = (
    *("method.backbone.", "method.proposals.", "method.any_object.", "method.reduce."),
    *("method.hidden.", "method.to_z.", "method.regressor.", "method.objectness.", "edges."),
)


def usable_starter(config: Config, encoder: Encoder) -> Run | None:
    """None where the run may not use it, or has another backbone."""
    if config.strict or not config.objects.shipped:
        return None
    starter = open_run(STARTER)
    return starter if starter.settings.backbone == encoder.weights_hash else None


@torch.no_grad()
def start_from_shipped(model: nn.Module, config: Config, encoder: Encoder) -> None:
    """A method takes the parts that it has, in the sizes that they ship in."""
    if starter := usable_starter(config, encoder):
        own = model.state_dict()
        for name, value in load_tensors(starter.path / WEIGHTS).items():
            if name.startswith(CLASS_BLIND) and name in own and own[name].shape == value.shape:
                own[name].copy_(value)


def shipped_heads(config: Config, encoder: Encoder, device: torch.device) -> RegionIPOW | None:
    """As they ship, ready to look at images."""
    if not (starter := usable_starter(config, encoder)):
        return None
    model = trained_model(starter, starter.settings.config, encoder.token_width)
    freeze(model.to(device), fast_dtype(device))
    return find(model, RegionIPOW)
