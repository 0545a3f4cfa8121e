"""YOLO labels: one text file for each image, with boxes as fractions of it."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from detector.data.formats.annotations import Annotation, ImageFolder, Label, read_split
from detector.data.images import visible_files
from owod_common.errors import UserError
from owod_common.files import read_lines
from owod_common.yaml_files import read_yaml

NAME_FILES = ("data.yaml", "data.yml", "dataset.yaml", "classes.txt", "obj.names")
Places = str | list[str]


class DataFile(Struct):
    names: list[str] | dict[int, str]
    path: str = ""
    train: Places = ""
    val: Places = ""
    test: Places = ""


def names_file(folder: Path) -> Path | None:
    """The class list in or just above a folder of labels."""
    places = (folder, folder / "labels", *folder.resolve().parents[:2])
    return next((p / name for p in places for name in NAME_FILES if (p / name).is_file()), None)


def read_names(path: Path) -> dict[int, str]:
    names = read_yaml(path, DataFile).names if is_data_file(path) else read_lines(path, 1)
    return names if isinstance(names, dict) else dict(enumerate(names))


def is_data_file(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def has_split(data_file: Path, split: str) -> bool:
    """Exports often name splits that they do not include."""
    try:
        return bool(split_images(data_file, split))
    except UserError:
        return False


def split_images(data_file: Path, split: str) -> list[Path]:
    """The images of one of data.yaml's splits."""
    data, root = read_yaml(data_file, DataFile), data_file.parent
    places = {"train": data.train, "val": data.val, "valid": data.val, "test": data.test}.get(split)
    if not places:
        raise UserError(f"{data_file} has no split {split!r}")
    images: list[Path] = []
    for place in [places] if isinstance(places, str) else places:
        # Exports write "../train/images", or a path of the machine that they were made on.
        parts = place.replace("\\", "/").split("/")
        tails = [
            root.joinpath(*parts[start:]) for start in range(len(parts)) if parts[start] != ".."
        ]
        options = [*tails[:1], root / data.path / place, *tails[1:]]
        found = next((path for path in options if path.exists()), None)
        if not found:
            raise UserError(f"{data_file}: its {split} images, {place}, are not there")
        folder = ImageFolder(found if found.is_dir() else root)
        images += folder.paths if found.is_dir() else map(folder.find, read_split(found))
    return images


def read_yolo(
    names_path: Path, labels: Path, images: Sequence[Path], folder: ImageFolder
) -> list[Annotation]:
    """The images' annotations from the files under `labels`. No file means no objects."""
    names = read_names(names_path)
    files = {}
    for file in visible_files(labels, [".txt"]):
        parts = ["images" if part == "labels" else part for part in file.with_suffix("").parts]
        files[folder.find("/".join(parts))] = file
    if images and not any(image in files for image in images):
        raise UserError(f"no label file under {labels} is named after an image such as {images[0]}")
    return [
        Annotation(image, _labels(files[image], names) if image in files else [], relative=True)
        for image in images
    ]


def _labels(file: Path, names: dict[int, str]) -> list[Label]:
    labels = []
    for line in read_lines(file, 10):
        try:
            index, *values = map(float, line.split())
            if index not in names:
                raise ValueError(f"the class list has no number {index:g}")
            labels.append(Label(names[int(index)], _box(values)))
        except ValueError as error:
            raise UserError(f"{file}: cannot read {line[:60]!r}: {error}") from None
    return labels


def _box(values: list[float]) -> tuple[float, float, float, float]:
    if any(value > 2 for value in values):
        raise ValueError("coordinates are fractions of the image, not pixels")
    if len(values) in (4, 5):  # a fifth value is a confidence
        x, y, width, height = values[:4]
        return x - width / 2, y - height / 2, x + width / 2, y + height / 2
    if len(values) < 6 or len(values) % 2:
        raise ValueError("a row is a class and then a box (4 values) or a polygon (pairs)")
    return min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
