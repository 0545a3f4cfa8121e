"""Teaching by training: the decided boxes become the next task of the run's benchmark."""

from pathlib import Path

from concepts.benchmark import Benchmark
from concepts.construction.edits import load_edits
from concepts.construction.versions import Builder
from concepts.llm.options import LlmOptions
from concepts.vocabulary import load_vocabulary
from detector.data.dataset import Dataset
from detector.data.survey import survey
from detector.discovery import next_task
from detector.discovery.decisions import Decisions
from detector.evaluation.protocols import PROTOCOLS
from detector.runs.claim import check_folder
from detector.runs.folder import Run
from detector.settings.config import Config
from detector.workflows.checked_vocabulary import checked
from detector.workflows.task_chain import Stage, run_task


def retrain(
    previous: Run,
    decisions: Decisions,
    config: Config,
    llm: LlmOptions,
    vocab: str | None,
    workspace: Path,
    out: Path,
    device: str,
) -> tuple[Stage, Benchmark]:
    """The task's labels and vocabulary are kept in `workspace`."""
    parent = previous.pinned.vocabulary
    classes, labels = next_task.new_labels(decisions, workspace, parent.classes)
    check_folder(out, (*parent.classes, *classes))
    given = load_vocabulary(vocab) if vocab else None
    if given and set(ordered := given.vocabulary.classes[len(parent.classes) :]) == set(classes):
        classes = ordered
    with next_task.adding_task(previous, classes, labels, decisions.images) as benchmark:
        dataset, task = Dataset(benchmark), parent.task + 1
        survey(dataset, task, first_task=task)
        dataset.problems.raise_errors()
        if not (pinned := given):
            edits = load_edits(decisions.edits, benchmark.known(task)) if decisions.edits else None
            pinned = Builder(llm.oracle(), benchmark, workspace / "vocab").ensure(
                task, edits, parent
            )
            pinned = checked(pinned, dataset, config, out, device)
        stage = run_task(dataset, pinned, config, out, previous, PROTOCOLS["default"], device)
    return stage, benchmark
