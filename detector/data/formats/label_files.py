"""A folder with a label file for each image, in VOC or YOLO format."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from detector.data.formats import ultralytics, voc, yolo
from detector.data.formats.annotations import Annotation, ImageFolder
from detector.data.formats.folder_names import is_aside
from detector.data.formats.pairing import Pairing, mirrored, pair
from detector.data.images import visible_files
from detector.data.problems import Problems
from owod_common.errors import UserError

CLASS_LIST_SUFFIXES = (*ultralytics.YAML_SUFFIXES, ".txt", ".names", ".labels")


class NoLabels(UserError):
    """Images were found, but no label file for any of them."""


@dataclass
class LabelFiles:
    home: Path
    folder: ImageFolder
    candidates: Sequence[Path]  # every file that might hold labels
    pairing: Pairing
    problems: Problems
    classes: dict[Path, yolo.Classes] | None = None  # by label file; None for VOC
    declared: set[str] = field(default_factory=set)

    def images(self) -> list[Path]:
        """The images that the labels cover, where no list says which."""
        aside = cache(lambda folder: is_aside(Path(os.path.relpath(folder, self.home))))
        files = self.pairing.files
        labelled = [image for image in files if not aside(files[image].parent)] or list(files)
        if self.classes is None:
            return sorted(labelled)
        folders = {image.parent for image in labelled}  # YOLO has no file for a background image
        return sorted({*labelled, *(i for i in self.folder.paths if i.parent in folders)})

    def read(self, images: Sequence[Path]) -> list[Annotation]:
        files = [self.pairing.file(image) for image in images]
        bare = [image for image, file in zip(images, files) if not file]
        if images and len(bare) == len(images) and all(map(os.path.exists, images)):
            raise NoLabels(f"no label file under {self.home} belongs to an image like {images[0]}")
        self.problems.name(
            "images without a label file, taken as background",
            [os.path.relpath(image, self.home) for image in bare if os.path.exists(image)],
        )
        return [self._annotation(image, file) for image, file in zip(images, files)]

    def _annotation(self, image: Path, file: Path | None) -> Annotation:
        if file is None:
            return Annotation(image)
        if self.classes is None:
            return voc.read_voc(file, image)
        if file not in self.classes:
            raise UserError(f"{file} has no class list (classes.txt or data.yaml) in or above it")
        return yolo.read_yolo(file, image, self.classes[file], self.problems)


def open_label_files(
    path: Path, folder: ImageFolder, stated: Sequence[Path], problems: Problems
) -> LabelFiles:
    """`path` is a folder of labels or a YOLO class list; `stated` are a data file's images."""
    if not path.is_dir() and path.suffix.lower() not in CLASS_LIST_SUFFIXES:
        raise UserError(f"{path} is no COCO file or YOLO class list; for VOC, name the folder")
    home, images = path if path.is_dir() else path.parent, stated or folder.paths
    files = visible_files(home, [".xml", ".txt"])
    for place in {image.parent for image in stated if not image.is_relative_to(home)}:
        files += sorted({*place.glob("[!.]*.txt"), *mirrored(place, "labels").glob("[!.]*.txt")})
    texts = [file for file in dict.fromkeys(files) if file.suffix.lower() == ".txt"]
    as_yolo = pair(texts, images, (home, folder.folder), "labels")
    paired = list(as_yolo.files.values())
    lists = yolo.class_lists(paired, home) if path.is_dir() else {path: paired}
    if path.is_dir():
        xmls = voc.in_voc_folders(file for file in files if file.suffix.lower() == ".xml")
        as_voc = pair(xmls, images, (home, folder.folder), "Annotations", voc.stated_name)
        # Where both are there, one is a conversion or a stray: take the better placed one, or else
        # the one that covers more.
        rivals = sum(len(own) for own in lists.values() if any(map(yolo.is_labels, own)))
        placed = rivals > 0 and as_yolo.firm
        if xmls and (as_voc.firm, len(as_voc.files)) >= (placed, rivals):
            _add_missing_images(as_voc, xmls, folder)
            return LabelFiles(home, folder, files, as_voc, problems)
        if not lists and not any(map(yolo.is_labels, paired)):
            raise NoLabels(
                f"{path} holds no VOC or YOLO labels of its images; for COCO, name the JSON file"
            )
    opened = LabelFiles(home, folder, files, as_yolo, problems)
    opened.classes = {}
    for class_list, own in lists.items():
        classes = yolo.read_classes(class_list, own, problems)
        opened.classes |= dict.fromkeys(own, classes)
        opened.declared.update(classes.names.values())
    return opened


def _add_missing_images(pairing: Pairing, files: Sequence[Path], folder: ImageFolder) -> None:
    """A VOC file among the labels says that its image exists, so reading must miss that image."""
    used = set(pairing.files.values())
    places = {file.parent: image.parent for image, file in pairing.files.items()}
    for file in files:
        place = places.get(file.parent) if used else folder.folder
        if file not in used and place and not folder.named(file.stem) and voc.is_voc(file):
            pairing.files[place / file.stem] = file
