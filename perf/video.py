"""Frames a second beside DETR, and peak memory at two lengths, on a video of panned photos."""

import os
import subprocess
import tempfile
from collections import deque
from itertools import cycle, islice
from pathlib import Path
from typing import Annotated

from PIL import ImageOps
from typer import Argument, Option

from detector.data.images import find_images, read_image
from detector.data.videos import Video
from detector.inference.api import Detector
from detector.report.drawn_video import DrawnVideo
from detector.workflows.predict_photos import predict
from owod_common.command import run
from owod_common.errors import UserError
from perf.jobs import command_line, side_by_side
from perf.peers import Detr

WIDTH, HEIGHT, RATE = 1280, 720, 30
SHOT, STEP = 5, 4  # frames of each photo, and pixels that it moves in one


def film(photos: list[Path], frames: int, path: Path) -> Path:
    fitted = (ImageOps.fit(read_image(p), (WIDTH + SHOT * STEP, HEIGHT)) for p in cycle(photos))
    lefts = range(0, SHOT * STEP, STEP)
    views = (photo.crop((x, 0, x + WIDTH, HEIGHT)) for photo in fitted for x in lefts)
    video = DrawnVideo(path, (WIDTH, HEIGHT))
    for number, view in enumerate(islice(views, frames)):
        video.add(view, number / RATE)
    video.close(frames / RATE)
    return path


def peak_megabytes(video: Path, model: Path | None) -> float:
    flags = ["--out", video.with_suffix(""), "--device", "cpu", *["--model", model] * bool(model)]
    process = subprocess.Popen(
        command_line("detector.predict", video, *flags), stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise UserError(f"detector.predict failed on {video.name}")
    return usage.ru_maxrss / 1024


def main(
    photos: Annotated[Path, Argument(help="A folder of photos.")],
    model: Path | None = None,
    frames: Annotated[int, Option(min=1, help="The longer video has ten times as many.")] = 30,
    rounds: int = 3,
) -> None:
    """DETR's time is for decoding and detecting; the command's also has tracking and all files."""
    with tempfile.TemporaryDirectory() as place:
        paths = find_images([photos])
        short, long = (film(paths, n, Path(place, f"{n}.mp4")) for n in (frames, 10 * frames))
        # First, since a child's peak starts from its parent's size.
        for video in (short, long):
            print(f"peak memory, {video.stem} frames: {peak_megabytes(video, model):.0f} MB")
        detector, detr = Detector.load(model, device="cpu"), Detr(["person"])
        untiled = Detector.load(model, device="cpu", tiles=False)
        jobs = {
            "the command": lambda: predict(detector, [short], Path(place, "timed")),
            "the API": lambda: deque(detector.video(short), 0),
            "the API without tiles": lambda: deque(untiled.video(short), 0),
            "DETR": lambda: deque((detr(still.image) for still in Video(short).stills()), 0),
        }
        for name, seconds in side_by_side(jobs, rounds).items():
            print(f"{name}: {frames / seconds:.2f} frames a second at {WIDTH} × {HEIGHT}")


if __name__ == "__main__":
    run(main)
