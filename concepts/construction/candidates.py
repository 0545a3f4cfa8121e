"""Attributes that the LLM proposes, merged and ranked before any is put to every class."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from concepts.construction import phrases
from concepts.construction.subjects import Subject

MAX_PER_ANSWER = 16


class Candidates:
    def __init__(self, subjects: Sequence[Subject], taken: Iterable[str]) -> None:
        self._names = [name for s in subjects for name in (s.label, *s.name.split(" or "))]
        self._spelling = {phrases.identity(text): text for text in taken}
        self._taken = set(self._spelling.values())
        self.said_of: list[list[str]] = [[] for _ in subjects]

    def hear(self, subject: int, answer: Sequence[str]) -> list[str]:
        """Note what was said of a class; return the usable attributes, in their one spelling."""
        heard = []
        for text in filter(None, map(phrases.clean, answer[:MAX_PER_ANSWER])):
            if not phrases.names_a_class(text, self._names):
                heard.append(self._spelling.setdefault(phrases.identity(text), text))
        self.said_of[subject] = list(dict.fromkeys([*self.said_of[subject], *heard]))
        return heard

    def generalise(self) -> None:
        """Add "a tail" where some classes have "a long tail" and others "a bushy tail"."""
        heads = [
            list(dict.fromkeys(filter(None, map(phrases.head, said)))) for said in self.said_of
        ]
        counts = Counter(phrases.identity(text) for own in heads for text in own)
        for subject, own in enumerate(heads):
            self.hear(subject, [text for text in own if counts[phrases.identity(text)] > 1])

    def take(self, texts: Iterable[str], count: int) -> list[str]:
        """The first `count` of `texts` that no earlier call returned."""
        fresh = [text for text in dict.fromkeys(texts) if text not in self._taken][:count]
        self._taken.update(fresh)
        return fresh

    def take_best(self, count: int, first_new: int) -> list[str]:
        """Two thirds by how many classes they were said of; the rest from each class in turn."""
        counts = Counter(text for said in self.said_of for text in said)
        of_new = self.said_of[first_new:]
        fresh = {text for said in of_new for text in said}
        ranked = (text for text, classes in counts.most_common() if classes > 1 and text in fresh)
        common = self.take(ranked, count * 2 // 3)
        own = [[text for text in said if text not in self._taken] for said in of_new]
        in_turn = (text for row in zip_longest(*own) for text in row if text)
        return common + self.take(in_turn, count - len(common))
