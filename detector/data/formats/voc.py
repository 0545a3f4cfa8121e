"""PASCAL VOC labels: one XML file for each image."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from detector.data.formats.annotations import Annotation, ImageFolder, Label
from detector.data.images import visible_files
from owod_common.errors import UserError, listing
from owod_common.files import read_bytes

MAX_MEGABYTES = 10
# DIOR keeps two kinds of box side by side.
LABEL_FOLDERS = ("Annotations/Horizontal Bounding Boxes", "Annotations", "annotations")


def label_folder(root: Path) -> Path:
    return next((root / name for name in LABEL_FOLDERS if (root / name).is_dir()), root)


def read_voc(root: Path, images: ImageFolder, names: list[str] | None) -> list[Annotation]:
    """The annotations of the named images, or of all. The XML's own name gives its image."""
    folder = label_folder(root)
    if names is None:
        files = visible_files(folder, [".xml"])
    else:
        by_image = {
            images.find(str(file.relative_to(folder).with_suffix(""))): file
            for file in ([] if _all_there(folder, names) else visible_files(folder, [".xml"]))
        }
        files = [by_image.get(images.find(name), folder / f"{name}.xml") for name in names]
    return [
        _annotation(file, images.find(str(file).removeprefix(f"{folder}/")[: -len(".xml")]))
        for file in files
    ]


def _all_there(folder: Path, names: list[str]) -> bool:
    return all((folder / f"{name}.xml").exists() for name in names)


def _annotation(file: Path, image: Path) -> Annotation:
    if not file.exists() and image.exists():
        return Annotation(image)  # labelling tools write no file for an image without objects
    try:
        root = ElementTree.fromstring(read_bytes(file, MAX_MEGABYTES))
        if root.tag != "annotation":
            raise ValueError(f"the root tag is <{root.tag}>, and VOC's is <annotation>")
        labels = [_label(element) for element in root.findall("object")]
    except DefusedXmlException:
        raise UserError(f"{file} declares XML entities, which are refused") from None
    except (ParseError, ValueError, LookupError) as error:
        raise UserError(f"{file}: {error}") from None
    try:
        size = _number(root, "size/width"), _number(root, "size/height")
    except ValueError:
        return Annotation(image, labels)
    return Annotation(image, labels, size)


def _label(element: Element) -> Label:
    name = (element.findtext("name") or "").strip()
    if not name:
        raise ValueError(f"an object has no <name>, only {listing(c.tag for c in element)}")
    x0, y0, x1, y1 = (_number(element, f"bndbox/{tag}") for tag in ("xmin", "ymin", "xmax", "ymax"))
    (x0, x1), (y0, y1) = sorted((x0, x1)), sorted((y0, y1))
    difficult = (element.findtext("difficult") or "").strip().lower() in ("1", "true")
    # VOC counts pixels from 1 and includes the last one. A click without a drag is no box.
    return Label(name, (x0 - (x1 > x0), y0 - (y1 > y0), x1, y1), difficult)


def _number(element: Element, path: str) -> float:
    text = element.findtext(path)
    try:
        return float(text or "")
    except ValueError:
        raise ValueError(f"<{path}> should be a number, but is {text!r}") from None
