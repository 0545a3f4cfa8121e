"""Keeping what a run was trained on out of its test set."""

from collections.abc import Sequence
from dataclasses import dataclass

from detector.data.dataset import Dataset
from detector.data.labelled import LabelledImage
from detector.evaluation.scoring import checked_test_set
from detector.runs.folder import Run
from detector.runs.identity import image_marks
from detector.runs.lineage import TrainedOn, trained_on
from owod_common.command import note
from owod_common.errors import listing


@dataclass(frozen=True)
class HeldOut:
    images: Sequence[LabelledImage]
    left_out: int = 0
    unrecorded_tasks: tuple[int, ...] = ()


def held_out(run: Run, dataset: Dataset) -> HeldOut:
    """The test images that neither the run nor an ancestor was trained on, under any name."""
    return unseen(checked_test_set(dataset), trained_on(run, dataset.benchmark))


def unseen(images: Sequence[LabelledImage], record: TrainedOn) -> HeldOut:
    seen, marks = set(record.marks), image_marks([image.path for image in images])
    leaked = {image.path: image.id for image, own in zip(images, marks) if own & seen}
    if leaked:
        note(f"Trained on, and so not scored: {listing(leaked.values())}")
    kept = [image for image in images if image.path not in leaked]
    return HeldOut(kept, len(leaked), record.unrecorded_tasks)
