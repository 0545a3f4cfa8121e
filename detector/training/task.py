"""Training one task from start to finish, or from where it stopped."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

from concepts.vocabulary import Pinned
from detector.data.dataset import Dataset
from detector.inference.engine import Engine
from detector.modeling.backbones.encoders import FrozenEncoder, make_encoder
from detector.modeling.methods import build_model, find, inherit
from detector.modeling.quick.judge import Judge
from detector.runs import folder as runs
from detector.runs.claim import claimed
from detector.runs.folder import Run, open_run
from detector.runs.lineage import check_lineage
from detector.runs.weights import load_tensors, save_tensors
from detector.settings.config import Config
from detector.training import initialisation, mining, retention
from detector.training.background import fit_background
from detector.training.examples import Feed
from detector.training.loop import Trainer
from detector.training.mosaics import with_mosaics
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
    examples, phases = retention.plan(dataset, task, config)
    encoder = make_encoder(config.backbone, device, cached=True)
    model = build_model(config, pinned, encoder.token_width)
    if previous:
        inherit(model, load_tensors(previous.path / runs.WEIGHTS))
    claim = claimed(
        out, dataset.benchmark, pinned, config, previous, examples, encoder.weights_hash
    )
    with ExitStack() as held:
        if processes.on_first(lambda: held.enter_context(claim)):
            return open_run(out)
        for warning in dataset.problems.warnings:
            note(f"note: {warning}")
        if previous and config.retention.pseudo_labels:
            teacher, count = Engine(previous, device_name, cached=True), len(phases[0].indices)
            examples[:count] = retention.with_pseudo_labels(
                examples[:count], teacher, config.retention.threshold
            )
            del teacher

        widened = partial(with_mosaics, sides=config.train.mosaics, mirror=config.backbone.flip)
        views = widened(examples, phases)[0]
        if isinstance(encoder, FrozenEncoder):
            processes.spread(lambda view: view.sample(encoder).size, views, "features")
        trainer = Trainer(model, config.train, config.seed, out, device)
        if not trainer.resume():
            old = len(previous.pinned.vocabulary.classes) if previous else 0
            new = range(old, len(pinned.vocabulary.classes))
            findings = initialisation.initialise(
                model, views, encoder, device, new, config.seed, strict=config.strict
            )
            if findings:
                processes.on_first(lambda: report(findings, out / runs.CHECK))
        if judge := find(model, Judge):
            examples = mining.mine(judge, examples, encoder, device)
        views, phases = widened(examples, phases)  # now with the mined objects
        trainer.train(Feed(views, encoder), phases)
        fit_background(model, examples, encoder, device)
        processes.on_first(lambda: save_tensors(out / runs.WEIGHTS, model.state_dict()))
        (out / runs.CHECKPOINT).unlink(missing_ok=True)
    return open_run(out)
