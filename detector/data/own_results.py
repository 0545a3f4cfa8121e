"""What our own commands leave among a user's files, and must not read back as photos or labels."""

import os
from pathlib import Path

from owod_common.outputs import Outputs

PREDICT, DISCOVER = "detector.predict", "detector.discover"
DRAWN, ANNOTATIONS, ORIGIN = "drawn", "annotations.json", "discovery.json"
CROPS, FRAMES = "crops", "video-frames"
# Each folder of pictures that a command writes: the command, and the files that lie beside it.
PICTURES = {
    CROPS: (PREDICT, ("detections.json", "objects.json", "report.html")),
    DRAWN: (PREDICT, ("detections.json", "report.html")),
    FRAMES: (FRAMES, (ORIGIN,)),  # discover and review share them
    "sheets": (DISCOVER, (ORIGIN, "groups.html")),
}


def own_pictures(folder: Path) -> set[str]:
    """The names of the drawn copies, crops, frames or sheets in a folder."""
    if folder.name not in PICTURES:
        return set()
    command, beside = PICTURES[folder.name]
    if receipt := Outputs(folder.parent, command).written():
        return {Path(name).name for name in receipt}
    copied = all((folder.parent / name).exists() for name in beside)  # without its receipt
    return set(os.listdir(folder)) if copied else set()


def is_pre_annotation(file: Path) -> bool:
    """Whether `detector.discover` wrote these labels, corrected since or not."""
    return file.name == ANNOTATIONS and file.with_name(ORIGIN).exists()
