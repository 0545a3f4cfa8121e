"""The classes as the LLM is told of them, with its own account of how each one looks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from concepts.llm.backend import Values
from concepts.llm.oracle import Oracle

MAX_DESCRIPTION = 400


@dataclass(frozen=True)
class Subject:
    label: str  # the class, as the data spells it
    name: str  # the class, in plain words
    domain: str
    looks: str
    facts: str

    def values(self, **more: str) -> Values:
        return {"name": self.name, "domain": self.domain, **more}


def plain_name(label: str, glosses: Mapping[str, str]) -> str:
    return glosses.get(label) or " ".join(label.replace("_", " ").split()) or label


def describe(
    oracle: Oracle, labels: Sequence[str], glosses: Mapping[str, str], domain: str
) -> list[Subject]:
    """A small model answers questions far better after it has described the thing."""
    domain = " ".join(domain.split())
    names = [plain_name(label, glosses) for label in labels]
    questions = [{"name": name, "domain": domain} for name in names]
    looks, facts = (
        [" ".join(text.split())[:MAX_DESCRIPTION].rstrip(".") for text in oracle.ask(p, questions)]
        for p in ("description", "facts")
    )
    return [
        Subject(label, name, domain, *told)
        for label, name, *told in zip(labels, names, looks, facts)
    ]
