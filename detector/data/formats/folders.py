"""A data set's folder, as a labelling tool exported it, turned into a benchmark of one task."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec import structs

from concepts.benchmark import UNKNOWN, Benchmark, Source, Task, checked, clean_name
from detector.data.formats import lists, ultralytics, yolo
from detector.data.formats.annotations import Annotation
from detector.data.formats.choice import choose_labels
from detector.data.formats.coco_files import Splits
from detector.data.formats.folder_names import is_aside, plain_split
from detector.data.formats.label_files import NoLabels
from detector.data.formats.sources import Reader
from detector.data.images import visible_files
from detector.data.problems import Problems
from detector.data.splitting import side
from owod_common.command import note
from owod_common.errors import UserError, listing

HELD_OUT = ("test", "eval", "val")  # the first that a data set has is its test set
Read = Callable[[Source], list[Annotation]]


def describe_folder(path: Path) -> Benchmark:
    """`path` is the folder, or the Ultralytics data file at its top. Nothing is written."""
    root = (path if path.is_dir() else path.parent).resolve()
    reader, remarks = Reader(root, Problems()), list[str]()
    read = cache(reader.read)
    data_file = _data_file(root) if path.is_dir() else root / path.name
    splits = _stated_splits(data_file, reader, remarks) if data_file else {}
    if not splits:
        splits = _found_splits(choose_labels(reader), reader, read)
    elif data_file and splits.keys().isdisjoint(HELD_OUT):
        beside = Source(str(data_file.parent.relative_to(root)))
        with suppress(UserError):  # a val folder or list that the data file does not mention
            found = _found_splits({None: [beside]}, reader, read)
            splits = found if found.keys() & HELD_OUT else splits
    train, test = _roles(_labelled(splits, read, remarks), remarks)
    # A single photo cannot be split.
    test = [source for source in test if not source.part or _side(source, read, ())]
    labels = (label for s in train for item in _side(s, read, test) for label in item.labels)
    classes = set(map(clean_name, {label.name for label in labels if not label.crowd}))
    if not test:
        remarks.append("there is only one photo to train on, so none is held out for testing")
    if not (names := sorted(name for name in classes if name.casefold() != UNKNOWN)):
        raise UserError(f"the training labels in {path} hold no box of a named class")
    task = Task(tuple(names), tuple(train))
    benchmark = Benchmark(name=root.name, tasks=(task,), test=tuple(test), whole_folder=True)
    places = {"root": str(root), "origin": str(path.resolve())}
    return checked(structs.replace(benchmark, remarks=tuple(remarks), **places), path)


def _side(source: Source, read: Read, test: Sequence[Source]) -> list[Annotation]:
    annotations = read(structs.replace(source, part=None))
    tested = (item.image for other in test for item in read(other))
    return side(annotations, lambda item: item.image, source.part, tested, Problems())


def _data_file(root: Path) -> Path | None:
    """The outermost YAML file with class names, whatever it is called."""
    files = [
        file
        for file in visible_files(root, ultralytics.YAML_SUFFIXES)
        if not is_aside(file.parent.relative_to(root)) and ultralytics.is_data_file(file)
    ]
    files = [file for file in files if len(file.parts) == min(len(f.parts) for f in files)]
    files = [file for file in files if file.name in yolo.NAME_FILES] or files
    files = [file for file in files if ultralytics.stated_splits(file)]
    if len(files) > 1:
        raise UserError(
            f"{root} has several data files ({listing(files)}); name one as --benchmark"
        )
    return files[0] if files else None


def _stated_splits(data_file: Path, reader: Reader, remarks: list[str]) -> Splits:
    splits: Splits = defaultdict(list)
    seen, stated = [], ultralytics.stated_splits(data_file)
    for key in sorted(stated, key=lambda key: (plain_split(key) != "train", key != "val")):
        try:
            places = ultralytics.places(data_file, key)
        except UserError:
            there = {plain_split(path.name) for path in data_file.parent.iterdir()}
            if stated[key][0] not in ultralytics.BOILERPLATE or plain_split(key) in there:
                raise
            remarks.append(f"{data_file.name} names {stated[key][0]}, which the export lacks")
            continue
        if places not in seen:  # `val` must be given, so people repeat `train` there
            seen.append(places)
            name = str(data_file.relative_to(reader.root))
            splits[plain_split(key)].append(Source(name, split=key))
    return dict(splits)


def _found_splits(labels: Splits, reader: Reader, read: Read) -> Splits:
    """The splits that the label files' names give, or else lists, or else folders."""
    wholes = [source for split in (None, "train", "trainval") for source in labels.get(split, ())]
    if labels.keys() & HELD_OUT or len(wholes) != 1:
        return labels
    (whole,), root = wholes, reader.root
    listed: Splits = {
        split: [structs.replace(whole, split=str(file.relative_to(root))) for file in files]
        for split, files in lists.find_lists(root, reader.folder(root)).items()
    }
    if not listed.keys() & HELD_OUT:
        named = set(reader.splits_by_folder(whole, [item.image for item in read(whole)]))
        if named.isdisjoint(HELD_OUT):
            return labels  # tools call an unsplit export "train"
        listed = {s: [structs.replace(whole, split=s)] for s in sorted(filter(None, named))}
    if listed.keys() & {"train", "trainval"}:
        return listed
    rest = {item.image for item in read(whole)}
    for source in (source for sources in listed.values() for source in sources):
        with suppress(NoLabels):
            rest -= {item.image for item in read(source)}
    return listed | {None: [whole]} if rest else listed


def _labelled(splits: Splits, read: Read, remarks: list[str]) -> Splits:
    """Less the held-out splits that come without labels, as a challenge's test set does."""

    def counts(source: Source) -> bool:
        try:  # a missing image must stay, to be reported
            return any(item.labels or not os.path.exists(item.image) for item in read(source))
        except NoLabels:
            return False

    bare = [name for name in HELD_OUT if name in splits and not any(map(counts, splits[name]))]
    if "val" in bare and splits.keys() & HELD_OUT == set(bare):
        raise UserError(
            "found no labels of the val split's images; label them, or remove the split "
            "to get an automatic one"
        )
    remarks += [f"the {name} split has no labels, so it is not used" for name in bare]
    return {name: sources for name, sources in splits.items() if name not in bare}


def _roles(splits: Splits, remarks: list[str]) -> tuple[Sequence[Source], Sequence[Source]]:
    """The training and the test sources: the folder's own split, or else an automatic one."""
    tested = next((name for name in HELD_OUT if name in splits), None)
    others = {name: sources for name, sources in splits.items() if name != tested}
    if "trainval" in others and tested == "val" and "train" in others:
        del others["trainval"]
    elif "trainval" in others:
        others = {name: others[name] for name in others if name not in ("train", "val")}
    if tested and not others:
        remarks.append(f"only the {tested} split has labels, so most of it is trained on")
    if not tested or not others:
        every = [source for sources in (others or splits).values() for source in sources]
        train, test = ([structs.replace(s, part=part) for s in every] for part in ("train", "test"))
        return train, test
    if spare := [name for name in HELD_OUT if name in others]:
        note(f"The {tested} split is the test set, so {spare[0]} is trained on too.")
    overlapping = (None, "trainval") if tested == "val" else (None,)
    return [
        structs.replace(source, part="rest") if name in overlapping else source
        for name, sources in others.items()
        for source in sources
    ], splits[tested]
