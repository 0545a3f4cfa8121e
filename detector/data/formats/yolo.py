"""YOLO labels: one text file for each image, with boxes as fractions of it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from concepts.benchmark import class_lines
from detector.data.formats import ultralytics
from detector.data.formats.annotations import (
    Annotation,
    Box,
    Label,
    around_centre,
    around_points,
    first_bytes,
)
from detector.data.problems import Problems
from owod_common.errors import UserError
from owod_common.files import read_lines
from owod_common.yaml_files import read_yaml

MAX_MEGABYTES = 10
NAME_FILES = ("data.yaml", "data.yml", "dataset.yaml", "classes.txt", "obj.names")
NAME_FOLDERS = ("labels", "images", "train", "cfg", "data")  # whose list may serve all folders
OTHER_NAME_FILES = re.compile(r"(?i).+\.(names|labels)|(\w*classes|class_?names|names|labels)\.txt")


@dataclass(frozen=True)
class Classes:
    names: dict[int, str]
    pose: bool = False  # rows are a box and then keypoints


def is_labels(file: Path) -> bool:
    return bool(re.match(rb"\W*\d+(\.0*)?([ \t]+-?[\d.][-\d.e]*){4}", first_bytes(file)))


def class_lists(files: Iterable[Path], home: Path) -> dict[Path, list[Path]]:
    """The label files by the class list nearest above them: each folder may have its own."""
    folders = defaultdict(list)
    found: dict[Path, list[Path]] = defaultdict(list)
    for file in files:
        folders[file.parent].append(file)
    for folder, own in folders.items():
        inside = [place for place in (folder, *folder.parents) if place.is_relative_to(home)]
        beside = [place for place in sorted(home.iterdir()) if place.name.lower() in NAME_FOLDERS]
        usual = (place / name for place in home.parents[:2] for name in NAME_FILES)
        options = (path for place in (*inside, *beside) for path in _class_lists_in(place))
        if path := next(options, None) or next(filter(Path.is_file, usual), None):
            found[path] += own
    return found


def _class_lists_in(folder: Path) -> list[Path]:
    if usual := [folder / name for name in NAME_FILES if (folder / name).is_file()]:
        return usual
    return [
        path
        for path in sorted(folder.glob("[!.]*"))
        if OTHER_NAME_FILES.fullmatch(path.name) or ultralytics.is_data_file(path)
    ]


def read_classes(path: Path, files: Iterable[Path], problems: Problems) -> Classes:
    """`files` are all the label files that number their classes by this list."""
    if path.suffix.lower() not in ultralytics.YAML_SUFFIXES:
        classes = Classes(_numbered_lines(path, files, problems))
    else:
        data = read_yaml(path, ultralytics.DataFile)
        if isinstance(data.names, str):
            names = _numbered_lines(path.parent / data.names, files, problems)
        else:
            names = data.names if isinstance(data.names, dict) else dict(enumerate(data.names))
        classes = Classes(names, bool(data.kpt_shape))
    twice = [name for name, count in Counter(classes.names.values()).items() if count > 1]
    problems.name(f"classes that {path.name} lists twice, read as one", twice)
    return classes


def _numbered_lines(path: Path, files: Iterable[Path], problems: Problems) -> dict[int, str]:
    """A line's number is its class's. Blank lines count, unless a box has the number of one."""
    lines = class_lines(path)
    if blank := [number for number, line in enumerate(lines) if not line]:
        used = {row.split()[0] for file in files for row in read_lines(file, MAX_MEGABYTES)}
        counted = used.isdisjoint(map(str, blank))
        problems.remarks.append(
            f"line {blank[0] + 1} of {path.name} is blank, and "
            + (
                "keeps its class number"
                if counted
                else "is passed over, since boxes use its number"
            )
        )
        lines = lines if counted else list(filter(None, lines))
    return {number: line for number, line in enumerate(lines) if line}


def read_yolo(file: Path, image: Path, classes: Classes, problems: Problems) -> Annotation:
    labels = []
    for line in read_lines(file, MAX_MEGABYTES):
        try:
            index, *values = map(float, line.split())
            if index not in classes.names:
                raise ValueError(f"the class list has no number {index:g}")
            labels.append(Label(classes.names[int(index)], _box(values, classes.pose)))
        except ValueError as error:
            raise UserError(f"{file}: cannot read {line[:60]!r}: {error}") from None
        if len(values) == 5:
            problems.warn("boxes with a confidence, as predictions have, read as labels", file)
    return Annotation(image, labels, relative=True)


def _box(values: list[float], pose: bool) -> Box:
    if pose or _has_visibility_flags(values):
        values = values[:4]
    elif len(values) == 5:
        if not 0 <= values[4] <= 1:
            raise ValueError("a fifth value is a confidence; give a turned box as its 4 corners")
        values = values[:4]
    if any(value > 2 for value in values):
        raise ValueError("coordinates are fractions of the image, not pixels")
    if len(values) == 4:
        return around_centre(*values)
    if len(values) < 6 or len(values) % 2:
        raise ValueError(
            "a row is a class and then a box (4 values) or a polygon (pairs); "
            "keypoints need 'kpt_shape' in data.yaml"
        )
    return around_points(values)


def _has_visibility_flags(values: list[float]) -> bool:
    """Keypoints as x, y and 0, 1 or 2, in a row that cannot be a polygon."""
    flags = set(values[6::3])
    shaped = len(values) >= 7 and len(values) % 3 == 1 and flags <= {0, 1, 2}
    return shaped and (len(values) % 2 == 1 or 2 in flags or not any(values[4:]))
