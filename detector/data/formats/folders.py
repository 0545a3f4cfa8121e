"""A data set's folder, as a labelling tool exported it, turned into a benchmark of one task."""

import os
from collections import Counter
from pathlib import Path

from msgspec import structs

from concepts.benchmark import Benchmark, Source, Task, checked, clean_name, load_benchmark
from detector.data.formats import yolo
from detector.data.formats.sources import read_source
from detector.data.images import SUFFIXES, visible_files
from owod_common.command import note
from owod_common.errors import UserError, listing
from owod_common.yaml_files import read_yaml, write_yaml

HEADING = "# Written from the data set's folder. Edit it freely: add glosses, a domain or tasks.\n"
VALIDATION = ("val", "valid", "validation")


def benchmark_from_folder(folder: Path, file: Path) -> Benchmark:
    """Write the folder's benchmark to `file`, unless one is there: it may have been edited."""
    if file.exists():
        existing = load_benchmark(file)
        if Path(existing.root) != folder.resolve():
            raise UserError(f"{file} describes {existing.root}, not {folder}; choose another --out")
        note(f"Using {file}; delete it to read the folder's classes and splits again.")
        return existing
    train, test = _roles(_splits(folder))
    counts = Counter(
        clean_name(label.name)
        for source in train
        for annotation in read_source(source, folder)
        for label in annotation.labels
        if not label.crowd
    )
    if not counts:
        raise UserError(f"the training labels in {folder} hold no box")
    root = os.path.relpath(folder.resolve(), file.resolve().parent)
    task = Task(tuple(sorted(counts)), train)
    write_yaml(
        file,
        checked(Benchmark(name=folder.resolve().name, tasks=(task,), test=test, root=root), folder),
        HEADING,
    )
    note(f"Wrote {file}.")
    return load_benchmark(file)


def _splits(folder: Path) -> dict[str, Source]:
    """The folder's sets of labels, by the name of their split."""

    def relative(path: Path) -> str:
        return str(path.relative_to(folder))

    files = visible_files(folder, [".json", ".xml", ".yaml", ".yml"])
    for path in files:
        if path.parent == folder and path.name in yolo.NAME_FILES:
            data = read_yaml(path, yolo.DataFile)
            places = {"train": data.train, "val": data.val, "test": data.test}
            usable = [
                s
                for s in places
                if yolo.has_split(path, s) and (s == "train" or places[s] != data.train)
            ]
            return {s: Source(path.name, split=s) for s in usable} or {"all": Source(path.name)}
    if cocos := [path for path in files if path.suffix == ".json" and _is_coco(path)]:
        names = [_split_name(relative(path)) or relative(path) for path in cocos]
        if len(set(names)) < len(names):
            raise UserError(
                f"{folder} has several COCO files for one split "
                f"({listing(map(relative, cocos))}); write a benchmark file"
            )
        return {n: Source(relative(p), _coco_images(p, folder)) for n, p in zip(names, cocos)}
    if parts := {
        name: Source(name) for name in ("train", *VALIDATION, "test") if (folder / name).is_dir()
    }:
        return parts
    lists = {path.stem for path in (folder / "ImageSets" / "Main").glob("*.txt")}
    named = {
        s: Source(".", split=s) for s in ("train", "trainval", *VALIDATION, "test") if s in lists
    }
    return named if len(named) > 1 else {"all": Source(".")}


def _roles(splits: dict[str, Source]) -> tuple[tuple[Source, ...], tuple[Source, ...]]:
    """The training and the test sources: the folder's own split, or else a seeded one."""
    held_out = next((name for name in ("test", *VALIDATION) if name in splits), None)
    unused = (
        {"train", *VALIDATION}
        if held_out == "test" and "trainval" in splits
        else {"trainval"}
        if held_out and "train" in splits
        else set()
    )
    train = tuple(
        source for name, source in splits.items() if name != held_out and name not in unused
    )
    if held_out and train:
        return train, (splits[held_out],)
    train, test = (
        tuple(structs.replace(s, part=part) for s in splits.values()) for part in ("train", "test")
    )
    return train, test


def _is_coco(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(2**20)
    return b'"images"' in start or b'"annotations"' in start


def _split_name(path: str) -> str | None:
    return next(
        (name for name in ("trainval", "train", "test", "val") if name in path.lower()), None
    )


def _coco_images(path: Path, folder: Path) -> str | None:
    """The split's own folder of images where it has one, since splits may repeat a file name."""
    split = path.stem.rpartition("_")[2]
    places = (folder / "images" / split, folder / split, path.parent, folder)
    found = next((p for p in places if p.is_dir() and visible_files(p, SUFFIXES)), None)
    return str(found.relative_to(folder)) if found else None
