"""Both stages, task after task. Whatever is finished in the output folder is not done again."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from concepts.benchmark import Benchmark, built_in_names
from concepts.construction.edits import load_edits
from concepts.construction.versions import Builder
from concepts.llm.options import LlmOptions
from concepts.vocabulary import Pinned, load_vocabulary, shipped
from detector.data.dataset import Dataset
from detector.evaluation.metrics import Metrics
from detector.evaluation.protocols import Protocol
from detector.evaluation.table import columns, comma_separated, markdown
from detector.inference.engine import Engine
from detector.runs.folder import METRICS, REPORT, Run
from detector.settings.config import Config
from detector.training.task import train_task
from detector.workflows.assess_run import assess
from owod_common import processes
from owod_common.command import note
from owod_common.files import digest, read_json, write_file


@dataclass(frozen=True)
class Stage:
    run: Run
    vocab: Path
    metrics: Metrics | None  # None without a test set

    @property
    def report(self) -> Path | None:
        return self.run.path / REPORT if self.metrics else None


def vocabularies(
    benchmark: Benchmark,
    last_task: int,
    llm: LlmOptions,
    out: Path,
    given: Sequence[str],
    edits: Path | None,
) -> list[Pinned]:
    """For each task: the given version, else the shipped one, else one built under `out`."""
    chain = [load_vocabulary(reference) for reference in given[:last_task]]
    as_shipped = (
        not chain
        and not edits
        and llm == LlmOptions(cache=llm.cache)
        and benchmark.origin in built_in_names()
    )
    if as_shipped and all(ready := [shipped(benchmark, t + 1) for t in range(last_task)]):
        return [pinned for pinned in ready if pinned]
    corrections = load_edits(edits, benchmark.known(len(benchmark.tasks))) if edits else None
    if len(chain) == last_task:
        return chain
    builder = Builder(llm.oracle(), benchmark, out)
    for task in range(len(chain) + 1, last_task + 1):
        chain.append(builder.ensure(task, corrections, chain[-1].vocabulary if chain else None))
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
    labels = [(image.id, image.names, image.boxes.tolist()) for image in dataset.test()]
    stamp, wanted = out / ".evaluated", digest([protocol.name, labels])
    if not processes.on_first(
        lambda: (out / METRICS).exists() and stamp.exists() and stamp.read_text() == wanted
    ):
        assess(Engine(run, device, cached=True), dataset, protocol, out)
        processes.on_first(partial(write_file, stamp, wanted))
    return Stage(run, pinned.path, read_json(out / METRICS, Metrics, 10))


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
            run_task(dataset, pinned, config, out / f"task{task}", previous, protocol, device)
        )
        if rows := table_rows(stages):
            write_file(out / "results.md", markdown(rows))
            write_file(out / "results.csv", comma_separated(rows))
    return stages


def table_rows(stages: Sequence[Stage]) -> list[dict[str, object]]:
    rows: list[dict[str, object]] = []
    for stage in stages:
        settings = stage.run.settings
        if stage.metrics:
            about = {
                "method": settings.config.method,
                "recipe": settings.config.recipe,
                "seed": settings.config.seed,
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
