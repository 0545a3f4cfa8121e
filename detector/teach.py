"""Learn the groups that you named, as the next task."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from concepts.llm.options import LlmOptions
from detector.settings.flags import Overrides, Training
from owod_common.command import JsonFlag, finish, run


def main(
    discovery: Annotated[Path, Argument(help="The --out folder of detector.discover.")],
    training: Training,
    llm: LlmOptions,
    overrides: Overrides = None,
    out: Annotated[Path | None, Option(help="The new run [default: DISCOVERY/run].")] = None,
    source: Annotated[
        Path | None, Option("--from", help="The run to teach [default: the discovery's].")
    ] = None,
    export: Annotated[
        list[Path] | None, Option(help="An export of CVAT or Label Studio, if not in DISCOVERY.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Add a task to the benchmark file, extend the vocabulary, and train from the previous run.

    \b
    Example: python -m detector.teach discovered/
    """
    import msgspec

    from concepts.construction.versions import Builder
    from detector.data.dataset import Dataset
    from detector.data.survey import survey
    from detector.discovery import next_task
    from detector.discovery.decisions import read_decisions
    from detector.discovery.folder import open_discovery
    from detector.evaluation.protocols import PROTOCOLS
    from detector.runs.claim import check_folder
    from detector.runs.folder import STARTER, choose_config, open_run
    from detector.workflows import task_chain
    from detector.workflows.checked_vocabulary import checked

    previous = open_run(source or open_discovery(discovery).run or STARTER)
    config, parent = choose_config(training, overrides or (), previous), previous.pinned.vocabulary
    decisions = read_decisions(discovery, parent.classes, export or ())
    classes, labels = next_task.new_labels(decisions, discovery, parent.classes)
    folder, rules = out or discovery / "run", PROTOCOLS["default"]
    check_folder(folder, (*parent.classes, *classes))
    with next_task.adding_task(previous, classes, labels, decisions.images) as benchmark:
        dataset, task = Dataset(benchmark), parent.task + 1
        survey(dataset, task, first_task=task)
        dataset.problems.raise_errors()
        pinned = Builder(llm.oracle(), benchmark, discovery / "vocab").ensure(task, None, parent)
        pinned = checked(pinned, dataset, config, folder, training.device)
        stage = task_chain.run_task(
            dataset, pinned, config, folder, previous, rules, training.device
        )
    result = {"path": folder, "vocab": pinned.path, "benchmark": benchmark.origin}
    text = task_chain.summary([stage]) + f"Run: {folder}"
    finish(result | {"metrics": msgspec.to_builtins(stage.metrics)}, text, as_json=as_json)


if __name__ == "__main__":
    run(main)
