"""The time to an explained photo, beside the detectors that a user could download instead."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path
from typing import Annotated

import torch
from typer import Argument

from detector import Detector
from detector.data.images import find_images
from detector.evaluation.table import markdown
from detector.modeling.backbones.teacher import Teacher, spoken_names
from detector.runs.folder import STARTER
from detector.settings.flags import Model
from owod_common.command import run
from owod_common.hardware import fast_dtype
from perf.jobs import command_line, side_by_side
from perf.peers import CPU, OWL_VIT, Detr, OwlVit

LOOPED, LISTED = 4, 17  # photos in a round
NEW_PROCESS = {
    "ours": "import sys, detector; detector.Detector.load(sys.argv[2])(sys.argv[1])",
    "DETR": "import sys, perf.peers as p; p.Detr(['cat'])(p.Path(sys.argv[1]))",
}


def main(
    photos: Annotated[Path, Argument(help="A folder of photos.")],
    model: Model = None,
    rounds: int = 5,
) -> None:
    """Print median seconds, once the models are loaded and then in a new process."""
    paths, detector = find_images([photos]), Detector.load(model, device="cpu")
    detr, owl = Detr(["cat"]), OwlVit(spoken_names(detector.vocabulary))
    owl.teacher = Teacher(OWL_VIT, CPU, cached=False)

    def in_turn(detect: Callable[[Path], object]) -> Callable[[], object]:
        waiting = cycle(paths)
        return lambda: list(map(detect, islice(waiting, LOOPED)))

    listed = cycle(paths)
    jobs = {"DETR": in_turn(detr), "OWL-ViT": in_turn(owl), "ours, one a call": in_turn(detector)}
    jobs["ours, in a list"] = lambda: list(detector.map(list(islice(listed, LISTED))))
    times = side_by_side(jobs, rounds)
    print(f"{fast_dtype(CPU)}, {torch.get_num_threads()} threads")
    show({name: own / (LISTED if "list" in name else LOOPED) for name, own in times.items()})

    with tempfile.TemporaryDirectory() as out:
        photo, own = str(paths[0]), str(model or STARTER)
        lines = {
            "DETR": [sys.executable, "-c", NEW_PROCESS["DETR"], photo],
            "ours, Python": [sys.executable, "-c", NEW_PROCESS["ours"], photo, own],
            "ours, the command": command_line(
                "detector.predict", photo, "--model", own, "--out", out
            ),
        }
        show(side_by_side({name: _starting(line) for name, line in lines.items()}, rounds))


def _starting(line: list[str]) -> Callable[[], object]:
    return lambda: subprocess.run(line, capture_output=True, check=True)


def show(times: dict[str, float]) -> None:
    rows = [
        {"": name, "s a photo": f"{own:.2f}", "times DETR's speed": f"{times['DETR'] / own:.1f}"}
        for name, own in times.items()
    ]
    print(markdown(rows), flush=True)


if __name__ == "__main__":
    run(main)
