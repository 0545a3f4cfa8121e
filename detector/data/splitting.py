"""The automatic split, for a data set that has none of its own, and the photos for calibration."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from detector.data.labelled import LabelledImage
from detector.data.problems import Problems
from owod_common.files import digest, file_digest

TEST_SHARE, CALIBRATION_SHARE = 0.2, 0.08
ENOUGH_PHOTOS, MOST_PHOTOS, FEWEST_OBJECTS = 25, 300, 20  # for calibration


def side[T](
    items: list[T],
    image_of: Callable[[T], Path],
    part: str | None,
    tested: Iterable[Path],
    problems: Problems,
) -> list[T]:
    """The items in a source's `part`. Only `rest` looks at `tested`, the test set's images."""
    if part is None:
        return items
    test = set(tested) if part == "rest" else held_out(list(map(image_of, items)), problems)
    return [item for item in items if (image_of(item) in test) == (part == "test")]


def held_out(images: Sequence[Path], problems: Problems) -> set[Path]:
    """The test side. An image's own name decides, so it keeps its side when others are added."""
    draws = _draws(images)
    if len(set(draws.values())) < 2:
        return set()
    test = {image for image, draw in draws.items() if draw < TEST_SHARE}
    if len(test) in (0, len(draws)):
        lowest = min(draws.values())
        test = {image for image, draw in draws.items() if draw == lowest}
        problems.remarks.append(
            f"too few images for a lasting split: {min(test).name} is held out for now; "
            "add images, or make train and val folders"
        )
    trained_on = copies(test, draws.keys() - test)
    if trained_on == test:
        # Nothing would be left to test on, so the copies come over, if training can spare them.
        widened = test | copies(draws.keys() - test, test)
        return widened if len(widened) < len(draws) else test
    problems.name("copies of training images, not held out", sorted(p.name for p in trained_on))
    return test - trained_on


def for_calibration(tasks: Iterable[Sequence[LabelledImage]]) -> set[Path]:
    """The training photos to set aside, by their names: so a later task keeps to the same ones.
    A class gives up at most a fifth of its boxes, and a task that can spare too few gives none."""
    spared: set[Path] = set()
    for images in tasks:
        draws = _draws([image.path for image in images])
        room = Counter(name for image in images for name in image.objects())
        room = Counter({name: count // 5 for name, count in room.items()})
        share = max(CALIBRATION_SHARE, min(0.2, ENOUGH_PHOTOS / max(1, len(images))))
        chosen, objects = [], 0
        for image in sorted(images, key=lambda image: -draws[image.path])[:MOST_PHOTOS]:
            least = 1 - (share if objects >= FEWEST_OBJECTS else 0.2)
            if draws[image.path] > least and (own := Counter(image.objects())) <= room:
                chosen.append(image.path)
                room, objects = room - own, objects + own.total()
        spared.update(chosen if objects >= FEWEST_OBJECTS else ())
    return spared


def _draws(images: Sequence[Path]) -> dict[Path, float]:
    # Roboflow's augmented copies of a photo share the start of their names.
    draws = {image: _draw(image.stem.split(".rf.")[0]) for image in images}
    if len(set(draws.values())) == 1 and len({image.parent for image in images}) > 1:
        draws = {image: _draw(image.parent.name) for image in images}  # scene-1/rgb.png, ...
    return draws


def _draw(name: str) -> float:
    return int(digest(name), 16) / 2**256


def copies(images: Collection[Path], others: Collection[Path]) -> set[Path]:
    """The images that have the bytes of one of the others. Few files are read in full."""
    marks: tuple[Callable[[Path], object], ...] = (_size, _middle, file_digest)
    for mark in marks:
        ours = {path: mark(path) for path in images if path.is_file()}
        theirs = {path: mark(path) for path in others if ours and path.is_file()}
        shared = set(ours.values()) & set(theirs.values())
        images = [path for path, value in ours.items() if value in shared]
        others = [path for path, value in theirs.items() if value in shared]
    return set(images)


def _size(path: Path) -> int:
    return path.stat().st_size


def _middle(path: Path) -> int:
    with path.open("rb") as file:
        file.seek(_size(path) // 2)
        return hash(file.read(1024))
