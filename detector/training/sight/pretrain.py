"""Fit the weights that ship in detector/pretrained."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import nms
from typer import Option

from concepts.benchmark import load_benchmark
from detector.data.dataset import Dataset
from detector.modeling.backbones.encoders import FrozenEncoder
from detector.modeling.backbones.teacher import Teacher
from detector.modeling.common import boxes as B
from detector.modeling.quick.familiarity import appearance
from detector.modeling.sight.pretrained import FILE, Namer, Pretrained
from detector.settings.config import load_config
from detector.settings.flags import Device
from detector.training.descent import descend
from detector.training.examples import Example
from detector.training.sight import student
from detector.training.sight.marks import choose_specimens, mark
from detector.training.sight.owners import fit_ownership
from owod_common.command import run
from owod_common.files import read_lines
from owod_common.hardware import keep_freed_memory, pick_device
from owod_common.outputs import replacing_file
from owod_common.processes import spread

PHOTO_TOKENS, NAMED_BOXES = 324, 24
NAMED, NAMELESS = 0.12, 0.04  # a box with a score between these teaches nothing


def fit_namer(
    namer: Namer, photos: Sequence[Path], teacher: Teacher, encoder: FrozenEncoder
) -> None:
    """From the teacher's boxes and names, and label-free regions that it has no name for."""
    nouns = teacher.texts([f"a {noun}" for noun in namer.nouns])

    def named(path: Path) -> tuple[Tensor, Tensor]:
        glance, sample = teacher.look(path, (0, 0, 1, 1), PHOTO_TOKENS), encoder.load(path)
        scores, boxes = (
            glance.scores(nouns),
            glance.boxes.clamp(0, 1) * B.twice(torch.tensor(sample.size)),
        )
        best = scores.amax(1)
        kept = nms(boxes, best, 0.5)[:NAMED_BOXES]
        kept = kept[best[kept] >= NAMED]
        regions = sample.regions[:60:4]
        regions = regions[(B.iou(*B.cross(regions, boxes)) * (best > NAMELESS)).amax(1) < 0.3]
        wanted = F.pad(F.normalize(scores[kept].square(), p=1), (0, 1, 0, len(regions)))
        wanted[len(kept) :, -1] = 1
        return appearance(sample.inputs, torch.cat([boxes[kept], regions, sample.regions[:1]]))[
            :-1
        ], wanted

    looks, wanted = map(torch.cat, zip(*spread(named, photos, "naming objects")))

    def loss() -> Tensor:
        drawn = torch.randint(len(looks), (256,))
        return F.cross_entropy(namer.layers(looks[drawn]), wanted[drawn])

    descend(namer.parameters(), loss, 1500)


def main(
    benchmark: Annotated[Path, Option(help="Only its first task's labels are read.")],
    out: Annotated[Path, Option(help="The file to write.")],
    crops: int = 3200,
    steps: int = 6000,
    device: Device = "auto",
) -> None:
    """Fit the concept maps' trunk, the ownership head and the namer on everyday photos.

    \b
    Example: python -m detector.training.sight.pretrain --benchmark B.yaml --out s.safetensors
    """
    keep_freed_memory()
    chosen, config, where = (
        load_benchmark(benchmark),
        load_config("ipow", "quick"),
        pick_device(device),
    )
    dataset, classes = Dataset(chosen), chosen.known(1)
    examples = [Example.of(image, classes) for image in dataset.training(1)]
    others = {image.path for t in range(2, len(chosen.tasks) + 1) for image in dataset.training(t)}
    dataset.problems.raise_errors()
    encoder, teacher = (
        FrozenEncoder(config.backbone, where, cached=True),
        Teacher(config.sight.teacher, where),
    )
    lexicon, nouns = (read_lines(FILE.with_name(name), 1) for name in ("parts.txt", "nouns.txt"))
    texts = teacher.texts(lexicon).to(where)
    about = {
        "teacher": teacher.name,
        "token_width": encoder.token_width,
        "text_width": texts.shape[1],
        "nouns": nouns,
    }
    torch.manual_seed(0)
    model = Pretrained(**about).to(where)  # type: ignore[arg-type]

    with replacing_file(out, "pretrain") as draft:
        names = [chosen.glosses.get(name, name) for name in classes]
        marked = mark(teacher, choose_specimens(examples, crops), lexicon, names)
        fit_ownership(model.ownership, examples, encoder, steps // 4)
        student.standardise(model.trunk, examples, encoder)
        lessons = student.lessons_from(marked, model.ownership, encoder)
        # No table says which classes have these texts, so each is scaled by its best objects.
        levels = (
            torch.stack([own.scores[0] for own in marked]).quantile(0.95, dim=0).clamp(min=0.02)
        )
        gains = (1 / levels).to(where).expand(len(marked), -1)
        parameters = [*model.trunk.parameters(), *model.text_space.parameters()]
        student.distil(
            model.trunk, lambda: model.text_space(texts), parameters, lessons, gains, steps
        )
        photos = sorted(others | {example.path for example in examples[::6]})
        fit_namer(model.namer.cpu(), photos, teacher, encoder)
        weights = {name: value.half().cpu() for name, value in model.state_dict().items()}
        metadata = {"about": json.dumps(about | {"backbone": encoder.weights_hash})}
        draft.write_bytes(safetensors.torch.save(weights, metadata))


if __name__ == "__main__":
    run(main)
