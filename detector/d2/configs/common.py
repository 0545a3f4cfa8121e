"""The `paper` recipe on task 1 of M-OWODB. The numbers come from the recipe's file."""

from typing import Any

from detectron2 import data
from detectron2.config import LazyCall as L
from detectron2.data import transforms as T
from detectron2.solver import WarmupParamScheduler
from fvcore.common.param_scheduler import MultiStepParamScheduler

from concepts.benchmark import load_benchmark
from concepts.vocabulary import shipped
from detector.d2 import OpenWorldEvaluator, register_benchmark
from detector.d2.meta_arch import BY_METHOD
from detector.d2.solver import lazy_optimizer
from detector.settings.config import Config, load_config
from detector.training.examples import step_count

BENCHMARK, IMAGES = "m-owodb", 16_551
TRAIN, TEST = f"{BENCHMARK}_task1_train", f"{BENCHMARK}_task1_test"


def sections(method: str) -> tuple[Any, ...]:
    """model, dataloader, optimizer, lr_multiplier and train."""
    if TRAIN not in data.DatasetCatalog:
        register_benchmark(BENCHMARK)
    config, pinned = load_config(method, "paper"), shipped(load_benchmark(BENCHMARK), 1)
    assert pinned
    schedule = config.train
    steps = schedule.steps or step_count(IMAGES, schedule.batch, schedule.epochs, 0)
    model = L(BY_METHOD[method])(
        vocabulary=pinned.vocabulary.version,
        run=None,
        recipe="paper",
        overrides=[],
        train_sets="${dataloader.train.dataset.names}",
        protocol="default",
        seed=0,
    )
    optimizer = L(lazy_optimizer)(params={"model": None}, lr=schedule.rate)
    lr_multiplier = L(WarmupParamScheduler)(
        scheduler=L(MultiStepParamScheduler)(
            values=[0.1**drops for drops in range(len(schedule.drops) + 1)],
            milestones=[*(round(drop * steps) for drop in schedule.drops), steps],
        ),
        warmup_length=schedule.warmup / steps,
        warmup_factor=1 / schedule.warmup,
    )
    train = {
        "output_dir": f"output/{method}",
        "init_checkpoint": "",
        "max_iter": steps,
        "amp": {"enabled": False},
        "ddp": {"broadcast_buffers": False},
        "checkpointer": {"period": 5000, "max_to_keep": 3},
        "eval_period": 5000,
        "log_period": 20,
        "device": "cuda",
    }
    return model, _dataloader(config), optimizer, lr_multiplier, train


def _dataloader(config: Config) -> dict[str, Any]:
    resize = L(T.ResizeShortestEdge)(
        short_edge_length=list(config.backbone.train_sides),
        max_size=config.backbone.max_side,
        sample_style="choice",
    )
    return {
        "train": L(data.build_detection_train_loader)(
            dataset=L(data.get_detection_dataset_dicts)(names=TRAIN, filter_empty=False),
            mapper=L(data.DatasetMapper)(
                is_train=True, augmentations=[resize, L(T.RandomFlip)()], image_format="RGB"
            ),
            total_batch_size=config.train.batch,
            num_workers=config.train.workers,
        ),
        "test": L(data.build_detection_test_loader)(
            dataset=L(data.get_detection_dataset_dicts)(names=TEST, filter_empty=False),
            mapper=L(data.DatasetMapper)(is_train=False, augmentations=[], image_format="RGB"),
            num_workers=config.train.workers,
        ),
        "evaluator": L(OpenWorldEvaluator)(
            dataset_name="${..test.dataset.names}", classes=None, protocol="${model.protocol}"
        ),
    }
