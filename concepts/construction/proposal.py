"""Fills a draft's table with the parent's concepts and with new candidates."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from concepts.construction import discriminative, phrases, scope, shared
from concepts.construction.candidates import Candidates
from concepts.construction.draft import CERTAIN, Draft
from concepts.construction.inversion import STATED, invert
from concepts.construction.subjects import Subject
from concepts.llm.oracle import Oracle

# These set the cost of a build.
FIRST_CANDIDATES, CANDIDATES_PER_CLASS, MOST_CANDIDATES = 25, 4, 200


class Proposal:
    def __init__(
        self, oracle: Oracle, subjects: Sequence[Subject], draft: Draft, refused: Iterable[str]
    ) -> None:
        self._oracle, self._subjects, self._draft = oracle, subjects, draft
        self._realms = scope.realms(oracle, subjects)
        self._candidates = Candidates(subjects, self._realms, [*refused, *draft.columns])
        self.said_of = self._candidates.said_of

    def settle(self, stated: Mapping[str, Mapping[int, bool]]) -> list[str]:
        """Write cells that need no question; return their attributes, as the draft spells them."""
        spelt = {self._candidates.spelling(text): cells for text, cells in stated.items()}
        self._open(self._candidates.take(spelt, len(spelt)))
        texts = [text for text in spelt if text in self._draft.columns]
        for text in texts:
            column = self._draft.columns[text]
            for index, has in spelt[text].items():
                if np.isnan(column[index]):
                    column[index] = CERTAIN if has else -CERTAIN
        return texts

    def fill(self, first_new: int) -> None:
        subjects, candidates = self._subjects, self._candidates
        parts = self._oracle.ask("parts", [subject.values() for subject in subjects])
        told = [phrases.listed_in(subject.looks, subject.facts) for subject in subjects]
        candidates.hear_all([*enumerate(parts), *enumerate(told)])
        pairs = shared.pairs_to_ask(self.said_of, first_new)
        # Asked what unlike things share, a small model makes something up.
        pairs = [(a, b) for a, b in pairs if self._realms[a] == self._realms[b]]
        answers = self._ask("shared", pairs)
        candidates.hear_all([(i, answer) for pair, answer in answers for i in pair])
        count = CANDIDATES_PER_CLASS * (len(subjects) - first_new)
        count += 5 if first_new else FIRST_CANDIDATES
        self._open(candidates.take_best(min(count, MOST_CANDIDATES), first_new))
        self._invert()

        answers = self._ask(
            "discriminative", discriminative.pairs_to_ask(self._draft.table(), first_new)
        )
        heard = candidates.hear_all([(a, answer[:3]) for (a, _), answer in answers])
        self._open(candidates.take((text for own in heard for text in own), MOST_CANDIDATES))
        self._invert()

    def _ask(
        self, prompt: str, pairs: Sequence[tuple[int, int]]
    ) -> list[tuple[tuple[int, int], list[str]]]:
        subjects = self._subjects
        pairs = [(a, b) for a, b in pairs if subjects[a].title != subjects[b].title]
        questions = [subjects[a].values(other=subjects[b].title) for a, b in pairs]
        return list(zip(pairs, self._oracle.ask(prompt, questions)))

    def _open(self, texts: Iterable[str]) -> None:
        self._draft.columns |= {text: np.full(len(self._subjects), np.nan) for text in texts}

    def _invert(self) -> None:
        texts, table = list(self._draft.columns), self._draft.table()
        said = np.array([np.isin(texts, own) for own in self.said_of]).reshape(table.shape)
        wanted = scope.worth_asking(texts, said | (table > 0), self.said_of, self._realms)
        # Classes that are one subject get one answer.
        titles = np.array([subject.title for subject in self._subjects])
        twins = titles[:, None] == titles
        is_open = np.isnan(table)
        table[is_open & ~(twins @ wanted)] = -STATED
        table = invert(self._oracle, self._subjects, texts, table)
        first = twins.argmax(1)
        table = np.where(is_open & is_open[first], table[first], table)
        self._draft.columns = dict(zip(texts, table.T))
