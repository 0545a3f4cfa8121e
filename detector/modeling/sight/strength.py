"""From a map's strength to the probability that the part is visible; see docs/explanations.md."""

import math
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

SHARPNESS, OFFSET = 1.95, 0.25  # of a logistic curve over the strength's logit


def calibrated[A: ("Tensor", np.ndarray)](strength: A) -> A:
    strength = strength.clip(1e-4, 1 - 1e-4)
    odds = math.exp(OFFSET) * (strength / (1 - strength)) ** SHARPNESS
    return odds / (1 + odds)
