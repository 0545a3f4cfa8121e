import pytest
import torch
from torch.nn import functional as F

from detector.modeling.quick.class_means import ClassMeans


def remembered(per_class):
    generator = torch.Generator().manual_seed(0)
    labels = torch.arange(3).repeat(per_class)
    noise = 0.1 * torch.randn(len(labels), 16, generator=generator)
    return F.normalize(torch.eye(16)[labels] + noise, dim=1), labels


@pytest.mark.parametrize("per_class", [1, 32])
def test_it_outvotes_a_favourite_class_and_leaves_the_background_alone(per_class):
    (looks, labels), means = remembered(per_class), ClassMeans(3, 16)
    means.fit(looks, labels, 0.5)
    logits = torch.tensor([1.0, 3, 0, 0]).expand(len(looks), -1)
    ranked = means(logits, looks).softmax(1)
    assert ranked[:, 1:].argmax(1).tolist() == labels.tolist()
    torch.testing.assert_close(ranked[:, 0], logits.softmax(1)[:, 0])


def test_it_has_no_say_while_a_class_is_not_remembered():
    (looks, labels), means = remembered(8), ClassMeans(3, 16)
    means.fit(looks, labels, 0.5)
    means.fit(looks[labels < 2], labels[labels < 2], 0.5)
    logits = torch.tensor([1.0, 3, 0, 0]).expand(len(looks), -1)
    torch.testing.assert_close(means(logits, looks), logits)
