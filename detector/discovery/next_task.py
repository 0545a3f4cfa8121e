"""From named groups to a benchmark's next task."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from typing import cast

import msgspec
import yaml
from msgspec import structs

from concepts.benchmark import (
    Benchmark,
    Source,
    Task,
    built_in_names,
    checked,
    load_benchmark,
)
from detector.data.formats.coco import write_coco
from detector.discovery.decisions import Decisions
from detector.discovery.folder import NAMES
from detector.runs.folder import Run
from owod_common.command import note
from owod_common.errors import UserError
from owod_common.files import digest, read_text, write_file
from owod_common.outputs import Outputs, replacing_file
from owod_common.yaml_files import write_yaml

COMMAND = "detector.teach"


def new_labels(
    decisions: Decisions, discovery: Path, known: tuple[str, ...]
) -> tuple[tuple[str, ...], Path]:
    """Write the new classes' boxes as labels, and return those classes and that file."""
    classes = tuple(name for name in decisions.classes if name not in known)
    if not classes and decisions.classes:
        raise UserError(f"{decisions.classes[0]!r} is known already; teach it without --full")
    if not classes:
        raise UserError(f"no group has a name yet; write them in {discovery / NAMES}")
    labelled, unused = [], bool(decisions.points)
    for photo in decisions.photos:
        objects = [(own.name, own.box) for own in photo.boxes if own.name and own.name in classes]
        unused |= len(objects) < len(photo.boxes)
        if objects:
            labelled.append((os.path.relpath(photo.path, decisions.images), photo.size, objects))
    if unused:
        note("Only new classes are trained. Teach the new run the rest, without --full.")
    # Named by its content: a benchmark that was taught before still needs its own labels.
    labels = discovery / f"labels-{digest(labelled)[:8]}.json"
    with Outputs(discovery, COMMAND).replacing(whole=False) as draft:
        write_coco(draft / labels.name, labelled)
    return classes, labels


@contextmanager
def adding_task(
    run: Run, classes: tuple[str, ...], labels: Path, images: Path
) -> Iterator[Benchmark]:
    """Yield the run's benchmark with the new task; its file gets the task if the block succeeds.

    Where that file is built in, read-only or has later tasks of its own, a copy in the
    discovery's folder gets the task.
    """
    number, discovery = run.settings.task, labels.parent
    benchmark = run.benchmark()
    annotations, folder = (os.path.relpath(p.resolve(), benchmark.root) for p in (labels, images))
    task = Task(classes, (Source(annotations, folder),))
    extended = checked(
        structs.replace(benchmark, tasks=(*benchmark.tasks[:number], task)), discovery / NAMES
    )
    file = Path(benchmark.origin)
    own = benchmark.origin not in ("", *built_in_names()) and os.access(file, os.W_OK)
    if extended.tasks == benchmark.tasks:
        yield benchmark
    elif own and len(benchmark.tasks) == number and _with_task(read_text(file, 1), task):
        yield extended
        _append(file, benchmark, task)
    else:
        file = _place_for_copy(extended, discovery)
        yield structs.replace(extended, origin=str(file.resolve()))
        if not file.exists():
            root = os.path.relpath(benchmark.root, discovery.resolve())
            with replacing_file(file, COMMAND) as draft:
                write_yaml(draft, structs.replace(extended, origin="", root=root))
    note(f"Task {number + 1} is in {file}.")


def _append(file: Path, before: Benchmark, task: Task) -> None:
    """The file is read again, since its owner may have edited it during the training."""
    if os.environ.get("RANK", "0") != "0":
        return
    text = _with_task(read_text(file, 1), task)
    if not text or load_benchmark(file).tasks != before.tasks:
        raise UserError(f"the tasks in {file} changed during the training; run the command again")
    write_file(file, text)


def _place_for_copy(benchmark: Benchmark, discovery: Path) -> Path:
    """A file with these tasks already, or else a free name: an earlier run may need its own."""
    names = chain(["benchmark.yaml"], (f"benchmark-{number}.yaml" for number in count(2)))
    return next(
        file
        for file in (discovery / name for name in names)
        if not file.exists()
        or structs.replace(load_benchmark(file), origin=benchmark.origin) == benchmark
    )


def _with_task(text: str, task: Task) -> str | None:
    """The file's text with the task inserted, so that comments and layout stay."""
    root = cast(yaml.MappingNode, yaml.compose(text, yaml.BaseLoader))
    tasks = next(value for key, value in root.value if key.value == "tasks")
    if tasks.flow_style:
        return None
    # A block ends where the next key starts, or at the end of the file.
    lines, end = text.splitlines(), tasks.end_mark.line + (tasks.end_mark.column > 0)
    dash = lines[tasks.start_mark.line].index("-")
    lines.insert(end, " " * dash + "- " + json.dumps(msgspec.to_builtins(task), ensure_ascii=False))
    newline = "\r\n" if "\r\n" in text else "\n"
    return newline.join(lines) + newline
