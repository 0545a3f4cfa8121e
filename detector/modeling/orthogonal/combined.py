"""`combined`: OrthogonalDet, with IPOW's concepts read from the last stage's direction."""

from torch import Tensor

from detector.modeling.common.model import Factors
from detector.modeling.concepts.model import unknown_factors
from detector.modeling.orthogonal.model import OrthogonalDet


class Combined(OrthogonalDet):
    def unknown(self, objectness: Tensor, known: Tensor) -> Factors:
        """IPOW's Eq. 24, with the magnitude's objectness as its cue."""
        return unknown_factors([objectness], known)
