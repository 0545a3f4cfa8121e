"""A benchmark's images, with only the labels that a task may see."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from concepts.benchmark import Benchmark, Source, load_benchmark
from detector.data.formats.annotations import Annotation
from detector.data.formats.lists import LIST_FOLDERS
from detector.data.formats.sources import Reader
from detector.data.labelled import LabelledImage, resolve
from detector.data.problems import Problems
from detector.data.splitting import side
from detector.data.unused import name_unused_classes, name_unused_files
from owod_common.errors import UserError, listing, suggestion


class Dataset:
    def __init__(self, benchmark: Benchmark) -> None:
        self.benchmark = benchmark
        self.problems = Problems(remarks=list(benchmark.remarks))
        self._reader = Reader(Path(benchmark.root), self.problems)
        self._read: dict[Source, list[LabelledImage]] = {}

    def training(self, task: int, classes: Sequence[str] | None = None) -> list[LabelledImage]:
        """The images that show the task's classes or nothing at all, with those labels alone.

        `classes` widens the labels, for the exemplars that a later task keeps.
        """
        chosen = self.benchmark.task(task)
        images = self._images(self._sources(chosen.train, chosen.merged_lists), f"task {task}")
        own, counts = set(chosen.classes), Counter(n for image in images for n in image.objects())
        for name in chosen.classes:
            if images and not counts[name]:
                self.problems.errors.append(self._missing_class(name, task, counts))
        listed = set(self.benchmark.known(len(self.benchmark.tasks)))
        self.problems.name(
            "training images with no box of any task's classes, unused",
            [i.path.name for i in images if i.names and listed.isdisjoint(i.objects())],
        )
        return [
            image.keeping(set(classes or own))
            for image in images
            if not image.names or not own.isdisjoint(image.objects())
        ]

    def test(self) -> list[LabelledImage]:
        """Every test image once, with all its labels."""
        sources = self._sources(self.benchmark.test, self.benchmark.merged_lists)
        images = self._images(sources, "the test set")
        return _with_distinct_ids(images, self._reader.root)

    def name_unused(self) -> None:
        """Add to the problems every image, label file and class that no source or task uses."""
        benchmark = self.benchmark
        groups = [(task.train, task.merged_lists) for task in benchmark.tasks]
        groups.append((benchmark.test, benchmark.merged_lists))
        wholes = {_whole(source) for group in groups for source in self._sources(*group)}
        for source in wholes - self._read.keys():
            with suppress(UserError):  # another task's errors do not stop this one
                self._reader.read(source)
        name_unused_files(benchmark, self._reader)
        name_unused_classes(benchmark, self._reader)

    def _sources(self, listed: Sequence[Source], merged_lists: Sequence[str]) -> Sequence[Source]:
        """The listed sources, or the community's split list when the root is a merged folder."""
        root = Path(self.benchmark.root)
        for name in merged_lists:
            if any((root / folder / f"{name}.txt").is_file() for folder in LIST_FOLDERS):
                return [Source(".", split=name)]
        return listed

    def _images(self, sources: Sequence[Source], owner: str) -> list[LabelledImage]:
        before = len(self.problems.errors)
        images: dict[Path, LabelledImage] = {}
        for source in sources:
            for image in self._of_source(source):
                earlier = images.setdefault(image.path, image)
                if earlier is not image:
                    images[image.path] = earlier.merged(image)
        if not images and len(self.problems.errors) == before == 0:
            self.problems.errors.append(f"{owner} of {self.benchmark.name} has no images")
        return list(images.values())

    def _of_source(self, source: Source) -> list[LabelledImage]:
        if source not in self._read:
            self._read[source] = self._part(source) if source.part else self._resolved(source)
        return self._read[source]

    def _part(self, source: Source) -> list[LabelledImage]:
        others = [other for other in self.benchmark.test if other.part != "rest"]
        tested = (image.path for other in others for image in self._of_source(other))
        images = self._of_source(_whole(source))
        return side(images, lambda image: image.path, source.part, tested, self.problems)

    def _resolved(self, source: Source) -> list[LabelledImage]:
        try:
            annotations = self._reader.read(source)
        except UserError as error:
            self.problems.errors.append(str(error))
            return []
        distinct: dict[Path, Annotation] = {}
        for annotation in annotations:
            if annotation.image in distinct:
                self.problems.warn("images listed again, counted once", annotation.image)
                labels = [*distinct[annotation.image].labels, *annotation.labels]
                annotation.labels = list(dict.fromkeys(labels))
            distinct[annotation.image] = annotation
        aliases = self.benchmark.aliases
        images = (resolve(annotation, aliases, self.problems) for annotation in distinct.values())
        return [image for image in images if image]

    def _missing_class(self, name: str, task: int, counts: Counter[str]) -> str:
        listed = self.benchmark.known(len(self.benchmark.tasks))
        unlisted = [label for label, _ in counts.most_common() if label not in listed]
        synonyms = load_benchmark("m-owodb").aliases.items()
        same = [other for pair in synonyms if name in pair for other in pair if other in unlisted]
        hint = f" (did you mean {same[0]!r}?)" if same else suggestion(name, unlisted)
        others = f"; the data also has {listing(unlisted)}, which 'aliases' can map" * bool(
            unlisted
        )
        return f"class {name!r} of task {task} has no training box{hint}{others}"


def _whole(source: Source) -> Source:
    return structs.replace(source, part=None)


def _with_distinct_ids(images: list[LabelledImage], root: Path) -> list[LabelledImage]:
    """Namesakes go by their paths from the root: less the suffix, if that tells them apart."""
    for suffix_kept in (False, True):
        counts = Counter(image.id for image in images)
        for index, image in enumerate(images):
            if counts[image.id] > 1:
                path = image.path if suffix_kept else image.path.with_suffix("")
                images[index] = replace(image, long_id=os.path.relpath(path, root))
    return images
