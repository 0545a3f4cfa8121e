"""Stage two: an open-world detector on a pinned vocabulary, which explains its boxes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from detector.inference.api import Detector
    from detector.inference.explanation import Explanation
    from detector.inference.result import Box, Result

__all__ = ["Box", "Detector", "Explanation", "Result"]
_MODULES = {"Box": "result", "Detector": "api", "Explanation": "explanation", "Result": "result"}


def __getattr__(name: str) -> Any:
    """PyTorch takes seconds to import, and `--help` should not wait for it."""
    if name not in __all__:
        raise AttributeError(f"module 'detector' has no attribute {name!r}")
    return getattr(import_module(f"detector.inference.{_MODULES[name]}"), name)
