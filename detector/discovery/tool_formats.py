"""CVAT's and Label Studio's own formats, and the names that those tools give to photos."""

import math
import re
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from detector.data.formats.annotations import (
    Annotation,
    Box,
    ImageFolder,
    Label,
    around_points,
    image_key,
    turned,
)
from detector.discovery.folder import Discovery
from owod_common.errors import UserError, listing
from owod_common.files import read_bytes, read_json

MAX_MEGABYTES = 500
# Label Studio puts "1a2b3c4d-" before an upload, and "1a2b3c4d__" before what it fetches.
HASH = re.compile(
    r"(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32}|[0-9a-f]{8})(?:-|__)"
)


class UploadedPhotos(ImageFolder):
    """Finds a photo by the name that it came back with from a labelling tool."""

    def __init__(self, discovery: Discovery) -> None:
        super().__init__(discovery.photo_folder)
        for frame in sorted(set(discovery.frames.glob("*.jpg")) - set(self.paths)):
            self.paths.append(frame)
            self._by_key[image_key(frame.name)] = [frame]

    def find(self, name: str, preference: Callable[[Path], int] = lambda _: 0) -> Path:
        name = name.replace("\\", "/")
        if (exact := self.folder / name) in self.named(name):
            return exact
        if "?" in name:  # /data/local-files/?d=photos/a.jpg, or a signed address
            name = unquote(name.partition("?d=")[2] or name.partition("?")[0])
        folder, slash, file = name.rpartition("/")
        while not self.named(file):
            if alike := self._by_upload_name.get(image_key(unquote(file))):
                if len(alike) > 1:
                    raise UserError(f"{name!r} could be any of {listing(alike)}; rename one")
                return alike[0]
            if not (prefix := HASH.match(file)):
                return self.folder / name.rpartition("/")[2].replace("\0", "")
            file = file[prefix.end() :]
        only = self.named(file)  # the tool's own folders say nothing of ours
        return only[0] if len(only) == 1 else super().find(folder + slash + file, preference)

    @cached_property
    def _by_upload_name(self) -> dict[str, list[Path]]:
        """An upload's spaces become underscores, and it loses other punctuation."""
        found = defaultdict(list)
        for path in self.paths:
            key = image_key(path.name).strip().replace(" ", "_")
            found[re.sub(r"[^-\w.]", "", key)].append(path)
        return found


def read_cvat(file: Path, photos: ImageFolder) -> list[Annotation]:
    """The format 'CVAT for images'."""
    try:
        root = ElementTree.fromstring(read_bytes(file, MAX_MEGABYTES))
        if root.find("track") is not None:
            raise ValueError("it holds tracks; export it as 'CVAT for images' or as COCO")
        return [
            Annotation(
                photos.find(image.attrib["name"]),
                [Label(e.attrib["label"], _shape(e)) for e in image if e.tag in CVAT_SHAPES],
                (float(image.attrib["width"]), float(image.attrib["height"])),
            )
            for image in root.iterfind("image")
        ]
    except (ParseError, DefusedXmlException, ValueError, LookupError) as error:
        raise UserError(f"{file}: {_cause(error)}") from None


CVAT_SHAPES = ("box", "polygon", "ellipse", "mask")


def _shape(element: Element) -> Box:
    def numbers(*keys: str) -> list[float]:
        return [float(element.attrib[key]) for key in keys]

    if element.tag == "polygon":
        return around_points([float(v) for v in re.split("[,;]", element.attrib["points"])])
    if element.tag == "mask":
        x, y, width, height = numbers("left", "top", "width", "height")
        return x, y, x + width, y + height
    if element.tag == "ellipse":
        x, y, across, down = numbers("cx", "cy", "rx", "ry")
        corners = [x - across, y - down, x + across, y + down]
    else:
        corners = numbers("xtl", "ytl", "xbr", "ybr")
    return turned(around_points(corners), float(element.get("rotation", 0)))


def read_label_studio(file: Path, photos: ImageFolder) -> list[Annotation]:
    """The formats JSON and JSON-MIN. A task that nobody has annotated is left out."""
    try:
        found = [_task(task, photos) for task in read_json(file, list[dict], MAX_MEGABYTES)]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UserError(f"{file} is not a Label Studio export: {_cause(error)}") from None
    return [annotation for annotation in found if annotation]


def _task(task: dict[str, Any], photos: ImageFolder) -> Annotation | None:
    if "data" in task:
        done = [own for own in task.get("annotations") or () if not own.get("was_cancelled")]
        if not done:
            return None
        latest = max(reversed(done), key=lambda own: own.get("updated_at") or "")
        data, regions = task["data"], [r | r.get("value", {}) for r in latest["result"]]
    else:
        lists = (value for value in task.values() if isinstance(value, list))
        data, regions = task, [r for own in lists for r in own if isinstance(r, dict)]
    texts = (value for value in data.values() if isinstance(value, str))
    name = data.get("image") or next((t for t in texts if photos.find(t).exists()), "")
    annotation = Annotation(photos.find(name))
    for region in regions:
        names = region.get("rectanglelabels") or region.get("polygonlabels") or region.get("labels")
        if names and ("points" in region or "height" in region):
            annotation.size = float(region["original_width"]), float(region["original_height"])
            annotation.labels.append(Label(str(names[0]), _region(region, *annotation.size)))
    return annotation


def _region(region: dict[str, Any], width: float, height: float) -> Box:
    """Lengths are in percent, and a box turns about its first corner."""
    across, down = width / 100, height / 100
    if "points" in region:
        return around_points([v for x, y in region["points"] for v in (x * across, y * down)])
    start, w, h = (
        complex(region["x"] * across, region["y"] * down),
        region["width"],
        region["height"],
    )
    angle = math.radians(region.get("rotation") or 0)
    turn = complex(math.cos(angle), math.sin(angle))
    corners = (start + complex(x * across, y * down) * turn for x in (0, w) for y in (0, h))
    return around_points([value for corner in corners for value in (corner.real, corner.imag)])


def _cause(error: Exception) -> str:
    return f"an entry has no {error}" if isinstance(error, KeyError) else str(error)
