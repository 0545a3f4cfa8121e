"""Which image each VOC or YOLO label file belongs to. Their folders decide, then their names."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from detector.data.formats.folder_names import is_aside, path_words, plain_split, split_in
from owod_common.errors import UserError, listing


class _Rule(NamedTuple):
    """Labels and images can pair where their folders have the same key."""

    of_labels: Callable[[Path], Hashable]
    of_images: Callable[[Path], Hashable]
    loose: bool = False  # the keys pass over splits, so those are compared as well


@dataclass
class Pairing:
    files: dict[Path, Path] = field(default_factory=dict)  # by image
    doubts: dict[Path, str] = field(default_factory=dict)  # by image: an error, if it is read
    firm: bool = False  # some file was paired by its folder, outside any tool's output

    def file(self, image: Path) -> Path | None:
        if image in self.doubts:
            raise UserError(self.doubts[image])
        return self.files.get(image)


def mirrored(images: Path, name: str) -> Path:
    """The formats' own rule: the last `images` or `JPEGImages` in the path becomes `name`."""
    return Path(re.sub(r"(?is)^(.*/)(?:jpeg)?images(?=/|$)", rf"\g<1>{name}", str(images)))


def pair(
    files: Sequence[Path],
    images: Sequence[Path],
    tops: tuple[Path, Path],
    label_folder: str,
    stated_name: Callable[[Path], str] = lambda _: "",
) -> Pairing:
    """`tops` are the folders that the labels and the images were looked for under.

    A folder of images takes its labels by the first rule that finds it any, so a prediction or a
    caption never stands in for the file that a background image lacks.
    """
    relative = cache(lambda folder, top: Path(os.path.relpath(folder, top)))
    labels, pictures = _by_folder(files), _by_folder(images)

    def agree(label_place: Path, image_place: Path) -> bool:
        splits = {_split(relative(*pair)) for pair in zip((label_place, image_place), tops)}
        return len(splits - {None}) < 2 and not is_aside(relative(label_place, tops[0]))

    def on_both(key: Callable[[Path], Hashable], *, loose: bool = False) -> _Rule:
        return _Rule(
            lambda f: key(relative(f, tops[0])), lambda f: key(relative(f, tops[1])), loose
        )

    last_resort = on_both(lambda _: None, loose=True)
    rules = [
        _Rule(lambda f: str(f).lower(), lambda f: str(mirrored(f, label_folder)).lower()),
        _Rule(str, str),
        _Rule(path_words, path_words),  # train/img and train/ann
        on_both(path_words),
        on_both(_words_less_split, loose=True),  # images/train and a flat labels/
        last_resort,
    ]
    pairing = Pairing()
    for rule in rules:
        if not labels or not pictures or (rule is last_resort and pairing.files):
            break
        taken = set()
        for file, found in _matches(rule, labels, pictures):
            found = [image for image in found if not rule.loose or agree(file.parent, image.parent)]
            if len(found) > 1:
                found = [image for image in found if image.name == stated_name(file)] or found
            for image in found:
                _record(pairing, file, image, found)
                taken.add(file)
        if rule is not last_resort:
            pairing.firm |= any(not is_aside(relative(file.parent, tops[0])) for file in taken)
        pictures = {f: own for f, own in pictures.items() if pairing.files.keys().isdisjoint(own)}
        labels = _by_folder(file for own in labels.values() for file in own if file not in taken)
    return pairing


def _matches(
    rule: _Rule, labels: dict[Path, list[Path]], pictures: dict[Path, list[Path]]
) -> Iterator[tuple[Path, list[Path]]]:
    """Each label file with the images that it is named after: a.txt, or else a.jpg.txt."""
    keys = {folder: rule.of_labels(folder) for folder in labels}
    wanted, stems, names = set(keys.values()), defaultdict(list), defaultdict(list)
    for folder, images in pictures.items():
        if (key := rule.of_images(folder)) in wanted:
            for image in images:
                stems[key, _composed(image.stem)].append(image)
                names[key, _composed(image.name)].append(image)
    for folder, files in labels.items():
        for file in files if stems else ():
            entry = keys[folder], _composed(file.stem)
            if found := stems.get(entry) or names.get(entry):
                yield file, found


def _record(pairing: Pairing, file: Path, image: Path, rivals: list[Path]) -> None:
    if len(rivals) > 1:
        pairing.doubts[image] = f"{file} could label any of {listing(rivals)}; rename or move one"
    if (other := pairing.files.setdefault(image, file)) != file:
        pairing.doubts[image] = f"{other} and {file} could both label {image}; move one away"


def _by_folder(paths: Iterable[Path]) -> dict[Path, list[Path]]:
    grouped = defaultdict(list)
    for path in paths:
        grouped[os.path.dirname(path)].append(path)
    return {Path(folder): own for folder, own in grouped.items()}


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _split(folder: Path) -> str | None:
    return next(filter(None, (split_in(part)[0] for part in reversed(folder.parts))), None)


def _words_less_split(folder: Path) -> tuple[str, ...]:
    return path_words(Path(*(part for part in folder.parts if not plain_split(part))))
