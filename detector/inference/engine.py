"""A trained run, loaded: images in, boxes and their evidence out, as tensors."""

from collections.abc import Sequence

import torch

from detector.inference.places import ConceptMap
from detector.inference.scanner import Scanner, Scene
from detector.inference.selection import Selected
from detector.modeling.backbones.encoders import make_encoder
from detector.modeling.common.layers import freeze
from detector.modeling.methods import find
from detector.modeling.sight.model import Sight
from detector.runs.folder import Run
from detector.runs.weights import trained_model
from detector.settings.config import with_overrides
from owod_common.hardware import fast_dtype, keep_freed_memory, mixed_precision, pick_device


class Engine(Scanner):
    def __init__(
        self, run: Run, device: str = "auto", overrides: Sequence[str] = (), *, cached: bool = False
    ) -> None:
        """`cached` keeps frozen features on disk, for images that will be seen again."""
        keep_freed_memory()
        self.run, where = run, pick_device(device)
        config = with_overrides(run.settings.config, overrides)
        encoder = make_encoder(config.backbone, where, cached=cached, regions=config.clusters)
        run.check_backbone(encoder.weights_hash)
        model = trained_model(run, config, encoder.token_width)
        freeze(model.to(where), fast_dtype(where))
        super().__init__(config, model, encoder, where, cached=cached)
        self.sight = find(model, Sight)

    @torch.no_grad()
    def where(self, scene: Scene, found: Selected) -> list[ConceptMap]:
        """For each box, the maps of the concepts that the model can see."""
        placed: dict[int, ConceptMap] = {}
        assert found.evidence.view is not None
        for number in found.evidence.view.unique().tolist():
            glimpse, rows = scene.glimpses[number], (found.evidence.view == number).nonzero()[:, 0]
            maps = found.boxes.new_zeros(len(rows), 0, 1, 1)
            if self.sight and glimpse.maps is not None:
                features, boxes = glimpse.sample.inputs, glimpse.inward(found.boxes[rows])
                with mixed_precision(self.device):
                    maps = self.sight.where(features.to(self.device), boxes, glimpse.maps)
            placed.update(
                zip(rows.tolist(), ConceptMap.each(maps, found.boxes[rows], glimpse.frame))
            )
        return [placed[row] for row in range(len(found.boxes))]
