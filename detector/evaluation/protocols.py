"""The published evaluators disagree, so every figure names the rules that it was scored by."""

from dataclasses import dataclass
from typing import Literal

ProtocolName = Literal["default", "11-point", "score-cut", "coco"]


@dataclass(frozen=True)
class Protocol:
    name: str
    known_cut: float = 0.05
    unknown_cut: float = float("-inf")
    cap: int | None = 100  # known boxes per image, and as many unknown ones
    eleven_point: bool = False
    coco: bool = False  # the known classes' APs are pycocotools', over IoU 0.5 to 0.95


PROTOCOLS = {
    "default": Protocol("default"),
    "11-point": Protocol("11-point", eleven_point=True),  # PROB and OW-DETR
    "score-cut": Protocol("score-cut", 0.15, 0.15, cap=None),  # OrthogonalDet
    "coco": Protocol("coco", coco=True),
}
