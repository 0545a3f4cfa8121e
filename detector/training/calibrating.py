"""After training: make scores probabilities and choose what is shown, on photos not trained on.

Those photos have labels for known classes alone, so that is all that anything here is fitted to.
"""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from concepts.benchmark import Benchmark
from detector.data.labelled import LabelledImage
from detector.evaluation.detections import DetectionTable
from detector.evaluation.model_pass import as_table
from detector.evaluation.protocols import PROTOCOLS
from detector.evaluation.scoring import Scored, score_detections
from detector.inference.scanner import Scanner
from detector.modeling.backbones.encoders import Encoder
from detector.modeling.common.layers import freeze
from detector.modeling.quick.calibration import UNFITTED, Calibration, terms
from detector.modeling.quick.model import Quick
from detector.settings.config import Config
from owod_common.hardware import fast_dtype
from owod_common.processes import spread

RULES = replace(PROTOCOLS["default"], known_cut=0.02)
PRIOR = 1.0  # how firmly a curve is held to leaving scores alone, in boxes
KNOWN_RANGE, UNKNOWN_RANGE = (0.3, 0.5), (0.3, 0.6)
UNKNOWN_BOXES = 1.2  # on a held-out photo, on average, before the threshold rises
TRUSTS = (0.0, 0.25, 0.4)


@dataclass(frozen=True)
class HeldOut:
    """Each task's photos, with that task's labels alone."""

    scanner: Scanner
    benchmark: Benchmark
    photos: Mapping[int, Sequence[LabelledImage]]

    def scored(self, task: int) -> Scored:
        images, classes = self.photos[task], self.benchmark.known(max(self.photos))

        def look(number: int) -> DetectionTable:
            found = self.scanner.look(images[number].path).candidates
            return as_table(self.scanner.select(found, RULES.known_cut), number, len(classes))

        table = DetectionTable.joined(spread(look, range(len(images)), "calibrating"))
        own = np.isin(table.labels, self.labels(task))
        return score_detections(table[own], images, classes, 0, RULES)

    def labels(self, task: int) -> list[int]:
        known = self.benchmark.known(task)
        return list(map(known.index, self.benchmark.task(task).classes))

    def unknown_scores(self) -> list[np.ndarray]:
        """Of the boxes that each of the latest task's photos would show at the lowest threshold."""
        lenient = replace(self.scanner.thresholds(), unknown_threshold=UNKNOWN_RANGE[0])

        def look(image: LabelledImage) -> np.ndarray:
            shown = self.scanner.shown(self.scanner.look(image.path).candidates, lenient)
            return shown.scores[shown.labels < 0].cpu().numpy()

        return spread(look, self.photos[max(self.photos)], "choosing thresholds")


def calibrate(
    model: Quick,
    config: Config,
    encoder: Encoder,
    benchmark: Benchmark,
    photos: Mapping[int, Sequence[LabelledImage]],
) -> None:
    """A task's classes share one curve. Those of a task that has no photos keep theirs."""
    latest = max(photos)
    if not model.calibration or not photos[latest]:
        return
    trial, device = deepcopy(model), model.calibration.curves.device
    freeze(trial, fast_dtype(device))
    # Both copies share what is fitted here.
    trial.calibration, trial.second_opinion = model.calibration, model.second_opinion
    scanner = Scanner(config, trial, encoder, device, cached=True)
    held = HeldOut(scanner, benchmark, {task: own for task, own in photos.items() if own})
    for task in held.photos:
        model.calibration.curves[held.labels(task)] = torch.tensor(UNFITTED, device=device)
    if second := model.second_opinion:

        def merit(trust: float) -> float:
            second.trust.fill_(trust)
            return held.scored(latest).metrics.map_coco or 0

        second.trust.fill_(max(TRUSTS, key=merit))
    _fit(model.calibration, held)


def _fit(calibration: Calibration, held: HeldOut) -> None:
    outcomes, objects = [], 0
    for task in held.photos:
        scored = held.scored(task)
        counted = scored.matches.true | scored.matches.false
        scores = torch.from_numpy(scored.matches.detections.scores[counted]).float()
        right = torch.from_numpy(scored.matches.true[counted]).float()
        curve = fit_curve(scores, right)
        calibration.curves[held.labels(task)] = curve.to(calibration.curves)
        outcomes.append(torch.stack([(terms(scores) @ curve).sigmoid(), right], 1))
        objects += int((~scored.truth.ignored).sum())
    probabilities, hits = torch.cat(outcomes).T.numpy()
    calibration.thresholds[0] = known_threshold(probabilities, hits, objects)
    calibration.thresholds[1] = unknown_threshold(held.unknown_scores())


def fit_curve(scores: Tensor, right: Tensor) -> Tensor:
    """The weights of `terms`. Its slopes are fitted as logarithms, so the curve always rises."""
    free = torch.zeros(3, requires_grad=True)
    optimizer = torch.optim.LBFGS([free], max_iter=100, line_search_fn="strong_wolfe")

    def curve() -> Tensor:
        return torch.cat([free[:2].exp(), free[2:]])

    def loss() -> Tensor:
        optimizer.zero_grad()
        errors = F.binary_cross_entropy_with_logits(terms(scores) @ curve(), right, reduction="sum")
        value = errors + PRIOR * (free[:2].square().sum() + free[2].square() / 4)
        value.backward()
        return value

    optimizer.step(loss)
    return curve().detach()


def known_threshold(probabilities: np.ndarray, right: np.ndarray, objects: int) -> float:
    """F1 is best at a threshold of half its best value, which few photos tell more surely than the
    threshold itself."""
    found = right[np.argsort(-probabilities)].cumsum()
    f1 = 2 * found / (objects + np.arange(1, len(found) + 1))
    return float(np.clip(f1.max(initial=0) / 2, *KNOWN_RANGE))


def unknown_threshold(scores: Sequence[np.ndarray]) -> float:
    """What recurs in every training photo is likelier to be background than news."""
    ranked, allowed = -np.sort(-np.concatenate(scores)), round(UNKNOWN_BOXES * len(scores))
    return float(np.clip(ranked[allowed] if len(ranked) > allowed else 0, *UNKNOWN_RANGE))
