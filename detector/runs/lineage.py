"""What a run descends from: the previous run, and every image that its ancestors have seen."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

from msgspec import Struct, structs

from concepts.benchmark import Benchmark, Task
from concepts.vocabulary import Pinned, Vocabulary
from detector.runs.folder import TRAINED_ON, Run
from detector.runs.identity import image_marks
from detector.runs.ranked_split import dataset_for
from detector.settings.config import Config
from owod_common.errors import UserError, listing
from owod_common.files import read_json


class TrainedOn(Struct, frozen=True):
    """The marks of the training images of a run and of all the runs before it."""

    unrecorded_tasks: tuple[int, ...] = ()  # of these, only what their benchmark showed later
    marks: tuple[str, ...] = ()

    def including(self, paths: Iterable[Path]) -> "TrainedOn":
        marks = set(self.marks).union(*image_marks(sorted(set(paths))))
        return TrainedOn(self.unrecorded_tasks, tuple(sorted(marks)))


def trained_on(run: Run, at_hand: Benchmark) -> TrainedOn:
    """The run's record. For a run without one, the training images that its benchmark has today;
    `at_hand` stands in for a benchmark that cannot be found."""
    if (run.path / TRAINED_ON).exists():
        return read_json(run.path / TRAINED_ON, TrainedOn, 1000)
    tasks, benchmark = tuple(range(1, run.settings.task + 1)), at_hand
    with suppress(UserError):
        benchmark = run.benchmark()
    dataset = dataset_for(run.path, benchmark)  # its own, so that missing data stops nothing
    listed = tasks[: len(benchmark.tasks)]
    return TrainedOn(tasks).including(image.path for t in listed for image in dataset.training(t))


def check_lineage(
    benchmark: Benchmark, task: int, pinned: Pinned, config: Config, previous: Run | None
) -> None:
    check_previous(task, previous)
    vocabulary = pinned.vocabulary
    if vocabulary.classes != benchmark.known(task):
        odd = sorted(set(vocabulary.classes) ^ set(benchmark.known(task)))
        cause = (
            f"only one of them has {listing(odd)}" if odd else "its classes are in another order"
        )
        raise UserError(
            f"vocabulary {vocabulary.version} is not one for task {task} of {benchmark.name}: "
            + cause
        )
    if not previous:
        return
    if previous.settings.vocabulary not in vocabulary.lineage:
        raise UserError(
            f"vocabulary {vocabulary.version} does not descend from "
            f"{previous.settings.vocabulary}, "
            f"which {previous.path} is pinned to; build it with --parent {previous.pinned.path}"
        )
    taught = range((previous.trained or previous.pinned).vocabulary.task + 1, task)
    if lost := [
        n for t in taught if not benchmark.task(t).train for n in benchmark.task(t).classes
    ]:
        raise UserError(
            f"{previous.path} was taught {listing(lost)}, which training would forget without "
            "their photos; add those to the benchmark file, or use detector.teach"
        )
    before = previous.settings.config
    if before.assisted and not config.assisted:
        raise UserError(f"{previous.path} started from shipped weights, so no later task is strict")
    old, new = ((c.method, Path(c.backbone.weights).resolve()) for c in (before, config))
    if old != new:
        raise UserError(
            f"{previous.path} is a run of {before.method} on {before.backbone.weights}; keep both"
        )


def check_previous(task: int, previous: Run | None) -> None:
    """A task starts from the run of the task before it, and the first from none."""
    if not previous:
        if task > 1:
            raise UserError(
                f"task {task} starts from the run of task {task - 1}; give it with --from"
            )
    elif (done := previous.settings.task) != task - 1:
        raise UserError(
            f"{previous.path} is a run of task {done}, so --from it trains --task {done + 1}, not "
            f"{task}" + "; task 1 starts afresh, without --from" * (task == 1)
        )


def with_taught_classes(benchmark: Benchmark, run: Run) -> Benchmark:
    """For scoring a taught run, which has its new classes in the order that they came in."""
    vocabulary, trained = run.pinned.vocabulary, run.trained_classes
    listed = benchmark.known(len(benchmark.tasks))
    if not run.trained or listed[: len(trained)] != trained:
        return benchmark
    tasks = tasks_of(vocabulary)
    rest = tuple(name for name in listed if name not in vocabulary.classes)
    return structs.replace(benchmark, tasks=(*tasks, *[Task(rest)] * bool(rest)))


def tasks_of(vocabulary: Vocabulary) -> tuple[Task, ...]:
    ends = list(accumulate(vocabulary.task_sizes))
    return tuple(Task(vocabulary.classes[start:end]) for start, end in zip([0, *ends], ends))
