"""A benchmark's images, with only the labels that a task may see."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from concepts.benchmark import Benchmark, Source, load_benchmark
from detector.data.formats.annotations import Annotation
from detector.data.formats.sources import LIST_FOLDERS, read_source
from detector.data.labelled import LabelledImage, Problems, resolve
from owod_common.errors import UserError, listing, suggestion


class Dataset:
    def __init__(self, benchmark: Benchmark) -> None:
        self.benchmark = benchmark
        self.problems = Problems()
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
        return [
            image.keeping(set(classes or own))
            for image in images
            if not image.names or not own.isdisjoint(image.objects())
        ]

    def test(self) -> list[LabelledImage]:
        """Every test image once, with all its labels."""
        sources = self._sources(self.benchmark.test, self.benchmark.merged_lists)
        images = self._images(sources, "the test set")
        first: dict[str, Path] = {}
        for image in images:
            if first.setdefault(image.id, image.path) != image.path:
                self.problems.errors.append(
                    f"the test images {first[image.id]} and {image.path} have one id; rename one"
                )
        return images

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
            if source not in self._read:
                self._read[source] = self._resolved(source)
            for image in self._read[source]:
                earlier = images.setdefault(image.path, image)
                if earlier is not image:
                    images[image.path] = earlier.merged(image)
        if not images and len(self.problems.errors) == before == 0:
            self.problems.errors.append(f"{owner} of {self.benchmark.name} has no images")
        return list(images.values())

    def _resolved(self, source: Source) -> list[LabelledImage]:
        try:
            annotations = read_source(source, Path(self.benchmark.root))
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
