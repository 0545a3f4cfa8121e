"""Teaching a run in seconds: its trained heads stay, and it gains lessons."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from msgspec import structs
from torch import Tensor

from concepts.benchmark import Benchmark
from concepts.vocabulary import Pinned
from detector.data.dataset import Dataset
from detector.discovery.decisions import DecidedPhoto, Decisions
from detector.inference import teaching
from detector.inference.engine import Engine
from detector.modeling.backbones.encoders import make_encoder
from detector.modeling.common.batch import Evidence
from detector.modeling.methods import build_model
from detector.modeling.quick.lessons import JUNK, Taught, objectness
from detector.runs import folder as runs
from detector.runs.folder import Run, open_run
from detector.runs.lineage import TrainedOn, trained_on
from detector.runs.saving import moved, write_run
from detector.runs.weights import trained_model
from detector.training.examples import Example
from detector.training.lessons import Sighted, Trial, learn
from detector.training.remembering import remember
from detector.training.tiling import needed_zoom, usual_zoom
from owod_common.errors import UserError, listing
from owod_common.files import digest, file_digest
from owod_common.hardware import pick_device
from owod_common.processes import spread

KEPT = 0.8  # of its score, for a remembered box to count as untouched


def fingerprint(decisions: Decisions) -> str:
    photos = [(file_digest(p.path), [(b.box, b.name) for b in p.boxes]) for p in decisions.photos]
    files = [file and file_digest(file) for file in (decisions.points, decisions.edits)]
    return digest([photos, files])


def already_taught(previous: Run, decisions: Decisions, out: Path) -> bool:
    if not (out / runs.WEIGHTS).exists():
        return False
    settings = open_run(out).settings
    wanted = file_digest(previous.path / runs.WEIGHTS), fingerprint(decisions)
    return (settings.previous, settings.data) == wanted


def earlier_photos(run: Run) -> list[Example]:
    """The training photos of all its classes, or none if any task's are missing."""
    try:
        dataset, classes = Dataset(run.benchmark()), run.pinned.vocabulary.classes
        tasks = range(1, run.settings.task + 1)
        if dataset.benchmark.known(run.settings.task) != classes:
            return []
        by_task = [dataset.training(task) for task in tasks]
        dataset.problems.raise_errors()
    except UserError:
        return []
    return [Example.of(i, classes) for own in by_task for i in own] if all(by_task) else []


def check_teachable(run: Run) -> None:
    if not run.settings.config.remembers and not earlier_photos(run):
        raise UserError(
            f"{run.path} holds no examples of its classes, and the photos of its benchmark file "
            "are gone, so teaching would make it forget them. Put the run back beside its data, "
            "or train it again with this release"
        )


def teach(previous: Run, decisions: Decisions, pinned: Pinned, out: Path, device: str) -> str:
    """Write the new run, and return what it reached. `pinned` has the old and the new classes."""
    settings = structs.replace(
        previous.settings,
        format=runs.FORMAT,
        task=pinned.vocabulary.task,
        vocabulary=pinned.vocabulary.version,
        trained_vocabulary=(previous.trained or previous.pinned).vocabulary.version,
        previous=file_digest(previous.path / runs.WEIGHTS),
        data=fingerprint(decisions),
        config=structs.replace(previous.settings.config, remembers=True),
    )
    run = Run(previous.path, settings, pinned, previous.trained or previous.pinned)
    with tempfile.TemporaryDirectory() as scratch:
        pupil = moved(run, Path(scratch, "run"))
        write_run(pupil, _widened(previous, run, device), TrainedOn())
        engine = Engine(open_run(pupil.path), device, cached=True)
        lines = _give_lessons(engine, decisions.photos, previous.pinned.vocabulary.classes)
        pointed = teaching.read_points(decisions.points) if decisions.points else {}
        for concept, points in pointed.items():
            teaching.teach_concept(engine, concept, points)
        lines += [f"Concepts taught by points: {listing(pointed)}."] * bool(pointed)
        lines += ["The vocabulary has your corrections."] * bool(decisions.edits)
        photos = [photo.path for photo in decisions.photos]
        photos += [path for points in pointed.values() for path, _ in points]
        seen = trained_on(previous, Benchmark(tasks=())).including(photos)
        write_run(moved(run, out), teaching.taught_weights(engine), seen)
    return "\n".join(lines)


def _widened(previous: Run, run: Run, device: str) -> dict[str, Tensor]:
    """The previous run's weights, with room for the new classes and concepts."""
    encoder = make_encoder(run.settings.config.backbone, pick_device(device), cached=True)
    old = trained_model(previous, previous.settings.config, encoder.token_width)
    new = build_model(run.settings.config, run.pinned, encoder.token_width, run.trained)
    assert isinstance(new, Taught) and new.memory
    weights = {k: v for k, v in old.state_dict().items() if not k.startswith("sight.rows.")}
    if (objects := weights.pop("memory.objects", None)) is not None:
        new.memory.objects[: len(objects)] = objects
    else:
        remember(new.memory, earlier_photos(previous), encoder)
    new.load_state_dict(weights, strict=False)
    if new.sight:
        new.sight.take_rows(old.get_submodule("sight"))  # type: ignore[arg-type]
    return new.state_dict()


def _give_lessons(engine: Engine, photos: Sequence[DecidedPhoto], old: Sequence[str]) -> list[str]:
    model, classes = engine.model, engine.run.pinned.vocabulary.classes
    assert isinstance(model, Taught) and model.memory
    if not photos:
        return []
    examples = [_example(photo, classes) for photo in photos]
    if model.scale:
        zooms = [needed_zoom(example, engine.config.backbone.patches) for example in examples]
        model.scale.zoom.clamp_(min=usual_zoom(zooms))

    def sight(example: Example) -> Sighted:
        marked = torch.from_numpy(example.boxes * (example.size * 2)).float()
        given = engine.describe(example.path, marked.to(engine.device)).candidates
        found = engine.look(example.path).candidates
        whole = objectness(model.untaught_factors(found.evidence)[1]).cpu()
        labels, boxes = torch.from_numpy(example.labels), found.boxes.cpu()
        return Sighted(marked, labels, _rows(given.evidence), boxes, _rows(found.evidence), whole)

    sighted = spread(sight, examples, "looking")
    trial = learn(model.lessons.cpu(), model.memory.cpu(), sighted)
    model.to(engine.device)
    return _report(trial, classes, old, engine.thresholds().known_threshold)


def _example(photo: DecidedPhoto, classes: Sequence[str]) -> Example:
    labels = [classes.index(own.name) if own.name else JUNK for own in photo.boxes]
    boxes = np.array([own.box for own in photo.boxes]) / (photo.size * 2)
    return Example(photo.path, photo.size, boxes, np.array(labels))


def _rows(evidence: Evidence) -> Tensor:
    assert evidence.looks is not None and evidence.around is not None
    return torch.stack([evidence.looks, evidence.around], 1).cpu()


def _report(
    trial: Trial, classes: Sequence[str], old: Sequence[str], threshold: float
) -> list[str]:
    lines = []
    for label, scores in trial.scores.items():
        found = sum(score >= (0.5 if label == JUNK else threshold) for score in scores)
        name, verb = ("not an object", "hidden") if label == JUNK else (classes[label], "found")
        lines.append(
            f"{name}: {found} of {len(scores)} boxes are {verb} when their photo is held out."
            if scores
            else f"{name}: too few photos to try it on; five are a good start."
        )
        if label != JUNK and name not in old and found < len(scores) / 2:
            lines[-1] += " Add photos, or train on them with --full."
    if len(trial.kept):
        lines.append(
            f"Other classes: {int((trial.kept >= KEPT).sum())} of {len(trial.kept)} remembered "
            "boxes keep their score."
        )
    return lines
