"""The quick recipe's accuracy, with the default method and settings."""

import statistics
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from typer import Option

from concepts.vocabulary import load_vocabulary
from detector.data.dataset import Dataset
from detector.evaluation.metrics import Metrics
from detector.evaluation.model_pass import Evaluation, concept_aucs, evaluate_run
from detector.evaluation.protocols import PROTOCOLS
from detector.evaluation.scoring import score
from detector.evaluation.table import columns, markdown
from detector.inference.engine import Engine
from detector.runs.folder import open_run
from owod_common.command import run
from perf.jobs import result_of

RULES = PROTOCOLS["default"]
TARGETS = {
    "voc-10-10 task 1: known mAP": 76,
    "voc-10-10 task 1: U-Recall at 100 boxes": 76,
    "voc-10-10 task 1: U-Recall at 10 boxes": 45,
    "voc-10-10 task 1: A-OSE cut by rectification, %": 50,
    "voc-10-10 task 1: mAP change by rectification": -0.5,
    "voc-10-10 task 1: concept AUC on unknown objects, ×100": 85,
    "voc-10-10 task 2: mAP over 20 classes": 74,
    "voc-10-10 task 2: mAP change of the first ten": -2,
    "four-tasks task 1: known mAP": 63,
    "four-tasks task 1: U-Recall at 100 boxes": 40,
    "aerial task 1: known mAP": 70,
    "aerial task 1: U-Recall at 100 boxes": 40,
}


def evaluated(path: str, *overrides: str) -> tuple[Evaluation, Dataset]:
    trained = open_run(Path(path))
    dataset = Dataset(trained.benchmark())
    return evaluate_run(Engine(trained, overrides=overrides, cached=True), dataset, RULES), dataset


def voc_figures(first: dict[str, Any], second: dict[str, Any]) -> tuple[list[float], Metrics]:
    """The values of the first eight targets; and the metrics with random unknown scores."""
    plain, dataset = evaluated(first["run"], "concepts.rectify=false")
    own, later = first["metrics"], second["metrics"]
    count = len(load_vocabulary(first["vocab"]).vocabulary.shared)
    following, unknown = (
        load_vocabulary(second["vocab"]).vocabulary,
        dataset.benchmark.task(2).classes,
    )
    # The activations do not depend on rectification.
    aucs = concept_aucs(plain.sightings, "shared", following.shared[:count], unknown)
    table = plain.table
    shuffled = np.where(
        table.labels == plain.scored.truth.unknown,
        np.random.default_rng(0).random(len(table.scores)),
        table.scores,
    )
    by_chance = score(
        replace(table, scores=shuffled), plain.scored.images, dataset, 1, RULES
    ).metrics
    unrectified = plain.scored.metrics
    return [
        own["map_known"],
        own["u_recall"],
        own["u_recall_10"],
        100 * (1 - own["a_ose"] / unrectified.a_ose),
        own["map_known"] - unrectified.map_known,
        100 * statistics.mean(aucs.values()),
        later["map_known"],
        later["map_previous"] - own["map_known"],
    ], by_chance


def main(
    data: Annotated[Path, Option(help="The folder that holds everyday/ and aerial/.")],
    out: Path = Path("runs/accuracy"),
    seeds: int = 3,
    controls: Annotated[
        bool, Option(help="Also train with a shuffled map, and with no concepts.")
    ] = True,
) -> None:
    """Print the accuracy table, and what the concepts add."""

    def pipeline(benchmark: str, name: str, *flags: object) -> list[dict[str, Any]]:
        return result_of(
            "detector.pipeline", "--benchmark", data / benchmark, "--out", out / name, *flags
        )["tasks"]

    voc = [
        pipeline("everyday/voc-10-10.yaml", f"voc-seed{seed}", "--seed", seed)
        for seed in range(seeds)
    ]
    figures, by_chance = zip(*(voc_figures(*tasks) for tasks in voc))
    values = list(zip(*figures))
    for benchmark, name in (
        ("everyday/four-tasks.yaml", "four-tasks"),
        ("aerial/two-tasks.yaml", "aerial"),
    ):
        metrics = pipeline(benchmark, name, "--last-task", 1)[0]["metrics"]
        values += [(metrics["map_known"],), (metrics["u_recall"],)]
    rows = [
        {
            "": name,
            "mean": f"{np.mean(own):.1f}",
            "range": f"{min(own):.1f} to {max(own):.1f}" * (len(own) > 1),
        }
        | {"target": target, "met": "yes" if np.mean(own) >= target else "no"}
        for (name, target), own in zip(TARGETS.items(), values)
    ]
    print(markdown(rows))

    variants = {
        "default": Metrics(**voc[0][0]["metrics"]),
        "its unknown boxes in random order": by_chance[0],
    }
    exact = result_of("detector.evaluate", voc[0][0]["run"], "--out", out / "fp32", OWOD_FP32=1)
    variants["evaluated in fp32"] = msgspec.convert(exact, Metrics)
    variants["η = 6"] = evaluated(voc[0][0]["run"], "concepts.eta=6")[0].scored.metrics
    off = [f"concepts.{name}=false" for name in ("discriminative", "shared", "background")]
    for name, overrides in (
        (("shuffled map", ["concepts.shuffle=true"]), ("no concepts", off)) if controls else ()
    ):
        task = pipeline(
            "everyday/voc-10-10.yaml", name.replace(" ", "-"), "--last-task", 1, *overrides
        )[0]
        variants[name] = Metrics(**task["metrics"])
    print(markdown([{"": name, **columns(metrics)} for name, metrics in variants.items()]))


if __name__ == "__main__":
    run(main)
