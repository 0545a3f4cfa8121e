"""Which box of one frame is which object of those before it. Norfair keeps the tracks.

Boxes are matched by place and by look, whatever their labels: a track's label is voted on.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count

import norfair
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from detector.inference.selection import Selected
from detector.modeling.common import boxes as B

MEMORY = 60  # the most frames for which a lost object is looked for
LEAST_IOU, ALIKE = 0.2, 0.7  # for a box where the object should be; looks go by their cosine
SAME = 0.85  # for a box that is elsewhere, or where the object was a while ago
REACH, LATELY = 2, 5  # box sizes, and frames
NO_MATCH = 10.0
FADING = 0.5 ** (1 / 20)  # of a vote, with each later one
LEAD = 2  # times its votes, for a label to take over from one that was shown


@dataclass
class Track:
    id: int
    look: Tensor | None  # a running mean
    votes: dict[int, float] = field(default_factory=dict)
    shown: int | None = None

    def add(self, label: int, weight: float, look: Tensor | None) -> None:
        self.votes = {own: votes * FADING for own, votes in self.votes.items()}
        self.votes[label] = self.votes.get(label, 0) + weight
        if look is not None and self.look is not None:
            self.look = F.normalize(self.look + look / 2, dim=0)

    def label(self) -> int:
        best, votes = max(self.votes.items(), key=lambda own: own[1])
        if self.shown is None or votes > LEAD * self.votes[self.shown]:
            self.shown = best
        return self.shown


@dataclass
class Sighting:
    box: Tensor
    look: Tensor | None
    sure: bool
    track: Track | None = None


class Tracker:
    def __init__(self) -> None:
        self._tracker = norfair.Tracker(
            "euclidean", NO_MATCH, MEMORY, initialization_delay=0, past_detections_length=0
        )
        self._tracker.distance_function = _PlaceAndLook()
        self._tracks: dict[norfair.TrackedObject, Track] = {}
        self._ids = count(1)

    def update(self, found: Selected, sure: Sequence[bool]) -> list[Track | None]:
        """Each box's track. As in ByteTrack, a box that is not `sure` may go on with a track, and
        starts none."""
        boxes, looks = found.boxes.float().cpu(), found.evidence.looks
        units = [None] * len(boxes) if looks is None else F.normalize(looks.float().cpu(), dim=1)
        sightings = [Sighting(*own) for own in zip(boxes, units, sure)]
        centres = B.centres(boxes).double().numpy()[:, None]
        self._tracker.update([norfair.Detection(c, data=s) for c, s in zip(centres, sightings)])
        for followed in list(self._tracker.tracked_objects):
            last: Sighting = followed.last_detection.data
            if followed.age == 0 and not last.sure:
                self._tracker.tracked_objects.remove(followed)
            elif last.track is None:
                last.track = self._tracks.get(followed) or Track(next(self._ids), last.look)
                if last.sure:  # else Norfair would seek it only for as long as it has seen it
                    followed.hit_counter = MEMORY
        self._tracks = {own: own.last_detection.data.track for own in self._tracker.tracked_objects}
        for sighting, label in zip(sightings, found.labels.tolist()):
            if sighting.track:
                sighting.track.add(label, 1 if sighting.sure else 0.5, sighting.look)
        return [sighting.track for sighting in sightings]


class _PlaceAndLook(norfair.distances.Distance):
    def get_distances(
        self, objects: Sequence[norfair.TrackedObject], candidates: Sequence[norfair.Detection]
    ) -> np.ndarray:
        """(candidates, objects). An object is sought where it was heading, and where it was."""
        if not objects:
            return np.zeros((len(candidates), 0))
        new, old = [c.data for c in candidates], [o.last_detection.data for o in objects]
        boxes, last = (torch.stack([own.box for own in side]) for side in (new, old))
        heading = torch.from_numpy(np.concatenate([o.estimate for o in objects])).float()
        a, b = B.cross(boxes, torch.stack([B.around(heading, B.sides(last)), last]))
        overlap = B.iou(a, b).amax(0)
        apart = (B.centres(a) - B.centres(b)).norm(dim=-1).amin(0) / B.area(last).sqrt().clamp(1)
        growth = (B.area(boxes)[:, None] / B.area(last)).log().abs()
        sure = torch.tensor([own.sure for own in new])[:, None]
        missed = torch.tensor([o.age - o.last_detection.age for o in objects])
        possible = overlap >= LEAST_IOU
        cost = 1 - overlap + apart / REACH + missed / MEMORY + 0.5 * ~sure
        if new[0].look is not None:  # a model with no frozen features goes by place alone
            alike = torch.stack([s.look for s in new]) @ torch.stack([s.track.look for s in old]).T
            possible &= alike >= torch.where(missed > LATELY, SAME, ALIKE)
            possible |= sure & (apart <= REACH) & (alike >= SAME) & (growth < 1)
            cost += 1 - alike
        return torch.where(possible, cost, NO_MATCH).double().numpy()
