"""Backbones and a benchmark that need no download. What is learned from them means nothing."""

import json
from itertools import cycle
from pathlib import Path

import safetensors.torch
import torch
import torchvision
import transformers

from concepts.benchmark import load_benchmark
from concepts.vocabulary import shipped
from detector.data.sample.scenes import write_scenes

BENCHMARK = "voc-10-10"  # lends its classes, and so its shipped vocabularies


def random_backbones(folder: Path) -> dict[str, Path]:
    """`backbone.weights` for each recipe."""
    torch.manual_seed(0)
    paths = {"quick": folder / "dinov2", "paper": folder / "resnet50.safetensors"}
    config = transformers.Dinov2Config(hidden_size=384, num_attention_heads=6)
    transformers.logging.disable_progress_bar()
    transformers.Dinov2Model(config).save_pretrained(paths["quick"])
    resnet = torchvision.models.resnet50().state_dict()
    for name, scale in resnet.items():
        if name.endswith("bn3.weight"):  # a random ResNet's activations would explode
            scale.fill_(0.1)
    safetensors.torch.save_file(resnet, paths["paper"])
    return paths


def relabelled_scenes(folder: Path) -> tuple[Path, list[Path]]:
    """A benchmark file of two tasks, and their vocabularies. Objects take the classes in turn."""
    lender, sizes = load_benchmark(BENCHMARK), {"train": 16, "test": 4}
    write_scenes(folder, sizes)
    classes = dict(enumerate(lender.known(2), 1))
    for split in sizes:
        labels = json.loads((folder / f"{split}.json").read_text())
        labels["categories"] = [{"id": number, "name": name} for number, name in classes.items()]
        for box, number in zip(labels["annotations"], cycle(classes)):
            box["category_id"] = number
        (folder / f"{split}.json").write_text(json.dumps(labels))
    train, test = ([{"annotations": f"{split}.json", "images": "images"}] for split in sizes)
    tasks = [{"classes": task.classes, "train": train} for task in lender.tasks]
    (folder / "benchmark.yaml").write_text(json.dumps({"tasks": tasks, "test": test}))
    return folder / "benchmark.yaml", [pin.path for n in (1, 2) if (pin := shipped(lender, n))]
