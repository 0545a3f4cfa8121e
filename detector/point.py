"""Teach a run to see concepts, by a few points on a few photos."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from detector.settings.flags import Device
from owod_common.command import JsonFlag, finish, run


def main(
    points: Annotated[Path, Argument(help="A YAML file: for each concept, its images and points.")],
    previous: Annotated[Path, Option("--from", help="The run to teach.")],
    out: Annotated[Path, Option(help="The new run.")],
    device: Device = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Learn where each concept is from about five points on it. No teacher or training is needed.

    \b
    Example: python -m detector.point points.yaml --from runs/mine/task1 --out runs/pointed
    """
    from detector.inference.api import Detector
    from detector.inference.engine import Engine
    from detector.inference.teaching import read_points
    from detector.runs.claim import check_new
    from detector.runs.folder import STARTER, open_run

    concepts = read_points(points)
    check_new(out)
    detector = Detector(Engine(open_run(previous or STARTER), device))
    for concept, marked in concepts.items():
        detector.teach_concept(concept, marked)
    detector.save(out)
    text = f"Taught {', '.join(concepts)}.\nRun: {out}"
    finish({"path": out, "concepts": list(concepts)}, text, as_json=as_json)


if __name__ == "__main__":
    run(main)
