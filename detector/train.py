"""Train one task against a pinned vocabulary."""

from pathlib import Path
from typing import Annotated

from typer import Option

from detector.settings.flags import BenchmarkFlag, DataRoot, Overrides, Training
from owod_common.command import JsonFlag, finish, run


def main(
    benchmark: BenchmarkFlag,
    out: Annotated[Path, Option(help="The run folder. The same command again carries on.")],
    training: Training,
    overrides: Overrides = None,
    task: Annotated[int, Option(help="The task to train.")] = 1,
    vocab: Annotated[
        str | None, Option(help="A version's folder or id [default: the latest].")
    ] = None,
    previous: Annotated[Path | None, Option("--from", help="The previous task's run.")] = None,
    data_root: DataRoot = Path("data"),
    as_json: JsonFlag = False,
) -> None:
    """Train a detector. For several GPUs, start it with torchrun.

    \b
    Example: python -m detector.train --benchmark voc-10-10 --task 1 --out runs/t1 train.epochs=4
    """
    from concepts.vocabulary import load_vocabulary
    from detector.data.survey import survey
    from detector.runs.claim import check_folder
    from detector.runs.folder import SETTINGS, choose_config, default_vocabulary, open_run
    from detector.runs.lineage import check_previous
    from detector.runs.ranked_split import dataset_for
    from detector.workflows.folder_benchmark import choose_benchmark

    source = choose_benchmark(benchmark, data_root, Path(f"{out.resolve()}.benchmark.yaml"))
    chosen = source.benchmark
    before = open_run(previous) if previous else None
    check_previous(task, before)
    check_folder(out, chosen.known(task))
    if not (out / SETTINGS).exists():
        source.save()
    config = choose_config(training, overrides or (), before, benchmark)
    pinned = load_vocabulary(vocab) if vocab else default_vocabulary(chosen, task, before)
    dataset = dataset_for(out, chosen)
    survey(dataset, task, first_task=task)
    dataset.problems.raise_errors()

    from detector.training.task import train_task

    trained = train_task(dataset, task, pinned, config, out, before, training.device)
    source.save()
    result = {"path": trained.path, "vocab": pinned.vocabulary.version}
    finish(result, f"Trained {trained.path}", as_json=as_json)


if __name__ == "__main__":
    run(main)
