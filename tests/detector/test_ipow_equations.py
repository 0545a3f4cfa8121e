"""IPOW's equations, each against a case worked on paper."""

import math

import numpy as np
import pytest
import torch
from torch import tensor
from torch.testing import assert_close

from detector.modeling.common.batch import Batch, Evidence, Sample
from detector.modeling.common.model import product
from detector.modeling.concepts import decomposition, residual
from detector.modeling.concepts import model as concepts
from detector.modeling.ipow.box_prior import BoxPrior
from detector.modeling.methods import build_model
from detector.modeling.quick.probe import ConceptProbe
from detector.settings.config import Concepts, load_config
from tests.support import made_up


@pytest.fixture
def model():
    torch.manual_seed(0)
    return concepts.ConceptModel(
        48, made_up(["car", "cat", "bird"]), Concepts(width=16, residual=4)
    )


def test_eq_4_to_9_u_and_v_are_projections_on_orthogonal_subspaces(model):
    q_u, q_v = model.decomposition.bases.chunk(2, 1)
    assert_close(q_u.T @ q_v, torch.zeros(16, 16), atol=1e-6, rtol=0)
    neither = torch.linalg.svd(model.decomposition.bases).U[:, 32:]
    u, v, rest = torch.randn(3, 20, 16)
    z = u @ q_u.T + v @ q_v.T + rest @ neither.T
    assert_close(model.decomposition(z), (u, v), atol=1e-5, rtol=0)


def test_class_scores_depend_on_discriminative_activations_alone(model):
    q_u = model.decomposition.bases[:, :16]
    z, other = torch.randn(2, 20, 48)
    u, rest = z @ q_u @ q_u.T, other - other @ q_u @ q_u.T
    first, second = model.evidence(z), model.evidence(3 * u + rest)
    assert_close(first.logits, second.logits, atol=1e-4, rtol=0)
    assert_close(first.logits, model.bottleneck(first.discriminative))
    assert not torch.allclose(first.shared, second.shared, atol=0.1)


def test_eq_12_and_15_activations_are_scaled_cosines():
    vectors, centre = np.array([[4.0, 1], [1, 3]]), np.array([1, 1], np.float32)
    named = concepts.ConceptSet(vectors, centre, np.eye(2), width=2)
    named.log_scale.data.fill_(math.log(10))
    halfway = named.directions.sum(0) / math.sqrt(2)
    assert_close(named(named.directions[0]), tensor([10.0, 0]) - 1)
    assert_close(named(halfway), tensor([7.0711, 7.0711]) - 1, atol=1e-3, rtol=0)


def test_eq_13_hinge():
    loss = concepts.discriminative_loss(tensor([2.0, 0.5, 0.5, -4]), tensor([1.0, 1, 0, 0]))
    assert loss == pytest.approx((0 + 1 + 2 + 0) / 4)


def test_eq_14_logits_and_shares():
    bottleneck = concepts.Bottleneck(torch.eye(2))
    bottleneck.weight.data = tensor([[0.0, 0], [1, -1], [0, 2]]) / bottleneck.GAIN
    activations = tensor([1.0, 0.25])  # centred: 1 and -0.5
    assert_close(bottleneck(activations), tensor([0, 1.5, -1]))
    assert_close(bottleneck.shares(activations, 1, 2), tensor([1, 1.5]))


def test_eq_16_binary_cross_entropy():
    loss = concepts.shared_loss(tensor([0.8, 0.4]).logit(), tensor([1.0, 0]))
    assert loss == pytest.approx(-(math.log(0.8) + math.log(0.6)) / 2)


def test_eq_17_to_19_sparse_code():
    assert (
        residual.reconstruction_error(
            tensor([1.0, 2]), tensor([1.0, 0, 2]), tensor([[1.0, 0], [0, 1], [1, 1]])
        )
        == 4
    )
    named = tensor([[1.0, 0]])
    module = residual.ResidualConcepts(named, 1)
    module.atoms.data, module.encode_residual.data, module.encode_named.data = (
        tensor([[0.0, 1]]),
        tensor([[0.0, -1]]),
        named,
    )
    losses = module.losses(tensor([[[0.6, 0.8]]]), named, torch.ones(1, 1), torch.ones(1, 1))
    assert losses["reconstruction"].item() == pytest.approx(
        0.64 + residual.SPARSITY * 0.6
    )  # code (0.6, 0)


def test_eq_20_alignment():
    loss = residual.alignment_loss(
        torch.eye(2), tensor([[0.6, 0.8]]), tensor([[[3.0, 4, 2]]]), torch.ones(1, 1)
    )
    assert loss == pytest.approx(0.36 + 0.64 + (5 - 2))


def test_eq_19_shapes_the_feature_too(model):
    z = torch.randn(1, 5, 48, requires_grad=True)
    losses = model.losses(z, torch.zeros(1, 5, dtype=torch.int64), torch.zeros(1, 5))
    losses["reconstruction"].backward()
    assert z.grad.abs().max() > 0


def test_eq_21_and_22_background():
    space = decomposition.BackgroundSpace(3, rank=1)
    # They lie far along the third axis, but vary along the first.
    space.fit(tensor([[3.0, 0, 12], [-3, 0, 12], [0, 1, 12], [0, -1, 12]]))
    found = decomposition.background_score(
        tensor([[3.0, 4, 12], [7, 0, 12]]), space.centre, space.basis
    )
    assert_close(found, tensor([4 / 13, 0]))


def test_eq_23_rectification():
    found = concepts.rectification(tensor([[0.9, 0.4, 0.0]]), tensor([[1.0, 1, 0], [0, 0, 0]]), 0.8)
    assert_close(found, tensor([[0.36**0.4, 1]]))


@pytest.mark.detectron2
def test_eq_23_and_24_are_the_models_scores():
    pinned = made_up(["car", "cat"], parts={"wheels": ("car",), "fur": ("cat",)})
    model = build_model(load_config("ipow", "paper", 0, ["concepts.eta=0.5"]), pinned, 0)
    evidence = Evidence(
        tensor([[0.2, 0.5, 0.3]] * 2).log(),
        shared=tensor([[0.64, 0.25], [0.04, 0.09]]),
        background=tensor([0.1, 0.5]),
    )
    known, unknown = map(product, model.factors(evidence, {}))
    assert_close(known, tensor([[0.5 * 0.8, 0.3 * 0.5], [0.5 * 0.2, 0.3 * 0.3]]))
    assert_close(unknown, tensor([0.64 * 0.6, 0.5 * 0.9]))


def test_eq_25_the_prior_draws_like_its_boxes():
    prior = BoxPrior(400).eval()
    prior.fit(
        tensor([[0.1, 0.1, 0.3, 0.3]] * 30 + [[0.5, 0.4, 0.9, 1.0]] * 10)
        + 1e-3 * torch.rand(40, 4),
        seed=0,
    )
    batch = Batch.of([Sample(torch.zeros(1, 1, 3), (200, 100))], torch.device("cpu"))
    boxes = prior(batch)[0]
    small = boxes[:, 2] < 100
    assert small.float().mean() == pytest.approx(0.75, abs=0.07)
    assert_close(boxes[small].mean(0), tensor([20.0, 10, 60, 30]), atol=2, rtol=0)
    assert torch.equal(prior(batch)[0], boxes)


def test_the_probe_gives_an_unseen_class_the_concepts_of_those_it_resembles():
    car, bicycle, cat, bird = torch.eye(4)
    probe = ConceptProbe(classes=4, concepts=2, width=4)
    probe.means[:] = torch.stack([car, bicycle, cat, bird])
    probe.fit(torch.tensor([[1.0, 0], [1, 0], [0, 1], [0, 1]]))  # wheels, legs
    motorbike, undecided = (car + bicycle)[None] / 2, torch.full((1, 2), 0.5)
    # The centred means have a squared length of 3/4, so the ridge is 0.15.
    assert probe(motorbike, undecided).logit()[0].tolist() == pytest.approx(
        [4 / 1.15, -4 / 1.15], abs=1e-3
    )
    assert probe(motorbike, torch.full((1, 2), 0.005)).gt(0.5).tolist() == [[True, False]]
