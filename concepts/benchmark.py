"""Benchmark files: which classes each task brings, and where their labels are."""

import re
import unicodedata
from pathlib import Path
from typing import Literal

from msgspec import Struct, structs

from owod_common.errors import UserError, suggestion
from owod_common.files import read_lines
from owod_common.yaml_files import read_yaml

BUILT_IN = Path(__file__).parent / "benchmarks"
UNKNOWN = "unknown"
MAX_CLASSES = 500
MAX_NAME_LENGTH = 100


class Source(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Labels in VOC, COCO or YOLO format. Paths are relative to the benchmark's root."""

    annotations: str
    images: str | None = None
    split: str | None = None
    part: Literal["train", "test"] | None = None  # one side of a seeded 80/20 split


class Task(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    classes: tuple[str, ...]
    train: tuple[Source, ...] = ()
    merged_lists: tuple[str, ...] = ()  # names of this task's list in a merged VOC-style folder


class Benchmark(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    name: str = ""
    domain: str = ""
    aliases: dict[str, str] = {}
    glosses: dict[str, str] = {}
    tasks: tuple[Task, ...]
    test: tuple[Source, ...] = ()
    merged_lists: tuple[str, ...] = ()  # the same for the test list
    root: str = ""  # where the sources' paths start; absolute once loaded
    origin: str = ""  # set on loading: the built-in name, or the file

    def task(self, number: int) -> Task:
        if not 1 <= number <= len(self.tasks):
            raise UserError(f"{self.name} has tasks 1 to {len(self.tasks)}, not {number}")
        return self.tasks[number - 1]

    def known(self, number: int) -> tuple[str, ...]:
        """The classes of tasks 1 to `number`, in order."""
        self.task(number)
        return tuple(name for task in self.tasks[:number] for name in task.classes)

    @property
    def folder_name(self) -> str:
        """The name as a single harmless path component."""
        return re.sub(r"[^\w-]+", "-", self.name).strip("-")[:60] or "benchmark"


def built_in_names() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.yaml"))


def load_benchmark(name_or_file: str | Path, data_root: Path = Path("data")) -> Benchmark:
    """Read a benchmark file, or a built-in one whose data lies under `data_root`."""
    if str(name_or_file) in built_in_names():
        path, base, origin = BUILT_IN / f"{name_or_file}.yaml", data_root, str(name_or_file)
    elif Path(name_or_file).is_file():
        path, base = Path(name_or_file), Path(name_or_file).parent
        origin = str(path.resolve())
    else:
        names = built_in_names()
        raise UserError(
            f"{str(name_or_file)!r} is neither a benchmark file nor one of {', '.join(names)}"
            + suggestion(str(name_or_file), names)
        )
    read = read_yaml(path, Benchmark)
    root = str((base / read.root).resolve())
    return checked(
        structs.replace(read, name=read.name or path.stem, root=root, origin=origin), path
    )


def load_class_list(path: Path) -> Benchmark:
    """One task from a text file with a class on each line."""
    return checked(Benchmark(name=path.stem, tasks=(Task(tuple(read_lines(path, 1))),)), path)


def clean_name(name: str) -> str:
    """One spelling for names that differ only in spacing or Unicode composition."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def checked(benchmark: Benchmark, origin: Path) -> Benchmark:
    """The benchmark with clean class names, or an error that says what is wrong with them."""
    tasks = [structs.replace(t, classes=tuple(map(clean_name, t.classes))) for t in benchmark.tasks]
    if not tasks or not all(task.classes for task in tasks):
        raise UserError(f"{origin}: every task needs at least one class")
    names = [name for task in tasks for name in task.classes]
    if len(names) > MAX_CLASSES:
        raise UserError(f"{origin} has {len(names)} classes; the limit is {MAX_CLASSES}")
    seen: dict[str, str] = {}
    for name in names:
        if not 0 < len(name) <= MAX_NAME_LENGTH or re.search(r"[\x00-\x1f\x7f-\x9f]", name):
            raise UserError(
                f"{origin}: class {name[:40]!r} must be 1 to {MAX_NAME_LENGTH} printable characters"
            )
        if name.casefold() == UNKNOWN:
            raise UserError(f"{origin}: {name!r} is reserved for objects of no known class")
        if name.casefold() in seen:
            raise UserError(
                f"{origin}: {seen[name.casefold()]!r} and {name!r} name one class twice"
            )
        seen[name.casefold()] = name
    aliases = {clean_name(key): clean_name(value) for key, value in benchmark.aliases.items()}
    glosses = {clean_name(key): clean_name(value) for key, value in benchmark.glosses.items()}
    return structs.replace(benchmark, tasks=tuple(tasks), aliases=aliases, glosses=glosses)
