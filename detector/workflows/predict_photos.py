"""Predicting on photos and videos: detections with evidence, drawn copies and the report."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from itertools import count, takewhile
from pathlib import Path

from detector.data.images import read_image
from detector.data.own_results import CROPS, DRAWN, PREDICT
from detector.data.videos import Video, is_camera, is_video
from detector.inference.api import Detector
from detector.inference.drawing import drawn, jpeg
from detector.inference.presenting import records
from detector.report.gallery import photo_entry
from detector.runs.folder import REPORT
from detector.workflows.given_boxes import Given
from detector.workflows.photos import public_names
from detector.workflows.prediction_files import (
    DETECTIONS,
    OBJECTS,
    Outcome,
    PredictionFiles,
    Record,
    report_parts,
)
from detector.workflows.stopping import stop_requests
from owod_common.command import note, progress
from owod_common.errors import UserError
from owod_common.files import write_file
from owod_common.outputs import Outputs
from owod_common.parallel import threaded

DRAWN_SIDE = 1000  # a large JPEG is drawn at a fraction of its size, at least this long


def predict(
    detector: Detector,
    paths: Sequence[Path],
    out: Path,
    given: Mapping[Path, list[Given]] | None = None,
    stride: int = 1,
) -> Outcome:
    """Unreadable files are reported and skipped. Memory holds one part of the report.

    With `given`, exactly those boxes are explained, in their order. Where there is a video,
    Ctrl-C ends the reading, and what was seen is written.
    """
    names, videos = _drawn_names(paths), [path for path in paths if is_video(path)]
    detector.expect(len(paths))
    outcome = Outcome(out / DETECTIONS, out / REPORT, out / OBJECTS if videos else None)
    at_stake = [DETECTIONS, *report_parts(len(paths)), *(f"{DRAWN}/{n}" for n in names.values())]
    if videos:  # how many objects they show is not known beforehand
        stems = {Path(names[path]).stem for path in videos}
        crops = (p for p in out.glob(f"{CROPS}/*-*.jpg") if p.stem.rpartition("-")[0] in stems)
        there = (*out.glob("report-[0-9]*.html"), *crops)
        at_stake += [OBJECTS, f"{CROPS}/.jpg", *(p.relative_to(out).as_posix() for p in there)]
    with (
        stop_requests() if videos else nullcontext(lambda: False) as stopped,
        Outputs(out, PREDICT).replacing(at_stake) as draft,
        PredictionFiles(draft, outcome) as files,
    ):
        job = _Job(detector, names, files, stopped)
        job.photos([path for path in paths if not is_video(path)], given)
        for path in takewhile(lambda _: not stopped(), videos):
            job.video(path, stride)
        outcome.interrupted = stopped()
        if not outcome.images and outcome.interrupted:
            raise KeyboardInterrupt  # earlier results stay
        if not outcome.images:
            kind = "video" if len(videos) == len(paths) else "image"
            raise UserError(f"no {kind} could be read: {outcome.failed[0]}")
        files.write_report()
    return outcome


class _Job:
    def __init__(
        self,
        detector: Detector,
        names: dict[Path, str],
        files: PredictionFiles,
        stopped: Callable[[], bool],
    ) -> None:
        self.detector, self.names, self.files, self.stopped = detector, names, files, stopped
        self.public = public_names(list(names))

    def photos(self, paths: Sequence[Path], given: Mapping[Path, list[Given]] | None) -> None:
        def look(path: Path) -> tuple[list[Record], Record] | str:
            try:
                image = read_image(path, DRAWN_SIDE)
            except UserError as error:
                return self._skipped(path, error)
            try:
                result = self.detector(path, [b.corners for b in given[path]] if given else None)
            except UserError as error:
                raise UserError(f"{path}: {error}") from None
            found = records(result, path.stem, self.public[path])
            for record, box in zip(found, given[path] if given else ()):
                record |= {"image_id": box.image_id, "bbox": box.bbox, "given": box.category}
            picture = drawn(image, result, image.width / result.size[0])
            write_file(self.files.folder / DRAWN / self.names[path], jpeg(picture), durable=False)
            return found, photo_entry(path.name, image, result)

        looked = threaded(look, takewhile(lambda _: not self.stopped(), paths))
        for found in progress(looked, "predicting", total=len(paths)) if paths else ():
            if isinstance(found, str):
                self.files.outcome.failed.append(found)
            else:
                self.files.add_image(found[0])
                self.files.add_entry(found[1])

    def video(self, path: Path, stride: int) -> None:
        from detector.workflows.predict_video import predict_video  # photos need no PyAV

        outcome = self.files.outcome
        public = Path(self.names[path]).stem if is_camera(path) else self.public[path]
        before = outcome.images
        try:
            video = Video(path, self.stopped)
            if video.live:
                note("Watching. Ctrl-C ends it and writes the results.")
            watched = predict_video(
                self.detector, video, stride, public, self.names[path], self.files
            )
        except UserError as error:
            if is_camera(path) or outcome.images > before:
                raise
            outcome.failed.append(self._skipped(path, error))
            return
        if self.stopped() and not video.live:
            watched.problem = f"was interrupted after {watched.seconds:.1f} seconds"
        outcome.videos += [watched] * bool(watched.frames)

    def _skipped(self, path: Path, error: UserError) -> str:
        note(f"Skipped: {error}")
        # Less the path, and less the decoder's own words, which repeat it.
        cause = str(error).partition(str(path))[2].partition(" (")[0]
        return self.public[path] + (cause or " cannot be read")


def _drawn_names(paths: Sequence[Path]) -> dict[Path, str]:
    """Files in different folders may have one name."""
    names, taken = {}, set()
    for path in paths:
        stem, suffix = path.stem, ".jpg"
        if is_video(path):  # its name goes into the results, as text
            stem, suffix = stem.encode(errors="replace").decode().replace("?", "_"), ".mp4"
            stem = f"camera-{stem.removeprefix('video')}" if is_camera(path) else stem
        options = (f"{stem}{suffix}" if n == 1 else f"{stem}-{n}{suffix}" for n in count(1))
        names[path] = next(name for name in options if name.casefold() not in taken)
        taken.add(names[path].casefold())
    return names
