"""What `--benchmark` can name: a built-in benchmark, a file, or a data set's folder."""

import os
from pathlib import Path

from msgspec import structs

from concepts.benchmark import Benchmark, built_in_names, load_benchmark
from detector.data.formats import ultralytics
from detector.data.formats.folders import describe_folder
from owod_common.command import note
from owod_common.errors import UserError
from owod_common.files import cache_root, digest, read_text, write_file
from owod_common.yaml_files import yaml_text

SAMPLE = "sample"
HEADING = "# Written from the data set's folder ({}). Edit it freely: add glosses or tasks.\n"


def open_benchmark(name: str, data_root: Path, file_for_folder: Path | None = None) -> Benchmark:
    """A folder's benchmark is kept in `file_for_folder`. Without one, nothing is written."""
    path = Path(name)
    if name == SAMPLE:
        from detector.data.sample.scenes import ensure_scenes

        ensure_scenes(cache_root() / SAMPLE)
        return load_benchmark(SAMPLE, cache_root())
    if name in built_in_names() or not (path.is_dir() or ultralytics.is_data_file(path)):
        return load_benchmark(name, data_root)
    return _kept_in(file_for_folder, path) if file_for_folder else describe_folder(path)


def _kept_in(file: Path, data: Path) -> Benchmark:
    """The file follows the folder until someone edits it; from then on it is obeyed."""
    before = read_text(file, 1) if file.exists() else None
    if before is not None:
        existing = load_benchmark(file)
        if Path(existing.root) != (data if data.is_dir() else data.parent).resolve():
            raise UserError(f"{file} describes {existing.root}, not {data}; choose another --out")
        if before != _signed(before.partition("\n")[2]):
            note(f"Using {file}; delete it to read the folder's classes and splits again.")
            return existing
    found = describe_folder(data)
    root = os.path.relpath(found.root, file.resolve().parent)
    text = _signed(yaml_text(structs.replace(found, root=root, origin="", remarks=())))
    if text != before:
        write_file(file, text)
        note(f"Wrote {file}.")
    return structs.replace(found, origin=str(file.resolve()))


def _signed(body: str) -> str:
    return HEADING.format(digest(body)[:8]) + body
