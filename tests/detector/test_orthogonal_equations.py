"""OrthogonalDet's equations, each against a case worked on paper."""

import math

import numpy as np
import pytest
import torch
from torch import tensor
from torch.testing import assert_close

from detector.modeling.common.batch import Batch, Evidence, Sample
from detector.modeling.common.model import product
from detector.modeling.methods import build_model
from detector.modeling.orthogonal import dynamic_matching, polar
from detector.modeling.orthogonal.model import fixed_grid
from detector.settings.config import load_config
from tests.support import made_up


def batch_of(boxes):
    sample = Sample(
        torch.zeros(1, 1, 3),
        (100, 100),
        boxes=tensor(boxes),
        labels=torch.zeros(len(boxes), dtype=torch.int64),
    )
    return Batch.of([sample], torch.device("cpu"))


@pytest.mark.detectron2
def test_eq_1_a_score_is_objectness_times_class_probability():
    config = load_config("orthogonal", "paper", 0, ["cascade.stages=1"])
    model = build_model(config, made_up(["car", "cat", "bird"]), 0)
    logits = tensor([[0.2, 0.4, 0.3, 0.1], [0, 1, 1, 1]]).log()  # by Eq. 3: 0.4, 0.3, 0.225, 0.075
    known, unknown = map(product, model.factors(Evidence(logits, objectness=tensor([0.5, 1])), {}))
    # The recipe scales known scores by 0.75 and unknown ones by 2, up to 1.
    assert_close(known[0], tensor([0.1125, 0.084375, 0.028125]))
    assert_close(unknown, tensor([0.4, 1]))


def test_the_focal_loss():
    right, wrong = dynamic_matching.focal_terms(tensor(0.2))
    assert (right, wrong) == pytest.approx(
        (-0.25 * 0.64 * math.log(0.2), -0.75 * 0.04 * math.log(0.8))
    )


def test_eq_2_polar_split():
    assert_close(polar.polar_split(tensor([3.0, 4])), (tensor([5.0]), tensor([0.6, 0.8])))


def test_eq_3_unknown_rule():
    found = polar.unknown_rule(tensor([0.2, 0.4, 0.3, 0.1]).log())
    assert_close(found, tensor([0.4, 0.3, 0.225, 0.075]))


def test_eq_3_is_stable_when_one_class_dominates():
    logits = tensor([0.0, 500, 0, 0], requires_grad=True)
    sum(dynamic_matching.focal_terms(polar.unknown_rule(logits))).sum().backward()
    assert logits.grad.isfinite().all()


def test_eq_4_is_the_mean_squared_correlation():
    classes = tensor([[0.1, 0.9], [0.4, 0.2], [0.7, 0.6]], requires_grad=True)
    objectness = tensor([0.2, 0.3, 0.9], requires_grad=True)
    loss = polar.decorrelation_loss(classes, objectness)
    squares = [
        np.corrcoef(column, [0.2, 0.3, 0.9])[0, 1] ** 2
        for column in ([0.1, 0.4, 0.7], [0.9, 0.2, 0.6])
    ]
    loss.backward()
    assert loss.item() == pytest.approx(np.mean(squares), rel=1e-4) and classes.grad is None


def test_eq_5_calibration():
    layer = polar.Calibration(2, [1, 1], "max")
    layer.scale.data, layer.shift.data = tensor([[2.0, 3]]), tensor([[1.0, 0]])
    found = layer(torch.ones(1, 2, 2), tensor([[[0.9, 0.1], [0.1, 0.9]]]), None)
    assert_close(found, tensor([[[3.0, 3], [1, 1]]]))


@pytest.mark.parametrize(("routing", "shares"), [("max", [3 / 7, 4 / 7]), ("sum", [5 / 9, 4 / 9])])
def test_eq_6_task_probabilities(routing, shares):
    assert_close(polar.task_probabilities(tensor([0.3, 0.2, 0.4]), [2, 1], routing), tensor(shares))


def test_eq_7_gumbel_routing_samples_and_passes_a_gradient():
    shares = tensor([0.7, 0.3], requires_grad=True)
    routes = polar.route(
        shares.expand(20_000, 2), torch.rand(20_000, 2, generator=torch.Generator().manual_seed(0))
    )
    assert_close(routes, routes.round())
    assert routes[:, 0].mean().item() == pytest.approx(0.7, abs=0.01)
    routes[:, 0].mean().backward()
    assert shares.grad[0] > 0 > shares.grad[1]


def test_k_is_the_sum_of_the_best_overlaps():
    boxes = tensor(
        [[[0.0, 0, 10, 10], [0, 0, 10, 9], [0, 0, 10, 7], [50, 50, 60, 60]]]
    )  # 1 + 0.9 + 0.7
    owner = dynamic_matching.dynamic_match(
        torch.full((1, 4, 2), 0.1), boxes, batch_of([[0.0, 0, 10, 10]])
    )
    assert owner.tolist() == [[0, 0, -1, -1]]


def test_matching_ends_with_more_objects_than_predictions():
    objects = [[float(x), 0, x + 10, 10] for x in range(0, 90, 2)]
    owner = dynamic_matching.dynamic_match(
        torch.full((1, 2, 2), 0.1), tensor([[objects[3], objects[30]]]), batch_of(objects)
    )
    assert owner.tolist() == [[3, 30]]


def test_unknown_pseudo_labels_are_the_unmatched_among_the_best_ten():
    scores, matched = torch.arange(12.0).view(1, 12, 1), torch.arange(12)[None] == 11
    assert dynamic_matching.unknown_pseudo_labels(scores, matched)[0].nonzero()[
        :, 0
    ].tolist() == list(range(2, 11))


def test_the_fixed_test_boxes():
    grid = fixed_grid(10, 500)
    assert grid.shape == (20, 500, 4) and len(grid.flatten(0, 1).unique(dim=0)) == 10_000
