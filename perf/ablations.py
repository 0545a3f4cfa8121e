"""IPOW's Table 3 and OrthogonalDet's Tables 4 and 6, under the quick recipe."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Option

from concepts.benchmark import load_benchmark
from concepts.vocabulary import load_vocabulary
from detector.data.dataset import Dataset
from detector.evaluation.model_pass import evaluate_run
from detector.evaluation.protocols import PROTOCOLS
from detector.evaluation.table import columns, markdown
from detector.inference.engine import Engine
from detector.runs.folder import Run
from detector.settings.config import load_config
from detector.settings.flags import Overrides
from detector.training.task import train_task
from owod_common.command import run

PAPER_SCORES = ["concepts.familiarity=false", "concepts.probe=false"]
AS_PRINTED = ["rois.regions=false", "concepts.objectness=false"]
_PARTS = [
    "rois.gmm=0",
    *(f"concepts.{n}=false" for n in ("discriminative", "shared", "background", "rectify")),
]
_NAMES = [
    "base model",
    "+ GMM proposals",
    "+ discriminative",
    "+ shared",
    "+ background",
    "+ rectification",
]
IPOW_ROWS = {name: AS_PRINTED + _PARTS[index:] for index, name in enumerate(_NAMES)}

_POLAR, _RULE, _LOSS = (
    "cascade.polar=false",
    "cascade.unknown_rule=false",
    "cascade.decorrelation=0",
)
_CALIBRATION = "cascade.calibration=false"
FIRST_TASK = {
    "base model": [_POLAR, _RULE, _LOSS],
    "polar": [_RULE, _LOSS],
    "unknown rule": [_POLAR, _LOSS],
    "feature (polar + unknown rule)": [_LOSS],
    "prediction (decorrelation)": [_POLAR, _RULE],
    "all": [],
}
SECOND_TASK = {
    "task 2: base model": [_POLAR, _RULE, _LOSS, _CALIBRATION],
    "task 2: no calibration": [_CALIBRATION],
    "task 2: routing by sum": ["cascade.routing=sum"],
    "task 2: routing by max": [],
}
ORTHOGONAL_ROWS = FIRST_TASK | SECOND_TASK


def main(
    benchmark: Annotated[Path, Option(help="A benchmark of two tasks, with its data.")],
    vocab: Annotated[list[str], Option(help="The vocabularies of tasks 1 and 2.")],
    method: Annotated[str, Option(help="ipow or orthogonal.")],
    overrides: Overrides = None,
    out: Path = Path("runs/ablations"),
) -> None:
    """Print a method's table. Overrides apply to every row."""
    dataset, rows = Dataset(load_benchmark(benchmark)), list[dict[str, object]]()

    def trained(switches: Sequence[str], task: int = 1, previous: Run | None = None) -> Run:
        config = load_config(method, "quick", 0, [*switches, *PAPER_SCORES, *(overrides or ())])
        folder = out / "-".join(
            [method, str(task), *(switch.partition(".")[2] for switch in switches)]
        )
        return train_task(dataset, task, load_vocabulary(vocab[task - 1]), config, folder, previous)

    def add(name: str, model: Run, at_test: Sequence[str] = ()) -> None:
        engine = Engine(model, overrides=at_test, cached=True)
        shown = columns(evaluate_run(engine, dataset, PROTOCOLS["default"]).scored.metrics)
        rows.append({"": name, **shown})

    if method == "ipow":
        for name, switches in IPOW_ROWS.items():
            at_test = [switch for switch in switches if "rectify" in switch]  # it changes no loss
            add(name, trained([s for s in switches if s not in at_test]), at_test)
        add("background fitted per image", trained(AS_PRINTED), ["concepts.background_fit=image"])
    else:
        for name, switches in FIRST_TASK.items():
            add(name, trained(switches))
        for name, switches in SECOND_TASK.items():
            add(
                name,
                trained(switches, 2, trained([s for s in switches if s in (_POLAR, _RULE, _LOSS)])),
            )
    print(markdown(rows))


if __name__ == "__main__":
    run(main)
