"""From the LLM's words to short visual attributes."""

import re
from collections.abc import Iterable
from functools import cache

MAX_WORDS = 3
_FILLER = frozenset(["a", "an", "the", "its", "their", "of", "pair", "set", "very", "often"])
# What a photo does not show, and words that say nothing definite.
_NOT_VISUAL = frozenset(
    """ability able activity aroma battery behavior behaviour bone brain call capacity circuit
    comfortable components controls delicious different distinct distinctive durable edible engine
    etc features flavor flavour fuel function functional gland habitat heart heavy hidden inside
    instinct interior internal lightweight lung may mechanism memory motor muscle no non none not
    odor odour or organ other power processor purpose scent sense sensor similar skeleton smell
    sound sour specific speed strong sturdy sweet system tart taste transmission type unique used
    usually variety varied varies various voice weight which that for to in on at from with
    can is are has have it when by as like made more less larger smaller longer shorter""".split()  # noqa: SIM905
)
# Nouns that need an adjective to mean anything.
_VAGUE = frozenset(
    """appearance area base body bottom build coat colour color covering design edge end exterior
    face finish form frame head layer look marking material part pattern shape side size skin
    structure surface texture top""".split()  # noqa: SIM905
)
# A phrase that ends in one of these was cut at a comma, as in "a flat, wide tail".
_ADJECTIVE = re.compile(
    r"big|black|blue|bright|broad|brown|clear|coarse|compact|dark|deep|dense|fine|flat|gr[ae]y|green"
    r"|hard|high|large|long|low|narrow|open|pink|plain|red|rigid|rough|round|sharp|short|sleek"
    r"|slender|slim|small|smooth|soft|square|straight|tall|thick|thin|white|wide|wooden|yellow"
    r"|(bush|cream|crisp|flesh|fluff|furr|gloss|hair|leaf|shagg|shin|spong|wax|wooll)y"
    r"|\S{3,}(?<!e)(ed|ful|ous|ical|ular|llic|ible|arent)"
)
_MASS_NOUNS = frozenset(
    """aluminum armour asphalt bark bread canvas cardboard ceramic cheese chrome clay cloth
    aluminium clothing concrete cotton cream crust dirt fabric flesh foam foliage frosting fur
    glass grass hair icing leather meat metal nylon paint paper plastic plumage porcelain
    rubber sand sauce silk skin soil steel stone teeth feet
    upholstery vinyl water wood wool""".split()  # noqa: SIM905
)


@cache
def stems(text: str) -> tuple[str, ...]:
    """The words that carry meaning, less plural endings."""
    words = re.findall(r"\w+", text.casefold().replace("colour", "color").replace("_", " "))
    return tuple(_singular(word) for word in words if word not in _FILLER)


def _singular(word: str) -> str:
    word = re.sub(r"(?<=..)ies$", "y", re.sub(r"(?<=[alo])ves$", "f", word))
    return re.sub(r"(?<=ss|sh|ch|us)es$|(?<=..[^su])s$", "", word)


def identity(text: str) -> frozenset[str]:
    """Equal for spellings of one attribute, such as "a rounded shape" and "round shapes"."""
    return frozenset(re.sub(r"(?<=...)(ed|en|lic|ry|y|e)$", "", stem) for stem in stems(text))


def clean(phrase: str) -> str | None:
    """The attribute that a phrase names, fit to follow "has", or None if it names none."""
    phrase = re.split(r" (?:on|for|in|at|around|that|which|to) |[(.;]", phrase.casefold())[0]
    phrase = re.sub(r".*\b(pair|set|series|row|rows) of ", "", phrase)
    if " of " in phrase:
        return None
    words = [word for word in phrase.replace("_", " ").split() if word not in _FILLER]
    if words and words[0] in ("and", "has", "have"):
        words = words[1:]
    if not 0 < len(words) <= MAX_WORDS or "and" in words or len(set(words)) < len(words):
        return None
    if not all(re.fullmatch(r"[^\W\d_]{2,20}(-[^\W\d_]{1,20})?", word) for word in words):
        return None
    parts = {form for word in words for part in word.split("-") for form in (part, _singular(part))}
    if parts & _NOT_VISUAL or (len(words) == 1 and _singular(words[0]) in _VAGUE):
        return None
    text, noun = " ".join(words), words[-1]
    if _ADJECTIVE.fullmatch(noun):
        return None
    if noun in _MASS_NOUNS or _singular(noun) != noun:
        return text
    return f"{'an' if text[0] in 'aeiou' else 'a'} {text}"


def names_a_class(text: str, names: Iterable[str]) -> bool:
    words = f" {' '.join(stems(text))} "
    return any(stems(name) and f" {' '.join(stems(name))} " in words for name in names)


def head(text: str) -> str | None:
    """The general attribute behind a particular one: "a tail" for "a long tail"."""
    return clean(text.split()[-1])


def listed_in(looks: str, facts: str) -> list[str]:
    """The phrases of a description and of a fact sheet, less the kind of thing itself."""
    features = looks.split(" with ", 1)[-1]
    phrases = re.split(r",| and (?=an? )| and (?!.* and )", features)
    for heading in ("Parts", "Covering"):
        if section := re.search(rf"{heading}:([^.]*)", facts):
            phrases += section[1].split(",")
    return phrases
