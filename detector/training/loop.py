"""The optimisation loop. Step n depends only on the seed and the state after step n - 1, so a
resumed run ends with the weights of an unbroken one."""

import time
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.tensorboard import SummaryWriter

from detector.modeling.common.batch import Batch, Sample
from detector.modeling.common.model import OpenWorldModel
from detector.runs.folder import CHECKPOINT
from detector.runs.weights import load_tensors, restore, save_tensors
from detector.settings.config import Schedule
from detector.training.examples import Feed, Phase
from detector.training.rates import learning_rates
from owod_common import processes
from owod_common.command import progress
from owod_common.errors import UserError
from owod_common.hardware import mixed_precision

LOG_EVERY = 20
CHECKPOINT_SECONDS = 600


def make_optimizer(model: nn.Module, schedule: Schedule) -> torch.optim.Optimizer:
    trained = [p for p in model.parameters() if p.requires_grad]
    groups = [
        {"params": [p for p in trained if p.dim() > 1], "weight_decay": schedule.weight_decay},
        {"params": [p for p in trained if p.dim() <= 1], "weight_decay": 0.0},
    ]
    if schedule.optimizer == "sgd":
        return torch.optim.SGD(groups, schedule.rate, momentum=0.9, foreach=True)
    return torch.optim.AdamW(groups, schedule.rate, fused=True)


def accumulate(
    model: nn.Module, samples: Sequence[Sample], schedule: Schedule, device: torch.device
) -> dict[str, Tensor]:
    """Add this process's share of a batch to the gradients; return its share of the losses."""
    totals: dict[str, Tensor] = {}
    for start in range(0, len(samples), schedule.micro_batch):
        part = samples[start : start + schedule.micro_batch]
        waits = isinstance(model, DistributedDataParallel) and start + len(part) < len(samples)
        with model.no_sync() if waits else nullcontext():  # type: ignore[operator]
            with mixed_precision(device):
                losses = model(Batch.of(part, device))
            # The processes' gradients are averaged, and their shares may differ in size.
            weight = len(part) * processes.count() / schedule.batch
            (torch.stack(list(losses.values())).sum() * weight).backward()
        for name, value in losses.items():
            totals[name] = totals.get(name, 0) + value.detach() * len(part) / len(samples)
    return totals


class Trainer:
    def __init__(
        self,
        model: OpenWorldModel,
        schedule: Schedule,
        seed: int,
        folder: Path,
        device: torch.device,
    ) -> None:
        self.model, self.folder, self.device = model, folder, device
        self.schedule, self.seed = schedule, seed
        if self.schedule.batch < processes.count():
            raise UserError("there are more processes than images in a batch; raise train.batch")
        model.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.optimizer = make_optimizer(model, self.schedule)
        self.step = 0

    def resume(self) -> bool:
        path = self.folder / CHECKPOINT
        if not processes.on_first(path.exists):
            return False
        tensors = load_tensors(path)
        self.step = int(tensors.pop("step"))
        state: dict[int, dict[str, Tensor]] = {}
        parameters = [p for group in self.optimizer.param_groups for p in group["params"]]
        for key in [key for key in tensors if key.startswith("optimizer.")]:
            _, index, name = key.split(".")
            value, like = tensors.pop(key), parameters[int(index)]
            # A fused optimiser needs its state laid out in memory as the parameter is.
            value = torch.empty_like(like).copy_(value) if value.shape == like.shape else value
            state.setdefault(int(index), {})[name] = value
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})
        restore(self.model, tensors, path)
        return True

    def save(self) -> None:
        tensors = self.model.state_dict() | {"step": torch.tensor(self.step)}
        for index, state in self.optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer.{index}.{name}": value for name, value in state.items()}
        save_tensors(self.folder / CHECKPOINT, tensors)

    def update(self, model: nn.Module, samples: Sequence[Sample], rate: float) -> dict[str, Tensor]:
        """One step of the optimiser. `model` is ours, or its distributed wrapper."""
        for group in self.optimizer.param_groups:
            group["lr"] = rate
        torch.manual_seed(samples[0].seed)  # Detectron2's anchor sampler draws from the global one
        losses = accumulate(model, samples, self.schedule, self.device)
        if self.schedule.clip:
            nn.utils.clip_grad_norm_(self.model.parameters(), self.schedule.clip, foreach=True)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return losses

    def train(self, feed: Feed, phases: Sequence[Phase]) -> None:
        rank, count = processes.rank(), processes.count()
        batches = islice(feed.batches(phases, self.schedule.batch, self.seed), self.step, None)
        loader = feed.read((batch[rank::count] for batch in batches), self.schedule.workers)
        rates = islice(learning_rates(self.schedule, [p.steps for p in phases]), self.step, None)
        total, saved = sum(phase.steps for phase in phases), time.monotonic()
        recent: list[dict[str, Tensor]] = []
        log = SummaryWriter(self.folder / "events", purge_step=self.step + 1) if rank == 0 else None
        with log or nullcontext(), processes.in_step(self.model, self.device) as model:
            steps = progress(zip(loader, rates), "training", total=total, initial=self.step)
            for samples, rate in steps:
                try:
                    recent.append(self.update(model, samples, rate))
                except FloatingPointError:
                    raise self._diverged("proposal_box") from None
                self.step += 1
                due = self.step % self.schedule.checkpoint_every == 0
                if due or self.step % LOG_EVERY == 0 or self.step == total:
                    for name, value in (self._checked(recent) | {"rate": rate}).items():
                        if log:
                            log.add_scalar(f"train/{name}", value, self.step)
                    recent.clear()
                    late = time.monotonic() - saved > CHECKPOINT_SECONDS
                    if rank == 0 and (due or late) and self.step < total:
                        self.save()
                        saved = time.monotonic()

    def _checked(self, recent: Sequence[dict[str, Tensor]]) -> dict[str, float]:
        """The mean losses of the last steps. Reading them waits for the GPU, so it is rare."""
        names = list(recent[0])
        table = torch.stack(
            [torch.stack([losses[name] for name in names]) for losses in recent]
        ).cpu()
        if len(broken := (~table.isfinite()).nonzero()):
            raise self._diverged(names[broken[0, 1]])
        if (
            not torch.stack([value.sum() for value in self.model.state_dict().values()])
            .isfinite()
            .all()
        ):
            raise self._diverged(names[int(table[-1].argmax())])
        return dict(zip(names, table.mean(0).tolist()))

    def _diverged(self, term: str) -> UserError:
        return UserError(
            f"training diverged by step {self.step}, in the {term} loss. The last good checkpoint "
            "is kept; try a lower train.rate in a new --out folder"
        )
