"""Taking a folder for a run: a new one, or the same run again. No run is ever overwritten."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import filelock
from msgspec import structs

from concepts.benchmark import Benchmark
from concepts.vocabulary import Pinned, save_vocabulary
from detector.runs import folder as runs
from detector.runs.folder import Run, Settings, open_run
from detector.runs.identity import Labelled, short_fingerprint, training_fingerprint
from detector.runs.lineage import TrainedOn, trained_on
from detector.settings.config import Config
from owod_common.errors import UserError, listing
from owod_common.files import file_digest, write_json

REMEDY = "it is kept as it is, so choose another --out, or move it away to train again here"


def check_new(out: Path) -> None:
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise UserError(f"{out} is not empty, and no run is overwritten; choose another folder")


def check_folder(out: Path, classes: Sequence[str]) -> None:
    """What can be refused before there is a vocabulary."""
    if (out / runs.SETTINGS).exists():
        known = open_run(out, finished=False).pinned.vocabulary.classes
        if odd := sorted(set(known) ^ set(classes)):
            raise UserError(f"{out} holds a run with other classes ({listing(odd)}); {REMEDY}")
    elif out.exists():
        before_settings = (runs.VOCAB, runs.TRAINED_ON)
        names = (path.name for path in sorted(out.iterdir()))
        if foreign := [name for name in names if name[0] != "." and name not in before_settings]:
            raise UserError(
                f"{out} is not a run folder, and holds {listing(foreign)}; choose another --out"
            )


@contextmanager
def claimed(
    out: Path,
    benchmark: Benchmark,
    pinned: Pinned,
    config: Config,
    previous: Run | None,
    examples: Sequence[Labelled],
    backbone_hash: str | None,
) -> Iterator[bool]:
    """Hold the run folder for this trainer alone. Yields whether the run is finished already."""
    check_folder(out, pinned.vocabulary.classes)
    settings = Settings(
        runs.FORMAT,
        previous.settings.task + 1 if previous else 1,
        pinned.vocabulary.version,
        file_digest(previous.path / runs.WEIGHTS) if previous else None,
        backbone_hash,
        training_fingerprint(examples),
        config,
        *runs.locate(benchmark, out),
    )
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(out / ".lock").acquire(timeout=0)
    except filelock.Timeout:
        raise UserError(f"another process is already training in {out}") from None
    with lock:
        for leftover in out.glob(".*.partial"):
            shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()
        if not (out / runs.SETTINGS).exists():
            stored = save_vocabulary(pinned.vocabulary, pinned.embeddings, out / runs.VOCAB)
            if stored.vocabulary.version != settings.vocabulary:
                raise UserError(f"{out} holds another vocabulary; choose another --out")
            earlier = trained_on(previous, benchmark) if previous else TrainedOn()
            write_json(out / runs.TRAINED_ON, earlier.including(e.path for e in examples))
            runs.write_settings(out, settings)  # last, as the sign that the rest is there
        run = open_run(out, finished=False)
        if run.settings.first_release:
            settings = structs.replace(settings, data=short_fingerprint(examples))
        if differences := run.settings.differences(settings):
            raise UserError(f"{out} holds a run with {listing(differences, 3)}; {REMEDY}")
        if not run.finished and run.settings.format != runs.FORMAT:  # as its weights will be
            runs.write_settings(out, structs.replace(run.settings, format=runs.FORMAT))
        yield run.finished
