"""What comes back from a labelling tool: a ZIP, the folder that it unpacks to, or a single file."""

import re
import tempfile
import zipfile
import zlib
from pathlib import Path

from detector.data.formats import coco, voc, yolo
from detector.data.formats.annotations import Annotation, first_bytes
from detector.data.images import visible_files
from detector.data.own_results import ANNOTATIONS
from detector.data.problems import Problems
from detector.discovery.folder import MARKS
from detector.discovery.tool_formats import UploadedPhotos, read_cvat, read_label_studio
from owod_common.errors import UserError
from owod_common.files import MEGABYTE

MAX_MEGABYTES = 1000  # of label files, unpacked
LABEL_SUFFIXES = (".json", ".xml", ".txt", ".names", ".yaml")
OWN_FILES = re.compile(rf"{ANNOTATIONS}|{MARKS}|labels-[0-9a-f]{{8}}\.json")
UNPACKED = [
    *("result.json", "annotations/instances*.json", "instances*.json"),
    *("annotations.xml", "labelmap.txt", "Annotations/*.xml"),
    *("obj.names", "notes.json", "data.yaml"),
]


def exports_in(discovery: Path) -> list[Path]:
    """The exports that were dropped into a discovery's folder."""

    def is_export(path: Path) -> bool:
        if path.is_dir():
            return any(any(path.glob(pattern)) for pattern in UNPACKED)
        return path.suffix.lower() == ".zip" or _is_whole_export(path)

    inside = sorted(discovery.glob("[!.]*"))
    return [path for path in inside if not OWN_FILES.fullmatch(path.name) and is_export(path)]


def read_export(export: Path, photos: UploadedPhotos) -> list[Annotation]:
    """Its labels, on the discovery's own photos: any pictures in it are not read."""
    if export.is_dir():
        found = _in_folder(export, photos)
    elif not export.is_file():
        raise UserError(f"{export}: no such file")
    elif export.suffix.lower() != ".zip":
        found = _in_file(export, photos)
    else:
        with tempfile.TemporaryDirectory() as place:
            folder = Path(place, "in", "the", "export")  # class lists are looked for above it too
            folder.mkdir(parents=True)
            _unpack(export, folder)
            try:
                found = _in_folder(folder, photos)
            except UserError as error:
                raise UserError(str(error).replace(str(folder), str(export))) from None
    if not found:
        raise UserError(
            f"{export} labels no photo; export it as COCO, VOC, YOLO, 'CVAT for images' or "
            "Label Studio's JSON, or move it away"
        )
    return found


def _is_whole_export(file: Path) -> bool:
    """Whether it is a file with the labels of many photos."""
    if file.suffix.lower() == ".xml":
        return voc.is_labels(file) and not voc.is_voc(file)
    if file.suffix.lower() != ".json":
        return False
    start = first_bytes(file, 2**16)
    tasks = re.match(rb"\W*\[", start) and re.search(rb'"(annotations|annotation_id)"', start)
    return bool(tasks) or coco.is_coco(file)


def _in_file(file: Path, photos: UploadedPhotos) -> list[Annotation]:
    if file.suffix.lower() == ".xml":
        return read_cvat(file, photos)
    if first_bytes(file).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"["):
        return read_label_studio(file, photos)
    return coco.read_coco(file, photos)


def _in_folder(folder: Path, photos: UploadedPhotos) -> list[Annotation]:
    files = visible_files(folder, LABEL_SUFFIXES)
    if whole := list(filter(_is_whole_export, files)):
        return [annotation for file in whole for annotation in _in_file(file, photos)]

    def photo_of(file: Path) -> Path:
        return photos.find(file.relative_to(folder).with_suffix("").as_posix())

    if each := [file for file in files if file.suffix == ".xml" and voc.is_labels(file)]:
        return [voc.read_voc(file, photo_of(file)) for file in each]
    texts = (file for file in files if file.suffix == ".txt")
    rows = [
        f for f in texts if yolo.is_labels(f) or (not f.stat().st_size and photo_of(f).exists())
    ]
    found, problems = [], Problems()
    for names, own in yolo.class_lists(rows, folder).items():
        classes = yolo.read_classes(names, own, problems)
        found += [yolo.read_yolo(file, photo_of(file), classes, problems) for file in own]
    return found


def _unpack(export: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(export) as archive:
            wanted = [m for m in archive.infolist() if m.filename.lower().endswith(LABEL_SUFFIXES)]
            if sum(member.file_size for member in wanted) > MAX_MEGABYTES * MEGABYTE:
                raise UserError(
                    f"{export} holds more than the limit of {MAX_MEGABYTES} MB of labels"
                )
            archive.extractall(folder, wanted)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise UserError(f"{export} cannot be unpacked ({error}); download it again") from None
