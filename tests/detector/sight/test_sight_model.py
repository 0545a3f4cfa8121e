"""The seen concepts' arithmetic, on cases worked on paper."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import tensor
from torch.testing import assert_close

from detector.inference.places import peaks
from detector.modeling.methods import build_model, inherit
from detector.modeling.sight.model import BY_POINTS, Sight, soft_maximum
from detector.modeling.sight.ownership import Ownership
from detector.settings.config import Seeing, load_config
from tests.support import made_up


def test_a_neighbours_patch_does_not_count():
    maps = tensor([[0.9, 0.05], [0.05, 0.8], [0.05, 0.05]])
    found = soft_maximum(tensor([[1.0, 0, 1], [0, 1, 1]]), maps)
    assert_close(found, tensor([[0.9, 0.05], [0.05, 0.8]]), atol=1e-3, rtol=0)


@given(st.integers(0, 1000), st.floats(0, 110), st.floats(0, 82), st.floats(1, 100))
def test_every_box_owns_some_of_its_own_patches_and_no_others(seed, x, y, side):
    torch.manual_seed(seed)
    box = tensor([[x, y, min(x + side, 112), min(y + side, 84)]])
    owned = Ownership(16)(torch.randn(6, 8, 65), box).view(6, 8)
    rows, columns = owned.nonzero().T
    centres = (torch.stack([columns, rows], 1) + 0.5) * 14
    assert owned.max() == 1
    assert (centres > box[:, :2] - 7.5).all() and (centres < box[:, 2:] + 7.5).all()


def test_concepts_rank_the_classes_and_leave_the_background_alone():
    sight = Sight(
        made_up(["car", "cat"], parts={"wheels": ("car",), "fur": ("cat",)}).vocabulary, 4, Seeing()
    )
    sight.rows.weights[:], sight.appearance[()] = tensor([[3.0, -1], [0, 2]]), 0.5
    logits, seen = tensor([[1.0, 0, 2]]), tensor([[1.0, 0.25]])
    decided = sight.decide(logits, seen)
    assert decided[0, 1] - decided[0, 2] == pytest.approx(4 - 0.5 - 1)
    assert_close(decided.softmax(1)[0, 0], logits.softmax(1)[0, 0])
    shares = sight.shares(logits, seen, tensor([0]), tensor([1]))
    assert_close(shares, (tensor([[4, -0.5]]), tensor([-1.0])))


def test_a_peak_lies_between_its_patches_and_within_its_box():
    maps = torch.zeros(2, 1, 4, 5)
    maps[:, 0, 1, 2:4] = 1
    found = peaks(maps, tensor([[0.0, 0, 100, 80], [0, 0, 52.5, 80]]), tensor([0.0, 0, 100, 80]))
    assert found.tolist() == [[[60, 30]], [[52, 30]]]


def test_a_later_task_keeps_each_concepts_map_wherever_its_row_moves():
    from msgspec import structs

    def with_shared_only(pinned, text):
        vocabulary = pinned.vocabulary
        fewer = tuple(c for c in vocabulary.discriminative if c.text != text)
        return type(pinned)(
            pinned.path, structs.replace(vocabulary, discriminative=fewer), pinned.embeddings
        )

    first = made_up(["car", "cat"])
    second = made_up(["car", "cat", "horse"], first)
    config = load_config("ipow", "quick")
    old, new = (
        Sight(with_shared_only(p, "fur").vocabulary, 16, config.sight) for p in (first, second)
    )
    assert old.texts.index("fur") != new.texts.index("fur")
    row = old.texts.index("fur")
    old.rows.filters[row], old.rows.source[row], old.rows.weights[row] = (
        7,
        BY_POINTS,
        tensor([1, 2]),
    )
    model = build_model(config, second, 16)
    model.sight = new
    inherit(model, old.state_dict(prefix="sight."))
    row = new.texts.index("fur")
    assert new.rows.source.nonzero().tolist() == [[row]] and (new.rows.filters[row] == 7).all()
    assert new.rows.weights[row].tolist() == [1, 2, 0]
