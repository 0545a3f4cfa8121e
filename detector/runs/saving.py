"""Writing a finished run that no trainer of ours has claimed a folder for."""

import os
from dataclasses import replace
from pathlib import Path

from msgspec import structs
from torch import Tensor

from concepts.benchmark import built_in_names
from concepts.vocabulary import save_vocabulary
from detector.runs import folder as runs
from detector.runs.claim import check_new
from detector.runs.folder import Run
from detector.runs.lineage import TrainedOn
from detector.runs.weights import save_tensors
from owod_common.files import staged, write_json


def write_run(run: Run, weights: dict[str, Tensor], seen: TrainedOn) -> None:
    """Whole or not at all, and never over anything."""
    check_new(run.path)
    with staged(run.path) as draft:
        for pinned, folder in ((run.pinned, runs.VOCAB), (run.trained, runs.TRAINED_VOCAB)):
            if pinned:
                save_vocabulary(pinned.vocabulary, pinned.embeddings, draft / folder)
        write_json(draft / runs.TRAINED_ON, seen)
        save_tensors(draft / runs.WEIGHTS, weights)
        runs.write_settings(draft, run.settings)


def moved(run: Run, out: Path) -> Run:
    """The run as it would be in `out`, with its paths from there."""

    def from_there(path: str) -> str:
        fixed = not path or path in built_in_names()
        return path if fixed else os.path.relpath((run.path / path).resolve(), out.resolve())

    paths = {name: from_there(getattr(run.settings, name)) for name in ("benchmark", "data_root")}
    return replace(run, path=out, settings=structs.replace(run.settings, **paths))
