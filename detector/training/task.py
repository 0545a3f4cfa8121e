"""Training one task from start to finish, or from where it stopped."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import filelock

from concepts.vocabulary import Pinned, save_vocabulary
from detector.data.dataset import Dataset
from detector.inference.engine import Engine
from detector.modeling.backbones.encoders import FrozenEncoder, make_encoder
from detector.modeling.ipow.model import IPOW
from detector.modeling.methods import build_model, inherit
from detector.runs import folder as runs
from detector.runs.folder import Run, Settings, open_run
from detector.runs.weights import load_tensors, save_tensors
from detector.settings.config import Config
from detector.training import initialisation, mining, retention
from detector.training.examples import Example, Feed
from detector.training.loop import Trainer
from detector.training.mosaics import with_mosaics
from owod_common import processes
from owod_common.command import note
from owod_common.errors import UserError, listing
from owod_common.files import file_digest, write_json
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
    _check_lineage(dataset, task, pinned, config, previous)
    examples, phases = retention.plan(dataset, task, config)
    encoder = make_encoder(config.backbone, device, cached=True)
    model = build_model(config, pinned, encoder.token_width)
    if previous:
        inherit(model, load_tensors(previous.path / runs.WEIGHTS))
    settings = Settings(
        runs.FORMAT,
        task,
        pinned.vocabulary.version,
        file_digest(previous.path / runs.WEIGHTS) if previous else None,
        encoder.weights_hash,
        _fingerprint(examples),
        config,
        *runs.locate(dataset.benchmark, out),
    )
    with ExitStack() as held:
        if processes.on_first(lambda: held.enter_context(_claimed(out, settings, pinned))):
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
        trainer = Trainer(model, out, device)
        if not trainer.resume():
            old = len(previous.pinned.vocabulary.classes) if previous else 0
            initialisation.initialise(
                model, views, encoder, device, range(old, len(pinned.vocabulary.classes))
            )
        if isinstance(model, IPOW) and model.judge:
            examples = mining.mine(model.judge, examples, encoder, device)
        views, phases = widened(examples, phases)  # now with the mined objects
        trainer.train(Feed(views, encoder), phases)
        model.finish_training()
        processes.on_first(lambda: save_tensors(out / runs.WEIGHTS, model.state_dict()))
        (out / runs.CHECKPOINT).unlink(missing_ok=True)
    return open_run(out)


def _check_lineage(
    dataset: Dataset, task: int, pinned: Pinned, config: Config, previous: Run | None
) -> None:
    vocabulary, benchmark = pinned.vocabulary, dataset.benchmark
    if vocabulary.classes != benchmark.known(task):
        odd = sorted(set(vocabulary.classes) ^ set(benchmark.known(task)))
        raise UserError(
            f"vocabulary {vocabulary.version} is not one for task {task} of {benchmark.name}: "
            + (
                f"only one of them has {listing(odd)}"
                if odd
                else "its classes are in another order"
            )
        )
    if not previous:
        if task > 1:
            raise UserError(
                f"task {task} starts from the run of task {task - 1}; give it with --from"
            )
        return
    if previous.settings.vocabulary not in vocabulary.lineage:
        raise UserError(
            f"vocabulary {vocabulary.version} does not descend from "
            f"{previous.settings.vocabulary}, "
            f"which {previous.path} is pinned to; build it with --parent {previous.pinned.path}"
        )
    before = previous.settings.config
    if previous.settings.task != task - 1:
        raise UserError(
            f"{previous.path} is a run of task {previous.settings.task}, not {task - 1}"
        )
    if (before.method, before.backbone.weights) != (config.method, config.backbone.weights):
        raise UserError(
            f"{previous.path} is a run of {before.method} on {before.backbone.weights}; keep both"
        )


def _fingerprint(examples: Sequence[Example]) -> str:
    summary = hashlib.sha256()
    for example in examples:
        name = f"{example.path.name} {example.path.stat().st_size}".encode(errors="replace")
        summary.update(name + example.boxes.tobytes() + example.labels.tobytes())
    return summary.hexdigest()[:16]


@contextmanager
def _claimed(out: Path, settings: Settings, pinned: Pinned) -> Iterator[bool]:
    """Hold the run folder for this trainer alone. Yields whether the run is finished already."""
    out.mkdir(parents=True, exist_ok=True)
    foreign = [
        path.name for path in out.iterdir() if path.name[0] != "." and path.name != runs.VOCAB
    ]
    if foreign and not (out / runs.SETTINGS).exists():
        raise UserError(
            f"{out} is not a run folder, and holds {listing(foreign)}; choose another --out"
        )
    try:
        lock = filelock.FileLock(out / ".lock").acquire(timeout=0)
    except filelock.Timeout:
        raise UserError(f"another process is already training in {out}") from None
    with lock:
        for leftover in out.glob(".*.partial"):
            shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()
        if not (out / runs.SETTINGS).exists():
            stored = save_vocabulary(pinned.vocabulary, pinned.embeddings, out / runs.VOCAB)
            if stored.vocabulary.version != settings.vocabulary:
                raise UserError(f"{out} holds another vocabulary; choose another --out")
            write_json(out / runs.SETTINGS, settings)
        run = open_run(out, finished=False)
        if differences := run.settings.differences(settings):
            raise UserError(
                f"{out} holds a run with {listing(differences, 3)}; choose another --out"
            )
        yield run.finished
