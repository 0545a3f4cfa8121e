"""From a benchmark's source to its annotations: which format it is, and where its parts lie."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from concepts.benchmark import Source, clean_name
from detector.data.formats import catalog, coco, lists, ultralytics
from detector.data.formats.annotations import Annotation, ImageFolder
from detector.data.formats.folder_names import folder_splits, plain_split
from detector.data.formats.label_files import LabelFiles, open_label_files
from detector.data.problems import Problems
from owod_common.errors import UserError

LABEL_SUFFIXES = (".json", ".xml", ".txt")


class Reader:
    """Reads the sources under one root, and keeps account of what they offer and what is used."""

    def __init__(self, root: Path, problems: Problems) -> None:
        self.root, self.problems = Path(os.path.abspath(root)), problems
        self.seen_images: set[Path] = set()
        self.seen_labels: set[Path] = set()
        self.used: set[Path] = set()
        self.declared: set[str] = set()  # classes that a file lists
        self.boxed: set[str] = set()  # classes that have a box
        self.folder = cache(ImageFolder)
        self.label_files = cache(self._label_files)

    def read(self, source: Source) -> list[Annotation]:
        """The source's images, on both sides of its `part`."""
        if source.annotations.startswith(catalog.PREFIX):
            found = self._from_catalog(source)
        elif not os.path.exists(path := self._at(source.annotations)):
            raise UserError(f"{path} does not exist; a built-in benchmark looks under --data-root")
        elif path.suffix.lower() == ".json":
            found = self._from_coco(source, path)
        else:
            found = self._from_label_files(source, path)
        self.used.update(annotation.image for annotation in found)
        self.boxed.update(map(clean_name, {label.name for a in found for label in a.labels}))
        return found

    def splits_by_folder(self, source: Source, images: Sequence[Path]) -> list[str | None]:
        """The split of each image's folder, or else of its label file's."""
        path = self._at(source.annotations)
        is_coco = path.suffix.lower() == ".json"
        files = {} if is_coco else self.label_files(path, source.images).pairing.files
        relative = cache(lambda folder: Path(os.path.relpath(folder, self.root)))
        pairs = [[relative(os.path.dirname(p)) for p in (i, files.get(i, i))] for i in images]
        splits = folder_splits(folder for pair in pairs for folder in pair)
        return [splits[own] or splits[labels] for own, labels in pairs]

    def _from_catalog(self, source: Source) -> list[Annotation]:
        if source.split:
            raise UserError(f"{source.annotations} takes no 'split'; register the split itself")
        start = self._at(source.images) if source.images else Path()
        found, classes = catalog.read_catalog(source.annotations[len(catalog.PREFIX) :], start)
        self.declared.update(map(clean_name, classes))
        return found

    def _from_coco(self, source: Source, path: Path) -> list[Annotation]:
        folder = self._images(source.images, path.parent)
        found, classes = coco.read_with_classes(path, folder)
        self.seen_images.update(folder.paths)
        self.seen_labels.update(path.parent.glob("[!.]*.json"))
        self.used.add(path)
        self.declared.update(map(clean_name, classes))
        if not source.split:
            return found
        by_image = {annotation.image: annotation for annotation in found}
        chosen = self._chosen(source, path.parent, folder, list(by_image))
        return [by_image.get(image) or Annotation(image) for image in chosen]

    def _from_label_files(self, source: Source, path: Path) -> list[Annotation]:
        labels = self.label_files(path, source.images)
        home, split = path if path.is_dir() else path.parent, source.split
        self.seen_images.update(labels.folder.paths)
        self.seen_labels.update(labels.candidates)
        may_be_key = split and not split.endswith(lists.LIST_SUFFIXES)
        if split and may_be_key and ultralytics.stated_splits(path):
            images = self._stated_images(path, split, labels.folder)
        elif split:
            images = self._chosen(source, home, labels.folder, labels.images())
        else:
            images = labels.images()
        found = labels.read(images)
        self.used.update(labels.pairing.files[i] for i in images if i in labels.pairing.files)
        self.declared.update(map(clean_name, labels.declared))
        return found

    def _label_files(self, path: Path, images: str | None) -> LabelFiles:
        home = path if path.is_dir() else path.parent
        stated: list[Path] = []
        splits = ultralytics.stated_splits(path)
        folder = self.folder(home) if splits and not images else self._images(images, home)
        for split in splits:
            try:
                stated += self._stated_images(path, split, folder)
            except UserError:
                continue  # raised again if this split is read
        return open_label_files(path, folder, list(dict.fromkeys(stated)), self.problems)

    def _stated_images(self, data_file: Path, split: str, folder: ImageFolder) -> list[Path]:
        return [
            image
            for place in ultralytics.places(data_file, split)
            for image in (
                self.folder(place).paths if place.is_dir() else lists.listed_images(place, folder)
            )
        ]

    def _chosen(
        self, source: Source, home: Path, folder: ImageFolder, labelled: Sequence[Path]
    ) -> list[Path]:
        """The images of a split that is a list, or else the folders of that name."""
        split = source.split or ""
        if file := lists.list_file(split, home, self.root):
            return lists.listed_images(file, folder, set(labelled))
        wanted = None if split.endswith(lists.LIST_SUFFIXES) else plain_split(split)
        splits = self.splits_by_folder(source, labelled)
        if wanted is None or wanted not in splits:
            usual = home / lists.LIST_FOLDERS[0] / f"{split}.txt"
            raise UserError(
                f"no list or folder of the split {split!r}: "
                f"looked for {usual if wanted else self.root / split}"
            )
        return [image for image, own in zip(labelled, splits) if own == wanted]

    def _images(self, stated: str | None, home: Path) -> ImageFolder:
        """The stated folder, or where the images of the labels in `home` usually are."""
        if stated:
            return self.folder(self._at(stated))
        parts = ["images" if part == "labels" else part for part in home.parts]
        beside = [home.resolve().parent / name for name in ("images", "JPEGImages")]
        for place in (home / "JPEGImages", home, Path(*parts), *beside):
            if place.is_dir() and (place.name == "JPEGImages" or self.folder(place).paths):
                return self.folder(place)
        raise UserError(f"found no images in or beside {home}; name their folder with 'images:'")

    def _at(self, place: str) -> Path:
        """One spelling for each file, so that two sources agree on which image is which."""
        return Path(os.path.normpath(self.root / place))
