"""Predicting on one video: detections by frame, a drawn copy, and each object once."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from PIL import Image

from concepts.benchmark import UNKNOWN
from detector.data.own_results import CROPS, DRAWN
from detector.data.videos import Video
from detector.data.views import cropped
from detector.inference.api import Detector
from detector.inference.drawing import data_uri, jpeg
from detector.inference.following import follow
from detector.inference.presenting import records
from detector.inference.result import Result
from detector.inference.tracking import MEMORY
from detector.report.drawn_video import LONGEST_SIDE, DrawnVideo
from detector.report.gallery import PHOTO_SIDE, box_entry, in_percent
from detector.workflows.prediction_files import PredictionFiles, Record, Watched
from owod_common.command import progress
from owod_common.files import write_file

CROP_SIDE, SHOWN_SIDE = 512, 160
RIM = 1  # percent of the frame: a box this near its edge may show only part of the object
BETTER = 1.02  # times the best so far, for a frame to be worth cutting out


@dataclass
class Best:
    merit: float
    record: Record
    entry: Record  # for the report
    crop: Image.Image


@dataclass
class Followed:
    first: Record  # frame and time
    last: Record
    turn: int = 0  # how many frames had been looked at when it was last seen
    labels: Counter[str] = field(default_factory=Counter)
    best: dict[str, Best] = field(default_factory=dict)  # by label


def predict_video(
    detector: Detector, video: Video, stride: int, public: str, name: str, files: PredictionFiles
) -> Watched:
    """`public` is what the results call it, and `name` its drawn copy."""
    watched, objects = Watched(public, f"{DRAWN}/{name}"), dict[int, Followed]()
    image_id = public if video.live else video.source.stem

    def report(track: int) -> None:
        _report(objects.pop(track), f"{CROPS}/{Path(name).stem}-{track}.jpg", watched, files)

    with ExitStack() as opened:
        bar = opened.enter_context(progress(None, public, total=video.length, unit="frame"))
        for result in follow(detector, video.stills(stride), live=video.live):
            assert result.frame is not None and result.time is not None
            if not watched.frames:
                copy = DrawnVideo(files.folder / watched.drawn, result.size)
                opened.callback(lambda: copy.close(video.end))  # noqa: B023 (there is only one)
            copy.add(result.plot(LONGEST_SIDE), result.time)
            found = records(result, image_id, public)
            files.add_image(found)
            watched.frames += 1
            _note_best(result, found, objects, watched.frames)
            forgotten = watched.frames - MEMORY - 3  # by the tracker, so these cannot come back
            for track in [n for n, own in objects.items() if own.turn < forgotten]:
                report(track)
            bar.update(result.frame + 1 - bar.n)
        bar.update(video.read - bar.n)
    for track in list(objects):
        report(track)
    watched.seconds, watched.problem = round(video.end, 3), video.problem
    return watched


def _note_best(
    result: Result, found: list[Record], objects: dict[int, Followed], turn: int
) -> None:
    image, when = result.photo, {"frame": result.frame, "time": result.time}
    assert isinstance(image, Image.Image)
    picture = cache(lambda: data_uri(image, PHOTO_SIDE))
    for row, (box, record) in enumerate(zip(result, found)):
        own = objects.setdefault(record["track"], Followed(when, when))
        own.last, own.turn = when, turn
        own.labels[box.label] += 1
        x0, y0, x1, y1 = in_percent(box.xyxy, result.size)
        whole = min(x0, y0, 100 - x1, 100 - y1) >= RIM
        merit = box.score * ((x1 - x0) * (y1 - y0)) ** 0.25 * (1 if whole else 0.5)
        if box.label not in own.best or merit > BETTER * own.best[box.label].merit:
            crop = cropped(image, (x0 / 100, y0 / 100, x1 / 100, y1 / 100))
            crop.thumbnail((CROP_SIDE, CROP_SIDE))
            entry = {"size": result.size, "image": picture(), "boxes": [box_entry(result, row)]}
            own.best[box.label] = Best(merit, record, entry, crop)


def _report(own: Followed, crop: str, watched: Watched, files: PredictionFiles) -> None:
    """Under the label that it had longest, in the frame that shows it best."""
    ((label, _),) = own.labels.most_common(1)
    best = own.best[label]
    write_file(files.folder / crop, jpeg(best.crop), durable=False)
    seen = {"first": own.first, "last": own.last, "frames": own.labels.total(), "crop": crop}
    files.add_object(best.record | seen)
    span = f"{_clock(own.first['time'])} to {_clock(own.last['time'])}"
    name = f"{watched.file} #{best.record['track']}, {span}"
    files.add_entry(best.entry | {"name": name, "crop": data_uri(best.crop, SHOWN_SIDE)})
    watched.unknown += label == UNKNOWN
    watched.known += label != UNKNOWN


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes}:{tenths / 10:04.1f}"
