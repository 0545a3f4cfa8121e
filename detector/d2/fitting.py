"""What our trainer fits before and after the gradient steps, under a trainer that knows nothing of
it. The model calls this as the need arises, so there is no hook to forget."""

import random
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import torch
from torch import Tensor, nn

from concepts.vocabulary import Vocabulary
from detector.d2.datasets import training_examples
from detector.modeling.backbones.encoders import Encoder
from detector.modeling.backbones.resnet import ResNetFPN
from detector.modeling.common.batch import Sample
from detector.modeling.common.model import OpenWorldModel
from detector.modeling.methods import concept_model, find
from detector.settings.config import Config
from detector.training import background, mining
from detector.training.examples import Example
from detector.training.initialisation import initialise
from owod_common.errors import UserError, listing

REMEDY = "name the registered training set in `train_sets` (DATASETS.TRAIN in a yacs config)"


@dataclass(frozen=True)
class Seen:
    """Stands in for an example, where only the trainer's batch is at hand."""

    seen: Sample

    def sample(self, encoder: Encoder) -> Sample:
        return self.seen


class Fitting(nn.Module):
    """The buffers go into checkpoints, so that a resumed model fits nothing twice."""

    classes_fitted: Tensor
    background_stale: Tensor

    def __init__(
        self, train_sets: Sequence[str], vocabulary: Vocabulary, classes_fitted: int, config: Config
    ) -> None:
        super().__init__()
        self.train_sets, self.vocabulary, self.config = train_sets, vocabulary, config
        self.classes, self._scouts = vocabulary.classes, dict[torch.device, mining.Scout | None]()
        self.register_buffer("classes_fitted", torch.tensor(classes_fitted))
        self.register_buffer("background_stale", torch.tensor(False))
        self.recent: deque[Seen] = deque(maxlen=background.IMAGES)

    @cached_property
    def examples(self) -> list[Example]:
        return training_examples(self.train_sets, self.classes) if self.train_sets else []

    @property
    def device(self) -> torch.device:
        return self.classes_fitted.device

    def before_step(self, model: OpenWorldModel, encoder: Encoder) -> None:
        examples = self.examples  # reading them checks the data set's class ids
        new = range(int(self.classes_fitted), len(self.classes))
        if not new:
            return
        if not examples:
            raise UserError(f"a new model is first fitted to its training boxes; {REMEDY}")
        shown = {label for example in examples for label in example.labels.tolist()}
        if missing := [self.classes[label] for label in new if label not in shown]:
            raise UserError(f"{listing(self.train_sets)} has no box of {listing(missing)}")
        # The ResNet has had ImageNet's weights since it was built, or by now the user's own.
        resnet = find(model, ResNetFPN) or nn.Identity()
        weights = deepcopy(resnet.state_dict())
        with self._apart(model):
            initialise(model, examples, encoder, self.device, new, self.config, self.vocabulary)
        resnet.load_state_dict(weights)
        self.classes_fitted.fill_(len(self.classes))

    def with_mined(self, model: OpenWorldModel, encoder: Encoder, sample: Sample) -> Sample:
        """Mined on the spot, because the mapper may have cropped or mirrored the image."""
        scout = self._scout(model, encoder)
        return replace(sample, mined=scout(sample)) if scout else sample

    def _scout(self, model: OpenWorldModel, encoder: Encoder) -> mining.Scout | None:
        if self.device not in self._scouts:
            with self._apart(model):
                found = mining.scout_for(model, self.config, self.examples, encoder, self.device)
            self._scouts[self.device] = found
        return self._scouts[self.device]

    def __getstate__(self) -> dict[str, Any]:
        """A copy must not mine with the original's judge."""
        return super().__getstate__() | {"_scouts": {}}

    def watch(
        self, model: OpenWorldModel, samples: Sequence[Sample], losses: dict[str, Tensor]
    ) -> None:
        """A backward pass is the sign that the features are about to move."""
        if not concept_model(model).background:
            return
        if not self.train_sets:
            self.recent.extend(map(Seen, samples))
        for loss in losses.values():
            if loss.requires_grad:
                loss.register_hook(self._mark_stale)

    def _mark_stale(self, _: Tensor) -> None:
        self.background_stale.fill_(True)

    def refresh(self, model: OpenWorldModel, encoder: Encoder) -> None:
        """Fit the background to today's weights. All processes take part."""
        if not self.background_stale:
            return
        examples = self.examples or cast(list[Example], list(self.recent))
        if not examples:
            raise UserError(f"these weights were saved without their background basis; {REMEDY}")
        with self._apart(model):
            if self.train_sets and (scout := self._scout(model, encoder)):
                count = min(background.IMAGES, len(examples))
                chosen = random.Random(0).sample(examples, count)
                examples = mining.mine(scout, chosen, encoder)
            background.fit_background(model, examples, encoder, self.device)
        self.background_stale.fill_(False)

    @contextmanager
    def _apart(self, model: OpenWorldModel) -> Iterator[None]:
        """Inside a trainer's autocast, weights would be cast once and their updates go unseen."""
        training = model.training
        with (
            torch.autocast(self.device.type, enabled=False, cache_enabled=False),
            torch.enable_grad(),
        ):
            yield
        model.train(training)
