"""Putting a new vocabulary to the teacher before anything is trained on it."""

from pathlib import Path

import msgspec

from concepts.construction.amendment import amend
from concepts.construction.edits import Edits
from concepts.vocabulary import LATEST, Pinned
from detector.data.dataset import Dataset
from detector.modeling.backbones.teacher import Teacher
from detector.modeling.sight.model import Sight
from detector.runs.folder import SETTINGS, open_run
from detector.settings.config import Config
from detector.training import retention
from detector.training.sight.findings import as_edits, examine
from detector.training.sight.fit import consult
from owod_common import processes
from owod_common.command import note
from owod_common.files import write_file
from owod_common.hardware import pick_device


def checked(pinned: Pinned, dataset: Dataset, config: Config, run: Path, device: str) -> Pinned:
    """The version with the teacher's corrections, stored beside `pinned`. All processes call."""
    if not config.sees or not config.sight.teacher:
        return pinned
    if processes.on_first(lambda: _holds(run, pinned)):
        return pinned
    sight = Sight(pinned.vocabulary, 1, config.sight)  # for its table alone
    examples = retention.plan(dataset, pinned.vocabulary.task, config).examples
    marked = consult(Teacher(config.sight.teacher, pick_device(device)), sight, examples)
    edits = msgspec.convert(as_edits(examine(marked, sight)), Edits)
    return processes.on_first(lambda: _stored(pinned, edits))


def _holds(run: Path, pinned: Pinned) -> bool:
    """A run that is carried on had its vocabulary checked when it began."""
    started = (run / SETTINGS).exists()
    return (
        started and open_run(run, finished=False).settings.vocabulary == pinned.vocabulary.version
    )


def _stored(pinned: Pinned, edits: Edits) -> Pinned:
    amended = amend(pinned, edits, pinned.path.parent)
    if amended is not pinned:
        write_file(amended.path.parent / LATEST, amended.vocabulary.version + "\n")
        note(f"The teacher corrected the vocabulary: concepts.diff {pinned.path} {amended.path}")
    return amended
