"""The `quick` detector as one ONNX graph, from pixels to scored boxes and concept activations."""

import json
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn

from detector.modeling.backbones.dinov2 import Dinov2
from detector.modeling.backbones.encoders import FrozenEncoder
from detector.modeling.common.batch import Batch
from detector.modeling.common.patches import PATCH
from detector.modeling.methods import find
from detector.modeling.quick.calibration import Calibration
from detector.modeling.sight.model import Sight
from detector.runs.folder import Run
from detector.runs.weights import trained_model
from owod_common.errors import UserError
from owod_common.files import staged
from owod_common.hardware import pick_device


class Graph(nn.Module):
    """The same modules as in PyTorch, in fp32."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        config = run.settings.config
        quick = config.backbone.kind == "dinov2" and not config.second_opinion
        if not quick or config.concepts.background_fit != "training":
            raise UserError(
                "only runs of the quick recipe, with background_fit=training, can be exported"
            )
        device = pick_device("cpu")
        encoder = FrozenEncoder(config.backbone, device, cached=False)
        run.check_backbone(encoder.weights_hash)
        self.backbone = Dinov2(encoder.folder, device, torch.float32)
        self.model = trained_model(run, config, encoder.token_width)
        self.requires_grad_(False).eval()

    def forward(self, pixels: Tensor, regions: Tensor) -> dict[str, Tensor]:
        features = self.backbone(pixels)
        size = torch.stack([torch.as_tensor(pixels.shape[axis]) for axis in (1, 0)]).float()
        none = torch.zeros(0)
        found = self.model.detect(
            Batch(features[None], size[None, None], regions[None], none, none, none)
        )
        scored = {
            name: getattr(found, name) for name in ("boxes", "unknown_boxes", "known", "unknown")
        }
        return (
            scored
            | replace(found.evidence, z=None, looks=None, around=None).present()
            | {"features": features}
        )


def export(run: Run, path: Path) -> None:
    try:
        import onnx
    except ImportError:
        raise UserError("exporting needs the extra: pip install '.[onnx]'") from None
    graph, vocabulary, config = Graph(run), run.pinned.vocabulary, run.settings.config
    pixels = torch.randint(255, (24 * PATCH, 32 * PATCH, 3), dtype=torch.uint8)
    example = (pixels, torch.tensor([[0.0, 0, 56, 70], [28, 14, 140, 98], [70, 70, 210, 280]]))
    outputs = list(graph(*example))
    axes = {name: {0: "candidates"} for name in outputs} | {"features": {0: "rows", 1: "columns"}}
    axes |= {"pixels": {0: "height", 1: "width"}, "regions": {0: "regions"}}
    sight, calibration = find(graph, Sight), find(graph, Calibration)
    metadata = {
        "classes": vocabulary.classes,
        "discriminative": [concept.text for concept in vocabulary.discriminative],
        "shared": [concept.text for concept in vocabulary.shared],
        "seen": [t if s else None for t, s in zip(sight.texts, sight.rows.source)] if sight else [],
        "vocabulary": vocabulary.version,
        "patches": config.backbone.patches,
        "thresholds": calibration.thresholds.tolist() if calibration else None,
        "nms": config.nms,
        "unknown_nms": config.unknown_nms,
    }
    with staged(path) as draft:
        torch.onnx.export(
            graph,
            example,
            draft,
            input_names=["pixels", "regions"],
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=18,
            dynamo=False,  # tracing copes with the proposals, whose number depends on the image
        )
        model = onnx.load(draft, "protobuf")
        onnx.helper.set_model_props(
            model, {key: json.dumps(value) for key, value in metadata.items()}
        )
        onnx.save(model, draft, "protobuf")
