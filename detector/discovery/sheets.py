"""What a discovery leaves for a person: sheets of crops, pre-annotations, a file for names."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from detector.data.formats.coco import write_coco
from detector.data.images import read_image
from detector.data.own_results import ANNOTATIONS, ORIGIN
from detector.discovery.folder import NAMES, PAGE, Discovery
from detector.discovery.grouping import Find
from detector.discovery.names_file import names_text
from detector.inference.engine import Engine
from detector.report.drawing import data_uri, jpeg
from owod_common.files import write_file
from owod_common.pages import write_page

TILE, COLUMNS, MOST_TILES = 112, 8, 24
USUAL = 0.4  # the least mean activation at which a concept is listed for a group


def files_at_stake(out: Path) -> list[str]:
    """What a discovery in `out` may replace; the number of its sheets is not known beforehand."""
    there = (path.relative_to(out).as_posix() for path in out.glob("sheets/group-*.jpg"))
    return [NAMES, ANNOTATIONS, PAGE, ORIGIN, *there]


def write_groups(
    groups: Sequence[Sequence[Find]],
    engine: Engine,
    name_of: Callable[[Sequence[Image.Image]], str] | None,
    folder: Path,
    run: Path | None,
    out: Path,
    draft: Path,
) -> list[dict[str, Any]]:
    """The files are written into `draft`, with paths that hold once they are in `out`."""
    summaries, sheets = [], []
    concepts = engine.sight.concepts if engine.sight else engine.run.pinned.vocabulary.shared
    objects: dict[tuple[Path, tuple[int, int]], list[tuple[str, Sequence[float]]]] = defaultdict(
        list
    )
    for number, members in enumerate(groups, 1):
        key = f"group-{number:02}"
        # From the most typical to the least, so that a mixed group looks mixed.
        crops = [
            _crop(members[i])
            for i in np.unique(np.linspace(0, len(members) - 1, MOST_TILES).astype(int))
        ]
        sheet = _sheet(crops)
        write_file(draft / "sheets" / f"{key}.jpg", jpeg(sheet))
        sheets.append(data_uri(sheet, TILE * COLUMNS))
        typical = np.mean([find.concepts for find in members], 0)
        summaries.append(
            {
                "id": key,
                "name": name_of(crops) if name_of else None,
                "size": len(members),
                "concepts": {
                    concepts[j].text: round(float(typical[j]), 2)
                    for j in np.argsort(-typical)[:5]
                    if typical[j] >= USUAL
                },
                "sheet": str(out / "sheets" / f"{key}.jpg"),
                "boxes": [_record(find) for find in members],
            }
        )
        for find in members:
            objects[find.path, find.size].append((key, find.box))

    images = [
        (os.path.relpath(path, folder), size, own) for (path, size), own in sorted(objects.items())
    ]
    write_coco(draft / ANNOTATIONS, images)
    Discovery.of(out, run, folder).write_origin(draft)
    write_page(
        Path(__file__).with_name(PAGE),
        draft / PAGE,
        title="Unknown objects",
        sees=bool(engine.sight),
        groups=list(zip(summaries, sheets)),
    )
    write_file(draft / NAMES, names_text((s["id"], s["size"], s["name"]) for s in summaries))
    return summaries


def _record(find: Find) -> dict[str, Any]:
    x0, y0, x1, y1 = find.box
    box = [round(value, 1) for value in (x0, y0, x1 - x0, y1 - y0)]
    return {"image_id": find.path.stem, "bbox": box, "score": round(find.score, 3)}


def _crop(find: Find) -> Image.Image:
    image = read_image(find.path, 800)
    x0, y0, x1, y1 = (round(value * image.width / find.size[0]) for value in find.box)
    crop = image.crop((x0, y0, max(x1, x0 + 2), max(y1, y0 + 2)))
    crop.thumbnail((224, 224))
    square = Image.new("RGB", (max(crop.size),) * 2, "white")
    square.paste(crop, ((square.width - crop.width) // 2, (square.height - crop.height) // 2))
    return square


def _sheet(crops: Sequence[Image.Image]) -> Image.Image:
    sheet = Image.new("RGB", (TILE * COLUMNS, TILE * -(-len(crops) // COLUMNS)), "white")
    for index, crop in enumerate(crops):
        sheet.paste(
            ImageOps.fit(crop, (TILE - 4, TILE - 4)),
            (TILE * (index % COLUMNS), TILE * (index // COLUMNS)),
        )
    return sheet
