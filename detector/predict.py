"""Detect objects in photos, videos or a camera's view, and say why."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from detector.settings.flags import Device, Display, Model
from owod_common.command import JsonFlag, finish, run


def main(
    images: Annotated[
        list[Path], Argument(metavar="IMAGE|VIDEO|FOLDER...", help="Or a camera, by its number: 0.")
    ],
    display: Display,
    model: Model = None,
    out: Annotated[Path, Option(help="Where the results go.")] = Path("predictions"),
    boxes: Annotated[
        Path | None, Option(help="Explain the boxes of this detections file, and find no others.")
    ] = None,
    stride: Annotated[int, Option(min=1, help="Look at every Nth frame of a video.")] = 1,
    tiles: Annotated[bool, Option(help="Look piece by piece where objects are small.")] = True,
    device: Device = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Write the detections with their concept evidence, drawn copies and an HTML report.

    \b
    Example: python -m detector.predict photo.jpg
             python -m detector.predict clip.mp4 --stride 5
    """
    from detector.data.videos import is_camera
    from detector.workflows.given_boxes import read_given
    from detector.workflows.photos import find_sources

    paths = find_sources(images)
    given = read_given(boxes, paths) if boxes else None

    from detector.inference.api import Detector
    from detector.workflows.predict_photos import predict

    detector = Detector.load(model, device=device, tiles=tiles, **asdict(display))
    done = predict(detector, list(given or paths), out, given, stride)
    finish(asdict(done), done.summary(), as_json=as_json)
    if done.interrupted and not is_camera(paths[0]):  # a camera has no other end
        raise Exit(130)


if __name__ == "__main__":
    run(main)
