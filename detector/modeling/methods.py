"""From a run's settings to its model, and from one task's model to the next."""

import torch
from torch import Tensor, nn

from concepts.vocabulary import Pinned, Vocabulary
from detector.modeling.backbones.neck import PatchNeck
from detector.modeling.common.model import Backbone, OpenWorldModel
from detector.modeling.concepts.model import ConceptModel
from detector.modeling.ipow.model import IPOW
from detector.modeling.orthogonal.combined import Combined
from detector.modeling.orthogonal.model import OrthogonalDet
from detector.modeling.quick.calibration import Calibration
from detector.modeling.quick.class_means import ClassMeans
from detector.modeling.quick.edges import Edges
from detector.modeling.quick.familiarity import Familiarity
from detector.modeling.quick.ipow import DenseIPOW, RegionIPOW
from detector.modeling.quick.lessons import Taught
from detector.modeling.quick.memory import Memory
from detector.modeling.quick.model import Quick
from detector.modeling.quick.probe import ConceptProbe
from detector.modeling.quick.scale import ObjectScale
from detector.modeling.quick.second_opinion import SecondOpinion
from detector.modeling.sight.model import Sight
from detector.settings.config import Config
from owod_common.errors import UserError


def build_model(
    config: Config, pinned: Pinned, token_width: int, trained: Pinned | None = None
) -> OpenWorldModel:
    """Seeded, and without pretrained weights. `token_width` is the frozen backbone's, if any.

    A run that has been taught keeps the heads of the vocabulary that it was `trained` on.
    """
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(config.seed)
        if config.backbone.kind == "dinov2":
            model = _quick(config, trained or pinned, pinned.vocabulary, token_width)
            if not trained:
                return model
            old, new = (len(own.vocabulary.classes) for own in (trained, pinned))
            return Taught(model, old, new, token_width)
        return _paper(config, pinned)


def _paper(config: Config, pinned: Pinned) -> OpenWorldModel:
    """Only this needs Detectron2."""
    from detector.modeling.backbones.resnet import ResNetFPN
    from detector.modeling.ipow.rpn import AnchorProposals

    backbone = ResNetFPN()
    if config.method != "ipow":
        return _cascade(config, pinned, backbone)
    return IPOW(backbone, AnchorProposals(backbone.channels), pinned, config.rois, config.concepts)


def _cascade(config: Config, pinned: Pinned, backbone: Backbone) -> OrthogonalDet:
    if config.method == "combined":
        return Combined(backbone, pinned, config.cascade, config.concepts)
    return OrthogonalDet(backbone, pinned, config.cascade)


def _quick(config: Config, pinned: Pinned, whole: Vocabulary, token_width: int) -> Quick:
    neck, settings = PatchNeck(token_width, config.backbone.dropout), config.concepts
    ipow = RegionIPOW if config.rois.regions else DenseIPOW
    method = (
        ipow(neck, pinned, config.rois, settings)
        if config.method == "ipow"
        else _cascade(config, pinned, neck)
    )
    classes, shared = len(pinned.vocabulary.classes), len(pinned.vocabulary.shared)
    probed = settings.probe and concept_model(method).shared
    sight = Sight(whole, token_width, config.sight, shuffle=settings.shuffle)
    recalls = config.retention.class_means and config.remembers and config.sees
    return Quick(
        method,
        familiarity=Familiarity(classes, token_width, settings.wariness)
        if settings.familiarity
        else None,
        probe=ConceptProbe(classes, shared, token_width) if probed else None,
        sight=sight if config.sees else None,
        edges=Edges(token_width) if config.objects.edge_steps else None,
        second_opinion=SecondOpinion(classes) if config.second_opinion else None,
        calibration=Calibration(classes) if config.calibrated else None,
        scale=ObjectScale() if config.tiles else None,
        memory=Memory(len(whole.classes), token_width) if config.remembers else None,
        class_means=ClassMeans(classes, token_width) if recalls else None,
        fit_emphasis=config.objects.fit_emphasis,
    )


def find[M: nn.Module](model: nn.Module, kind: type[M]) -> M | None:
    """The last part of a kind: in a cascade, the one whose scores are shown."""
    return next((part for part in reversed(list(model.modules())) if isinstance(part, kind)), None)


def concept_model(model: nn.Module) -> ConceptModel:
    found = find(model, ConceptModel)
    assert found
    return found


def migrated(weights: dict[str, Tensor], model: nn.Module) -> dict[str, Tensor]:
    """Stored weights under today's names. Format 1 has no `method.` in front of the quick recipe's,
    and its background space has a running moment and no centre."""
    own, current = model.state_dict(), dict[str, Tensor]()
    for name, value in weights.items():
        name = f"method.{name}" if f"method.{name}" in own else name
        if name.endswith("background.basis"):
            current.setdefault(name.replace("basis", "centre"), value.new_zeros(len(value)))
        if not name.endswith("background.moment"):
            current[name] = value
    return current


@torch.no_grad()
def inherit(model: OpenWorldModel, weights: dict[str, Tensor]) -> None:
    """Take a previous task's weights. Classes, concepts and tasks are only ever appended, so each
    old tensor is the leading corner of the new one."""
    own = model.state_dict()
    if sight := find(model, Sight):
        weights = sight.rearranged(weights, "sight.")
    for name, old in migrated(weights, model).items():
        new = own.get(name)
        if new is None and name.startswith(("lessons.", "memory.", "class_means.")):
            continue  # training replaces what was taught, and the others may be switched off
        if (
            new is None
            or new.dim() != old.dim()
            or any(a < b for a, b in zip(new.shape, old.shape))
        ):
            raise UserError(
                f"the previous run's {name} does not fit these settings; use that run's"
            )
        new[tuple(slice(length) for length in old.shape)] = old
