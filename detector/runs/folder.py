"""The run folder: everything that a trained detector needs, and no pickle."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from concepts.benchmark import Benchmark, built_in_names
from concepts.vocabulary import Pinned, latest, load_vocabulary, next_version, shipped
from detector.data.benchmarks import SAMPLE, open_benchmark
from detector.settings.config import Config, flatten, load_config, with_overrides
from detector.settings.flags import DEFAULT_METHOD, DEFAULT_RECIPE, Training
from owod_common.errors import UserError
from owod_common.files import cache_root, digest, read_json, write_file, write_json

FORMAT = 2  # format 1 has fewer settings, and other names for the weights
SHORT_DIGITS = 16
# The sample's figures are large and plain, and the demo should not keep anyone waiting.
FOR_DRAWINGS = ("backbone.patches=260", "train.min_steps=0", "sight.crops=160", "sight.steps=500")
STARTER = Path(__file__).parents[1] / "starter"
SETTINGS, VOCAB, WEIGHTS = "run.json", "vocab", "model.safetensors"
CHECKPOINT, METRICS = "checkpoint.safetensors", "metrics.json"
REPORT, TRAINED_ON = "report.html", "trained-on.json"
CHECK, TRAINED_VOCAB = "vocabulary-check.yaml", "trained-vocab"


class Settings(Struct, frozen=True):
    format: int
    task: int
    vocabulary: str  # the pinned version
    previous: str | None  # the hash of the weights that the run started from
    backbone: str | None  # the hash of the frozen backbone, which is named in the config
    data: str  # the hash of the training images and their labels
    config: Config
    benchmark: str  # a built-in name, a path from the run folder, or empty
    data_root: str = ""
    backbone_path: str = ""  # from the run folder, to weights that were given by an absolute path
    trained_vocabulary: str = ""  # of a run that has been taught since: the version of its training

    @property
    def first_release(self) -> bool:
        """Release 0.1 stored a short hash, of the images' names and sizes."""
        return len(self.data) == SHORT_DIGITS

    def differences(self, other: "Settings") -> list[str]:
        """What would make `other` a different run. Where the data lies does not."""
        names = ("task", "vocabulary", "previous", "backbone", "data")
        old, new = ({n: getattr(s, n) for n in names} | flatten(s.config) for s in (self, other))
        hashes = {"previous": "another --from run", "backbone": "other backbone weights"}
        hashes["data"] = "other training images or labels"
        # The same weights may lie elsewhere: their hash tells, where there is one.
        free = "checkpoint_every|micro_batch|workers" + "|backbone.weights" * bool(self.backbone)
        for values in (old, new):
            if os.path.isabs(values["backbone.weights"]):
                values["backbone.weights"] = os.path.realpath(values["backbone.weights"])
        return [
            hashes.get(key, f"{key} {old[key]}, not {new[key]}")
            for key in old
            if old[key] != new[key] and not re.search(free, key)
        ]


@dataclass(frozen=True)
class Run:
    path: Path
    settings: Settings
    pinned: Pinned
    trained: Pinned | None = None  # of a run that has been taught: the vocabulary of its training

    @property
    def trained_classes(self) -> tuple[str, ...]:
        return (self.trained or self.pinned).vocabulary.classes

    @property
    def finished(self) -> bool:
        return (self.path / WEIGHTS).exists()

    def check_backbone(self, weights_hash: str | None) -> None:
        if weights_hash != self.settings.backbone:
            raise UserError(
                f"{self.path} was trained on other weights of "
                f"{self.settings.config.backbone.weights} "
                "than this machine has; use the same copy, or train again"
            )

    def benchmark(self) -> Benchmark:
        """The benchmark that the run was trained on."""
        name, root = self.settings.benchmark, self.path / self.settings.data_root
        if name not in built_in_names() and not (self.path / name).is_file():
            raise UserError(f"{self.path} cannot find its benchmark {name!r}; give --benchmark")
        return open_benchmark(name if name in built_in_names() else str(self.path / name), root)


def locate(benchmark: Benchmark, run: Path) -> tuple[str, str]:
    """The benchmark and its data root as a run records them."""
    if benchmark.origin == SAMPLE:
        return SAMPLE, ""
    if benchmark.origin in built_in_names():
        return benchmark.origin, os.path.relpath(benchmark.root, run.resolve())
    return os.path.relpath(benchmark.origin, run.resolve()), ""


def write_settings(run: Path, settings: Settings) -> None:
    """A run is passed on, so it holds no absolute path. That of local weights stays in this
    machine's cache, for the day when the run is moved."""
    weights = Path(settings.config.backbone.weights)
    if weights.is_absolute():
        relative = os.path.relpath(weights.resolve(), run.resolve())
        settings = structs.replace(_with_weights(settings, weights.name), backbone_path=relative)
        write_file(_last_place(settings), os.fsencode(weights))
    write_json(run / SETTINGS, settings)


def _with_backbone_found(settings: Settings, run: Path) -> Settings:
    if not settings.backbone_path:
        return settings
    place = (run / settings.backbone_path).resolve()
    if not place.exists() and _last_place(settings).exists():
        return _with_weights(settings, os.fsdecode(_last_place(settings).read_bytes()))
    return _with_weights(settings, str(place))


def _with_weights(settings: Settings, weights: str) -> Settings:
    backbone = structs.replace(settings.config.backbone, weights=weights)
    return structs.replace(settings, config=structs.replace(settings.config, backbone=backbone))


def _last_place(settings: Settings) -> Path:
    return cache_root() / "backbones" / digest([settings.backbone, settings.backbone_path])


def choose_config(
    flags: Training, overrides: Sequence[str], previous: Run | None, benchmark: str = ""
) -> Config:
    """A later task keeps the previous run's settings, save for those that are given."""
    before = previous.settings.config if previous else None
    seed = flags.seed if flags.seed is not None else before.seed if before else 0
    if before and flags.method in (None, before.method) and flags.recipe in (None, before.recipe):
        config = with_overrides(before, [f"seed={seed}", *overrides])
    else:
        method = flags.method or (before.method if before else DEFAULT_METHOD)
        recipe = flags.recipe or DEFAULT_RECIPE
        lighter = FOR_DRAWINGS if (benchmark, recipe) == (SAMPLE, "quick") else ()
        config = load_config(method, recipe, seed, [*lighter, *overrides])
    research = benchmark in built_in_names() and benchmark != SAMPLE
    return with_overrides(
        config, ["strict=true"] * (config.assisted and (flags.strict or research))
    )


def default_vocabulary(benchmark: Benchmark, task: int, previous: Run | None) -> Pinned:
    """The one that extends the previous run's; failing that the latest, which is then refused."""
    root, parent = Path("vocab"), previous.settings.vocabulary if previous else None
    found = next_version(root, benchmark, task, parent)
    found = found or latest(root, benchmark, task) or shipped(benchmark, task)
    if not found:
        raise UserError(
            f"no vocabulary for task {task} of {benchmark.name}: "
            "make one with concepts.build, or give --vocab"
        )
    return found


def open_run(path: Path, *, finished: bool = True) -> Run:
    if not (path / SETTINGS).is_file():
        inside = sorted(path.glob(f"*/{SETTINGS}"))
        hint = f"; did you mean {inside[-1].parent}?" if inside else ""
        raise UserError(f"{path} is not a run folder: it has no {SETTINGS}{hint}")
    document = read_json(path / SETTINGS, dict, 1)
    if document.get("format") not in range(1, FORMAT + 1):
        raise UserError(
            f"{path} has format {document.get('format')!r}, and this release reads formats "
            f"1 to {FORMAT}; upgrade owod-concepts"
        )
    try:
        settings = _with_backbone_found(msgspec.convert(document, Settings), path)
    except msgspec.ValidationError as error:
        raise UserError(f"{path / SETTINGS}: {error}") from None
    trained = settings.trained_vocabulary
    run = Run(
        path,
        settings,
        _pinned(path, VOCAB, settings.vocabulary),
        _pinned(path, TRAINED_VOCAB, trained) if trained else None,
    )
    if finished and not run.finished:
        raise UserError(f"{path} has not finished training; run the same command to carry on")
    return run


def _pinned(run: Path, folder: str, version: str) -> Pinned:
    pinned = load_vocabulary(run / folder)
    if pinned.vocabulary.version != version:
        raise UserError(
            f"{run} is pinned to vocabulary {version}, but holds "
            f"{pinned.vocabulary.version}; put the pinned version back in {run / folder}"
        )
    return pinned
