"""What a benchmark's data holds, and everything that is wrong with it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from detector.data.dataset import Dataset
from detector.data.labelled import LabelledImage
from detector.data.splitting import copies

MOST_NAMES = 50  # in one warning


@dataclass(frozen=True)
class Counts:
    images: int
    boxes: dict[str, int]

    @classmethod
    def of(cls, images: Sequence[LabelledImage], classes: Sequence[str]) -> "Counts":
        found = Counter(name for image in images for name in image.objects())
        return cls(len(images), dict.fromkeys(classes, 0) | dict(found))

    def __str__(self) -> str:
        return f"{self.images} images; " + ", ".join(
            f"{name} {n}" for name, n in self.boxes.items()
        )


@dataclass(frozen=True)
class Survey:
    tasks: list[Counts]
    test: Counts | None
    errors: list[str]
    warnings: list[str]
    noted: dict[str, list[str]]  # every name, where a warning gives only the first


def survey(dataset: Dataset, last_task: int, first_task: int = 1) -> Survey:
    benchmark, tasks, trained = dataset.benchmark, [], set[Path]()
    for task in range(first_task, last_task + 1):
        images = dataset.training(task) if benchmark.task(task).train else []
        tasks.append(Counts.of(images, benchmark.task(task).classes))
        trained.update(image.path for image in images)
    test, known = dataset.test() if benchmark.test else [], benchmark.known(last_task)
    counts = Counts.of(test, known) if benchmark.test else None
    problems, leaked = dataset.problems, copies([image.path for image in test], trained)
    problems.name(
        "test images that are trained on too, left out of the scoring",
        [image.long_id or image.path.name for image in test if image.path in leaked],
    )
    if counts and test:
        absent = [name for name in known if not counts.boxes[name]]
        problems.name("classes with no test box, left out of the mean", absent)
    dataset.name_unused()
    noted = {kind: list(dict.fromkeys(names)) for kind, names in problems.noted.items()}
    errors = list(dict.fromkeys(problems.errors))
    return Survey(tasks, counts, errors, problems.summary(MOST_NAMES), noted)
