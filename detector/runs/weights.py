"""Tensors on disk, as safetensors, written whole or not at all."""

import os
from pathlib import Path

import safetensors
import safetensors.torch
from torch import Tensor, nn

from detector.modeling.common.model import OpenWorldModel
from detector.modeling.methods import build_model, migrated
from detector.runs.folder import WEIGHTS, Run
from detector.settings.config import Config
from owod_common.errors import UserError
from owod_common.files import staged


def save_tensors(path: Path, tensors: dict[str, Tensor]) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with staged(path) as draft:
        try:
            safetensors.torch.save_file(plain, draft)
        except safetensors.SafetensorError as error:
            raise OSError(str(error)) from None
        draft.chmod(path.parent.stat().st_mode & 0o666)
        with draft.open("rb") as file:
            os.fsync(file.fileno())


def load_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return safetensors.torch.load_file(path)
    except safetensors.SafetensorError as error:
        raise UserError(f"{path} is truncated or damaged ({error}); copy it again") from None


def restore(model: nn.Module, tensors: dict[str, Tensor], origin: Path) -> None:
    try:
        model.load_state_dict(migrated(tensors, model))
    except RuntimeError as error:
        raise UserError(f"{origin} does not fit the run's settings: {str(error)[:300]}") from None


def trained_model(run: Run, config: Config, token_width: int) -> OpenWorldModel:
    model = build_model(config, run.pinned, token_width, run.trained)
    restore(model, load_tensors(run.path / WEIGHTS), run.path / WEIGHTS)
    return model
