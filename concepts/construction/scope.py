"""Which cells are worth a question. A cat is not asked about wheels, nor a chess piece about eyes.

Each question costs a small model time, and is a chance of a false Yes.
"""

from collections.abc import Sequence

import numpy as np

from concepts.construction import phrases
from concepts.construction.lexicon import ANATOMY
from concepts.construction.subjects import Subject
from concepts.llm.oracle import Oracle

REALMS = {"animal": "animal", "person": "animal", "plant": "plant", "food": "food"}
REALMS |= {"vehicle": "vehicle", "furniture": "furniture"}
NEIGHBOURS = 8  # what was said of one class alone is asked of this many others


def realms(oracle: Oracle, subjects: Sequence[Subject]) -> list[str]:
    """Each class's broad group, or "" for a backend that inverts all classes in one question."""
    if not oracle.backend.reads_logits:
        return [""] * len(subjects)
    answers = oracle.ask("realm", [subject.values() for subject in subjects])
    return [REALMS.get("".join(phrases.stems(answer)[:1]), "object") for answer in answers]


def of_a_namesake(text: str, subject: Subject, realm: str) -> bool:
    """Within a domain, an object's eyes or legs come from the creature that it is named after."""
    return bool(subject.domain) and realm == "object" and phrases.stems(text)[-1] in ANATOMY


def worth_asking(
    texts: Sequence[str],
    known_of: np.ndarray,  # bool (classes, attributes): said of the class, or settled as on it
    said_of: Sequence[Sequence[str]],
    realms: Sequence[str],
) -> np.ndarray:
    """bool (classes, attributes): the classes in a realm where some class has the attribute."""
    if not all(realms):
        return np.ones_like(known_of)
    # The model sorts furniture from other objects too loosely to rule anything out by it.
    groups = np.array(["object" if realm == "furniture" else realm for realm in realms])
    akin = groups[:, None] == groups
    likeness = np.where(akin, phrases.overlap(said_of), -1)
    near = akin & (np.argsort(-likeness, 0, kind="stable").argsort(0) <= NEIGHBOURS)
    wanted = np.where(known_of.sum(0) > 1, akin @ known_of, near @ known_of)
    # Nearly anything may be black, so the model says Yes to every colour.
    is_colour = np.array([phrases.is_colour(text) for text in texts], dtype=bool)
    return known_of | (wanted & ~is_colour)
