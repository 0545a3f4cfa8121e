"""Score a run, or a file of detections, on a benchmark's test set."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from detector.evaluation.protocols import PROTOCOLS, ProtocolName
from detector.settings.flags import DataRoot, Device, Overrides
from owod_common.command import JsonFlag, finish, run
from owod_common.errors import UserError


def main(
    folder: Annotated[Path | None, Argument(metavar="[RUN]")] = None,
    overrides: Overrides = None,
    benchmark: Annotated[str | None, Option(help="[default: the run's own]")] = None,
    detections: Annotated[Path | None, Option(help="Score this file, not a run.")] = None,
    task: Annotated[int | None, Option(help="The task that the detections are for.")] = None,
    protocol: Annotated[ProtocolName, Option(help="The rules of scoring.")] = "default",
    out: Annotated[Path | None, Option(help="For metrics and report [default: the run].")] = None,
    coco_results: Annotated[
        Path | None, Option(help="Also write the known boxes here, in COCO's result format.")
    ] = None,
    data_root: DataRoot = Path("data"),
    device: Device = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Give known mAP, AP 0.5:0.95, unknown recall and AP, wilderness impact and open-set errors.

    \b
    Example: python -m detector.evaluate runs/t1
             python -m detector.evaluate --detections d.json --benchmark voc-10-10 --task 1
    """
    import msgspec

    from detector.data.benchmarks import open_benchmark
    from detector.data.dataset import Dataset
    from detector.evaluation.scoring import score_file
    from detector.evaluation.table import columns, markdown, remarks
    from detector.runs.folder import REPORT, open_run
    from detector.runs.lineage import with_taught_classes
    from detector.runs.ranked_split import dataset_for
    from owod_common.files import digest

    rules, report = PROTOCOLS[protocol], None
    if detections and benchmark and task is not None and not folder:
        dataset = Dataset(open_benchmark(benchmark, data_root))
        metrics = score_file(detections, dataset, task, rules, coco_results)
    elif folder and not detections:
        trained = open_run(folder)
        if task not in (None, trained.settings.task):
            raise UserError(f"{folder} is a run of task {trained.settings.task}, not {task}")
        chosen = open_benchmark(benchmark, data_root) if benchmark else trained.benchmark()
        chosen = with_taught_classes(chosen, trained)
        variant = [benchmark, overrides, protocol]
        if not out:  # the run's own figures are those of its own test set and settings
            own = variant == [None, None, "default"]
            out = folder if own else folder / "evaluations" / f"{protocol}-{digest(variant)[:6]}"

        from detector.inference.engine import Engine
        from detector.workflows.assess_run import assess

        engine = Engine(trained, device, overrides or (), cached=True)
        dataset = dataset_for(folder, chosen)
        metrics, report = assess(engine, dataset, rules, out, coco_results), out / REPORT
    else:
        raise UserError("give either a run folder, or --detections with --benchmark and --task")
    text = markdown([columns(metrics)]) + "".join(f"{line}\n" for line in remarks(metrics))
    text += f"Report: {report}" * bool(report)
    finish(msgspec.to_builtins(metrics) | {"report": report}, text.strip(), as_json=as_json)


if __name__ == "__main__":
    run(main)
