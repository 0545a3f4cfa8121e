"""An evaluation's wrong boxes and missed objects, and the photos that show them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from concepts.benchmark import UNKNOWN
from detector.evaluation.matching import MIN_IOU, paired_iou
from detector.evaluation.scoring import Scored
from detector.settings.flags import Thresholds

LISTED = 15  # the surest wrong boxes, which count whatever their scores
PHOTOS, EVENLY = 120, 36  # in a report, and how many of them are chosen without regard to faults
NEAR_IOU = 0.1


class Faults:
    """At the display thresholds. A row is of the matches' detections, an object of the truth."""

    def __init__(self, scored: Scored, classes: Sequence[str], display: Thresholds) -> None:
        self.scored, self.labels = scored, (*classes, UNKNOWN)
        found, truth = scored.matches.detections, scored.truth
        self.known = found.labels < truth.unknown
        self.sure = found.scores >= np.where(
            self.known, display.known_threshold, display.unknown_threshold
        )
        false = np.flatnonzero(scored.matches.false & self.known)
        self.listed = false[:LISTED]
        self.wrong = np.union1d(self.listed, false[self.sure[false]])  # the surest first
        self.covering = self._covering()  # for each object, the row that names it, or -1
        self.called = np.append(found.labels, -1)[self.covering]
        self.missed = ~truth.ignored & (self.called != truth.labels)

    def said(self, row: int) -> str:
        return self.labels[self.scored.matches.detections.labels[row]]

    def why_wrong(self, row: int) -> str:
        matches = self.scored.matches
        if matches.target[row] >= 0:
            return "a second box on one object"
        image = self.scored.images[matches.detections.images[row]]
        overlap = paired_iou(matches.detections.boxes[row], image.boxes)
        if overlap.max(initial=0) <= NEAR_IOU:
            return "nothing labelled there"
        own = overlap[np.array(image.names) == self.said(row)]
        if own.max(initial=0) > NEAR_IOU and overlap.max() <= MIN_IOU:
            return "a loose box"
        really = image.names[overlap.argmax()]
        return f"really {really}" + ", an unknown class" * (really not in self.labels[:-1])

    def why_missed(self, index: int) -> str:
        called = self.called[index]
        return "no box fits it" if called < 0 else f"called {self.labels[called]}"

    def by_class(self) -> list[dict[str, Any]]:
        """Every known class, and then the real classes of the unknown objects."""
        truth, classes = self.scored.truth, self.labels[:-1]
        wrong, counted = Counter(map(self.said, self.wrong.tolist())), ~truth.ignored
        strangers = sorted(set(truth.names[counted]) - set(classes))
        table = []
        for name in (*sorted(classes), *strangers):
            own = counted & (truth.names == name)
            called = self.called[own & self.missed]
            others = Counter(self.labels[label] for label in called[called >= 0])
            table.append(
                {
                    "name": name,
                    "known": name in classes,
                    "objects": int(own.sum()),
                    "wrong": wrong[name],
                    "missed": len(called),
                    "called": others.most_common(),
                }
            )
        return table

    def photos(self) -> list[int]:
        """The test images to show. Each class's wrong boxes and misses take turns for the room,
        the surest and the largest first, and each has at least one turn."""
        found, truth = self.scored.matches.detections, self.scored.truth
        count, queues = truth.image_count, defaultdict(list)
        for row in self.wrong.tolist():
            queues["wrong", self.said(row)].append(found.images[row])
        missed = np.flatnonzero(self.missed)
        areas = (truth.boxes[missed, 2:] - truth.boxes[missed, :2]).prod(1)
        for index in missed[np.argsort(-areas, kind="stable")]:
            queues["missed", truth.names[index]].append(truth.images[index])
        turns = list(zip_longest(*map(dict.fromkeys, queues.values())))
        evenly = range(0, count, -(-count // EVENLY) or 1)
        chosen = {*evenly, *found.images[self.listed], *(turns[0] if turns else ())}
        for number in (*(n for turn in turns for n in turn if n is not None), *range(count)):
            if len(chosen) < PHOTOS:
                chosen.add(number)
        return sorted(map(int, chosen))

    def _covering(self) -> np.ndarray:
        """The best box on an object, and a known one before any unknown one."""
        found, truth = self.scored.matches.detections, self.scored.truth
        rows, rows_of = np.flatnonzero(self.sure), defaultdict(list)
        for row in rows[np.argsort(~self.known[rows], kind="stable")]:
            rows_of[found.images[row]].append(row)
        covering = np.full(len(truth.labels), -1)
        for index in np.flatnonzero(~truth.ignored):
            own = np.array(rows_of[truth.images[index]], dtype=int)
            on_it = own[paired_iou(truth.boxes[index], found.boxes[own]) > MIN_IOU]
            covering[index] = on_it[0] if len(on_it) else -1
        return covering
