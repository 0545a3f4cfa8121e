"""What the name of a folder or a file says: a split, a kind of content, or a tool's output."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import PurePath

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_A-Za-z]+")
_SPLIT = re.compile(
    r"(?:(?P<trainval>trainval(?:id)?)|(?P<train>train(?:ing)?|trn)"
    r"|(?P<val>(?:mini)?val|vali|valid|validate|validation|dev|development)"
    r"|(?P<eval>eval|evaluate|evaluation)|(?P<test>tests?|testing|tst|testdev|holdout|heldout))"
    r"(?:set|data|images|imgs|labels|list)?"
)
# Words that say what kind of file a folder holds, and not which of them.
_KIND = re.compile(
    r"(?:image|img|photo|picture|pic|label|lbl|annotation|annot|anno|ann|xml|txt|json|file|list"
    r"|set|split|dataset|instance)s?|jpe?g|jpegimages|png|yolo|voc|pascal|coco|darknet|obj|data"
    r"|gt|horizontal|bounding|b?boxes"
)
_ASIDE = re.compile(
    r"runs|(?:predict(?:ions?|ed)?|preds?|detections|outputs?|results)\d*|drawn|discovered"
    r"|thumb(?:nail)?s?|previews?|old|(?:.*[\W_])?(?:backups?|bak|copy)(?:[\W_].*)?"
)


@cache
def words(name: str) -> tuple[str, ...]:
    """The words that tell this name from another: `JPEGImages-Test2` has `test` and `2`."""
    return tuple(w for w in map(str.lower, _WORD.findall(name)) if not _KIND.fullmatch(w))


def path_words(path: PurePath) -> tuple[str, ...]:
    return tuple(word for part in path.parts for word in words(part))


@cache
def split_in(name: str) -> tuple[str | None, tuple[str, ...]]:
    """The split that a whole word names (train, trainval, val, eval or test), and the other
    words, less numbers."""
    matches = {word: _SPLIT.fullmatch(word) for word in words(name) if not word.isdigit()}
    named = frozenset(str(match.lastgroup) for match in matches.values() if match)
    joint = {frozenset(["train", "val"]): "trainval", frozenset(["test", "val"]): "test"}
    split = next(iter(named)) if len(named) == 1 else joint.get(named)
    return split, tuple(word for word, match in matches.items() if not match)


def plain_split(name: str) -> str | None:
    """The split of a name that says nothing else: `Train2017`, but not `train_station`."""
    split, others = split_in(name)
    return None if others else split


def splits_among(names: Iterable[str]) -> dict[str, str]:
    """The names that are splits. `crash_test` is one only beside a `crash_train`."""
    families: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for name in names:
        split, others = split_in(name)
        if split:
            families[others][name] = split
    return {
        name: split
        for others, family in families.items()
        if not others or len(set(family.values())) > 1
        for name, split in family.items()
    }


def folder_splits(folders: Iterable[PurePath]) -> dict[PurePath, str | None]:
    """The split of each relative path, which its innermost split folder gives."""
    distinct = set(folders)
    splits = splits_among({part for folder in distinct for part in folder.parts})
    return {
        folder: next((splits[part] for part in reversed(folder.parts) if part in splits), None)
        for folder in distinct
    }


@cache
def is_aside(folder: PurePath) -> bool:
    """Whether a relative path leads to a tool's output or to spare copies."""
    return any(_ASIDE.fullmatch(part.lower()) for part in folder.parts)
