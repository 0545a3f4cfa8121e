"""Are a run's explanations true of the object? Scored on objects whose parts people marked."""

import random
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from msgspec import Struct
from PIL import ImageDraw
from sklearn.metrics import roc_auc_score
from typer import Option

from concepts.benchmark import load_benchmark
from detector import Detector
from detector.data.dataset import Dataset
from detector.data.images import find_images, read_image
from detector.evaluation.leaks import held_out
from detector.evaluation.table import markdown
from detector.inference.engine import Engine
from detector.inference.explanation import Part
from detector.runs.folder import open_run
from owod_common.command import run
from owod_common.files import read_json
from owod_common.parallel import threaded

NEAR = 0.15  # of the box's longer side: a peak this near a marked point is on the part
BRUSH = 0.1  # the radius of a painted disc, in the same unit
POINTS, DRAWS, PAINTED, TIMED = 5, 3, 30, 160


class Marked(Struct):
    image_id: str
    category: str
    bbox: tuple[float, float, float, float]
    parts: dict[str, list[tuple[float, float]]]  # no points means not visible

    @property
    def corners(self) -> list[float]:
        x, y, width, height = self.bbox
        return [x, y, x + width, y + height]

    @property
    def side(self) -> float:
        return max(self.bbox[2:])


class Parts:
    def __init__(self, folder: Path) -> None:
        self.objects = read_json(folder / "objects.json", list[Marked], 100)
        self.photos = {path.stem: path for path in find_images([folder / "images"])}
        self.pairs: dict[tuple[str, str], list[Marked]] = defaultdict(list)
        for item in self.objects:
            for part in item.parts:
                self.pairs[item.category, part].append(item)

    def read(self, detector: Detector) -> dict[str, dict[str, Part]]:
        def parts(item: Marked) -> dict[str, Part]:
            return detector(self.photos[item.image_id], [item.corners])[0].evidence.parts

        return dict(zip((item.image_id for item in self.objects), threaded(parts, self.objects)))


def figures(
    part: str, objects: Sequence[Marked], read: dict[str, dict[str, Part]]
) -> dict[str, float]:
    found = [read[item.image_id][part] for item in objects]
    p, visible = (
        np.array([own.p for own in found]),
        np.array([bool(o.parts[part]) for o in objects]),
    )
    on_part = [
        np.linalg.norm(np.subtract(item.parts[part], own.at), axis=1).min() <= NEAR * item.side
        for item, own in zip(objects, found)
        if item.parts[part]
    ]
    bins = np.minimum(10 * p, 9).astype(int)
    return {
        "AUC": roc_auc_score(visible, p),
        "peak on the part": float(np.mean(on_part)),
        "visible named": (p[visible] >= 0.5).mean(),
        "hidden named": (p[~visible] >= 0.5).mean(),
        "calibration error": np.abs(np.bincount(bins, p - visible)).sum() / len(p),
    }


def painting(
    detector: Detector, data: Parts, part: str, objects: Sequence[Marked]
) -> dict[str, float]:
    """Grey discs on the part's points, or as many of them elsewhere in the box."""

    def drops(item: Marked) -> list[float]:
        image, radius = read_image(data.photos[item.image_id]), BRUSH * item.side
        points = np.array(item.parts[part])
        options = np.random.default_rng(0).uniform(item.corners[:2], item.corners[2:], (200, 2))
        clearance = np.linalg.norm(options[:, None] - points, axis=2).min(1).clip(max=2.5 * radius)
        elsewhere = options[np.argsort(-clearance, kind="stable")[: len(points)]]
        values = []
        for centres in ((), points, elsewhere):
            painted = image.copy()
            for x, y in centres:
                ImageDraw.Draw(painted).circle((x, y), radius, "grey")
            values.append(detector(painted, [item.corners])[0].evidence.parts[part].p)
        return [values[0] - value for value in values[1:]]

    showing = [item for item in objects if item.parts[part]][:PAINTED]
    on, off = np.mean(list(threaded(drops, showing)), 0)
    return {"drop, part painted": on, "drop, elsewhere painted": off}


def from_points(
    detector: Detector, data: Parts
) -> Iterator[dict[tuple[str, str], dict[str, float]]]:
    """For each draw, every part is taught on five objects, which are then not scored."""
    for draw in range(DRAWS):
        chance, rest = random.Random(draw), {}
        for (name, part), objects in data.pairs.items():
            shown = chance.sample([item for item in objects if item.parts[part]], POINTS)
            detector.teach_concept(
                part, [(data.photos[o.image_id], chance.choice(o.parts[part])) for o in shown]
            )
            rest[name, part] = [item for item in objects if item not in shown]
        read = data.read(detector)
        yield {pair: figures(pair[1], objects, read) for pair, objects in rest.items()}


def naming(engine: Engine, benchmark: Path | None) -> dict[str, float]:
    """The share of the true test boxes whose class is named rightly."""
    assert engine.sight
    classes, sight = engine.run.pinned.vocabulary.classes, engine.sight
    rows = []
    dataset = Dataset(load_benchmark(benchmark) if benchmark else engine.run.benchmark())
    for image in held_out(engine.run, dataset).images:
        scored = ~image.difficult & ~image.crowd & np.isin(image.names, classes)
        boxes = torch.tensor(image.boxes[scored]).float()
        found = engine.describe(image.path, boxes.to(engine.device)).candidates.evidence
        assert found.seen is not None
        logits = (
            found.seen @ sight.rows.weights,
            found.logits[:, 1:],
            sight.decide(found.logits, found.seen)[:, 1:],
        )
        truth = [classes.index(name) for name in np.array(image.names, dtype=object)[scored]]
        rows.append(
            torch.stack([own.argmax(1).cpu() for own in logits], 1) == torch.tensor(truth)[:, None]
        )
    return dict(
        zip(
            ("seen concepts alone", "appearance alone", "both"),
            torch.cat(rows).float().mean(0).tolist(),
        )
    )


def timing(model: Path, photos: Sequence[Path]) -> dict[str, float]:
    """Median seconds from a file to explained boxes, in turn with the same run less its sight."""
    blind = Engine(open_run(model))
    blind.sight = blind.model.sight = None  # type: ignore[assignment]
    detectors = {
        "with seen concepts": Detector(Engine(open_run(model))),
        "without": Detector(blind),
    }
    times = defaultdict(list)
    for number, photo in enumerate(photos):
        for name in sorted(detectors, reverse=bool(number % 2)):  # going first costs a little
            start = time.perf_counter()
            detectors[name](photo)
            times[name].append(time.perf_counter() - start)
    ratio = np.median(np.divide(times["with seen concepts"], times["without"]))
    return {name: float(np.median(times[name])) for name in detectors} | {"ratio": float(ratio)}


def table(title: str, rows: dict[tuple[str, str], dict[str, float]]) -> str:
    named = {": ".join(pair): row for pair, row in rows.items()}
    named["mean"] = {
        key: float(np.mean([row[key] for row in rows.values()]))
        for key in next(iter(rows.values()))
    }
    return markdown(
        [{title: name} | {k: f"{v:.3f}" for k, v in row.items()} for name, row in named.items()]
    )


def main(
    model: Annotated[Path, Option(help="A quick run whose vocabulary has the marked parts.")],
    parts: Annotated[Path, Option(help="A folder with objects.json and images/.")],
    benchmark: Annotated[Path | None, Option(help="For naming [default: the run's].")] = None,
    only: Annotated[
        list[str] | None, Option(help="Of parts, painting, points, naming, time.")
    ] = None,
) -> None:
    """Print a table for each measurement."""
    wanted = set(only or ("parts", "painting", "points", "naming", "time"))
    data, engine = Parts(parts), Engine(open_run(model), cached=True)
    detector, pairs = Detector(engine), data.pairs.items()
    if "parts" in wanted:
        read = data.read(detector)
        print(table("seen", {pair: figures(pair[1], own, read) for pair, own in pairs}), flush=True)
    if "painting" in wanted:
        print(
            table("painting", {p: painting(detector, data, p[1], own) for p, own in pairs}),
            flush=True,
        )
    if "naming" in wanted:
        print(
            markdown([{name: f"{value:.3f}" for name, value in naming(engine, benchmark).items()}]),
            flush=True,
        )
    if "points" in wanted:
        draws = list(from_points(detector, data))
        means = {
            p: {k: float(np.mean([d[p][k] for d in draws])) for k in draws[0][p]}
            for p in data.pairs
        }
        print(table("five points", means), flush=True)
    if "time" in wanted:
        photos = list(data.photos.values())
        seconds = timing(model, photos[:: max(1, len(photos) // TIMED)])
        print(markdown([{name: f"{value:.3f}" for name, value in seconds.items()}]))


if __name__ == "__main__":
    run(main)
