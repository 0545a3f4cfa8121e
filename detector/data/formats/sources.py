"""From a benchmark's source to its annotations: which format it is, and where its parts lie."""

from pathlib import Path

from concepts.benchmark import Source
from detector.data.formats import coco, voc, yolo
from detector.data.formats.annotations import Annotation, ImageFolder, read_split
from detector.data.images import SUFFIXES, visible_files
from owod_common.errors import UserError
from owod_common.files import digest

TEST_SHARE = 0.2
LIST_FOLDERS = ("ImageSets/Main", "ImageSets", "Main", ".")


def read_source(source: Source, root: Path) -> list[Annotation]:
    path = root / source.annotations
    if not path.exists():
        raise UserError(f"{path} does not exist; a built-in benchmark looks under --data-root")
    home = path if path.is_dir() else path.parent
    folder = ImageFolder(root / source.images if source.images else image_folder(home))
    if yolo.is_data_file(path) and source.split and not source.split.endswith(".txt"):
        found = yolo.read_yolo(path, home, yolo.split_images(path, source.split), folder)
        return _part(found, source.part)

    names = read_split(split_file(source.split, home, root)) if source.split else None
    if path.suffix.lower() == ".json":
        found = coco.read_coco(path, folder)
        if names is not None:
            by_image = {annotation.image: annotation for annotation in found}
            found = [by_image.get(image) or Annotation(image) for image in map(folder.find, names)]
    elif path.is_dir() and next(voc.label_folder(path).rglob("*.[xX][mM][lL]"), None):
        found = voc.read_voc(path, folder, names)
    elif class_list := yolo.names_file(path) if path.is_dir() else path:
        if class_list.suffix.lower() not in (".yaml", ".yml", ".txt", ".names"):
            raise UserError(f"{path} is no COCO file or YOLO class list; for VOC, name the folder")
        images = folder.paths if names is None else [folder.find(name) for name in names]
        found = yolo.read_yolo(class_list, home, images, folder)
    else:
        raise UserError(
            f"{path} holds no VOC XML files and no YOLO class list; for COCO, name the JSON file"
        )
    return _part(found, source.part)


def image_folder(home: Path) -> Path:
    """Where the images of the labels in `home` usually are."""
    beside = [home.resolve().parent / name for name in ("images", "JPEGImages")]
    for place in (home / "JPEGImages", home, *beside):
        if place.is_dir() and (place.name == "JPEGImages" or visible_files(place, SUFFIXES)):
            return place
    raise UserError(f"found no images in or beside {home}; name their folder with 'images:'")


def split_file(split: str, home: Path, root: Path) -> Path:
    options = [root / split, *(home / folder / f"{split}.txt" for folder in LIST_FOLDERS)]
    found = next((path for path in options if path.is_file()), None)
    if not found:
        raise UserError(f"no list of the split {split!r}: looked for {options[1]}")
    return found


def _part(annotations: list[Annotation], part: str | None) -> list[Annotation]:
    """A seeded split by name. Roboflow's augmented copies of a photo stay on one side."""
    if part is None:
        return annotations

    def photo(annotation: Annotation) -> str:
        return annotation.image.stem.split(".rf.")[0]

    photos = sorted({photo(annotation) for annotation in annotations}, key=digest)
    held_out = set(photos[: max(1, round(TEST_SHARE * len(photos)))])
    return [item for item in annotations if (photo(item) in held_out) == (part == "test")]
