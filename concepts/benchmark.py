"""Benchmark files: which classes each task brings, and where their labels are."""

import re
import unicodedata
from pathlib import Path
from typing import Literal

from msgspec import Struct, structs

from owod_common.errors import UserError, suggestion
from owod_common.files import read_text
from owod_common.yaml_files import read_yaml

BUILT_IN = Path(__file__).parent / "benchmarks"
UNKNOWN = "unknown"
MAX_CLASSES = 500
MAX_NAME_LENGTH = 100
ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar")


class Source(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Labels in VOC, COCO or YOLO format, or `detectron2:NAME`. Paths start at the root."""

    annotations: str
    images: str | None = None
    split: str | None = None
    # One side of the automatic 80/20 split, or the images that are not in the test set.
    part: Literal["train", "test", "rest"] | None = None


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
    origin: str = ""  # set on loading: the built-in name, the file or the folder
    whole_folder: bool = False  # name unused files anywhere under the root, not only by sources
    remarks: tuple[str, ...] = ()  # what was decided in reading a folder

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
        _refuse_data(Path(name_or_file))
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
    loaded = checked(
        structs.replace(read, name=read.name or path.stem, root=root, origin=origin), path
    )
    _refuse_misspellings(read, loaded.known(len(loaded.tasks)), path)
    return loaded


def _refuse_data(path: Path) -> None:
    if path.suffix.lower() in ARCHIVES:
        raise UserError(f"{path} is an archive; unpack it, and give the folder")
    if path.suffix.lower() in (".json", ".xml", ".txt", ".names") and (
        path.stat().st_size > 2**20 or b"tasks" not in path.read_bytes()
    ):
        raise UserError(f"{path} is no benchmark file; for a data set, give its folder")


def _refuse_misspellings(benchmark: Benchmark, classes: tuple[str, ...], path: Path) -> None:
    targets = {f"the alias {key!r} leads to": name for key, name in benchmark.aliases.items()}
    uses = [(use, name) for use, name in targets.items() if name.casefold() != UNKNOWN]
    uses += [("there is a gloss for", name) for name in benchmark.glosses]
    if mistakes := [
        f"{use} {name!r}, which is no class{suggestion(name, classes)}"
        for use, name in uses
        if clean_name(name) not in classes
    ]:
        raise UserError(f"{path}: {'; '.join(mistakes)}")


def load_class_list(path: Path) -> Benchmark:
    """One task from a text file with a class on each line."""
    task = Task(tuple(filter(None, class_lines(path))))
    return checked(Benchmark(name=path.stem, tasks=(task,)), path)


def class_lines(path: Path) -> list[str]:
    """A class list's lines up to the last name. A single line may hold several, with commas."""
    lines = [line.strip() for line in read_text(path, 1).rstrip().splitlines()]
    if len(named := list(filter(None, lines))) == 1:
        return [name for part in re.split("[,;\t]", named[0]) if (name := part.strip(" '\"[]"))]
    return lines


def clean_name(name: str) -> str:
    """One spelling for names that differ only in spacing or Unicode composition."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def checked(benchmark: Benchmark, origin: Path) -> Benchmark:
    """The benchmark with clean class names, or an error that says what is wrong with them.

    Aliases and glosses of classes that it lacks are dropped, as when later tasks are cut off.
    """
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
    aliases = {key: to for key, to in aliases.items() if to in names or to.casefold() == UNKNOWN}
    glosses = {name: gloss for name, gloss in glosses.items() if name in names}
    return structs.replace(benchmark, tasks=tuple(tasks), aliases=aliases, glosses=glosses)
