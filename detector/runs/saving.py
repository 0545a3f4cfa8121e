"""Writing a finished run that no trainer of ours has claimed a folder for."""

from pathlib import Path

from torch import Tensor

from concepts.vocabulary import Pinned, save_vocabulary
from detector.runs import folder as runs
from detector.runs.claim import check_new
from detector.runs.lineage import TrainedOn
from detector.runs.weights import save_tensors
from owod_common.files import staged, write_json


def write_run(
    out: Path, settings: runs.Settings, pinned: Pinned, weights: dict[str, Tensor], seen: TrainedOn
) -> None:
    """Whole or not at all, and never over anything."""
    check_new(out)
    with staged(out) as draft:
        save_vocabulary(pinned.vocabulary, pinned.embeddings, draft / runs.VOCAB)
        write_json(draft / runs.TRAINED_ON, seen)
        save_tensors(draft / runs.WEIGHTS, weights)
        runs.write_settings(draft, settings)
