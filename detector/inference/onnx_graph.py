"""A `quick` run as one ONNX graph, traced from the code that predicts: an image in, boxes out."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import onnx
import torch
from PIL import Image
from torch import Tensor, nn

from detector.inference import reader
from detector.inference.engine import Engine
from detector.inference.readings import EVIDENCE
from detector.inference.scanner import Glimpse
from detector.inference.selection import Selected, labelled
from detector.modeling.backbones.encoders import FrozenEncoder, input_size, resized
from detector.modeling.common.batch import Batch
from detector.runs.folder import Run
from detector.settings.flags import Display
from owod_common.command import announce, note
from owod_common.errors import UserError
from owod_common.files import staged
from owod_common.hardware import only_fp32, pick_device

OPSET = 18


class Graph(nn.Module):
    """Gives every column of the readings."""

    def __init__(self, run: Run, device: str, display: Display | None = None) -> None:
        super().__init__()
        config = run.settings.config
        quick = config.backbone.kind == "dinov2" and not config.second_opinion
        if not quick or config.concepts.background_fit != "training":
            raise UserError(
                "only runs of the quick recipe, with background_fit=training, can be exported"
            )
        self.engine = Engine(run, device)
        assert isinstance(self.engine.encoder, FrozenEncoder)
        self.backbone, self.model = self.engine.encoder.network, self.engine.model
        self.thresholds = self.engine.thresholds(display)
        self.eval()

    def forward(self, image: Tensor, size: Tensor) -> dict[str, Tensor]:
        """Boxes are in the pixels of `size`, of which `image` may be a reduced copy."""
        engine, origin, none = self.engine, torch.zeros(2), torch.zeros(0)
        wanted = input_size(_size_of(image), engine.config.backbone.patches)
        features, extent = self.backbone(_Resized.apply(image, wanted)[None])[0], wanted.float()
        regions = torch.cat([origin, extent])[None, None]
        batch = Batch(features[None], extent[None, None], regions, none, none, none)
        found, glimpse = engine.scan(batch, Glimpse(torch.cat([origin, size]), features, extent))
        # Not every operator takes an empty input, so a spare box comes along.
        spare = labelled(found[torch.tensor([0])], 0)
        shown = Selected.joined([engine.shown(found, self.thresholds), spare])
        columns = reader.columns(engine, shown)
        if engine.sees:
            columns |= reader.placed(engine, glimpse, shown.boxes)
        return {name: values[:-1] for name, values in columns.items()} | {"patch": glimpse.patch}


class Exported(Graph):
    """Gives what another program can use."""

    def forward(self, image: Tensor) -> dict[str, Tensor]:  # type: ignore[override]
        columns = super().forward(image, _size_of(image).float())
        count, seen = len(self.engine.run.pinned.vocabulary.classes), self.engine.sees
        outputs = {"boxes": columns["boxes"], "scores": columns["scores"]}
        outputs["class_ids"] = columns["labels"].masked_fill(columns["labels"] < 0, count)
        if seen:
            outputs |= {"seen": columns[f"{EVIDENCE}seen"][:, seen], "places": columns["places"]}
        return outputs


def export(run: Run, path: Path, display: Display | None = None) -> None:
    with only_fp32():
        graph, vocabulary = Exported(run, "cpu", display), run.pinned.vocabulary
        if graph.engine.config.clusters:
            note("note: label-free regions cannot be exported, so it finds fewer unknown objects")
        metadata = {
            "classes": vocabulary.classes,
            "seen": [own.text for own in reader.legend(graph.engine).seen or ()],
            "vocabulary": vocabulary.version,
        }
        _write(graph, {}, metadata, path)


def compile_run(run: Run, path: Path) -> bool:
    """For `compiled`. A machine with a GPU gets no graph."""
    if pick_device().type != "cpu":
        return False
    announce("Preparing this model for a quick start (once) ...")
    with only_fp32():
        graph = Graph(run, "auto")
        size = {"size": torch.tensor([500.0, 375])}
        _write(graph, size, {"legend": reader.legend(graph.engine)}, path)
    return True


def _write(
    graph: Graph, others: dict[str, Tensor], metadata: Mapping[str, object], path: Path
) -> None:
    example = {"image": torch.zeros(90, 120, 3, dtype=torch.uint8), **others}
    torch.onnx.register_custom_op_symbolic("aten::argsort", _argsort, OPSET)
    with staged(path) as draft, warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # the tracer warns of every constant; tests check the graph
        outputs = graph(*example.values())
        axes = {name: {0: "boxes"} for name, values in outputs.items() if values.dim()}
        if "maps" in axes:
            axes["maps"] |= {2: "rows", 3: "columns"}
        torch.onnx.export(
            graph,
            tuple(example.values()),
            draft,
            input_names=list(example),
            output_names=list(outputs),
            dynamic_axes=axes | {"image": {0: "height", 1: "width"}},
            opset_version=OPSET,
            dynamo=False,  # tracing copes with the proposals, whose number depends on the image
        )
        model = onnx.load(draft, "protobuf")
        onnx.helper.set_model_props(
            model, {key: msgspec.json.encode(value).decode() for key, value in metadata.items()}
        )
        onnx.save(model, draft, "protobuf")


def _size_of(image: Tensor) -> Tensor:
    return torch.stack([torch.as_tensor(image.shape[axis]) for axis in (1, 0)])


class _Resized(torch.autograd.Function):
    """Pillow's bicubic resize, which is what ONNX's does with these settings."""

    @staticmethod
    def forward(_: Any, image: Tensor, size: Tensor) -> Tensor:
        return resized(Image.fromarray(image.numpy()), tuple(size.tolist()))

    @staticmethod
    def symbolic(graph: Any, image: Any, size: Any) -> Any:
        def constant(*values: int) -> Any:
            return graph.op("Constant", value_t=torch.tensor(values))

        planes = graph.op("Unsqueeze", graph.op("Transpose", image, perm_i=[2, 0, 1]), constant(0))
        shape = graph.op(
            "Concat", constant(1, 3), graph.op("Gather", size, constant(1, 0)), axis_i=0
        )
        unused = graph.op("prim::Constant").setType(torch._C.OptionalType.ofTensor())
        settings = {"antialias_i": 1, "cubic_coeff_a_f": -0.5, "exclude_outside_i": 1}
        planes = graph.op("Resize", planes, unused, unused, shape, mode_s="cubic", **settings)
        return graph.op("Transpose", graph.op("Squeeze", planes, constant(0)), perm_i=[1, 2, 0])


def _argsort(graph: Any, values: Any, *options: Any) -> Any:
    """The exporter's own refuses `stable`, though ONNX's TopK always is."""
    axis, descending = (int(own.node().t("value")) for own in options[-2:])
    length = graph.op("Shape", values, start_i=axis, end_i=axis + 1)
    return graph.op("TopK", values, length, axis_i=axis, largest_i=descending, outputs=2)[1]
