"""Attributes that the LLM proposes, merged and ranked before any is inverted."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from concepts.construction import phrases, scope
from concepts.construction.subjects import Subject

MAX_PER_ANSWER = 16


class Candidates:
    def __init__(
        self, subjects: Sequence[Subject], realms: Sequence[str], taken: Iterable[str]
    ) -> None:
        self._subjects, self._realms = subjects, realms
        self._names = [name for s in subjects for name in (s.label, s.sense, *s.name.split(" or "))]
        self._spelling = {phrases.identity(text): text for text in taken}
        self._taken = set(self._spelling.values())
        self.said_of: list[list[str]] = [[] for _ in subjects]

    def spelling(self, text: str) -> str:
        return self._spelling.setdefault(phrases.identity(text), text)

    def hear_all(self, answers: Sequence[tuple[int, Sequence[str]]]) -> list[list[str]]:
        """Note what was said of each class; return the usable attributes, in their one spelling."""
        usable = [(subject, self._usable(subject, answer)) for subject, answer in answers]
        counts = Counter(text for _, texts in usable for text in texts)
        # The commoner of "a door" and "doors" is the spelling; the plural wins a tie.
        for text in sorted(counts, key=lambda text: (-counts[text], not text.endswith("s"))):
            self.spelling(text)
        heard = [[self.spelling(text) for text in texts] for _, texts in usable]
        for (subject, _), texts in zip(usable, heard):
            said = dict.fromkeys([*self.said_of[subject], *texts])
            self.said_of[subject] = phrases.plainest(list(said))
        return [[t for t in texts if t in self.said_of[s]] for (s, _), texts in zip(usable, heard)]

    def _usable(self, index: int, answer: Sequence[str]) -> list[str]:
        subject, realm = self._subjects[index], self._realms[index]
        return [
            text
            for text in dict.fromkeys(map(phrases.clean, answer[:MAX_PER_ANSWER]))
            if text
            and not phrases.names_a_class(text, self._names)
            and not scope.of_a_namesake(text, subject, realm)
        ]

    def take(self, texts: Iterable[str], count: int) -> list[str]:
        """The first `count` of `texts` that no earlier call returned."""
        fresh = [text for text in dict.fromkeys(texts) if text not in self._taken][:count]
        self._taken.update(fresh)
        return fresh

    def take_best(self, count: int, first_new: int) -> list[str]:
        """Half by how many classes they were said of; the rest from each class in turn."""
        counts = Counter(text for said in self.said_of for text in said)
        of_new = self.said_of[first_new:]
        fresh = {text for said in of_new for text in said}
        ranked = (text for text, classes in counts.most_common() if classes > 1 and text in fresh)
        common = self.take(ranked, count // 2)
        own = [[text for text in said if text not in self._taken] for said in of_new]
        in_turn = (text for row in zip_longest(*own) for text in row if text)
        return common + self.take(in_turn, count - len(common))
