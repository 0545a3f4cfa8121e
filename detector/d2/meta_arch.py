"""The methods as Detectron2's meta-architectures: lists of dicts in, losses or instances out."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from detectron2.config import CfgNode, configurable
from detectron2.modeling import META_ARCH_REGISTRY
from detectron2.structures import Boxes, Instances
from torch import Tensor, nn

from concepts.vocabulary import Pinned, load_vocabulary
from detector.d2 import inputs
from detector.d2.fitting import Fitting
from detector.evaluation.protocols import PROTOCOLS, Protocol
from detector.inference.scanner import Scanner
from detector.inference.selection import UNKNOWN_LABEL
from detector.modeling.backbones.encoders import Encoder
from detector.modeling.backbones.resnet import ResNetFPN, load_imagenet
from detector.modeling.common.batch import Batch
from detector.modeling.common.layers import in_fp32
from detector.modeling.methods import build_model, find, inherit
from detector.runs.folder import WEIGHTS, Run, open_run
from detector.runs.weights import load_tensors, restore
from detector.settings.config import load_config, with_overrides
from detector.training.shipped import start_from_shipped
from owod_common import processes
from owod_common.errors import UserError
from owod_common.hardware import mixed_precision


class OpenWorldDetector(nn.Module):
    method: ClassVar[str]

    @configurable
    def __init__(
        self,
        *,
        vocabulary: str | Path | None = None,
        run: str | Path | None = None,
        recipe: str = "paper",
        overrides: Sequence[str] = (),
        train_sets: str | Sequence[str] = (),
        protocol: str = "default",
        seed: int = 0,
    ) -> None:
        """A new model on `vocabulary`, or that of `run`, which then also gives the recipe. With
        both, the next task starts from the run. `overrides` are `key=value` settings."""
        super().__init__()
        self.start = start = open_run(Path(run)) if run else None
        self.pinned, self.protocol = _pinned(vocabulary, start), protocol_named(protocol)
        self.classes = self.pinned.vocabulary.classes
        config = start.settings.config if start else load_config(self.method, recipe, seed)
        self.config = with_overrides(config, overrides)
        if self.config.method != self.method:
            raise UserError(f"the settings are for {self.config.method}, not for {self.method}")
        names = (train_sets,) if isinstance(train_sets, str) else tuple(train_sets)
        fitted = len(start.trained_classes) if start else 0
        self.fitting = Fitting(names, self.pinned.vocabulary, fitted, self.config)
        self._as_taught = (
            start.trained if start and start.pinned.vocabulary.classes == self.classes else None
        )
        self.model = build_model(
            self.config, self.pinned, self.encoder.token_width, self._as_taught
        )
        self._load_weights()

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        if "OWOD" not in cfg.MODEL:
            raise UserError("call detector.d2.add_owod_config(cfg) before the model is built")
        if cfg.INPUT.FORMAT != "RGB":
            raise UserError(f"{cls.__name__} needs INPUT.FORMAT 'RGB', not {cfg.INPUT.FORMAT!r}")
        own = {key.lower(): value for key, value in cfg.MODEL.OWOD.items()}
        return own | {"train_sets": cfg.DATASETS.TRAIN, "seed": max(cfg.SEED, 0)}

    def _load_weights(self) -> None:
        if not self.start:
            if resnet := find(self.model, ResNetFPN):
                load_imagenet(resnet.fpn.bottom_up, self.config.backbone.weights)
            start_from_shipped(self.model, self.config, self.encoder)
            return
        self.start.check_backbone(self.encoder.weights_hash)
        path = self.start.path / WEIGHTS
        if self.classes == self.start.pinned.vocabulary.classes:
            restore(self.model, load_tensors(path), path)
        else:
            inherit(self.model, load_tensors(path))

    @property
    def device(self) -> torch.device:
        return self.fitting.device

    @property
    def encoder(self) -> Encoder:
        return inputs.shared_encoder(self.config.backbone, self.device)

    @in_fp32  # the model chooses its own precision, whatever autocast the trainer has entered
    def forward(
        self, batched_inputs: Sequence[inputs.Record]
    ) -> dict[str, Tensor] | list[dict[str, Instances]]:
        if self.training:
            return self._losses(batched_inputs)
        self.fitting.refresh(self.model, self.encoder)  # for weights loaded after eval()
        return [{"instances": self._instances(record)} for record in batched_inputs]

    def _losses(self, records: Sequence[inputs.Record]) -> dict[str, Tensor]:
        if self._as_taught:
            raise UserError(
                "a taught run predicts; to train, start from the run that it was taught from"
            )
        self.fitting.before_step(self.model, self.encoder)
        samples = [inputs.labelled(record, self.encoder, self.classes) for record in records]
        samples = [self.fitting.with_mined(self.model, self.encoder, sample) for sample in samples]
        with mixed_precision(self.device):
            losses = self.model(Batch.of(samples, self.device))
        self.fitting.watch(self.model, samples, losses)
        return {f"loss_{name}": value for name, value in losses.items()}

    @torch.no_grad()
    def _instances(self, record: inputs.Record) -> Instances:
        picture, size = inputs.picture_of(record), inputs.output_size(record)
        scanner = Scanner(self.config, self.model, self.encoder, self.device, cached=False)
        rules, candidates = self.protocol, scanner.look(picture).candidates
        found = scanner.select(candidates, rules.known_cut, rules.cap)
        stretch = found.boxes.new_tensor(size * 2) / found.boxes.new_tensor(picture.size * 2)
        return Instances(
            size[::-1],
            pred_boxes=Boxes(found.boxes * stretch),
            scores=found.scores,
            pred_classes=found.labels.masked_fill(found.labels == UNKNOWN_LABEL, len(self.classes)),
        )

    def train(self, mode: bool = True) -> Self:
        if not mode:  # every process gets here, even one that is left with no test image
            self.fitting.refresh(self.model, self.encoder)
        return super().train(mode)

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        if processes.count() == 1:  # of several, only the first writes checkpoints
            self.fitting.refresh(self.model, self.encoder)
        return super().state_dict(*args, **kwargs)


def protocol_named(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise UserError(f"{name!r} is no protocol; use one of {', '.join(PROTOCOLS)}")
    return PROTOCOLS[name]


def _pinned(vocabulary: str | Path | None, start: Run | None) -> Pinned:
    if not vocabulary:
        if not start:
            raise UserError("a model needs a `vocabulary` or a `run` (MODEL.OWOD in a yacs config)")
        return start.pinned
    pinned = load_vocabulary(vocabulary)
    own = pinned.vocabulary
    if start and start.settings.vocabulary not in (own.version, *own.lineage):
        raise UserError(f"vocabulary {own.version} does not descend from that of {start.path}")
    return pinned


@META_ARCH_REGISTRY.register()
class IPOW(OpenWorldDetector):
    method = "ipow"


@META_ARCH_REGISTRY.register()
class OrthogonalDet(OpenWorldDetector):
    method = "orthogonal"


@META_ARCH_REGISTRY.register()
class Combined(OpenWorldDetector):
    method = "combined"


BY_METHOD = {kind.method: kind for kind in (IPOW, OrthogonalDet, Combined)}
