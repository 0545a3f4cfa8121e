"""Splits that are given as lists of images."""

import os
import re
from collections import defaultdict
from collections.abc import Container
from pathlib import Path

from detector.data.formats.annotations import ImageFolder, first_bytes
from detector.data.formats.folder_names import is_aside, plain_split, split_in, splits_among, words
from detector.data.images import visible_files
from owod_common.files import read_lines

LIST_FOLDERS = ("ImageSets/Main", "ImageSets", "Main", ".")
LIST_SUFFIXES = (".txt", ".list", ".lst", ".csv")
MAX_MEGABYTES = 100


def list_file(split: str, home: Path, root: Path) -> Path | None:
    """A list by its path, or by its name in the usual folders."""
    options = [root / split, *(home / folder / f"{split}.txt" for folder in LIST_FOLDERS)]
    return next((path for path in options if path.is_file()), None)


def listed_images(file: Path, folder: ImageFolder, labelled: Container[Path] = ()) -> list[Path]:
    split = split_in(file.stem)[0]

    def preference(image: Path) -> int:
        parts = image.parent.relative_to(folder.folder).parts
        return 2 * (split is not None and split in map(plain_split, parts)) + (image in labelled)

    def find(name: str) -> Path:
        if "/" in name and not os.path.isabs(name) and os.path.isfile(file.parent / name):
            return Path(os.path.normpath(file.parent / name))
        return folder.find(name, preference)

    return [find(name) for name in _entries(file, folder)]


def _entries(file: Path, folder: ImageFolder) -> list[str]:
    """A row may have further columns, such as its label file."""
    lines = read_lines(file, MAX_MEGABYTES)
    if file.suffix.lower() == ".csv":
        rows = [[cell.strip(' "') for cell in re.split(r"[,;\t]", line)] for line in lines]
        hits = (i for row in rows for i, cell in enumerate(row) if folder.named(cell))
        column = next(hits, 0)
        names = [row[column] for row in rows if len(row) > column]
        return list(dict.fromkeys(names[bool(names and not folder.named(names[0])) :]))
    return [
        line if folder.named(line) else next(filter(folder.named, _readings(line)), line)
        for line in lines
        if not line.startswith("#") or folder.named(line)
    ]


def _readings(line: str) -> list[str]:
    first, *others = line.split()
    named_file = others and others[-1].lower().endswith((".xml", ".txt"))
    return [line.strip("\"'"), re.sub(r"(?i)\.(xml|txt)$", "", line), *[first] * bool(named_file)]


def find_lists(root: Path, folder: ImageFolder) -> dict[str, list[Path]]:
    """The lists under a data set's folder, by split."""
    places = defaultdict(list)
    for file in visible_files(root, LIST_SUFFIXES):
        named = split_in(file.stem)[0] and not is_aside(file.parent.relative_to(root))
        if named and first_bytes(file).strip() and not _marks_a_class(file):
            places[file.parent].append(file)
    for place, files in list(places.items()):
        # Beside a true list, a val.txt of images that are all missing is a list as well.
        true = [file for file in files if _names_images(file, folder)]
        plain = [f for f in files if f.suffix.lower() == ".txt" and len(words(f.stem)) == 1]
        if true:
            places[place] = sorted({*true, *(f for f in plain if not folder.named(f.stem))})
        else:
            del places[place]
    main = [place for place in places if place.name.lower() == "main"]
    found = defaultdict(list)
    for place in main or places:  # beside Main, VOC keeps the lists of its other challenges
        files = places[place]
        splits = splits_among(file.stem for file in files)
        for file in files:
            if split := splits.get(file.stem):
                found[split].append(file)
    # train.txt is the whole of which train_small.txt or train2.txt are parts.
    whole = {s: [f for f in files if len(words(f.stem)) == 1] for s, files in found.items()}
    return {split: whole[split] or files for split, files in found.items()} | _darknet_lists(root)


def _marks_a_class(file: Path) -> bool:
    """VOC's cat_train.txt gives every image a 1, 0 or -1."""
    return "_" in file.stem and bool(re.match(rb"\S+ +-?[01]\s*\n", first_bytes(file) + b"\n"))


def _names_images(file: Path, folder: ImageFolder) -> bool:
    start = first_bytes(file).decode("utf-8-sig", "replace").replace("\0", "").splitlines()
    if folder.named(file.stem) and start and re.fullmatch(r"\d+(\s+\S+){4,}\s*", start[0]):
        return False  # the YOLO labels of an image called test_1
    cells = (cell.strip(" \t\"'") for line in start for cell in (line, *re.split(r"[,;\s]", line)))
    return any(folder.named(re.sub(r"(?i)\.(xml|txt)$", "", cell)) for cell in cells)


def _darknet_lists(root: Path) -> dict[str, list[Path]]:
    """obj.data says which list is which, whatever they are called."""
    found: dict[str, list[Path]] = {}
    for data in sorted(root.glob("*.data")):
        text = first_bytes(data).decode(errors="replace").replace("\\", "/")
        for key, place in re.findall(r"(?m)^\s*(train|valid)\s*=\s*(.*\S)", text):
            options = root / place, root / Path(place).name
            file = next(filter(os.path.isfile, options), options[1])
            if [file] not in found.values() and not (file.is_file() and split_in(file.stem)[0]):
                found[key.removesuffix("id")] = [file]
    return found
