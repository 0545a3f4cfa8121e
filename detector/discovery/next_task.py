"""From named groups to a benchmark's next task."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate, chain, count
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
    clean_name,
    load_benchmark,
)
from detector.data.formats.annotations import ImageFolder
from detector.data.formats.coco import read_coco, write_coco
from detector.data.own_results import ANNOTATIONS
from detector.discovery.sheets import NAMES
from detector.runs.folder import Run
from owod_common.command import note
from owod_common.errors import UserError, suggestion
from owod_common.files import digest, read_text, write_file
from owod_common.outputs import Outputs, replacing_file
from owod_common.yaml_files import read_yaml, write_yaml

COMMAND = "detector.teach"


def label_groups(
    discovery: Path, images: Path, known: tuple[str, ...]
) -> tuple[tuple[str, ...], Path]:
    """Write the named groups' boxes as labels, and return the new classes and that file.

    The pre-annotations may have been corrected in a labelling tool; a category that is not called
    group-N there is a class already.
    """
    names = {
        key: clean_name(name) for key, name in read_yaml(discovery / NAMES, dict[str, str]).items()
    }
    annotations = read_coco(discovery / ANNOTATIONS, ImageFolder(images))
    groups = sorted({label.name for annotation in annotations for label in annotation.labels})
    for key in names.keys() - groups:
        raise UserError(f"{discovery / NAMES}: there is no {key!r}{suggestion(key, groups)}")
    names |= {
        name: clean_name(name)
        for name in groups
        if not name.startswith("group-") and name not in names
    }
    if not names:
        raise UserError(f"no group has a name yet; write them in {discovery / NAMES}")
    for name in names.values():
        if name.casefold() in map(str.casefold, known):
            raise UserError(
                f"{discovery / NAMES}: {name!r} is known already; a task brings new classes"
            )
    labelled = []
    for annotation in annotations:
        if objects := [
            (names[label.name], label.box) for label in annotation.labels if label.name in names
        ]:
            width, height = annotation.size or (0, 0)
            labelled.append(
                (os.path.relpath(annotation.image, images), (int(width), int(height)), objects)
            )
    # Named by its content: a benchmark that was taught before still needs its own labels.
    labels = discovery / f"labels-{digest(labelled)[:8]}.json"
    with Outputs(discovery, COMMAND).replacing(whole=False) as draft:
        write_coco(draft / labels.name, labelled)
    return tuple(dict.fromkeys(names.values())), labels


@contextmanager
def adding_task(
    run: Run, classes: tuple[str, ...], labels: Path, images: Path
) -> Iterator[Benchmark]:
    """Yield the run's benchmark with the new task; its file gets the task if the block succeeds.

    Where that file is built in, gone, read-only or has later tasks of its own, a copy in the
    discovery's folder gets the task.
    """
    number, discovery = run.settings.task, labels.parent
    try:
        benchmark = run.benchmark()
    except UserError:
        benchmark = _without_data(run, discovery)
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


def _without_data(run: Run, root: Path) -> Benchmark:
    vocabulary = run.pinned.vocabulary
    ends = list(accumulate(vocabulary.task_sizes))
    tasks = tuple(Task(vocabulary.classes[start:end]) for start, end in zip([0, *ends], ends))
    about = {key: vocabulary.provenance[key] for key in ("domain", "glosses")}
    return Benchmark(name="taught", tasks=tasks, root=str(root.resolve()), **about)
