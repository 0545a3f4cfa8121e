"""What a discovery leaves for a person: sheets of crops, pre-annotations, a file for names."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from detector.data.formats.coco import write_coco
from detector.data.images import read_image
from detector.data.own_results import ANNOTATIONS, ORIGIN
from detector.discovery import crops, naming
from detector.discovery.exports import exports_in
from detector.discovery.finds import Finds
from detector.discovery.folder import MARKS, NAMES, PAGE, Discovery
from detector.discovery.grouping import Find
from detector.discovery.names_file import names_text
from detector.discovery.tree import Rows, Tree
from detector.inference.colours import UNKNOWN_COLOUR
from detector.inference.drawing import data_uri, jpeg
from detector.report.gallery import PHOTO_SIDE, in_percent
from owod_common.files import write_file
from owod_common.pages import write_page

TILE, COLUMNS, MOST_TILES = 112, 8, 24
MOST_PHOTOS = 600  # in the page, which is one file


def files_at_stake(out: Path) -> list[str]:
    """What a discovery in `out` may replace, or would leave with the wrong groups or photos. The
    number of its sheets is not known beforehand."""
    there = (*out.glob("sheets/group-*.jpg"), *exports_in(out))
    return [
        NAMES,
        ANNOTATIONS,
        PAGE,
        ORIGIN,
        MARKS,
        *(p.relative_to(out).as_posix() for p in there),
    ]


def spread[T](items: Sequence[T], most: int) -> list[T]:
    """From the most typical to the least, so that a mixed group looks mixed."""
    return [items[i] for i in np.unique(np.linspace(0, len(items) - 1, most).astype(int))]


def write_groups(
    groups: Sequence[Rows],
    tree: Tree,
    finds: Finds,
    name_of: naming.Namer | None,
    discovery: Discovery,
    draft: Path,
) -> list[dict[str, Any]]:
    """The files are written into `draft`, with paths that hold once they are in the discovery."""
    summaries: list[dict[str, Any]] = []
    sheets, shown, hints = [], [], []
    objects: dict[tuple[str, tuple[int, int]], list[tuple[str, Sequence[float]]]] = defaultdict(
        list
    )
    for number, rows in enumerate(groups, 1):
        key, members = f"group-{number:02}", [tree.finds[row] for row in rows]
        shown.append(spread(members, MOST_TILES))
        sheet = _sheet(shown[-1])
        write_file(draft / "sheets" / f"{key}.jpg", jpeg(sheet))
        sheets.append(data_uri(sheet, TILE * COLUMNS))
        typical = (crops.crop(f.path, f.size, f.box, naming.SIDE) for f in members[: naming.CROPS])
        name, known = name_of(list(typical)) if name_of else (None, False)
        hints.append(f"more of the known class {name}" if known else name)
        summaries.append(
            {
                "id": key,
                "name": None if known else name,
                "known": name if known else None,
                "size": len(members),
                "concepts": tree.usual(rows, finds.concepts),
                "sheet": str(discovery.path / "sheets" / f"{key}.jpg"),
                "boxes": [_record(find) for find in members],
            }
        )
        for find in members:
            objects[discovery.name_of(find.path), find.size].append((key, find.box))

    write_coco(draft / ANNOTATIONS, [(*photo, own) for photo, own in sorted(objects.items())])
    discovery.write_origin(draft)
    write_page(
        Path(__file__).with_name(PAGE),
        draft / PAGE,
        title="Unknown objects",
        sees=finds.sees,
        columns=COLUMNS,
        groups=list(zip(summaries, hints, sheets)),
        data=_in_photos(shown, discovery),
    )
    lines = ((own["id"], own["size"], hint) for own, hint in zip(summaries, hints))
    write_file(draft / NAMES, names_text(lines))
    return summaries


def _in_photos(shown: Sequence[Sequence[Find]], discovery: Discovery) -> dict[str, Any]:
    """Each tile's box, and the photos of as many as fit, taken from all groups in turn."""
    sizes = {find.path: find.size for turn in zip_longest(*shown) for find in turn if find}
    photos = {
        discovery.name_of(path): {
            "size": size,
            "image": data_uri(read_image(path, PHOTO_SIDE), PHOTO_SIDE),
        }
        for path, size in islice(sizes.items(), MOST_PHOTOS)
    }
    tiles = [
        [
            {"photo": discovery.name_of(f.path), "box": in_percent(f.box, f.size)}
            | {"label": "unknown", "score": round(f.score, 3), "colour": UNKNOWN_COLOUR}
            for f in own
        ]
        for own in shown
    ]
    return {"photos": photos, "tiles": tiles}


def _record(find: Find) -> dict[str, Any]:
    x0, y0, x1, y1 = find.box
    box = [round(value, 1) for value in (x0, y0, x1 - x0, y1 - y0)]
    return {"image_id": find.path.stem, "bbox": box, "score": round(find.score, 3)}


def _sheet(finds: Sequence[Find]) -> Image.Image:
    sheet = Image.new("RGB", (TILE * COLUMNS, TILE * -(-len(finds) // COLUMNS)), "white")
    for index, find in enumerate(finds):
        place = TILE * (index % COLUMNS) + 2, TILE * (index // COLUMNS) + 2
        sheet.paste(crops.in_context(find.path, find.size, find.box, TILE - 4), place)
    return sheet
