"""Stage two: an open-world detector on a pinned vocabulary, which explains its boxes."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from detector.inference.api import Box, Detector, Result
    from detector.inference.explanation import Explanation

__all__ = ["Box", "Detector", "Explanation", "Result"]


def __getattr__(name: str) -> Any:
    """PyTorch takes seconds to import, and `--help` should not wait for it."""
    if name not in __all__:
        raise AttributeError(f"module 'detector' has no attribute {name!r}")
    from detector.inference import api

    return getattr(api, name)
