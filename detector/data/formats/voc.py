"""PASCAL VOC labels: one XML file for each image."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from detector.data.formats.annotations import (
    Annotation,
    Box,
    Label,
    around_centre,
    around_points,
    first_bytes,
    turned,
)
from owod_common.errors import UserError, listing
from owod_common.files import read_bytes

MAX_MEGABYTES = 10


def _root_tag(file: Path) -> bytes | None:
    start = re.sub(rb"(?s)<!--.*?(-->|$)|\0", b"", first_bytes(file))
    found = re.search(rb"<([A-Za-z][\w:.-]*)", start)
    return found[1] if found else None


def is_labels(file: Path) -> bool:
    """VOC's, or CVAT's own XML."""
    return _root_tag(file) in (b"annotation", b"annotations")


def is_voc(file: Path) -> bool:
    """Broken files count, so that reading them says what is wrong."""
    return _root_tag(file) in (b"annotation", None)


def in_voc_folders(files: Iterable[Path]) -> list[Path]:
    """The files, less the folders whose XML is all another tool's."""
    folders = defaultdict(list)
    for file in files:
        folders[file.parent].append(file)
    return [file for own in folders.values() if any(map(is_voc, own)) for file in own]


def stated_name(file: Path) -> str:
    """Often wrong, so it only chooses between images that the XML's own name fits."""
    return (_parsed(file).findtext("filename") or "").strip()


def read_voc(file: Path, image: Path) -> Annotation:
    root = _parsed(file)
    try:
        if root.tag != "annotation":
            raise ValueError(f"the root tag is <{root.tag}>, and VOC's is <annotation>")
        labels = [_label(element) for element in root.findall("object")]
    except ValueError as error:
        raise UserError(f"{file}: {error}") from None
    try:
        size = _number(root, "size/width"), _number(root, "size/height")
    except ValueError:
        return Annotation(image, labels)
    return Annotation(image, labels, size)


def _parsed(file: Path) -> Element:
    content = read_bytes(file, MAX_MEGABYTES)
    # The parser itself knows no encoding of several bytes, such as GBK, but for Unicode's.
    declared = re.match(rb"<\?xml[^>]*encoding=[\"']([\w-]+)", content)
    try:
        return ElementTree.fromstring(content.decode(declared[1].decode()) if declared else content)
    except DefusedXmlException:
        raise UserError(f"{file} declares XML entities, which are refused") from None
    except (ParseError, ValueError, LookupError) as error:
        hint = "; if it is XML, save it as UTF-8" * (not content.isascii())
        raise UserError(f"{file}: {error}{hint}") from None


def _label(element: Element) -> Label:
    name = (element.findtext("name") or "").strip()
    if not name:
        raise ValueError(f"an object has no <name>, only {listing(c.tag for c in element)}")
    difficult = (element.findtext("difficult") or "").strip().lower() in ("1", "1.0", "true")
    return Label(name, _box(element), difficult)


def _box(element: Element) -> Box:
    if element.find("robndbox/cx") is not None:  # roLabelImg
        tags = ("cx", "cy", "w", "h", "angle")
        x, y, width, height, angle = (_number(element, f"robndbox/{tag}") for tag in tags)
        return around_centre(x, y, width, height, math.degrees(angle))
    if element.find("bndbox") is None and (points := _outline(element)):
        return around_points(points)
    x0, y0, x1, y1 = (_number(element, f"bndbox/{tag}") for tag in ("xmin", "ymin", "xmax", "ymax"))
    (x0, x1), (y0, y1) = sorted((x0, x1)), sorted((y0, y1))
    # VOC counts pixels from 1 and includes the last one. A click without a drag is no box.
    box = x0 - (x1 > x0), y0 - (y1 > y0), x1, y1
    for attribute in element.iterfind("attributes/attribute"):  # CVAT
        if attribute.findtext("name") == "rotation":
            return turned(box, _number(attribute, "value"))
    return box


def _outline(element: Element) -> list[float]:
    """The x, y, x, y, ... of a polygon, or of a turned box that is given by its corners."""
    tags = [tag for shape in ("polygon", "robndbox") for tag in element.iterfind(f"{shape}//*")]
    xs, ys = ([_number(t, ".") for t in tags if t.tag.startswith(axis)] for axis in "xy")
    return [value for point in zip(xs, ys) for value in point]


def _number(element: Element, path: str) -> float:
    text = element.findtext(path)
    try:
        return float(text or "")
    except ValueError:
        raise ValueError(f"<{path}> should be a number, but is {text!r}") from None
