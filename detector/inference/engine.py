"""A trained run, loaded: images in, boxes and their evidence out, as tensors."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from detector.inference.selection import Selected, Suppression, select
from detector.modeling.backbones.encoders import make_encoder
from detector.modeling.common import boxes as B
from detector.modeling.common.batch import Batch, Candidates, Sample
from detector.modeling.common.layers import freeze
from detector.modeling.methods import build_model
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

    @torch.no_grad()
    def candidates(self, sample: Sample) -> Candidates:
        with mixed_precision(self.device):
            return self.model.detect(Batch.of([sample], self.device))

    def detect(
        self, sample: Sample, size: tuple[int, int], known_cut: float = 0.05, cap: int | None = 100
    ) -> Selected:
        """The detections, in the pixels of an original of `size` (width, height)."""
        return detections(self.candidates(sample), self.config, sample.size, size, known_cut, cap)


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
    own, original = (
        torch.tensor(s, dtype=torch.float32).to(found.boxes.device) for s in (seen_at, size)
    )
    return replace(found, boxes=(found.boxes / B.twice(own)).clamp(0, 1) * B.twice(original))
