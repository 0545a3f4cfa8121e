"""A data set's folder, as the decisions that a discovery would hold."""

from pathlib import Path

from msgspec import structs

from detector.data.dataset import Dataset
from detector.data.formats.folders import describe_folder
from detector.discovery.decisions import Decided, DecidedPhoto, Decisions
from detector.discovery.marks import NOT_AN_OBJECT, Spelling
from owod_common.command import note


def read_labelled(folder: Path, known: tuple[str, ...]) -> Decisions:
    """Every photo, but for a test split of the user's own."""
    benchmark, spelled = describe_folder(folder), Spelling(known)
    sources = benchmark.task(1).train
    if any(source.part == "train" for source in sources):
        whole = tuple(structs.replace(source, part=None) for source in sources)
        images = (dataset := Dataset(structs.replace(benchmark, test=whole))).test()
    else:
        images = (dataset := Dataset(benchmark)).training(1)
    dataset.name_unused()
    dataset.problems.raise_errors()
    for warning in dataset.problems.warnings:
        note(f"note: {warning}")
    names = {name: spelled(name, folder) for name in sorted({n for i in images for n in i.names})}
    photos = []
    for image in images:
        boxes = tuple(
            Decided(tuple(box), None if names[name] == NOT_AN_OBJECT else names[name])
            for box, name, crowd in zip(image.boxes.tolist(), image.names, image.crowd)
            if names[name] and not crowd
        )
        photos += [DecidedPhoto(image.path, (image.width, image.height), boxes)] * bool(boxes)
    return Decisions(None, Path(benchmark.root), tuple(photos), None, None)
