"""Which labels count, in a folder that may also hold conversions and other tools' predictions."""

from contextlib import suppress

from concepts.benchmark import Source
from detector.data.formats.coco_files import Splits, coco_sources
from detector.data.formats.label_files import NoLabels
from detector.data.formats.sources import LABEL_SUFFIXES, Reader
from detector.data.images import visible_files
from owod_common.errors import UserError, listing

LABEL_FILES = Source(".")


def choose_labels(reader: Reader) -> Splits:
    """The labels that lie where their format puts them, and of those the ones that cover most."""
    root = reader.root
    cocos, covered = coco_sources(reader.folder(root))
    try:
        pairing = reader.label_files(root, None).pairing
    except UserError as error:
        if cocos:
            return cocos
        if not isinstance(error, NoLabels):
            raise
        if cocos := coco_sources(reader.folder(root), aside=True)[0]:
            return cocos
        others = [file.name for file in visible_files(root, (*LABEL_SUFFIXES, ".csv", ".zip"))]
        raise UserError(
            f"{root} holds no VOC, COCO or YOLO labels of its images; export them as one of those"
            + f" (not read: {listing(others)})" * bool(others)
        ) from None
    if not pairing.files:
        cocos = cocos or coco_sources(reader.folder(root), aside=True)[0]
    if cocos and pairing.firm:
        _refuse_rivals([source for own in cocos.values() for source in own], reader)
    wins = cocos and (not pairing.firm or covered >= len(pairing.files))
    return cocos if wins else {None: [LABEL_FILES]}


def _refuse_rivals(cocos: list[Source], reader: Reader) -> None:
    """A conversion has the same number of boxes on most images, and a stray file labels few."""
    counts = []
    with suppress(UserError):  # raised again if these labels are chosen
        for sources in (cocos, [LABEL_FILES]):
            counts.append({a.image: len(a.labels) for s in sources for a in reader.read(s)})
    if len(counts) < 2:
        return
    ours, theirs = counts
    differing = [image for image, count in ours.items() if theirs.get(image, count) != count]
    if len(differing) > max(len(ours), len(theirs)) / 2:
        raise UserError(
            f"{reader.root / cocos[0].annotations} and the folder's VOC or YOLO files give "
            f"different boxes for {listing([image.name for image in differing], 3)}; "
            "move one away, or write a benchmark file"
        )
