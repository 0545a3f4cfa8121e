"""How quick the review page is with many photos. Their boxes are generated, not detected."""

import os
import shutil
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from unittest.mock import patch

import numpy as np
from PIL import Image

from detector.discovery.grouping import Find
from detector.evaluation.table import markdown
from detector.reviewing import rounds, server
from detector.reviewing.pictures import Pictures
from detector.settings.flags import Display
from detector.workflows.photos import find_photos
from owod_common.command import run

SIZE, KINDS, WIDTH, BOXES_PER_PHOTO = (1600, 1200), 150, 384, 4


def generated(_: object, paths: Sequence[Path], __: object) -> Iterator[list[Find]]:
    dice = np.random.default_rng(0)
    kinds = dice.normal(size=(KINDS, WIDTH))
    for path in paths:
        looks = kinds[dice.zipf(1.3, BOXES_PER_PHOTO) % KINDS]
        looks += 0.7 * dice.normal(size=looks.shape)
        looks = (looks / np.linalg.norm(looks, axis=1, keepdims=True)).astype(np.float16)
        corners = dice.integers(0, 900, (BOXES_PER_PHOTO, 2)).tolist()
        yield [
            Find(path, SIZE, [x, y, x + 200, y + 200], dice.random(), look, look[:0])
            for (x, y), look in zip(corners, looks)
        ]


def main(out: Path = Path("runs/review"), photos: int = 10_000) -> None:
    """Times are the server's, for one request each."""
    shutil.rmtree(out / "work", ignore_errors=True)
    (out / "photos").mkdir(parents=True, exist_ok=True)
    Image.effect_mandelbrot(SIZE, (-2, -1, 1, 1), 30).convert("RGB").save(out / "one.jpg")
    for path in (out / "photos" / f"{number:05}.jpg" for number in range(photos)):
        if not path.exists():
            os.link(out / "one.jpg", path)
    rows: list[dict[str, object]] = []
    options = rounds.Options(Display(), "cpu", 0.5, 5, False, None)
    for start in ("first start, with generated boxes", "a later start"):
        began, discovery = (
            time.perf_counter(),
            rounds.chosen_discovery(out / "photos", None, out / "work"),
        )
        pictures = Pictures(discovery, find_photos([discovery.images]), ())
        with (
            patch("detector.discovery.finds.find_unknowns", generated),
            rounds.opened(discovery, pictures, options) as review,
        ):
            while review.round(1).looking.status()["stage"] != "done":
                time.sleep(0.05)
            rows.append({"step": start, "seconds": f"{time.perf_counter() - began:.2f}"})
    own = server.make_app(review).test_client()

    def piles(distance: float = 0.5, least: int = 5) -> list[dict]:
        return list(own.get(f"/1/piles?distance={distance}&least={least}").get_json()["piles"])

    def name(pile: dict) -> None:
        own.post("/1/boxes", json={"action": "name", "ids": pile["ids"], "label": "thing"})
        piles()

    groups = sorted(piles(), key=lambda pile: -len(pile["ids"]))
    steps: dict[str, Callable[[int], object]] = {
        "regroup": lambda i: piles(0.4 + i / 20),
        "regroup, every box alone": lambda _: piles(0.01, 1),
        "a crop": lambda i: own.get(f"/1/crop/{groups[0]['ids'][i]}"),
        "a page of photos": lambda i: own.get(f"/1/photos?page={i}"),
        "name one of the largest groups, and regroup": lambda i: name(groups[i]),
        "undo, and regroup": lambda _: (own.post("/1/undo", json={}), piles()),
    }
    for title, step in steps.items():
        seconds = []
        for index in range(5):
            began = time.perf_counter()
            step(index)
            seconds.append(time.perf_counter() - began)
        rows.append({"step": title, "seconds": f"{statistics.median(seconds):.3f}"})
    print(markdown(rows))


if __name__ == "__main__":
    run(main)
