"""Build the vocabularies, train, evaluate and report, for each task in turn."""

from pathlib import Path
from typing import Annotated

from typer import Option

from concepts.llm.options import LlmOptions
from detector.evaluation.protocols import PROTOCOLS, ProtocolName
from detector.settings.flags import BenchmarkFlag, DataRoot, Overrides, Training
from owod_common.command import JsonFlag, finish, run

GENERATED = """
The sample's scenes are generated drawings, so these figures say nothing about photos.
The same command on real data: ./run detector.pipeline --benchmark FOLDER_OR_YAML
"""


def main(
    training: Training,
    llm: LlmOptions,
    overrides: Overrides = None,
    benchmark: BenchmarkFlag = "sample",
    out: Annotated[Path | None, Option(help="[default: runs/<benchmark>]")] = None,
    last_task: Annotated[int | None, Option(min=1, help="[default: all tasks]")] = None,
    vocab: Annotated[
        list[str] | None, Option(help="Versions to use, one for each task in order.")
    ] = None,
    edits: Annotated[Path | None, Option(help="Corrections to the vocabulary.")] = None,
    protocol: Annotated[ProtocolName, Option(help="The rules of scoring.")] = "default",
    data_root: DataRoot = Path("data"),
    as_json: JsonFlag = False,
) -> None:
    """Go from labelled photos to a trained detector and its report. Run again, it carries on.

    \b
    Example: python -m detector.pipeline --benchmark my-dataset/ --out runs/mine
    """
    import msgspec

    from detector.data.benchmarks import SAMPLE
    from detector.data.survey import survey
    from detector.runs.folder import SETTINGS, choose_config
    from detector.runs.ranked_split import dataset_for
    from detector.workflows.folder_benchmark import choose_benchmark, data_folder, names_data

    config = choose_config(training, overrides or (), None, benchmark)
    folder = out or Path("runs") / data_folder(benchmark).name
    source = choose_benchmark(benchmark, data_root, folder / "benchmark.yaml")
    chosen = source.benchmark
    if not out and not names_data(benchmark):
        folder = Path("runs") / chosen.folder_name
    if not any(folder.glob(f"task*/{SETTINGS}")):
        source.save()
    dataset, last = dataset_for(folder / "task1", chosen), last_task or len(chosen.tasks)
    survey(dataset, last)
    dataset.problems.raise_errors()

    from detector.workflows import task_chain
    from owod_common import processes
    from owod_common.hardware import pick_device

    processes.join(pick_device(training.device))
    processes.on_first(lambda: task_chain.check_chain(chosen, last, folder))
    pins = task_chain.vocabularies(
        dataset, last, llm, config, folder, vocab or (), edits, training.device
    )
    stages = task_chain.run_chain(
        dataset, pins, config, folder, PROTOCOLS[protocol], training.device
    )
    source.save()
    tasks = [
        {
            "vocab": s.vocab,
            "run": s.run.path,
            "metrics": msgspec.to_builtins(s.metrics),
            "report": s.report,
        }
        for s in stages
    ]
    text = task_chain.summary(stages) + GENERATED * (benchmark == SAMPLE)
    text += f"\nRun: {stages[-1].run.path}" + "".join(
        f"\nReport: {s.report}" for s in stages if s.report
    )
    finish({"tasks": tasks}, text, as_json=as_json)


if __name__ == "__main__":
    run(main)
