"""Accuracy at the default settings: beside the peers, and under --strict."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import msgspec
from typer import Option

from concepts.benchmark import load_benchmark
from concepts.vocabulary import shipped
from detector.data.dataset import Dataset
from detector.data.labelled import LabelledImage
from detector.evaluation.detections import DetectionTable
from detector.evaluation.leaks import held_out
from detector.evaluation.metrics import Metrics
from detector.evaluation.model_pass import as_table, evaluate_run
from detector.evaluation.protocols import PROTOCOLS
from detector.evaluation.scoring import score
from detector.evaluation.table import markdown
from detector.inference.engine import Engine
from detector.inference.selection import Selected
from detector.modeling.backbones.encoders import make_encoder
from detector.modeling.backbones.teacher import spoken_names
from detector.modeling.methods import build_model, inherit
from detector.modeling.quick.model import Quick
from detector.runs.folder import STARTER, WEIGHTS, open_run
from detector.runs.lineage import trained_on
from detector.runs.saving import write_run
from detector.runs.weights import load_tensors
from detector.settings.config import with_overrides
from detector.training.calibrating import calibrate
from detector.training.retention import plan
from owod_common.command import run
from owod_common.processes import spread
from perf.jobs import result_of
from perf.peers import CPU, Detr, OwlVit

FOUR, TEN, AERIAL = "everyday/four-tasks.yaml", "everyday/voc-10-10.yaml", "aerial/two-tasks.yaml"
VOCABULARIES = {FOUR: "m-owodb", TEN: "voc-10-10"}  # the built-in benchmarks with these classes
RULES, UNCUT = PROTOCOLS["default"], replace(PROTOCOLS["default"], known_cut=0)
KNOWN = {"AP 0.5:0.95": "map_coco", "AP 0.5": "map_known", "calibration": "calibration_error"}
UNKNOWN = {"U-Recall": "u_recall", "at 10": "u_recall_10", "U-AP": "u_ap"}
SHOWN = {
    "shown: precision": "shown_unknown_precision",
    "recall": "shown_unknown_recall",
    "on known": "shown_unknown_on_known",
    "huge": "shown_unknown_huge",
}
BY_TASK = {"previous": "map_previous", "current": "map_current"}
# The benchmark, the last task, the method and any settings.
STRICT: dict[str, tuple[str, int, *tuple[str, ...]]] = {
    "voc": (TEN, 2, "ipow"),
    "orthogonal": (TEN, 1, "orthogonal"),
    "combined": (TEN, 1, "combined"),
    "four-bits": (TEN, 1, "ipow", "backbone.exact_views=0"),
    "shuffled": (TEN, 1, "ipow", "concepts.shuffle=true"),
    "strict-aerial": (AERIAL, 1, "ipow"),
    "four": (FOUR, 4, "ipow"),
}
PARTS = " ".join(["quick", "accurate", "peers", "aerial", *STRICT])


def cells(metrics: Metrics, columns: dict[str, str]) -> dict[str, str]:
    values = {title: getattr(metrics, field) for title, field in columns.items()}
    return {
        title: "" if value is None else f"{value:.{3 if title == 'calibration' else 1}f}"
        for title, value in values.items()
    }


class Bench:
    def __init__(self, data: Path, out: Path) -> None:
        self.data, self.out, self.everyday = data, out, Dataset(load_benchmark(data / FOUR))

    def pipeline(self, benchmark: str, name: str, last: int, *flags: str) -> list[dict[str, Any]]:
        """Runs that are finished under `out` are not trained again."""
        words: list[object] = ["--benchmark", self.data / benchmark, "--last-task", last, *flags]
        for task in range(1, last + 1) if benchmark in VOCABULARIES else ():
            pinned = shipped(load_benchmark(VOCABULARIES[benchmark]), task)
            words += ["--vocab", pinned and pinned.path]
        out = self.out / f"{Path(benchmark).parent.name}-{Path(benchmark).stem}-{name}"
        return result_of("detector.pipeline", *words, "--out", out)["tasks"]

    def accurate(self) -> Path:
        """The starter as `accurate` would have left it. The recipes differ only in what is fitted
        after training, on the held-out photos."""
        starter, out = open_run(STARTER), self.out / "accurate"
        if out.exists():
            return out
        config = with_overrides(starter.settings.config, ["second_opinion=true"])
        encoder = make_encoder(config.backbone, CPU, cached=True)
        model = build_model(config, starter.pinned, encoder.token_width)
        assert isinstance(model, Quick) and model.second_opinion
        inherit(model, load_tensors(STARTER / WEIGHTS))
        peer = OwlVit(spoken_names(starter.pinned.vocabulary))
        model.second_opinion.ask_for(peer.classes, peer.things)
        benchmark = self.everyday.benchmark
        calibrate(model, config, encoder, benchmark, plan(self.everyday, 1, config).held_out)
        settings = msgspec.structs.replace(starter.settings, config=config)
        own = replace(starter, path=out, settings=settings)
        write_run(own, model.state_dict(), trained_on(starter, benchmark))
        return out

    def ours(self, path: Path) -> dict[str, str]:
        engine = Engine(open_run(path), cached=True)
        test = held_out(engine.run, self.everyday)
        voc, coco = (
            evaluate_run(engine, self.everyday, RULES, replace(test, images=own)).scored.metrics
            for own in _halves(test.images)
        )
        return cells(voc, KNOWN) | cells(coco, UNKNOWN | SHOWN)

    def theirs(self, detect: Callable[[Path], Selected], *, open_world: bool) -> dict[str, str]:
        """With no cut on their scores, which are not probabilities."""

        def scored(images: Sequence[LabelledImage]) -> Metrics:
            count = len(self.everyday.benchmark.known(1))
            tables = spread(
                lambda n: as_table(detect(images[n].path), n, count), range(len(images)), "peer"
            )
            return score(DetectionTable.joined(tables), images, self.everyday, 1, UNCUT).metrics

        voc, coco = _halves(self.everyday.test())
        row = dict.fromkeys(KNOWN | UNKNOWN | SHOWN, "") | cells(scored(voc), KNOWN)
        return row | (cells(scored(coco), UNKNOWN) if open_world else {})


def _halves(images: Sequence[LabelledImage]) -> list[list[LabelledImage]]:
    """VOC's photos, and COCO's."""
    return [[i for i in images if ("VOC2007" in i.path.parts) == voc] for voc in (True, False)]


def _rows(name: str, tasks: Sequence[dict[str, Any]]) -> list[dict[str, str]]:
    columns = KNOWN | BY_TASK | UNKNOWN | SHOWN
    return [
        {"": f"{name}, task {number}", **cells(msgspec.convert(own["metrics"], Metrics), columns)}
        for number, own in enumerate(tasks, 1)
    ]


def main(
    data: Annotated[Path, Option(help="The folder that holds everyday/ and aerial/.")],
    out: Path = Path("runs/accuracy"),
    only: Annotated[list[str] | None, Option(help=f"Any of: {PARTS}.")] = None,
) -> None:
    """Print the figures that owe something to the teacher's boxes, then the strict ones."""
    bench, vocabulary = Bench(data, out), open_run(STARTER).pinned.vocabulary

    def wanted(part: str) -> bool:
        return not only or part in only

    beside = {}
    if wanted("quick"):
        beside["quick: the starter"] = bench.ours(STARTER)
    if wanted("accurate"):
        beside["accurate: the same weights"] = bench.ours(bench.accurate())
    if wanted("peers"):
        beside["OWL-ViT B/32"] = bench.theirs(OwlVit(spoken_names(vocabulary)), open_world=True)
        beside["DETR R50"] = bench.theirs(Detr(vocabulary.classes), open_world=False)
    tables = {
        "Not strict: known classes on VOC's photos, unknown ones on COCO's": [
            {"": name, **row} for name, row in beside.items()
        ],
        "Not strict": _rows("aerial", bench.pipeline(AERIAL, "ipow", 1))
        if wanted("aerial")
        else [],
        "Strict": [
            row
            for part, (benchmark, last, *how) in STRICT.items()
            if wanted(part)
            for row in _rows(
                ", ".join([benchmark, *how]),
                bench.pipeline(
                    benchmark, "-".join(["strict", *how]), last, "--strict", "--method", *how
                ),
            )
        ],
    }
    for title, rows in tables.items():
        if rows:
            print(f"{title}\n\n{markdown(rows)}")


if __name__ == "__main__":
    run(main)
