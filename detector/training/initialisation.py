"""What is loaded or fitted before training, not learned. Every process gets the same values."""

import random
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from concepts.vocabulary import Vocabulary
from detector.modeling.backbones.encoders import Encoder
from detector.modeling.backbones.teacher import Teacher, spoken_names
from detector.modeling.common.model import OpenWorldModel
from detector.modeling.ipow.box_prior import BoxPrior
from detector.modeling.methods import concept_model, find
from detector.modeling.quick.class_means import ClassMeans
from detector.modeling.quick.edges import Edges
from detector.modeling.quick.familiarity import appearance
from detector.modeling.quick.judge import Judge
from detector.modeling.quick.memory import Memory
from detector.modeling.quick.model import Quick
from detector.modeling.quick.scale import ObjectScale
from detector.modeling.quick.second_opinion import SecondOpinion
from detector.modeling.sight.model import Sight
from detector.settings.config import Config
from detector.training.edges import fit_edges
from detector.training.examples import Example
from detector.training.judging import fit_judge
from detector.training.remembering import remember
from detector.training.shipped import usable_starter
from detector.training.sight.findings import Findings
from detector.training.sight.fit import fit_sight
from detector.training.tiling import fit_scale

PRIOR_BOXES, FAMILIAR_IMAGES = 20_000, 600


def initialise(
    model: OpenWorldModel,
    examples: Sequence[Example],
    encoder: Encoder,
    device: torch.device,
    new_classes: range,
    config: Config,
    vocabulary: Vocabulary,
) -> Findings | None:
    """Returns what the teacher found of the vocabulary, if one was asked."""
    seed = config.seed
    if new_classes.start == 0 and config.backbone.kind == "resnet50":
        from detector.modeling.backbones.resnet import load_imagenet  # it needs Detectron2

        load_imagenet(model.get_submodule("backbone.fpn.bottom_up"), encoder.settings.weights)
    if isinstance(model, Quick):
        fit_appearance(model, examples, encoder, new_classes, seed)
    if prior := find(model, BoxPrior):
        boxes = np.concatenate([example.boxes[example.labels >= 0] for example in examples])
        prior.fit(torch.from_numpy(boxes[:: 1 + len(boxes) // PRIOR_BOXES]), seed)
    # Where the shipped heads mark the unlabelled objects, only clustered regions need a judge.
    if (judge := find(model, Judge)) and (config.clusters or not usable_starter(config, encoder)):
        fit_judge(judge, examples, encoder, device, seed)
    if edges := find(model, Edges):
        fit_edges(edges, examples, encoder, config.objects.edge_steps)
    if memory := find(model, Memory):
        remember(memory, examples, encoder)
        if new_classes.start and (means := find(model, ClassMeans)):
            rows, labels = memory.rows()
            means.fit(rows[:, 0], labels, config.retention.class_means)
    if scale := find(model, ObjectScale):
        fit_scale(scale, examples, config.backbone.patches)
    if second := find(model, SecondOpinion):
        teacher = Teacher(config.sight.teacher, device)
        second.ask_for(
            teacher.texts([f"a {n}" for n in spoken_names(vocabulary)]), teacher.things()
        )
    sight = find(model, Sight)
    return fit_sight(sight, examples, encoder, strict=config.strict) if sight else None


def fit_appearance(
    model: Quick, examples: Sequence[Example], encoder: Encoder, new_classes: range, seed: int
) -> None:
    for label in new_classes:
        showing = list({e.source: e for e in examples if label in e.labels}.values())
        chosen = random.Random(seed).sample(showing, min(FAMILIAR_IMAGES, len(showing)))
        if not chosen:
            continue
        by_view = [_looks(example, label, encoder) for example in chosen]
        looks = torch.cat([own for own, _ in by_view])
        if model.familiarity:
            # An object's views must be held out together, or the class would seem too uniform.
            photos = [str(path) for _, own in by_view for path in own]
            images = torch.from_numpy(np.unique(photos, return_inverse=True)[1])
            model.familiarity.fit(label, looks, images)
        if model.probe:
            model.probe.means[label] = looks.mean(0)
    if model.probe and (shared := concept_model(model).shared):
        model.probe.fit(shared.holders)


def _looks(example: Example, label: int, encoder: Encoder) -> tuple[torch.Tensor, list[Path]]:
    """Of a view's boxes of a class, with their photos. A mosaic gives one, or its specks would
    outnumber the large objects, which would then seem strange."""
    rows = np.flatnonzero(example.labels == label)[: 1 if example.composed else None].tolist()
    sample = example.sample(encoder)
    photos = [example.photos[row] if example.composed else example.path for row in rows]
    return appearance(sample.inputs, sample.boxes[rows]), photos
