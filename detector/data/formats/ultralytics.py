"""Ultralytics' data file, usually data.yaml: class names, and where each split's images are."""

import os
import re
from pathlib import Path, PurePosixPath
from typing import Any

from msgspec import Struct

from detector.data.formats.annotations import first_bytes
from detector.data.formats.folder_names import plain_split, split_in
from owod_common.errors import UserError, suggestion
from owod_common.yaml_files import read_yaml

YAML_SUFFIXES = (".yaml", ".yml")
# Roboflow writes these whether or not the export has such a split.
BOILERPLATE = ("../valid/images", "../test/images")


class DataFile(Struct):
    names: list[str] | dict[int, str] | str  # a single text is the path of a class list
    path: str = ""
    kpt_shape: list[int] = []


def is_data_file(path: Path) -> bool:
    return (
        path.suffix.lower() in YAML_SUFFIXES
        and path.is_file()
        and bool(
            re.search(rb"(?m)(^(\xef\xbb\xbf)?|[{,]\s*)\W?names\W? *:", first_bytes(path, 2**20))
        )
        and "tasks" not in read_yaml(path, dict[str, Any])
    )


def stated_splits(data_file: Path) -> dict[str, list[str]]:
    """Each split's places as they are written, by its key. Other files state none."""
    splits = {}
    entries = read_yaml(data_file, dict[str, Any]) if is_data_file(data_file) else {}
    for key, value in entries.items():
        if plain_split(key) and value not in ("null", "~", "None", []):
            splits[key] = list(map(str, value)) if isinstance(value, list) else [str(value)]
    return splits


def places(data_file: Path, split: str) -> list[Path]:
    """The folders and lists of a split. One that is not there is an error."""
    stated, base = stated_splits(data_file), read_yaml(data_file, DataFile).path
    same = (key for key in stated if key == split or plain_split(key) == plain_split(split))
    key = split if split in stated else next(same, None)
    if key is None:
        raise UserError(f"{data_file} has no split {split!r}")
    found = []
    for place in stated[key]:
        if not (path := locate(data_file, base, place)):
            root = data_file.parent
            near = [str(p.relative_to(root)) for g in ("*", "*/*/") for p in root.glob(g)]
            raise UserError(
                f"{data_file}: its {key} images, {place}, are not there{suggestion(place, near)}"
            )
        found.append(path)
    return found


def locate(data_file: Path, base: str, place: str) -> Path | None:
    """Exports write "../train/images", or a path of the machine that they were made on."""
    root, own = data_file.parent, PurePosixPath(place.replace("\\", "/"))
    whole = base.replace("\\", "/") / own
    foreign = bool(re.match(r"/|\w:|\.\.|~", str(whole)))
    local = root.joinpath(*(part for part in own.parts if part != ".."))
    options = [local, root / whole] if foreign else [root / whole, local]
    # Its start may be cut off, but never the folder that says which split it is.
    named = [i for i, part in enumerate(own.parts) if split_in(part)[0]]
    spare = named[-1] if named else len(own.parts) - 1 if re.match(r"/|\w:", str(own)) else 0
    cuts = range(1, len(whole.parts) - len(own.parts) + spare + 1)
    options += [root.joinpath(*whole.parts[cut:]) for cut in cuts if whole.parts[cut] != ".."]
    return next((Path(os.path.normpath(path)) for path in options if os.path.exists(path)), None)
