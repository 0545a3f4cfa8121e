"""A video's chosen frames, saved as photos in the discovery, so that all else sees photos."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from detector.data.formats.annotations import first_bytes
from detector.data.own_results import FRAMES
from detector.data.videos import Video, is_camera, is_video
from detector.discovery.folder import Discovery
from detector.inference.drawing import jpeg
from owod_common.command import note, progress
from owod_common.errors import UserError, listing
from owod_common.files import MEGABYTE, digest, write_file
from owod_common.outputs import Outputs

EVERY, FEWEST = 1.0, 20  # seconds between frames, or less to get so many from a short video
GLANCE, CHANGE = (64, 64), 12  # a frame is new if any cell of this grid moved by so many levels


def as_photos(
    sources: Sequence[Path],
    discovery: Discovery,
    stride: int | None = None,
    within: Sequence[Path] | None = None,
) -> list[Path]:
    """Each video gives way to its frames. One whose link leads out of `within` is left as it is."""
    if is_camera(discovery.images) or not (discovery.images.is_dir() or is_video(discovery.images)):
        raise UserError(f"{discovery.images} is neither a folder nor a video file")
    photos = []
    for source in sources:
        inside = within is None or any(source.resolve().is_relative_to(f.resolve()) for f in within)
        try:
            photos += (
                _frames(source, discovery, stride) if inside and is_video(source) else [source]
            )
        except UserError as error:
            if len(sources) == 1:
                raise
            note(f"Skipped: {error}")
    if not photos:
        raise UserError(f"no video could be read: {listing(sources)}")
    return list(dict.fromkeys(photos))  # copies of a video have the same frames


def _frames(path: Path, discovery: Discovery, stride: int | None) -> list[Path]:
    """Frames are never removed, since boxes may lie on them. Their names go by the video's
    content, so they are unique, and another video under the same name gets others."""
    if not path.is_file():
        raise UserError(f"{path}: no such video")
    content = digest([path.stat().st_size, first_bytes(path, MEGABYTE).hex()])[:8]
    saved = f"*-{content}-[0-9]*.jpg"
    there = {frame.stem.rpartition("-")[2] for frame in discovery.frames.glob(saved)}
    if stride or not there:
        stem = re.sub(r"[^\w.-]", "_", path.stem)[:60].lstrip(".")
        with Outputs(discovery.frames.parent, FRAMES).replacing(whole=False) as draft:
            video, last = Video(path), None
            every = 0 if stride else min(EVERY, (video.seconds or FEWEST * EVERY) / FEWEST)
            for still in progress(video.stills(stride or 1, every), path.name, unit="frame"):
                glance = np.asarray(still.image.resize(GLANCE, reducing_gap=2), np.int16)
                if last is not None and np.abs(glance - last).max() < CHANGE:
                    continue
                last, number = glance, f"{still.number:06}"
                if number not in there:
                    target = draft / FRAMES / f"{stem}-{content}-{number}.jpg"
                    write_file(target, jpeg(still.image, 95), durable=False)
    return sorted(discovery.frames.glob(saved))
