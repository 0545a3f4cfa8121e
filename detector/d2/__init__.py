"""What a Detectron2 user plugs in. Importing this registers the meta-architectures."""

from detectron2.utils.file_io import PathManager

from detector.d2.config import add_owod_config, lazy_config
from detector.d2.datasets import register_benchmark
from detector.d2.evaluator import OpenWorldEvaluator
from detector.d2.meta_arch import IPOW, Combined, OrthogonalDet
from detector.d2.run_folders import load_model, save_run
from detector.d2.solver import recipe_optimizer

__all__ = [
    "IPOW",
    "Combined",
    "OpenWorldEvaluator",
    "OrthogonalDet",
    "add_owod_config",
    "lazy_config",
    "load_model",
    "recipe_optimizer",
    "register_benchmark",
    "save_run",
]

PathManager.set_logging(False)  # iopath 0.1.9's telemetry prints a traceback on the first read
