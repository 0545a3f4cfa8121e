"""A review is a row of rounds. Each is a discovery, made by the run that the last one taught."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import count, takewhile
from pathlib import Path

import filelock
from msgspec import structs

from detector.discovery.finds import Finds
from detector.discovery.folder import EDITS, MARKS, POINTS, Discovery, is_discovery, open_discovery
from detector.discovery.marks import Given, Spelling, read_given, read_reviewed
from detector.inference.api import Detector
from detector.inference.engine import Engine
from detector.reviewing.actions import Change
from detector.reviewing.board import Board
from detector.reviewing.history import History
from detector.reviewing.lesson import Lesson
from detector.reviewing.looking import Looking
from detector.reviewing.pictures import Pictures
from detector.runs.folder import STARTER, open_run
from detector.settings.flags import Display
from owod_common.errors import UserError


@dataclass(frozen=True)
class Options:
    display: Display
    device: str
    distance: float  # where the slider starts
    min_size: int
    suggest: bool
    nouns: Path | None
    teach_flags: Sequence[str] = ()


class Round:
    def __init__(self, discovery: Discovery, review: "Review") -> None:
        self.discovery, self.run = discovery, open_run(discovery.run or STARTER)
        self.vocabulary, self.history = self.run.pinned.vocabulary, History(discovery.path)
        self.lock = threading.RLock()  # held from reading the files to having written them
        self.lesson = Lesson(discovery, review.options.teach_flags)
        self._given: tuple[object, Given] | None = None
        self._board: tuple[object, Board] | None = None
        self.given()  # a fault in the files is reported before the slow work
        finds = Finds(self.run, discovery.images, review.options.display)
        paths = list(review.pictures.paths.values())
        self.looking = Looking(finds, paths, discovery, lambda: review.detector(self.run.path))

    def given(self) -> Given:
        """Read again whenever a file has changed, as when an export is dropped into the folder."""
        with self.lock, os.scandir(self.discovery.path) as entries:
            others = (e for e in entries if e.name not in (MARKS, POINTS, EDITS))
            state = sorted(_state(Path(entry)) for entry in others if entry.name[0] != ".")
            if not self._given or self._given[0] != state:
                self._given = state, read_given(self.discovery, Spelling(self.vocabulary.classes))
            return self._given[1]

    def board(self) -> Board:
        with self.lock:
            found, given = self.looking.found, self.given()
            state = id(found), id(given), _state(self.discovery.path / MARKS)
            if not self._board or self._board[0] != state:
                self._board = state, Board(found, given, read_reviewed(self.discovery.path))
            return self._board[1]

    def spelling(self) -> Spelling:
        used = {mark.label for mark in self.board().marks.values() if not mark.dropped}
        return Spelling([*sorted(used - {""}), *self.vocabulary.classes])

    def apply(self, change: Change) -> str:
        (title, marks), versions = change, self.given().versions
        seen = {k: structs.replace(m, over=versions.get(m.photo, ())) for k, m in marks.items()}
        self.history.change(title, "marks", seen)
        self._board = None
        return title


class Review:
    def __init__(self, first: Discovery, pictures: Pictures, options: Options) -> None:
        self.first, self.pictures, self.options = first, pictures, options
        self._rounds: dict[int, Round] = {}
        self._opening, self._loading = threading.Lock(), threading.Lock()
        self._loaded = lru_cache(3)(self._load)

    def count(self) -> int:
        return len(list(takewhile(is_discovery, map(self._folder, count(1)))))

    def round(self, number: int) -> Round:
        with self._opening:
            if number not in self._rounds:
                if not 1 <= number <= self.count():
                    raise UserError(f"there is no round {number}")
                discovery = open_discovery(self._folder(number))
                if discovery.images != self.first.images:
                    raise UserError(f"{discovery.path} is about other photos; move it away")
                self._rounds[number] = Round(discovery, self)
            return self._rounds[number]

    def go_on(self, number: int) -> int:
        """Start a round with the run that this one taught, unless a later round has it."""
        if not (taught := self.round(number).lesson.taught()):
            raise UserError("teach first: the next round starts from the new model")
        with self._opening:
            for later in range(number + 1, self.count() + 1):
                if open_discovery(self._folder(later)).run == taught:
                    return later
            places = self.first.images, self.first.frames
            Discovery.of(self._folder(self.count() + 1), taught, *places).write_origin()
            return self.count()

    def detector(self, run: Path) -> Detector:
        with self._loading:
            return self._loaded(run)

    def pointable(self, run: Path) -> Sequence[str]:
        """The concepts that points can teach, whether the run sees them yet or not."""
        sight = self.detector(run).engine.sight
        return sight.texts if sight else ()

    def close(self) -> None:
        for own in self._rounds.values():
            own.lesson.stop()
            own.looking.stop()

    def _load(self, run: Path) -> Detector:
        engine = Engine(open_run(run), self.options.device, cached=True)
        return Detector(engine, self.options.display)

    def _folder(self, number: int) -> Path:
        return self.first.path if number == 1 else self.first.path / f"round-{number}"


@contextmanager
def opened(discovery: Discovery, pictures: Pictures, options: Options) -> Iterator[Review]:
    """The review, at its latest round, for this server alone."""
    open_run(discovery.run or STARTER)  # before anything is written
    folder = History(discovery.path).folder
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / "lock").acquire(timeout=0)
    except filelock.Timeout:
        raise UserError(f"another detector.review has {discovery.path} open") from None
    with lock, closing(Review(discovery, pictures, options)) as review:
        if not is_discovery(discovery.path):
            discovery.write_origin()
        review.round(review.count())
        yield review


def chosen_discovery(folder: Path, model: Path | None, out: Path | None) -> Discovery:
    """The one that FOLDER is, the one that was begun in `out`, or a new one there."""
    if is_discovery(folder) and (not out or out.resolve() == folder.resolve()):
        wanted = Discovery.of(folder, model, open_discovery(folder).images)
    else:
        images = open_discovery(folder).images if is_discovery(folder) else folder
        wanted = Discovery.of(out or Path("reviews", images.resolve().name), model, images)
    if not is_discovery(wanted.path):
        if set(wanted.path.glob("[!.]*")) - {wanted.frames} or wanted.path.is_file():
            raise UserError(
                f"{wanted.path} is not empty, and is no discovery; choose another --out"
            )
        return wanted
    there = open_discovery(wanted.path)
    if there.images != wanted.images or (model and there.run != wanted.run):
        by = there.run or "the starter model"
        raise UserError(f"{there.path} is about {there.images} with {by}; choose another --out")
    return there


def _state(path: Path) -> tuple[str, int, int, int]:
    try:
        status = path.stat()
    except FileNotFoundError:
        return path.name, 0, 0, 0
    return path.name, status.st_ino, status.st_mtime_ns, status.st_size
