"""A trained run, loaded: images in, boxes and their evidence out, as tensors."""

from collections.abc import Sequence

from detector.inference.scanner import Scanner
from detector.modeling.backbones.encoders import make_encoder
from detector.modeling.common.layers import freeze
from detector.modeling.methods import find
from detector.modeling.sight.model import UNCHECKED, Sight
from detector.modeling.sight.pretrained import load_pretrained
from detector.runs.folder import Run
from detector.runs.weights import trained_model
from detector.settings.config import with_overrides
from owod_common.hardware import fast_dtype, keep_freed_memory, pick_device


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
        shipped = None if config.strict else load_pretrained(encoder.weights_hash)
        self.sight, self.namer = find(model, Sight), shipped.namer.to(where) if shipped else None

    @property
    def sees(self) -> list[int]:
        """The columns of the concepts that it can see."""
        sources = self.sight.rows.source.tolist() if self.sight else []
        return [column for column, source in enumerate(sources) if source != UNCHECKED]
