"""The COCO files in a data set's folder: which split each is, and where its images are."""

from collections import defaultdict
from itertools import combinations
from pathlib import Path

from concepts.benchmark import Source
from detector.data.formats import coco
from detector.data.formats.annotations import ImageFolder
from detector.data.formats.folder_names import folder_splits, is_aside, path_words, split_in
from detector.data.images import visible_files
from detector.data.own_results import is_pre_annotation
from owod_common.errors import UserError

Splits = dict[str | None, list[Source]]  # None holds the labels that are in no split


def coco_sources(folder: ImageFolder, *, aside: bool = False) -> tuple[Splits, int]:
    """The sources by split, and how many of the folder's images they name. Files that look like
    a tool's output count only with `aside`."""
    root = folder.folder
    files = _coco_files(root, aside=aside)
    by_folder = folder_splits(file.parent for file in files)
    found: dict[str | None, dict[Source, set[Path]]] = defaultdict(dict)
    for file in files:
        split, names = (
            split_in(file.stem)[0] or by_folder[file.parent],
            coco.image_names(root / file),
        )
        place = _images(file, split, names, folder)
        own = folder if place == Path() else ImageFolder(root / place)
        images = {own.find(name) for name in names if own.named(name)}
        found[split][Source(str(file), str(place))] = images
    named = {i for split in found if split for images in found[split].values() for i in images}
    if found.keys() & {"train", "trainval"}:  # without the whole that the splits were cut from
        found[None] = {s: images for s, images in found[None].items() if named.isdisjoint(images)}
    for sources in found.values():
        for (first, ours), (second, theirs) in combinations(sources.items(), 2):
            if shared := ours & theirs:
                raise UserError(
                    f"{root / first.annotations} and {second.annotations} both label "
                    f"{min(shared).name}; move one away, or write a benchmark file"
                )
    covered = named.union(*found[None].values())
    return {split: list(sources) for split, sources in found.items() if sources}, len(covered)


def _coco_files(root: Path, *, aside: bool) -> list[Path]:
    every = [file.relative_to(root) for file in visible_files(root, [".json"])]
    files = [file for file in every if coco.is_coco(root / file)]
    if not aside:
        files = [
            f for f in files if not (is_aside(f.with_suffix("")) or is_pre_annotation(root / f))
        ]
    families = {split_in(file.stem)[1] for file in files}
    for file in sorted(set(every).difference(files)):
        # An empty or cut-off train.json beside val.json must not pass for another tool's file.
        in_split = any(split_in(part)[0] for part in file.with_suffix("").parts[-2:])
        if in_split and split_in(file.stem)[1] in families and not is_aside(file.parent):
            coco.check_syntax(root / file)
    if any(file.name.startswith("instances") for file in files):  # COCO's other challenges
        files = [f for f in files if not f.name.startswith(("person_keypoints", "stuff", "panop"))]
    return files


def _images(file: Path, split: str | None, names: list[str], folder: ImageFolder) -> Path:
    """The folder of the file's split or batch where it has one, since those may repeat a name."""
    parents = {image.parent for name in names for image in folder.named(name)}
    places = [parent.relative_to(folder.folder) for parent in parents]
    places = [place for place in places if not is_aside(place)] or places
    above = {folder for place in places for folder in (place, *place.parents)} - {Path()}
    own = set(path_words(file.with_suffix("")))

    def fit(place: Path) -> tuple[int, int, int]:
        words = set(path_words(place))
        return len(words & own), -len(words - own), -len(place.parts)

    same_split = [place for place in above if split and split_in(place.name)[0] == split]
    same_batch = [place for place in above if set() < set(path_words(place)) <= own]
    return max(sorted(same_split or same_batch), key=fit, default=Path())
