"""names.yaml: a line for each group, on which a person writes its class."""

import html
import re
from collections.abc import Iterable
from pathlib import Path

from concepts.benchmark import clean_name
from detector.discovery.folder import NAMES, PAGE
from owod_common.errors import UserError
from owod_common.files import read_text
from owod_common.yaml_files import read_yaml

HEADING = """\
# Write a class after each group that is worth keeping, or 'not an object' after one of junk.
# Groups may share a name, and it may be a known class's.
# Then run: python -m detector.teach <this folder>
"""
# Our comment, and what follows it. Release 0.1 wrote no brackets.
LINE = re.compile(
    r"(?P<key>group-\d+)[ \t]*:(?P<before>.*?)#[ \t]*"
    r"(?:\(\d+ box(?:es)?(?:, perhaps (?:[^()]|\([^()]*\))*)?\)|\d+ boxes(?P<open>, perhaps )?)"
    r"(?P<after>.*)"
)
PUNCTUATION = " \t:,;=#>-→'\""


def names_text(groups: Iterable[tuple[str, int, str | None]]) -> str:
    """Each group is its id, its size and its suggested name."""
    return HEADING + "".join(
        f"{key}:   # ({size} boxes{f', perhaps {guess}' if guess else ''})\n"
        for key, size, guess in groups
    )


def read_names(discovery: Path) -> dict[str, str]:
    """Each named group's class, whether it was written before our comment or after it."""
    file = discovery / NAMES
    if not file.exists():
        return {}
    names = read_yaml(file, dict[str, str])
    for line in read_text(file, 1).splitlines():
        if not (found := LINE.fullmatch(line.strip())):
            continue
        key, before, after = found["key"], found["before"], found["after"]
        if not before.strip():
            after = _less_suggestion(after, key, discovery) if found["open"] else after
            names[key] = after.strip(PUNCTUATION)
        elif not before[-1].isspace():  # YAML takes a comment that touches the name for its end
            names[key] = before.strip(PUNCTUATION)
    return {key: clean_name(name) for key, name in names.items() if name}


def _less_suggestion(text: str, key: str, discovery: Path) -> str:
    """Nothing on the line says where the suggestion ends, but the page holds it too."""
    page = read_text(discovery / PAGE, 1000) if (discovery / PAGE).exists() else ""
    found = re.search(rf"<h2>{key}: perhaps (.*?)</h2>", page)
    guess = html.unescape(found[1]) if found else None
    if guess and (rest := re.fullmatch(rf"{re.escape(guess)}(\W.*|)", text)):
        return rest[1]
    if not guess and len(text.split()) == 1:
        return ""
    raise UserError(
        f"{discovery / NAMES}: cannot tell {key}'s name from the suggestion in 'perhaps {text}'; "
        "write the name before the #, or delete the comment"
    )
