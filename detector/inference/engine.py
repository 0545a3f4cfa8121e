"""A trained run, loaded: images in, boxes and their evidence out, as tensors."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from detector.inference.selection import Selected, Suppression, select
from detector.modeling.backbones.encoders import make_encoder
from detector.modeling.common import boxes as B
from detector.modeling.common.batch import Batch, Candidates, Sample
from detector.modeling.common.layers import freeze
from detector.modeling.common.model import product
from detector.modeling.methods import build_model, find
from detector.modeling.sight.model import Sight
from detector.runs.folder import WEIGHTS, Run
from detector.runs.weights import load_tensors, restore
from detector.settings.config import Config, with_overrides
from owod_common.hardware import fast_dtype, keep_freed_memory, mixed_precision, pick_device


class Engine:
    def __init__(
        self, run: Run, device: str = "auto", overrides: Sequence[str] = (), *, cached: bool = False
    ) -> None:
        """`cached` keeps frozen features on disk, for images that will be seen again."""
        keep_freed_memory()
        self.run, self.device = run, pick_device(device)
        self.config = with_overrides(run.settings.config, overrides)
        self.encoder = make_encoder(self.config.backbone, self.device, cached=cached)
        run.check_backbone(self.encoder.weights_hash)
        self.model = build_model(self.config, run.pinned, self.encoder.token_width)
        restore(self.model, load_tensors(run.path / WEIGHTS), run.path / WEIGHTS)
        freeze(self.model.to(self.device), fast_dtype(self.device))
        self.sight = find(self.model, Sight)

    @torch.no_grad()
    def candidates(self, sample: Sample) -> Candidates:
        with mixed_precision(self.device):
            return self.model.detect(Batch.of([sample], self.device))

    def detect(
        self, sample: Sample, size: tuple[int, int], known_cut: float = 0.05, cap: int | None = 100
    ) -> Selected:
        """The detections, in the pixels of an original of `size` (width, height)."""
        return detections(self.candidates(sample), self.config, sample.size, size, known_cut, cap)

    @torch.no_grad()
    def describe(self, sample: Sample, size: tuple[int, int], boxes: Tensor) -> Candidates:
        """Given boxes, in the pixels of an original of `size`, scored as they are."""
        # Not every layer takes an empty batch, so the whole image comes along.
        asked = torch.cat([boxes, boxes.new_tensor([[0, 0, *size]])])
        asked = B.clipped(_rescaled(asked, size, sample.size), asked.new_tensor(sample.size))
        with mixed_precision(self.device):
            evidence = self.model.describe(Batch.of([sample], self.device), asked)
        evidence = evidence[torch.arange(len(boxes))]
        known, unknown = map(product, self.model.factors(evidence, {}))
        return Candidates(boxes, boxes, known, unknown, evidence)

    @torch.no_grad()
    def where(self, sample: Sample, size: tuple[int, int], found: Selected) -> Tensor:
        """The maps (boxes, concepts, rows, columns) of the concepts that the model can see."""
        boxes, maps = _rescaled(found.boxes, size, sample.size), found.evidence.maps
        if not self.sight or maps is None or not len(boxes):
            return boxes.new_zeros(len(boxes), 0, 1, 1)
        with mixed_precision(self.device):
            return self.sight.where(sample.inputs.to(self.device), boxes, maps)


def detections(
    candidates: Candidates,
    config: Config,
    seen_at: tuple[int, int],
    size: tuple[int, int],
    known_cut: float,
    cap: int | None,
) -> Selected:
    """Selected by the run's rules, and moved from the model's input to an original of `size`."""
    rules = Suppression(config.nms, config.unknown_nms, config.voting)
    found = select(candidates, rules, known_cut, cap)
    return replace(found, boxes=_rescaled(found.boxes, seen_at, size))


def _rescaled(boxes: Tensor, old: tuple[int, int], new: tuple[int, int]) -> Tensor:
    return (boxes / boxes.new_tensor(old * 2)).clamp(0, 1) * boxes.new_tensor(new * 2)
