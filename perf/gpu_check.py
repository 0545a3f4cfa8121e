"""Check and time every method and recipe on a GPU. It downloads nothing: weights are random."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import torch
import transformers
from typer import Option

from concepts.benchmark import load_benchmark
from concepts.vocabulary import shipped
from detector.data.benchmarks import open_benchmark
from detector.data.dataset import Dataset
from detector.evaluation.table import markdown
from detector.inference.selection import select
from detector.modeling.backbones.encoders import make_encoder
from detector.modeling.common.batch import Batch
from detector.modeling.ipow.model import IPOW
from detector.modeling.methods import build_model
from detector.settings.config import load_config
from detector.training import mining
from detector.training.examples import Example
from detector.training.loop import Trainer
from owod_common.command import run
from owod_common.errors import UserError
from owod_common.hardware import fast_dtype, mixed_precision, pick_device

IMAGES = 2


def timed(job: Callable[[], object], device: torch.device, rounds: int) -> float:
    job()
    start = time.perf_counter()
    for _ in range(rounds):
        job()
    if device.type == "cuda":
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / rounds


def check(
    method: str, recipe: str, device: torch.device, dinov2: str, rounds: int, side: int
) -> dict[str, object]:
    pinned = shipped(load_benchmark("m-owodb"), 2)  # a second task, so that calibration runs
    assert pinned
    images = Dataset(open_benchmark("sample", Path())).training(1)[:IMAGES]
    examples = [Example.of(image, pinned.vocabulary.classes) for image in images]
    sizes = [f"backbone.train_sides={side}", f"backbone.test_side={side}"]
    own = [f"backbone.weights={dinov2}"] if recipe == "quick" else sizes
    config = load_config(
        method, recipe, 0, [*own, f"train.batch={IMAGES}", f"train.micro_batch={IMAGES}"]
    )
    encoder = make_encoder(config.backbone, device, cached=False)
    model = build_model(config, pinned, encoder.token_width)
    for name, scale in model.named_buffers():
        if name.endswith("conv3.norm.weight"):  # a random ResNet's activations would explode
            scale.fill_(0.1)
    trainer = Trainer(model, Path(), device)
    if isinstance(model, IPOW) and model.judge:
        mining.fit_judge(model.judge, examples, encoder, device, 0)
        examples = mining.mine(model.judge, examples, encoder, device)
    samples, totals = [replace(e.sample(encoder), seed=n) for n, e in enumerate(examples)], []
    rate = config.train.rate / 10
    step = timed(
        lambda: totals.append(sum(trainer.update(model, samples, rate).values())), device, rounds
    )
    model.finish_training()
    model.freeze(fast_dtype(device))

    @torch.no_grad()
    def detect() -> bool:
        with mixed_precision(device):
            found = model.detect(Batch.of([examples[0].sample(encoder)], device))
        return bool(select(found, config).boxes.isfinite().all() and found.known.isfinite().all())

    row = {
        "method": method,
        "recipe": recipe,
        "step, s": f"{step:.3f}",
        "inference, s": f"{timed(detect, device, rounds):.3f}",
    }
    return {
        **row,
        "loss": f"{totals[0]:.2f} to {totals[-1]:.2f}",
        "ok": detect() and bool(totals[-1] < totals[0]),
    }


def main(
    device: Annotated[str, Option(help="cpu checks the script itself.")] = "cuda",
    rounds: int = 20,
    side: int = 600,
) -> None:
    """A check passes if the loss falls on a repeated batch and the detections are finite."""
    with tempfile.TemporaryDirectory() as folder:
        transformers.Dinov2Model(
            transformers.Dinov2Config(hidden_size=384, num_attention_heads=6)
        ).save_pretrained(folder)
        methods, where = ("ipow", "orthogonal", "combined"), pick_device(device)
        rows = [
            check(m, recipe, where, folder, rounds, side)
            for recipe in ("quick", "paper")
            for m in methods
        ]
    print(markdown(rows))
    if not all(row["ok"] for row in rows):
        raise UserError("a check failed")


if __name__ == "__main__":
    run(main)
