"""From the LLM's words to attributes that one can point at: parts, materials, colours, markings."""

import re
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from concepts.construction.lexicon import (
    ADJECTIVE,
    COLOURS,
    FILLER,
    MARKINGS,
    MASS_NOUNS,
    MATERIALS,
    NOT_VISUAL,
    PLAINER,
    STATED_BY,
    VAGUE,
)

MAX_WORDS, MAX_NOUNS = 4, 2


@cache
def stems(text: str) -> tuple[str, ...]:
    """The words that carry meaning, less plural endings."""
    words = re.findall(r"\w+", text.casefold().replace("colour", "color").replace("_", " "))
    return tuple(_singular(word) for word in words if word not in FILLER)


def _singular(word: str) -> str:
    word = re.sub(r"(?<=..)ies$", "y", re.sub(r"(?<=[alo])ves$", "f", word))
    return re.sub(r"(?<=ss|sh|ch|us)es$|(?<=..[^su])s$", "", word)


def identity(text: str) -> frozenset[str]:
    """Equal for spellings of one attribute, such as "a rounded shape" and "round shapes"."""
    return frozenset(re.sub(r"(?<=...)(ed|en|lic|ry|y|e)$", "", stem) for stem in stems(text))


def quality(word: str) -> str:
    """The attribute that a word for a colour, a material or a marking states."""
    if word in COLOURS:
        return _with_article(f"{word.replace('gray', 'grey')} colour")
    return STATED_BY.get(word, word)


def is_colour(text: str) -> bool:
    return stems(text)[-1:] == ("color",)


def clean(phrase: str) -> str | None:
    """The plain attribute in a phrase, fit to follow "has", or None if it has none to point at.

    "a long bushy tail" gives "a tail", "a wooden frame" gives "wood", "a flat bottom" nothing.
    """
    words = [PLAINER.get(word, word) for word in _content(phrase)]
    if not words:
        return None
    *modifiers, noun = words
    if _singular(noun) in VAGUE or ADJECTIVE.fullmatch(noun):
        stating = {*MATERIALS, *STATED_BY, *(COLOURS if is_colour(noun) else ())}
        return next((quality(word) for word in words if word in stating), None)
    kept = [word for word in modifiers if not ADJECTIVE.fullmatch(word) and word not in MATERIALS]
    if noun in MATERIALS or noun in MARKINGS:
        return noun
    if len(kept) >= MAX_NOUNS:
        return None
    text = " ".join([*kept, noun])
    return text if noun in MASS_NOUNS or _singular(noun) != noun else _with_article(text)


def _content(phrase: str) -> list[str]:
    """The words of a short noun phrase, or none if it is no such thing or names the unseen."""
    phrase = re.split(r" (?:on|for|in|at|around|that|which|to) |[(.;]", phrase.casefold())[0]
    phrase = re.sub(r".*\b(pair|set|series|row|rows) of |\b\d+ ", "", phrase)
    words = [word for word in phrase.replace("_", " ").split() if word not in FILLER]
    if words and words[0] in ("and", "has", "have"):
        words = words[1:]
    if " of " in phrase or "and" in words or not len(set(words)) == len(words) <= MAX_WORDS:
        return []
    if not all(re.fullmatch(r"[^\W\d_]{2,20}(-[^\W\d_]{1,20})?", word) for word in words):
        return []
    parts = {form for word in words for part in word.split("-") for form in (part, _singular(part))}
    return [] if parts & NOT_VISUAL else words


def _with_article(text: str) -> str:
    return f"{'an' if text[0] in 'aeiou' else 'a'} {text}"


def plainest(texts: Sequence[str]) -> list[str]:
    """Leave out "a driver seat" where there is "a seat"."""
    plain = {stems(text) for text in texts}
    return [text for text in texts if len(stems(text)) < 2 or stems(text)[-1:] not in plain]


def overlap(said_of: Sequence[Sequence[str]]) -> np.ndarray:
    """How alike the words said of each two classes are: (classes, classes), from 0 to 1."""
    words = [{stem for text in said for stem in stems(text)} for said in said_of]
    return np.array([[len(a & b) / (len(a | b) + 1) for b in words] for a in words])


def names_a_class(text: str, names: Iterable[str]) -> bool:
    words = f" {' '.join(stems(text))} "
    return any(stems(name) and f" {' '.join(stems(name))} " in words for name in names)


def listed_in(looks: str, facts: str) -> list[str]:
    """The phrases of a fact sheet and of a description, less the kind of thing itself."""

    def section(heading: str) -> str:
        found = re.search(rf"{heading}:([^.]*)", facts)
        return found[1].casefold() if found else ""

    phrases = [*section("Parts").split(","), *section("Covering").split(",")]
    words = re.findall(r"\w+", section("markings"))
    phrases += [word for word in words if word in MARKINGS or word in STATED_BY]
    colours = COLOURS.intersection(words)
    # A class that comes in several colours has none of its own.
    if len(colours) == 1 and not {"or", "various", "varies", "different"} & set(words):
        phrases += map(quality, colours)
    features = looks.split(" with ", 1)[-1]
    described = re.split(r",| and (?=an? )| and (?!.* and )", features)
    return phrases + [phrase for phrase in described if not is_colour(phrase)]
