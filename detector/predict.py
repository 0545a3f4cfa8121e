"""Detect objects in photos, and say why."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from detector.settings.flags import Device, Display, Model
from owod_common.command import JsonFlag, finish, run


def main(
    images: Annotated[list[Path], Argument(metavar="IMAGE|FOLDER...")],
    display: Display,
    model: Model = None,
    out: Annotated[Path, Option(help="Where the results go.")] = Path("predictions"),
    boxes: Annotated[
        Path | None, Option(help="Explain the boxes of this detections file, and find no others.")
    ] = None,
    tiles: Annotated[bool, Option(help="Look piece by piece where objects are small.")] = True,
    device: Device = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Write the detections with their concept evidence, drawn images and an HTML report.

    \b
    Example: python -m detector.predict photo.jpg
    """
    from detector.workflows.given_boxes import read_given
    from detector.workflows.photos import find_photos

    paths = find_photos(images)
    given = read_given(boxes, paths) if boxes else None

    from detector.inference.api import Detector
    from detector.workflows.predict_photos import predict

    done = predict(
        Detector.load(model, device=device, tiles=tiles, **asdict(display)), paths, out, given
    )
    text = (
        f"{done.known} known and {done.unknown} unknown objects in {done.images} images"
        f"{f' ({len(done.failed)} skipped)' * bool(done.failed)}.\n"
        f"Detections: {done.detections}\nReport: {done.report}"
    )
    finish(asdict(done), text, as_json=as_json)


if __name__ == "__main__":
    run(main)
