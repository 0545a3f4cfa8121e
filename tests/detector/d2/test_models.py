from copy import deepcopy
from itertools import repeat

import pytest
import torch
from detectron2.checkpoint import DetectionCheckpointer
from detectron2.config import get_cfg, instantiate
from detectron2.engine import SimpleTrainer
from detectron2.modeling import build_model
from detectron2.structures import Boxes, Instances
from PIL import Image

from detector import Detector, d2
from detector.inference.engine import Engine
from detector.modeling.backbones.resnet import imagenet_weights
from detector.modeling.methods import concept_model
from detector.runs.folder import open_run
from owod_common.errors import UserError
from tests.support import SMALL

TINY = ["backbone.test_side=64", "rois.sampled=16", "rois.learned=16", "rois.width=128"]
TINY += ["concepts.width=32", "cascade.stages=1", "cascade.boxes=16", "cascade.grid=2"]


def assert_as_engine(model, run, record):
    found = model([record])[0]["instances"]
    engine, image = Engine(run, "cpu"), Image.open(record["file_name"])
    wanted = engine.select(engine.look(image).candidates)
    unknown = len(model.classes)
    assert found.pred_classes.tolist() == [unknown if n < 0 else n for n in wanted.labels.tolist()]
    torch.testing.assert_close(found.pred_boxes.tensor, wanted.boxes, atol=0.01, rtol=0)
    torch.testing.assert_close(found.scores, wanted.scores, atol=1e-4, rtol=0)
    assert unknown in found.pred_classes


def shrunk(record, times=4):
    image, instances = record["image"][:, ::times, ::times], deepcopy(record["instances"])
    instances.gt_boxes.scale(1 / times, 1 / times)
    return {"image": image, "instances": instances}


def without_boxes(record):
    return {"image": record["image"], "instances": record["instances"][:0]}


def assert_all_parameters_learn(model, records):
    """DefaultTrainer's DDP stops at a parameter that gets no gradient."""
    with torch.autocast("cpu", torch.float16):  # as AMPTrainer does on a GPU
        losses = model.train()(records)
    assert all(loss.isfinite() and loss.dim() == 0 for loss in losses.values())
    sum(losses.values()).backward()
    assert not [n for n, p in model.named_parameters() if p.requires_grad and p.grad is None]


def test_a_loaded_run_gives_the_engines_boxes(run, mapped):
    model, (record,) = d2.load_model(run.path), mapped("scenes_task1_test", 1)
    assert_as_engine(model, run, record)
    plain = {"image": record["image"].float()}
    own, large = model([plain, plain | {"height": 2 * record["height"], "width": record["width"]}])
    assert large["instances"].image_size == (2 * record["height"], record["width"])
    stretched = own["instances"].pred_boxes.tensor * torch.tensor([1, 2, 1, 2])
    torch.testing.assert_close(large["instances"].pred_boxes.tensor, stretched)


def test_a_new_quick_model_is_fitted_trained_and_saved(scenes, few, mapped, tmp_path):
    options = {"vocabulary": scenes / "vocab1", "recipe": "quick", "overrides": SMALL}
    model, batch = d2.IPOW(**options, train_sets=few), mapped(few, 2)
    assert_all_parameters_learn(model, [without_boxes(batch[0])])
    assert len(model.model.method.prior.draws.unique(dim=0)) > 1000
    SimpleTrainer(model, repeat(batch), d2.recipe_optimizer(model)).train(0, 2)

    DetectionCheckpointer(model, str(tmp_path)).save("last")
    assert model.model.training
    resumed = d2.IPOW(**options).eval()
    DetectionCheckpointer(resumed).load(str(tmp_path / "last.pth"))
    basis = concept_model(resumed).background.basis
    torch.testing.assert_close(basis.T @ basis, torch.eye(8))

    saved = d2.save_run(model, tmp_path / "run")
    assert_as_engine(resumed, open_run(saved), mapped("scenes_task1_test", 1)[0])
    assert Detector.load(saved, device="cpu").engine.run.pinned.vocabulary.classes == model.classes
    with pytest.raises(UserError, match="not empty"):
        d2.save_run(model, saved)


def test_without_a_training_set_the_background_follows_the_batches(run, mapped):
    model, batch = d2.load_model(run.path), mapped("scenes_task1_train", 2)
    space = concept_model(model).background
    before = space.basis.clone()
    losses = model.train()(batch)
    model.eval()
    assert torch.equal(space.basis, before)
    sum(losses.values()).backward()
    model.eval()
    assert not torch.equal(space.basis, before)


@pytest.mark.parametrize("name", ["IPOW", "OrthogonalDet", "Combined"])
def test_build_model_gives_the_papers_models(name, scenes, few, mapped, tmp_path, monkeypatch):
    monkeypatch.setenv("OWOD_FP32", "1")
    cfg = get_cfg()
    d2.add_owod_config(cfg)
    cfg.merge_from_list(["MODEL.META_ARCHITECTURE", name, "MODEL.DEVICE", "cpu"])
    cfg.MODEL.OWOD.VOCABULARY, cfg.MODEL.OWOD.OVERRIDES = str(scenes / "vocab1"), TINY
    cfg.DATASETS.TRAIN = (few,)
    model = build_model(cfg)
    stem = model.model.backbone.fpn.bottom_up.stem.conv1.weight
    imagenet = imagenet_weights(model.config.backbone.weights)["stem.conv1.weight"]
    assert torch.equal(stem, imagenet)
    stem.data *= 0.5  # as if the user had loaded a backbone
    assert_all_parameters_learn(model, [shrunk(mapped(few, 1)[0])])
    assert torch.equal(stem, imagenet / 2)
    if name == "IPOW":
        run = d2.save_run(model, tmp_path / "run")
        assert_as_engine(d2.load_model(run), open_run(run), mapped("scenes_task1_test", 1)[0])


def test_the_next_task_starts_from_a_run(run, scenes, mapped):
    model = d2.load_model(run.path, vocabulary=scenes / "vocab2", train_sets="scenes_task2_train")
    before = model.model.probe.means.clone()
    assert_all_parameters_learn(model, mapped("scenes_task2_train", 1))
    changed = (model.model.probe.means != before).any(1)
    assert changed.tolist() == [False] * 4 + [True] * 2


@pytest.mark.parametrize("method", ["ipow", "orthogonal", "combined"])
def test_the_lazy_configs(method, registered):
    cfg = d2.lazy_config(method)
    rates, drop = instantiate(cfg.lr_multiplier), 0.7 if method == "ipow" else 0.8
    assert [rates(0.5), rates(drop)] == pytest.approx([1, 0.1])
    assert cfg.model._target_.method == method
    cfg.dataloader.train.dataset.names = "scenes_task1_train"
    cfg.dataloader.test.dataset.names = "scenes_task1_test"
    assert cfg.model.train_sets == "scenes_task1_train"
    cfg.dataloader.train.update(num_workers=0, total_batch_size=1)
    (record,) = next(iter(instantiate(cfg.dataloader.train)))
    assert 480 <= min(record["image"].shape[1:]) <= 800
    assert instantiate(cfg.dataloader.evaluator).classes == ["car", "bicycle", "cat", "bird"]


def test_the_optimiser_clips_as_the_recipe_says(run):
    cfg = d2.lazy_config("ipow")
    cfg.optimizer.params.model = model = d2.load_model(run.path)
    weight = model.model.method.hidden.weight
    weight.grad = torch.ones_like(weight)
    instantiate(cfg.optimizer).step()
    assert weight.grad.double().norm() == pytest.approx(model.config.train.clip, rel=0.01)


def test_mistakes_are_named(run, scenes, mapped):
    model, (record,) = d2.load_model(run.path).train(), mapped("scenes_task1_train", 1)
    for label in (4, -1):
        boxes, labels = Boxes(torch.tensor([[1.0, 1, 50, 50]])), torch.tensor([label])
        instances = Instances((99, 99), gt_boxes=boxes, gt_classes=labels)
        with pytest.raises(UserError, match=f"gt_classes has {label}"):
            model([record | {"instances": instances}])
    with pytest.raises(UserError, match="must be RGB"):
        model([record | {"image": record["image"].permute(1, 2, 0)}])
    with pytest.raises(UserError, match="id 0 is 'car' in scenes_task1_train, but 'aeroplane'"):
        d2.load_model(None, train_sets="scenes_task1_train").train()([record])
    with pytest.raises(UserError, match="train_sets"):
        d2.IPOW(vocabulary=scenes / "vocab1", recipe="quick")([record])
    with pytest.raises(UserError, match="are for ipow"):
        d2.OrthogonalDet(run=run.path)
