"""Detectron2's two kinds of config."""

from pathlib import Path
from typing import Any

from detectron2.config import CfgNode, LazyConfig

from detector.d2.meta_arch import BY_METHOD
from owod_common.errors import UserError

CONFIGS = Path(__file__).parent / "configs"


def add_owod_config(cfg: CfgNode) -> None:
    """Add MODEL.OWOD, which holds the constructor's arguments, and ask for RGB."""
    cfg.MODEL.OWOD = CfgNode(
        {"VOCABULARY": "", "RUN": "", "RECIPE": "paper", "OVERRIDES": [], "PROTOCOL": "default"}
    )
    cfg.INPUT.FORMAT = "RGB"


def lazy_config(method: str) -> Any:
    """A method's shipped LazyConfig."""
    if method not in BY_METHOD:
        raise UserError(f"{method!r} is no method; use one of {', '.join(BY_METHOD)}")
    return LazyConfig.load(str(CONFIGS / f"{method}.py"))
