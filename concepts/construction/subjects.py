"""The classes as the LLM is told of them, with its own account of how each one looks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from concepts.construction.names import subject_names
from concepts.construction.phrases import stems
from concepts.llm.backend import Values
from concepts.llm.oracle import Oracle

MAX_DESCRIPTION, MAX_SENSE = 400, 40
COMPANY = 6  # this many names show what the others mean


@dataclass(frozen=True)
class Subject:
    label: str  # the class, as the data spells it
    name: str  # the class, in plain words
    domain: str
    looks: str
    facts: str
    sense: str = ""  # what kind of thing the name stands for in the domain

    @property
    def title(self) -> str:
        return f"{self.name} ({self.sense})" if self.sense else self.name

    def values(self, **more: str) -> Values:
        return {"name": self.title, "domain": self.domain, **more}


def describe(
    oracle: Oracle, labels: Sequence[str], glosses: Mapping[str, str], domain: str
) -> list[Subject]:
    """A small model answers questions far better after it has described the thing."""
    domain = " ".join(domain.split())
    names = subject_names(labels, glosses)
    senses = _senses(oracle, names, domain)
    untold = [
        Subject(label, name, domain, "", "", sense)
        for label, name, sense in zip(labels, names, senses)
    ]
    questions = [subject.values() for subject in untold]
    looks, facts = (
        [_line(text, MAX_DESCRIPTION) for text in oracle.ask(prompt, questions)]
        for prompt in ("description", "facts")
    )
    return [replace(s, looks=told, facts=sheet) for s, told, sheet in zip(untold, looks, facts)]


def _senses(oracle: Oracle, names: Sequence[str], domain: str) -> list[str]:
    """A small model takes a rook for a bird in any domain, unless its name says otherwise."""
    if not domain or not oracle.backend.reads_logits:
        return [""] * len(names)
    company = list(dict.fromkeys(names))[:COMPANY]
    questions = [
        {"name": name, "names": list(dict.fromkeys([*company, name])), "domain": domain}
        for name in names
    ]
    senses = [_line(text, MAX_SENSE) for text in oracle.ask("sense", questions)]
    return ["" if set(stems(s)) <= set(stems(name)) else s for name, s in zip(names, senses)]


def _line(text: str, limit: int) -> str:
    return " ".join(text.split())[:limit].rstrip(".")
