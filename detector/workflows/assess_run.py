"""Evaluating a run and leaving its metrics, detections and report in a folder."""

from dataclasses import asdict
from pathlib import Path

import msgspec
from torch.utils.tensorboard import SummaryWriter

from detector.data.dataset import Dataset
from detector.evaluation.coco_reference import check_results_file, write_results
from detector.evaluation.coco_source import coco_source
from detector.evaluation.detections import write_detections
from detector.evaluation.metrics import Metrics
from detector.evaluation.model_pass import Evaluation, evaluate_run
from detector.evaluation.protocols import Protocol
from detector.evaluation.scoring import checked_test_set
from detector.inference.api import Detector
from detector.inference.engine import Engine
from detector.report.assessment import write_assessment
from detector.runs.folder import METRICS, REPORT, SETTINGS, WEIGHTS, Run
from detector.runs.identity import scoring_fingerprint
from detector.runs.lineage import trained_on
from detector.settings.config import Config, flatten
from owod_common import processes
from owod_common.files import digest, file_digest, read_json, write_file, write_json
from owod_common.outputs import Outputs

COMMAND = "detector.evaluate"  # pipeline and teach evaluate under this name too
DETECTIONS, STAMP = "detections.json", ".scored"
FILES = (DETECTIONS, REPORT, METRICS, STAMP)
SCORING_CODE = Path(__file__).parents[1] / "evaluation"


def assess(
    engine: Engine,
    dataset: Dataset,
    protocol: Protocol,
    out: Path,
    coco_results: Path | None = None,
) -> Metrics:
    processes.join(engine.device)
    processes.on_first(lambda: make_room(out))
    if coco_results:
        check_results_file(coco_results)
    inputs = processes.on_first(lambda: _inputs(engine.run, engine.config, dataset, protocol))
    evaluation = evaluate_run(engine, dataset, protocol)

    def write() -> None:
        with Outputs(out, COMMAND).replacing() as draft:
            _write(draft, engine, evaluation, dataset.benchmark.name)
            write_file(draft / STAMP, _stamp(inputs, draft))
        if coco_results:
            write_results(coco_results, evaluation.table, evaluation.scored.source)

    processes.on_first(write)
    return evaluation.scored.metrics


def make_room(out: Path) -> None:
    """Refuse now if an evaluation could not be written to `out`."""
    outputs = Outputs(out, COMMAND)
    if (out / SETTINGS).exists() and (out / METRICS).exists():
        outputs.set_aside(FILES)
    outputs.check(FILES)


def stored_metrics(run: Run, dataset: Dataset, protocol: Protocol) -> Metrics | None:
    """The run's own evaluation, if nothing that it depends on has changed."""
    if not all((run.path / name).is_file() for name in FILES):
        return None
    wanted = _stamp(_inputs(run, run.settings.config, dataset, protocol), run.path)
    fresh = (run.path / STAMP).read_bytes() == wanted.encode()
    return read_json(run.path / METRICS, Metrics, 10) if fresh else None


def _inputs(run: Run, config: Config, dataset: Dataset, protocol: Protocol) -> str:
    """A hash of everything that the figures depend on."""
    images, classes = checked_test_set(dataset), run.pinned.vocabulary.classes
    source = coco_source(dataset.benchmark, images, classes)
    model = [file_digest(run.path / WEIGHTS), flatten(config) | {"backbone.weights": None}]
    seen = msgspec.to_builtins(trained_on(run, dataset.benchmark))
    tasks = [task.classes for task in dataset.benchmark.tasks[: run.settings.task]]
    test = [scoring_fingerprint(images), source.image_ids, [a.tolist() for a in source.areas]]
    rules = [asdict(protocol), *map(file_digest, sorted(SCORING_CODE.glob("*.py")))]
    return digest([model, seen, tasks, test, rules])


def _stamp(inputs: str, folder: Path) -> str:
    """Of the figures too, so that it cannot vouch for those of another evaluation."""
    return digest([inputs, file_digest(folder / METRICS)])


def _write(folder: Path, engine: Engine, evaluation: Evaluation, benchmark: str) -> None:
    scored, classes = evaluation.scored, engine.run.pinned.vocabulary.classes
    write_detections(folder / DETECTIONS, evaluation.table, [i.id for i in scored.images], classes)
    write_assessment(folder / REPORT, Detector(engine), evaluation, benchmark)
    with SummaryWriter(folder / "events") as log:
        for name, value in msgspec.structs.asdict(scored.metrics).items():
            if isinstance(value, int | float):
                log.add_scalar(f"test/{name}", value, engine.run.settings.task)
    write_json(folder / METRICS, scored.metrics)
