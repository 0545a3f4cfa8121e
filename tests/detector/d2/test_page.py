"""The manual's page, and what needs processes of its own."""

import math
import subprocess
import sys

import pytest
import torch
from detectron2 import data
from detectron2.engine import SimpleTrainer
from detectron2.evaluation import inference_on_dataset
from torch.nn.parallel import DistributedDataParallel

from detector import d2
from detector.modeling.methods import concept_model
from tests.support import SMALL, environment, free_port
from tests.test_docs import blocks


def test_the_page(small_sample, capsys, caplog, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example, *others = blocks("docs/detectron2.md", "python")
    scope = {}
    exec(example, scope)
    figures = scope["evaluator"].evaluate()["open_world"]
    assert str(figures) in capsys.readouterr().out
    assert figures["map_known"] > 10 and figures["u_recall"] > 10
    for code, kind in zip(others, (d2.OrthogonalDet, d2.IPOW), strict=True):
        exec(code, scope)
        assert type(scope["model"]) is kind and len(scope["model"].classes) == 20
    assert "telemetry" not in caplog.text


def two_processes(scenes):
    """A new model under DDP with DefaultTrainer's options, and the evaluator."""
    torch.distributed.init_process_group("gloo")
    rank = torch.distributed.get_rank()
    d2.register_benchmark(f"{scenes}/benchmark.yaml")
    records = data.DatasetCatalog.get("scenes_task1_train")[:6]
    data.DatasetCatalog.register("few", lambda: records)
    data.MetadataCatalog.get("few").thing_classes = ["car", "bicycle", "cat", "bird"]
    model = d2.IPOW(
        vocabulary=f"{scenes}/vocab1", recipe="quick", overrides=SMALL, train_sets="few"
    )
    wrapped = DistributedDataParallel(model, broadcast_buffers=False)
    mapper = data.DatasetMapper(is_train=True, augmentations=[], image_format="RGB")
    loader = data.build_detection_train_loader(records, mapper=mapper, total_batch_size=2)
    SimpleTrainer(wrapped, loader, d2.recipe_optimizer(model)).train(0, 2)

    tests = [[mapper(record)] for record in data.DatasetCatalog.get("scenes_task1_test")[:3]]
    evaluator = d2.OpenWorldEvaluator("scenes_task1_test")
    shared = inference_on_dataset(wrapped, tests[rank::2], evaluator)
    alone = inference_on_dataset(wrapped, tests * (rank == 0) or tests[:1], evaluator)
    assert str(shared) == str(alone) and bool(shared) == (rank == 0)
    assert rank or not math.isnan(shared["open_world"]["u_recall"])
    for own in (concept_model(model).background.basis, *model.parameters()):
        first = own.detach().clone()
        torch.distributed.broadcast(first, 0)
        assert torch.equal(own, first)
    assert concept_model(model).background.basis.any()


@pytest.mark.slow
def test_two_processes(scenes):
    code = f"from tests.detector.d2.test_page import two_processes; two_processes({str(scenes)!r})"
    group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "WORLD_SIZE": 2}
    ranks = [
        subprocess.Popen([sys.executable, "-c", code], env=environment(**group, RANK=rank))
        for rank in range(2)
    ]
    try:
        assert [rank.wait(240) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
