"""Naming every image, label file and class that a benchmark leaves unused."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from concepts.benchmark import UNKNOWN, Benchmark, built_in_names
from detector.data.formats import coco, voc, yolo
from detector.data.formats.folder_names import split_in
from detector.data.formats.sources import LABEL_SUFFIXES, Reader
from detector.data.images import visible_files
from owod_common.errors import suggestion


def name_unused_files(benchmark: Benchmark, reader: Reader) -> None:
    """`reader` has read all the benchmark's sources."""
    root = Path(benchmark.root)
    images, labels = reader.seen_images, reader.seen_labels
    if benchmark.whole_folder:
        images = images.union(reader.folder(root).paths)
        labels = labels.union(visible_files(root, LABEL_SUFFIXES))
    others = labels - reader.used
    stems = {image.stem for image in images} if others else set()

    def name(kind: str, paths: Iterable[Path]) -> None:
        reader.problems.name(kind, sorted(os.path.relpath(path, root) for path in paths))

    name("images without labels or in no split, unused", images - reader.used)
    name(
        "label files of no image in any split, unused",
        (file for file in others if file.stem in stems or _holds_labels(file)),
    )


def _holds_labels(file: Path) -> bool:
    if file.suffix.lower() == ".json" and split_in(file.stem)[0]:
        return True  # perhaps in a format that is not read
    tests = {".json": coco.is_coco, ".xml": voc.is_labels, ".txt": yolo.is_labels}
    return file.is_file() and tests[file.suffix.lower()](file)


def name_unused_classes(benchmark: Benchmark, reader: Reader) -> None:
    """Also finds the aliases that apply to nothing, which is an error if one looks misspelt."""
    listed, problems = benchmark.known(len(benchmark.tasks)), reader.problems
    unlisted = _others(reader.boxed, benchmark, listed)
    problems.name("classes in no task, not learnt and scored as unknown", unlisted)
    problems.name(
        "classes without a box, unused", _others(reader.declared - reader.boxed, benchmark, listed)
    )
    if benchmark.origin in built_in_names():
        return  # their aliases serve several layouts
    for alias in sorted(benchmark.aliases.keys() - reader.boxed - reader.declared):
        spare = [name for name in unlisted if name.casefold() != UNKNOWN]
        if hint := suggestion(alias, spare):
            problems.errors.append(f"the alias {alias!r} is no name in the labels{hint}")
        else:
            problems.name("aliases that no label has, unused", [alias])


def _others(names: Iterable[str], benchmark: Benchmark, listed: Collection[str]) -> list[str]:
    return sorted(name for name in names if name not in listed and name not in benchmark.aliases)
