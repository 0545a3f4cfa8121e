"""Making a model, and growing one to a later task's vocabulary."""

import torch
from torch import Tensor

from concepts.vocabulary import Pinned
from detector.modeling.common.model import OpenWorldModel
from detector.modeling.ipow.model import IPOW
from detector.modeling.orthogonal.model import OrthogonalDet
from detector.settings.config import Config
from owod_common.errors import UserError


def build_model(config: Config, pinned: Pinned, token_width: int) -> OpenWorldModel:
    """Seeded, and without pretrained weights. `token_width` is the frozen backbone's, if any."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(config.seed)
        return (IPOW if config.method == "ipow" else OrthogonalDet)(config, pinned, token_width)


@torch.no_grad()
def inherit(model: OpenWorldModel, weights: dict[str, Tensor]) -> None:
    """Take a previous task's weights. Classes, concepts and tasks are only ever appended, so each
    old tensor is the leading corner of the new one."""
    own = model.state_dict()
    for name, old in weights.items():
        new = own.get(name)
        if (
            new is None
            or new.dim() != old.dim()
            or any(a < b for a, b in zip(new.shape, old.shape))
        ):
            raise UserError(
                f"the previous run's {name} does not fit these settings; use that run's"
            )
        new[tuple(slice(length) for length in old.shape)] = old
