"""A run's settings: a recipe's file, the method's section of it, then `key=value` overrides."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from owod_common.errors import UserError, listing, suggestion
from owod_common.yaml_files import read_yaml

RECIPES = Path(__file__).parents[1] / "recipes"
NEED_DINOV2 = (
    *("rois.regions", "concepts.familiarity", "concepts.probe", "sight.enabled", "objects.shipped"),
    *(
        "objects.teacher",
        "objects.edge_steps",
        "tiles",
        "calibrated",
        "remembers",
        "second_opinion",
    ),
)
Method = Literal["ipow", "orthogonal", "combined"]
Count = Annotated[int, Meta(ge=0)]
Size = Annotated[int, Meta(ge=1)]
Amount = Annotated[float, Meta(ge=0)]
Share = Annotated[float, Meta(ge=0, le=1)]


class _Section(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Backbone(_Section, frozen=True):
    kind: Literal["dinov2", "resnet50"]
    weights: str  # a Hugging Face name, or a local folder (dinov2) or file (resnet50)
    patches: Annotated[int, Meta(ge=64)] = 900  # dinov2: an image becomes about this many
    exact_views: Count = 3500  # dinov2: a larger training set's features are kept in four bits
    dropout: Share = 0.0  # dinov2: of feature channels, in training
    train_sides: tuple[Size, ...] = (640, 672, 704, 736, 768, 800)  # resnet50: the short side
    test_side: Size = 800
    max_side: Size = 1333
    flip: bool = True  # dinov2: only mosaics are mirrored


class Rois(_Section, frozen=True):
    """IPOW's proposals and concept head."""

    learned: Size = 1000  # proposals at test time
    gmm: Count = 100  # Eq. 25; 0 leaves the prior out
    regions: bool = False  # dinov2: label-free proposals, and the objectness learned from them
    clustered: bool = True  # with regions: they and their judge serve in prediction too
    sampled: Size = 512  # RoIs per training image
    foreground: Share = 0.25
    channels: Size = 128
    size: Size = 7
    width: Size = 1024
    passes: Size = 1  # dinov2: at test time, how often the learned proposals go through the head


class Concepts(_Section, frozen=True):
    discriminative: bool = True  # off: a plain linear classifier
    shared: bool = True
    background: bool = True
    rectify: bool = True
    eta: Amount = 0.8
    residual: Count = 50  # M
    width: Size = 256  # of each of the two concept subspaces
    background_rank: Size = 8
    background_fit: Literal["training", "image"] = "training"
    objectness: bool = False  # with rois.regions: weigh Eq. 23 and 24 by the learned objectness
    familiarity: bool = False  # dinov2: a known box must resemble its class's training boxes
    wariness: Amount = 0.0  # with familiarity: more gives fewer known labels to look-alikes
    probe: bool = False  # dinov2: shared concepts are also read from the frozen features
    shuffle: bool = False  # a control: each concept gets a random set of classes


class Seeing(_Section, frozen=True):
    """dinov2: concepts that are seen on the object, and that decide its class."""

    enabled: bool = False
    teacher: str = "google/owlvit-base-patch32"  # a name or a folder; empty for none
    crops: Size = 1000  # how many training objects the teacher is shown
    steps: Size = 1500
    appearance: Share = 0.6  # the least weight of overall appearance in the class decision


class Objects(_Section, frozen=True):
    """dinov2: what is learned of objects in general. Neither switch holds in a strict run."""

    shipped: bool = False  # start from the shipped heads, which also mark the unlabelled objects
    teacher: bool = False  # the teacher marks them instead; slow
    edge_steps: Count = 0  # to fit the edge refiner from nothing; 0 leaves it out
    fit_emphasis: Amount = 0.0  # further powers of a box's expected IoU in its known scores


class Cascade(_Section, frozen=True):
    """OrthogonalDet's heads."""

    stages: Size = 6
    width: Size = 256
    dynamic: Size = 64
    feedforward: Size = 2048
    size: Size = 7
    boxes: Size = 500  # random boxes in training, and the size of a group at test time
    grid: Size = 10  # the test boxes are grid^4
    survivors: Size = 500  # of each test group, how many go on after the first stage
    shortcut: bool = False  # a linear path from the RoI past the dynamic convolution
    matches: Size = 5  # the most predictions that one object takes
    nearby: Amount = 0.0  # the weight of a box loss for unmatched boxes that start near an object
    polar: bool = True  # Eq. 2
    unknown_rule: bool = True  # Eq. 3
    decorrelation: Amount = 1.0  # the weight of Eq. 4
    calibration: bool = True  # Eq. 5-7
    routing: Literal["max", "sum"] = "max"
    known_scale: Amount = 1.0
    unknown_scale: Amount = 1.0


class Schedule(_Section, frozen=True):
    optimizer: Literal["sgd", "adamw"]
    rate: Amount
    weight_decay: Amount
    batch: Size  # over all processes
    micro_batch: Size  # images in one pass on one process; the rest is accumulated
    epochs: Amount = 12
    later_epochs: Amount = 0  # if set, replaces `epochs` after task 1
    min_steps: Count = 0  # for small data sets
    steps: Count = 0  # if set, replaces the three above
    later_steps: Count = 0  # if set, replaces `steps` after task 1
    mosaics: tuple[Annotated[int, Meta(ge=1, le=8)], ...] = ()  # sides of grids of photos to add
    blanks: Count = 0  # pictures of nothing to add
    balance: Share = 0.0  # a class in a smaller share of the photos than this is shown more often
    warmup: Count = 500
    drops: tuple[Share, ...] = ()  # where the rate falls tenfold; none means a cosine
    clip: Amount = 0.0
    checkpoint_every: Size = 1000
    workers: Count = 4  # resnet50, or on a GPU: how many images are read at once


class Retention(_Section, frozen=True):
    """How a later task keeps the earlier classes."""

    pseudo_labels: bool = False
    threshold: Share = 0.9
    revisit: Count = 0  # earlier tasks' images to train on again, labelled by the previous run
    exemplars: Count = 0  # labelled boxes kept for each class
    finetune: Amount = 1.0  # on them, relative to the task's training; 0 mixes them into that
    class_means: Share = 0.0  # with sight: the remembered boxes' share in overall appearance


class Config(_Section, frozen=True):
    method: Method
    recipe: str
    seed: Count
    backbone: Backbone
    train: Schedule
    retention: Retention = Retention()
    rois: Rois = Rois()
    concepts: Concepts = Concepts()
    sight: Seeing = Seeing()
    objects: Objects = Objects()
    cascade: Cascade = Cascade()
    tiles: bool = False  # dinov2: look at a photo piece by piece where its objects are small
    calibrated: bool = False  # dinov2: fit scores and display thresholds on held-out photos
    remembers: bool = False  # dinov2: keep the features of a few boxes, to be taught without photos
    second_opinion: bool = False  # dinov2: the teacher runs in prediction too
    strict: bool = False  # use no shipped weights and none of the teacher's boxes
    nms: Share = 0.5
    unknown_nms: Share = 0.5
    voting: bool = True  # suppressed boxes vote on the winner's corners

    @property
    def sees(self) -> bool:
        """Whether seen concepts take part: not in a model that decides by no concepts."""
        return self.sight.enabled and self.method != "orthogonal" and self.concepts.discriminative

    @property
    def clusters(self) -> bool:
        """Whether prediction needs the label-free regions."""
        return self.method == "ipow" and self.rois.regions and self.rois.clustered

    @property
    def knows_parts(self) -> bool:
        """Whether it has learned from the teacher that a cup is an object, and a sleeve is not."""
        return (self.objects.shipped or self.objects.teacher) and not self.strict

    @property
    def assisted(self) -> bool:
        """Whether its figures owe something to weights that have seen other classes' boxes."""
        outside = self.sees or self.objects.shipped or self.objects.teacher or self.second_opinion
        return outside and not self.strict


class _Recipe(_Section, frozen=True):
    base: Literal["quick", "accurate", "paper"] | None = None
    all: dict[str, Any] = {}
    ipow: dict[str, Any] = {}
    orthogonal: dict[str, Any] = {}
    combined: dict[str, Any] = {}


def load_config(method: str, recipe: str, seed: int = 0, overrides: Sequence[str] = ()) -> Config:
    """`recipe` is the name of a shipped recipe, or the path of a file like them."""
    values: dict[str, Any] = {"method": method, "recipe": Path(recipe).stem, "seed": seed}
    for section in _sections(recipe, method):
        for key, value in section.items():
            values[key] = values.get(key, {}) | value if isinstance(value, dict) else value
    return with_overrides(_converted(values), overrides)


def _sections(recipe: str, method: str) -> list[dict[str, Any]]:
    """In the order in which they apply. A recipe may build on a shipped one."""
    shipped = RECIPES / f"{recipe}.yaml"
    if not shipped.is_file() and not Path(recipe).is_file():
        raise UserError(f"{recipe!r} is neither a recipe file nor one of quick, accurate, paper")
    file = read_yaml(shipped if shipped.is_file() else Path(recipe), _Recipe)
    return [
        *(_sections(file.base, method) if file.base else ()),
        file.all,
        getattr(file, method, {}),
    ]


def with_overrides(config: Config, overrides: Sequence[str]) -> Config:
    flat, values = flatten(config), msgspec.to_builtins(config)
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals or key not in flat:
            raise UserError(f"{override!r} is not a setting's key=value{suggestion(key, flat)}")
        section, _, name = key.rpartition(".")
        items = [item.strip() for item in text.strip("[]").split(",") if item.strip()]
        (values[section] if section else values)[name] = (
            items if isinstance(flat[key], tuple) else text
        )
    return _converted(values)


def flatten(config: Config) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in msgspec.to_builtins(config).items():
        inner = value.items() if isinstance(value, dict) else [("", value)]
        flat |= {f"{name}.{key}".rstrip("."): item for key, item in inner}
    return flat


def _converted(values: dict[str, Any]) -> Config:
    try:
        config = msgspec.convert(values, Config, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(f"bad setting: {str(error).replace('$.', '')}") from None
    flat = flatten(config)
    if config.backbone.kind != "dinov2" and (used := [key for key in NEED_DINOV2 if flat[key]]):
        raise UserError(f"{listing(used)} cannot be used without backbone.kind=dinov2")
    if not config.sight.teacher and (config.second_opinion or config.objects.teacher):
        raise UserError("the accurate recipe and objects.teacher need a sight.teacher")
    if config.strict and config.second_opinion:
        raise UserError(
            "the accurate recipe shows the teacher's boxes, so it cannot be strict, which "
            "--strict and the built-in research benchmarks ask for; use the quick recipe"
        )
    return config
