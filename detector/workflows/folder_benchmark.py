"""The benchmark file of a data set's folder. It follows the folder until somebody edits it."""

import os
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from concepts.benchmark import Benchmark, built_in_names, load_benchmark
from detector.data.benchmarks import open_benchmark
from detector.data.formats.ultralytics import is_data_file
from owod_common.command import note
from owod_common.errors import UserError, listing
from owod_common.files import read_json, write_json
from owod_common.outputs import Outputs
from owod_common.yaml_files import write_yaml

COMMAND = "detector.train"  # pipeline writes the file under this name too
HEADING = "# Written from the data set's folder. Edit it freely: add glosses, a domain or tasks.\n"


@dataclass(frozen=True)
class Chosen:
    benchmark: Benchmark
    file: Path | None = None  # set if the benchmark comes straight from a folder

    def save(self) -> None:
        """A run finds its benchmark in this file, so call it when no run contradicts the folder."""
        if not self.file or os.environ.get("RANK", "0") != "0":
            return
        file, root = self.file, os.path.relpath(self.benchmark.root, self.file.parent.resolve())
        if not file.exists():
            note(f"Writing {file}.")
        elif not _unedited(file):
            return  # somebody has edited it while the command ran
        stored = structs.replace(self.benchmark, root=root, origin="", remarks=())
        with Outputs(file.parent, COMMAND).replacing(whole=False) as draft:
            write_yaml(draft / file.name, stored, HEADING)
            write_json(draft / _offered(file).name, self.benchmark.known(1))


def names_data(name: str) -> bool:
    """Whether `--benchmark` names a data set: its folder, or the Ultralytics file at its top."""
    return name not in built_in_names() and (Path(name).is_dir() or is_data_file(Path(name)))


def data_folder(name: str) -> Path:
    path = Path(name)
    return (path if path.is_dir() else path.parent).resolve()


def choose_benchmark(name: str, data_root: Path, file: Path) -> Chosen:
    """What `--benchmark` names. `file` is where the benchmark of a folder is kept."""
    if not names_data(name):
        return Chosen(open_benchmark(name, data_root))
    if not file.exists() or _unedited(file):
        fresh = open_benchmark(name, data_root)
        return Chosen(structs.replace(fresh, origin=str(file.resolve())), file)
    edited = load_benchmark(file)
    if Path(edited.root) != data_folder(name):
        raise UserError(f"{file} describes {edited.root}, not {name}; choose another --out")
    offered = read_json(_offered(file), list[str], 1) if _offered(file).exists() else []
    named = {*edited.known(len(edited.tasks)), *edited.aliases, *offered}
    if new := [label for label in open_benchmark(name, data_root).known(1) if label not in named]:
        raise UserError(
            f"{name} has classes that {file} does not list: {listing(new)}. Add them to a task "
            f"there, or give --benchmark {file} to leave them unknown"
        )
    note(f"Using {file}; delete it to read the folder's classes and splits again.")
    return Chosen(edited)


def _unedited(file: Path) -> bool:
    return Outputs(file.parent, COMMAND).intact(file.name)


def _offered(file: Path) -> Path:
    """The classes that the file first had, so that one taken out on purpose is not called new."""
    return file.with_name(f".{file.name}.classes")
