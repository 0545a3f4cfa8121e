"""Training one task from start to finish, or from where it stopped."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

import torch

from concepts.vocabulary import Pinned
from detector.data.dataset import Dataset
from detector.inference.engine import Engine
from detector.modeling.backbones.encoders import Encoder, FrozenEncoder, make_encoder
from detector.modeling.backbones.teacher import Teacher
from detector.modeling.methods import build_model, inherit
from detector.modeling.quick.model import Quick
from detector.runs import folder as runs
from detector.runs.claim import claimed
from detector.runs.folder import Run, open_run
from detector.runs.lineage import check_lineage
from detector.runs.weights import load_tensors, save_tensors
from detector.settings.config import Config
from detector.training import mining, retention
from detector.training.background import fit_background
from detector.training.calibrating import calibrate
from detector.training.examples import Example, Feed
from detector.training.initialisation import initialise
from detector.training.loop import Trainer
from detector.training.mosaics import with_mosaics
from detector.training.shipped import start_from_shipped
from detector.training.sight.findings import report
from owod_common import processes
from owod_common.command import note
from owod_common.hardware import keep_freed_memory, pick_device


def train_task(
    dataset: Dataset,
    task: int,
    pinned: Pinned,
    config: Config,
    out: Path,
    previous: Run | None = None,
    device_name: str = "auto",
) -> Run:
    keep_freed_memory()
    device = pick_device(device_name)
    processes.join(device)
    check_lineage(dataset.benchmark, task, pinned, config, previous)
    plan = retention.plan(dataset, task, config)
    encoder = make_encoder(config.backbone, device, cached=True, views=len(plan.examples))
    model = build_model(config, pinned, encoder.token_width)
    if previous:
        inherit(model, load_tensors(previous.path / runs.WEIGHTS))
    else:
        start_from_shipped(model, config, encoder)
    classes = pinned.vocabulary.classes
    spared = [Example.of(image, classes) for own in plan.held_out.values() for image in own]
    used = [*plan.examples, *spared]
    claim = claimed(out, dataset.benchmark, pinned, config, previous, used, encoder.weights_hash)
    with ExitStack() as held:
        if processes.on_first(lambda: held.enter_context(claim)):
            return open_run(out)
        for warning in dataset.problems.warnings:
            note(f"note: {warning}")
        examples = _labelled(plan, config, previous, encoder, device)
        widened = partial(with_mosaics, schedule=config.train, mirror=config.backbone.flip)
        views = widened(examples, plan.phases)[0]
        if isinstance(encoder, FrozenEncoder):
            processes.spread(lambda view: view.sample(encoder).size, views, "features")
        trainer = Trainer(model, config.train, config.seed, out, device)
        if not trainer.resume():
            old = len(previous.trained_classes) if previous else 0
            new = range(old, len(classes))
            findings = initialise(model, views, encoder, device, new, config, pinned.vocabulary)
            if findings:
                processes.on_first(lambda: report(findings, out / runs.CHECK))
        if not _asks_teacher(config) and (
            scout := mining.scout_for(model, config, examples, encoder, device)
        ):
            examples = mining.mine(scout, examples, encoder)
        views, phases = widened(examples, plan.phases)  # now with the mined objects
        trainer.train(Feed(views, encoder), phases)
        fit_background(model, examples, encoder, device)
        if isinstance(model, Quick):
            exact = make_encoder(config.backbone, device, cached=True)
            calibrate(model, config, exact, dataset.benchmark, plan.held_out)
        processes.on_first(lambda: save_tensors(out / runs.WEIGHTS, model.state_dict()))
        (out / runs.CHECKPOINT).unlink(missing_ok=True)
    return open_run(out)


def _labelled(
    plan: retention.Plan,
    config: Config,
    previous: Run | None,
    encoder: Encoder,
    device: torch.device,
) -> list[Example]:
    """With the boxes that other models add: the previous run's, and the teacher's."""
    examples, keep, count = plan.examples, config.retention, len(plan.phases[0].indices)
    if previous and keep.pseudo_labels:
        earlier = Engine(previous, str(device), cached=True)
        if earlier.config.backbone == config.backbone:
            earlier.encoder = encoder  # so that the photos are cached in one form alone
        labelled = retention.with_pseudo_labels(examples[:count], earlier, keep.threshold)
        examples = labelled + examples[count:]
    if _asks_teacher(config):
        return mining.mine_by_teacher(Teacher(config.sight.teacher, device), examples)
    return examples


def _asks_teacher(config: Config) -> bool:
    return config.objects.teacher and not config.strict
