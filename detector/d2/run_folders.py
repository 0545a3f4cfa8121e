"""From a run folder to a Detectron2 model, and back."""

from pathlib import Path
from typing import Any

from concepts.benchmark import Benchmark
from detector.d2.fitting import REMEDY
from detector.d2.meta_arch import BY_METHOD, OpenWorldDetector
from detector.runs import folder as runs
from detector.runs.identity import training_fingerprint
from detector.runs.lineage import TrainedOn, trained_on
from detector.runs.saving import write_run
from owod_common import processes
from owod_common.errors import UserError
from owod_common.files import file_digest


def load_model(run: str | Path | None = None, **options: Any) -> OpenWorldDetector:
    """A run, or the starter, on the CPU and in eval mode. `options` are the constructor's."""
    opened = runs.open_run(Path(run or runs.STARTER))
    return BY_METHOD[opened.settings.config.method](run=opened.path, **options).eval()


def save_run(model: OpenWorldDetector, out: str | Path) -> Path:
    """Write a new run folder, which the commands and `Detector.load` open. All processes call."""
    if not model.fitting.train_sets:
        raise UserError(f"a run records its training images; {REMEDY}")
    model.fitting.refresh(model.model, model.encoder)
    processes.on_first(lambda: _write(model, Path(out)))
    return Path(out)


def training_record(model: OpenWorldDetector) -> TrainedOn:
    """The images of the model's training sets, and of the run that it started from."""
    no_data = Benchmark(tasks=())
    earlier = trained_on(model.start, no_data) if model.start else TrainedOn()
    return earlier.including(example.path for example in model.fitting.examples)


def _write(model: OpenWorldDetector, out: Path) -> None:
    start, vocabulary, examples = model.start, model.pinned.vocabulary, model.fitting.examples
    settings = runs.Settings(
        format=runs.FORMAT,
        task=len(vocabulary.task_sizes),
        vocabulary=vocabulary.version,
        previous=file_digest(start.path / runs.WEIGHTS) if start else None,
        backbone=model.encoder.weights_hash,
        data=training_fingerprint(examples),
        config=model.config,
        benchmark="",
    )
    write_run(
        runs.Run(out, settings, model.pinned), model.model.state_dict(), training_record(model)
    )
