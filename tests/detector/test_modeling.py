from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from detector.inference.selection import Selected, Suppression, for_display, select
from detector.modeling.common import boxes as B
from detector.modeling.common.batch import CROWD, Batch, Candidates, Evidence, Sample
from detector.modeling.common.pooling import Pyramid, average_pool
from detector.modeling.ipow.model import IPOW
from detector.modeling.ipow.sampling import sample_rois
from detector.modeling.methods import build_model, find, inherit
from detector.modeling.quick.dense import assign
from detector.modeling.quick.familiarity import Familiarity
from detector.modeling.regions import cluster_boxes
from detector.settings.config import load_config
from detector.settings.flags import Thresholds
from owod_common.hardware import mixed_precision
from perf.ablations import IPOW_ROWS, ORTHOGONAL_ROWS
from tests.support import made_up

CPU = torch.device("cpu")
SMALL_CASCADE = [
    "cascade.stages=2",
    "cascade.boxes=30",
    "cascade.grid=3",
    "cascade.dynamic=8",
    "cascade.survivors=10",
]
FIRST = made_up(["car", "cat", "bird"])
SECOND = made_up(["car", "cat", "bird", "horse"], FIRST)


def sample(recipe, objects=1, rows=6):
    torch.manual_seed(rows)
    inputs = (
        torch.randn(rows, 8, 65)
        if recipe == "quick"
        else torch.randint(255, (14 * rows, 112, 3), dtype=torch.uint8)
    )
    regions = cluster_boxes(inputs) if recipe == "quick" else torch.zeros(0, 4)
    boxes = torch.tensor([[10.0, 10, 70, 60]]).repeat(objects, 1)
    return Sample(
        inputs, (112, 14 * rows), regions, boxes, torch.ones(objects, dtype=torch.int64), seed=rows
    )


def exercise(config, samples):
    model = build_model(config, SECOND, 16)
    with mixed_precision(CPU):
        losses = model(Batch.of(samples, CPU))
    sum(losses.values()).backward()
    assert all(value.isfinite() for value in losses.values())
    assert all(p.grad.isfinite().all() for p in model.parameters() if p.grad is not None)
    with torch.no_grad(), mixed_precision(CPU):
        found = model.eval().detect(Batch.of(samples[:1], CPU))
    assert found.boxes.dtype == found.known.dtype == torch.float32
    assert len(select(found, Suppression()).scores) > 0 and found.unknown.isfinite().all()
    return model


@pytest.mark.parametrize("recipe", ["quick", pytest.param("paper", marks=pytest.mark.detectron2)])
@pytest.mark.parametrize("method", ["ipow", "orthogonal", "combined"])
def test_a_batch_with_no_box_has_a_finite_loss(method, recipe):
    config = load_config(method, recipe, 0, SMALL_CASCADE)
    exercise(config, [sample(recipe, 0), sample(recipe, 0, 5)])
    model = exercise(config, [sample(recipe, 0), sample(recipe, 2, 5)])
    unreached = [name for name, p in model.named_parameters() if p.requires_grad and p.grad is None]
    assert not unreached


@pytest.mark.parametrize(
    ("method", "overrides"),
    [("ipow", o) for o in IPOW_ROWS.values()]
    + [("orthogonal", o) for o in ORTHOGONAL_ROWS.values()],
)
def test_every_ablation_row_runs(method, overrides):
    exercise(load_config(method, "quick", 0, [*SMALL_CASCADE, *overrides]), [sample("quick")])


def test_an_images_loss_does_not_depend_on_its_batch():
    model = build_model(load_config("ipow", "quick"), FIRST, 16)
    samples = [sample("quick", 1, 6), sample("quick", 3, 9)]
    together, alone = model(Batch.of(samples, CPU)), [model(Batch.of([s], CPU)) for s in samples]
    assert_close(
        together,
        {name: (alone[0][name] + alone[1][name]) / 2 for name in together},
        atol=1e-4,
        rtol=1e-4,
    )


@pytest.mark.parametrize("method", ["ipow", "orthogonal", "combined"])
def test_growing_keeps_old_weights_at_their_indices(method):
    old = build_model(load_config(method, "quick", 1), FIRST, 16).state_dict()
    model = build_model(load_config(method, "quick", 2), SECOND, 16)
    inherit(model, old)
    new = model.state_dict()
    assert any(new[name].shape != old[name].shape for name in old)
    assert all(
        torch.equal(new[name][tuple(map(slice, value.shape))], value) for name, value in old.items()
    )


def test_crowds_are_neither_object_nor_background():
    crowded = replace(sample("quick"), labels=torch.tensor([CROWD]))
    proposals = torch.tensor([[[12.0, 12, 40, 40], [80, 10, 100, 40]]])
    rois = sample_rois(proposals, Batch.of([crowded], CPU), 4, 0.5)
    assert rois.boxes[rois.counted > 0].tolist() == [[80, 10, 100, 40]] and (rois.labels < 0).all()


def pyramid(channels=8):
    return Pyramid(
        [torch.randn(2, 640 // s, 768 // s, channels) for s in (4, 8, 16, 32, 64)],
        [4, 8, 16, 32, 64],
    )


@pytest.mark.detectron2
def test_eq_2_gathered_pooling_is_roi_align():
    torch.manual_seed(0)
    boxes = B.clipped(
        B.around(torch.rand(2, 60, 2) * 640, torch.rand(2, 60, 1) * torch.rand(2, 60, 2) * 1500),
        torch.tensor([768.0, 640]),
    )
    maps = pyramid()
    assert_close(maps.gathered(boxes, 7), maps.roi_align(boxes, 7), atol=2e-3, rtol=0)


def test_average_pooling_of_a_ramp():
    ramp = (torch.arange(10.0) + 0.5).expand(6, 10)[None, :, :, None]
    assert_close(
        average_pool(ramp, torch.tensor([[[1.5, 1, 7.5, 5]]]), 2).flatten(),
        torch.tensor([3.0, 6, 3, 6]),
    )


@pytest.mark.detectron2
def test_the_sampled_rpn_head_equals_the_dense_one():
    from detector.modeling.ipow.rpn import AnchorProposals

    maps, proposals = pyramid(), AnchorProposals(8)
    logits, deltas = proposals.rpn.rpn_head([level.permute(0, 3, 1, 2) for level in maps.levels])
    logits = torch.cat([level.permute(0, 2, 3, 1).flatten(1) for level in logits], 1)
    deltas = torch.cat([level.permute(0, 2, 3, 1).reshape(2, -1, 4) for level in deltas], 1)
    chosen = torch.cat(
        [torch.randint(logits.shape[1], (2, 300)), torch.tensor([[0, logits.shape[1] - 1]] * 2)], 1
    )
    assert_close(
        proposals.at_anchors(maps, chosen), (B.picked(logits, chosen), B.picked(deltas, chosen))
    )


@pytest.mark.detectron2
def test_the_folded_resnet_equals_timms():
    import timm
    from safetensors.torch import load_file

    from detector.modeling.backbones.resnet import FoldedConv, ResNetFPN, load_imagenet, normalised
    from owod_common import hub

    name, resnet, theirs = (
        "timm/resnet50.tv_in1k",
        ResNetFPN().fpn.bottom_up,
        timm.create_model("resnet50").eval(),
    )
    load_imagenet(resnet, name)
    theirs.load_state_dict(load_file(hub.model_folder(name) / "model.safetensors"))
    pixels = normalised(torch.randint(255, (1, 64, 96, 3))).permute(0, 3, 1, 2)
    assert_close(resnet(pixels)["res5"], theirs.forward_features(pixels), atol=1e-3, rtol=1e-3)
    assert isinstance(resnet.stem.conv1, FoldedConv)
    assert_close(resnet.stem.conv1.baked()(pixels), resnet.stem.conv1(pixels))


def test_display_keeps_unknown_boxes_off_known_objects_and_each_other():
    rows = [
        ([0, 0, 100, 100], 0, 0.9),
        ([2, 0, 100, 100], 1, 0.6),  # a second label for that object
        ([0, 0, 100, 90], -1, 0.9),  # on it
        ([10, 10, 30, 30], -1, 0.8),  # a part of it
        ([200, 0, 300, 100], -1, 0.7),
        ([190, 0, 400, 200], -1, 0.6),  # around the better one
        ([500, 0, 600, 100], -1, 0.1),
    ]
    boxes, labels, scores = map(torch.tensor, zip(*rows))
    shown = for_display(
        Selected(boxes.float(), labels, scores, Evidence(torch.zeros(7, 3))),
        Thresholds(0.5, 0.3, 5),
    )
    assert shown.boxes.tolist() == [rows[0][0], rows[4][0]]


def test_familiarity_tells_a_class_from_its_neighbour_and_abstains_on_few_images():
    torch.manual_seed(0)
    cow, horse = torch.randn(2, 64)
    cows, horses = (
        torch.nn.functional.normalize(kind + 0.3 * torch.randn(80, 64), dim=1)
        for kind in (cow, cow + horse)
    )
    familiarity = Familiarity(2, 64)
    familiarity.fit(0, cows[:60], torch.arange(60))
    familiarity.fit(1, cows[:60], torch.arange(60) % 3)
    assert familiarity(cows[60:])[:, 0].min() > 0.8 and familiarity(horses)[:, 0].mean() < 0.2
    assert familiarity(horses)[:, 1].min() > 0.99


def test_a_small_object_and_the_large_one_behind_it_both_own_patches():
    points = (torch.cartesian_prod(torch.arange(10), torch.arange(10)) + 0.5) * 14
    table_and_cup = torch.tensor([[[0.0, 0, 140, 140], [56, 56, 70, 70]]])
    certainty = torch.tensor([[[0.0, 1], [0, 0], [1, 0]]])  # as the three ranges of size see them
    owner, weight = assign(points, 14, table_and_cup, certainty)
    assert points[weight[0, 0] > 0].tolist() == [[63, 63]] and owner[0, 0, 44] == 1
    assert not weight[0, 1].any()
    assert (weight[0, 2] > 0).sum() == 6 * 6 and owner[0, 2, 44] == 0


def candidates(boxes, scores):
    return Candidates(boxes, boxes, scores[:, None], scores, Evidence(torch.zeros(len(boxes), 2)))


@pytest.mark.parametrize("method", ["ipow", "orthogonal"])
def test_suppressed_boxes_vote_under_quick_alone(method):
    found = candidates(torch.tensor([[0.0, 0, 10, 10], [0, 0, 10, 12]]), torch.tensor([0.5, 0.5]))
    bottoms = [
        select(found, Suppression(voting=load_config(method, recipe).voting)).boxes[0, 3]
        for recipe in ("paper", "quick")
    ]
    assert bottoms == [10, 11]


def test_without_a_cap_every_distinct_box_is_kept():
    corners = torch.cartesian_prod(torch.arange(60.0), torch.arange(60.0))
    found = candidates(torch.cat([corners, corners + 1], 1), torch.full((3600,), 0.5))
    assert len(select(found, Suppression(), cap=None).scores) == 2 * 3600
    assert len(select(found, Suppression()).scores) == 2 * 100


@pytest.mark.detectron2
def test_the_papers_regressor_learns_from_foreground_alone():
    model = build_model(load_config("ipow", "paper"), FIRST, 0)
    near_miss = torch.tensor([[[10.0, 10, 37, 60]]])  # an IoU of 0.45
    model.all_proposals = lambda *_: (near_miss, {})
    model.regressor.weight.data.zero_()  # so the labelled box, a RoI too, has no error
    assert model(Batch.of([sample("paper")], CPU))["box"] == 0
    near_miss[..., 2] = 43  # 0.55
    assert model(Batch.of([sample("paper")], CPU))["box"] > 1


@pytest.mark.detectron2
def test_the_papers_ipow_holds_nothing_of_the_quick_recipe():
    model = build_model(load_config("ipow", "paper"), FIRST, 0)
    assert type(model) is IPOW and not find(model, Familiarity)
    assert not [part for part in model.modules() if ".quick." in type(part).__module__]


@pytest.mark.parametrize("method", ["ipow", "orthogonal", "combined"])
def test_given_boxes_are_described_in_their_order(method):
    model = build_model(load_config(method, "quick", 0, SMALL_CASCADE), FIRST, 16).eval()
    batch = Batch.of([sample("quick")], CPU)
    boxes = torch.tensor([[10.0, 10, 70, 60], [50, 0, 100, 30]])
    one, other = model.describe(batch, boxes), model.describe(batch, boxes.flip(0))
    assert_close(one.z, other.z.flip(0), atol=1e-4, rtol=0)
    assert not torch.allclose(one.z[0], one.z[1], atol=1e-2)
    assert one.present().keys() == model.propose(batch).evidence.present().keys() - {"claimed"}
