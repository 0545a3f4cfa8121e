"""Evaluating a run and leaving its metrics, detections and report in a folder."""

from pathlib import Path

import msgspec
from torch.utils.tensorboard import SummaryWriter

from detector.data.dataset import Dataset
from detector.evaluation.detections import write_detections
from detector.evaluation.metrics import Metrics
from detector.evaluation.model_pass import evaluate_run
from detector.evaluation.protocols import Protocol
from detector.inference.api import Detector
from detector.inference.engine import Engine
from detector.report.assessment import write_assessment
from detector.runs.folder import METRICS, REPORT
from owod_common import processes
from owod_common.files import write_json


def assess(engine: Engine, dataset: Dataset, protocol: Protocol, out: Path) -> Metrics:
    evaluation = evaluate_run(engine, dataset, protocol)
    scored, classes = evaluation.scored, engine.run.pinned.vocabulary.classes
    if processes.rank() == 0:
        write_detections(
            out / "detections.json", evaluation.table, [i.id for i in scored.images], classes
        )
        write_assessment(out / REPORT, Detector(engine), evaluation, dataset.benchmark.name)
        with SummaryWriter(out / "events") as log:
            for name, value in msgspec.structs.asdict(scored.metrics).items():
                if isinstance(value, int | float):
                    log.add_scalar(f"test/{name}", value, engine.run.settings.task)
        write_json(out / METRICS, scored.metrics)  # last, as the sign that the rest is there
    return scored.metrics
