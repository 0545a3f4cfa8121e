"""Both stages, task after task. Whatever is finished in the output folder is not done again."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from concepts.benchmark import Benchmark, built_in_names
from concepts.construction.edits import load_edits
from concepts.construction.versions import Builder
from concepts.llm.options import LlmOptions
from concepts.vocabulary import Pinned, load_vocabulary, shipped
from detector.data.dataset import Dataset
from detector.evaluation.metrics import Metrics
from detector.evaluation.protocols import Protocol
from detector.evaluation.table import columns, comma_separated, markdown, remarks
from detector.inference.engine import Engine
from detector.runs.claim import check_folder
from detector.runs.folder import METRICS, REPORT, Run
from detector.settings.config import Config
from detector.training.task import train_task
from detector.workflows.assess_run import assess, stored_metrics
from detector.workflows.checked_vocabulary import checked
from owod_common import processes
from owod_common.command import note
from owod_common.files import write_file
from owod_common.outputs import Outputs

COMMAND = "detector.pipeline"
TABLES = {"results.md": markdown, "results.csv": comma_separated}


@dataclass(frozen=True)
class Stage:
    run: Run
    vocab: Path
    metrics: Metrics | None  # None without a test set

    @property
    def report(self) -> Path | None:
        return self.run.path / REPORT if self.metrics else None


def task_folder(out: Path, task: int) -> Path:
    return out / f"task{task}"


def check_chain(benchmark: Benchmark, last_task: int, out: Path) -> None:
    """Refuse what can be refused before the LLM is asked and anything is trained."""
    for task in range(1, last_task + 1):
        check_folder(task_folder(out, task), benchmark.known(task))
    if (task_folder(out, 1) / METRICS).exists():
        Outputs(out, COMMAND).set_aside(TABLES)
    Outputs(out, COMMAND).check(TABLES)


def vocabularies(
    dataset: Dataset,
    last_task: int,
    llm: LlmOptions,
    config: Config,
    out: Path,
    given: Sequence[str],
    edits: Path | None,
    device: str,
) -> list[Pinned]:
    """For each task: the given version, else the shipped one, else one that is built under `out`
    and checked by the teacher. All processes call."""
    benchmark = dataset.benchmark
    chain = [load_vocabulary(reference) for reference in given[:last_task]]
    as_shipped = (
        not edits and llm == LlmOptions(cache=llm.cache) and benchmark.origin in built_in_names()
    )
    corrections = load_edits(edits, benchmark.known(len(benchmark.tasks))) if edits else None
    builder = cache(lambda: Builder(llm.oracle(), benchmark, out / "vocab"))

    def built(task: int) -> Pinned:
        return builder().ensure(task, corrections, chain[-1].vocabulary if chain else None)

    for task in range(len(chain) + 1, last_task + 1):
        parent = chain[-1].vocabulary.version if chain else None
        if not (pinned := shipped(benchmark, task, parent) if as_shipped else None):
            pinned = processes.on_first(partial(built, task))
            pinned = checked(pinned, dataset, config, task_folder(out, task), device)
        chain.append(pinned)
    return chain


def run_task(
    dataset: Dataset,
    pinned: Pinned,
    config: Config,
    out: Path,
    previous: Run | None,
    protocol: Protocol,
    device: str,
) -> Stage:
    task = pinned.vocabulary.task
    note(f"Task {task}: {config.method}, {config.recipe}, vocabulary {pinned.vocabulary.version}")
    run = train_task(dataset, task, pinned, config, out, previous, device)
    if not dataset.benchmark.test:
        return Stage(run, pinned.path, None)
    stored = processes.on_first(partial(stored_metrics, run, dataset, protocol))
    metrics = stored or assess(Engine(run, device, cached=True), dataset, protocol, out)
    return Stage(run, pinned.path, metrics)


def run_chain(
    dataset: Dataset,
    pins: Sequence[Pinned],
    config: Config,
    out: Path,
    protocol: Protocol,
    device: str,
) -> list[Stage]:
    stages: list[Stage] = []
    for task, pinned in enumerate(pins, 1):
        previous = stages[-1].run if stages else None
        stages.append(
            run_task(dataset, pinned, config, task_folder(out, task), previous, protocol, device)
        )
        processes.on_first(lambda: _write_tables(stages, out))
    return stages


def _write_tables(stages: Sequence[Stage], out: Path) -> None:
    with Outputs(out, COMMAND).replacing() as draft:
        if rows := table_rows(stages):
            for name, layout in TABLES.items():
                write_file(draft / name, layout(rows))


def summary(stages: Sequence[Stage]) -> str:
    """The table of the stages that have figures, and what must be said about their test set."""
    rows = table_rows(stages)
    return (markdown(rows) if rows else "") + "".join(
        f"Task {stage.run.settings.task}: {line}\n"
        for stage in stages
        if stage.metrics
        for line in remarks(stage.metrics)
    )


def table_rows(stages: Sequence[Stage]) -> list[dict[str, object]]:
    rows: list[dict[str, object]] = []
    for stage in stages:
        settings = stage.run.settings
        if stage.metrics:
            about = {
                "method": settings.config.method,
                "recipe": settings.config.recipe,
                "seed": settings.config.seed,
                "strict": "no" if settings.config.assisted else "yes",
            }
            rows.append(
                {
                    "task": settings.task,
                    **columns(stage.metrics),
                    **about,
                    "vocabulary": settings.vocabulary,
                }
            )
    return rows
