"""A recipe's optimiser, for a trainer that only calls `step`."""

from typing import Any

import torch
from msgspec import structs

from detector.d2.meta_arch import OpenWorldDetector
from detector.training.loop import make_optimizer


def recipe_optimizer(model: OpenWorldDetector, lr: float | None = None) -> torch.optim.Optimizer:
    """With the recipe's weight decay and gradient clipping."""
    schedule = model.config.train
    if lr is not None:
        schedule = structs.replace(schedule, rate=lr)
    optimizer = make_optimizer(model, schedule)

    def clip(stepping: torch.optim.Optimizer, *_: Any) -> None:
        # A GradScaler leaves it to a fused optimiser to undo the scale.
        scale = getattr(stepping, "grad_scale", None)
        limit = schedule.clip * (1 if scale is None else float(scale))
        torch.nn.utils.clip_grad_norm_(model.parameters(), limit, foreach=True)

    if schedule.clip:
        optimizer.register_step_pre_hook(clip)
    return optimizer


def lazy_optimizer(params: Any, lr: float | None = None) -> torch.optim.Optimizer:
    """Detectron2's training script puts the model in `optimizer.params.model`."""
    return recipe_optimizer(params["model"], lr)
