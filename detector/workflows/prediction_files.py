"""The files that all photos and videos of one prediction share, written as the results come."""

import tempfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from concepts.benchmark import UNKNOWN
from detector.report.gallery import PHOTOS_PER_FILE, write_gallery
from detector.runs.folder import REPORT

DETECTIONS, OBJECTS = "detections.json", "objects.json"
Record = dict[str, Any]


@dataclass
class Watched:
    """One video or camera. Its files are named from the output folder."""

    file: str
    drawn: str
    frames: int = 0  # those that were looked at
    seconds: float = 0
    known: int = 0  # objects, each counted once
    unknown: int = 0
    problem: str | None = None  # why it was not seen whole


@dataclass
class Outcome:
    detections: Path
    report: Path
    objects: Path | None = None
    images: int = 0  # photos, and frames that were looked at
    known: int = 0  # boxes
    unknown: int = 0
    failed: list[str] = field(default_factory=list)
    videos: list[Watched] = field(default_factory=list)
    interrupted: bool = False

    def summary(self) -> str:
        lines = [
            f"{self.known} known and {self.unknown} unknown "
            f"{'boxes' if self.videos else 'objects'} in {self.images} images"
            f"{f' ({len(self.failed)} skipped)' * bool(self.failed)}"
            f"{', up to the interruption' * self.interrupted}.",
            *(
                f"{video.file}: {video.known} known and {video.unknown} unknown objects, drawn in "
                f"{self.report.parent / video.drawn}{f'; it {video.problem}' * bool(video.problem)}"
                for video in self.videos
            ),
            f"Detections: {self.detections}",
            *[f"Each object once: {self.objects}"] * bool(self.objects),
            f"Report: {self.report}",
        ]
        return "\n".join(lines)


class JsonList:
    def __init__(self, path: Path) -> None:
        self._file, self._empty = path.open("wb"), True
        self._file.write(b"[")

    def extend(self, records: Iterable[Record]) -> None:
        for record in records:
            self._file.write((b"\n" if self._empty else b",\n") + msgspec.json.encode(record))
            self._empty = False

    def close(self) -> None:
        with self._file:
            self._file.write(b"\n]\n")


class PredictionFiles(ExitStack):
    """The report's entries wait on disk, since its parts link to one another."""

    def __init__(self, folder: Path, outcome: Outcome) -> None:
        super().__init__()
        self.folder, self.outcome = folder, outcome
        self._detections = self._list(DETECTIONS)
        self._objects = self._list(OBJECTS) if outcome.objects else None
        self._entries = self.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
        self._count = 0

    def add_image(self, records: Sequence[Record]) -> None:
        unknown = sum(record["category"] == UNKNOWN for record in records)
        self._detections.extend(records)
        self.outcome.images += 1
        self.outcome.unknown += unknown
        self.outcome.known += len(records) - unknown

    def add_object(self, record: Record) -> None:
        assert self._objects
        self._objects.extend([record])

    def add_entry(self, entry: Record) -> None:
        name = entry["name"].encode(errors="replace").decode()
        self._entries.write(msgspec.json.encode(entry | {"name": name}) + b"\n")
        self._count += 1

    def write_report(self) -> None:
        parts = report_parts(self._count)
        remarks = [f"Skipped: {cause}" for cause in self.outcome.failed]
        self._entries.seek(0)
        for part in parts:
            write_gallery(
                self.folder / part,
                "Detections",
                [msgspec.json.decode(line) for line in islice(self._entries, PHOTOS_PER_FILE)],
                remarks=remarks if part == REPORT else (),
                videos=self.outcome.videos,
                links=parts * (len(parts) > 1),
            )

    def _list(self, name: str) -> JsonList:
        opened = JsonList(self.folder / name)
        self.callback(opened.close)
        return opened


def report_parts(entries: int) -> list[str]:
    return [REPORT, *(f"report-{n + 1}.html" for n in range(1, -(-entries // PHOTOS_PER_FILE)))]
