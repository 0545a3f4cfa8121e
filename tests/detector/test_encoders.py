import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from detector.modeling.backbones.batching import Batched
from detector.modeling.backbones.encoders import make_encoder
from detector.modeling.backbones.packing import packed, unpacked
from detector.settings.config import Backbone

SETTINGS = Backbone("dinov2", "facebook/dinov2-small", patches=64, exact_views=10)
CPU = torch.device("cpu")


@given(st.integers(1, 9), st.integers(0, 99))
def test_a_packed_value_is_off_by_a_thirtieth_of_its_channels_range_at_most(channels, seed):
    features = torch.randn(3, 5, channels, generator=torch.Generator().manual_seed(seed)) ** 3
    features[..., 0] = 2
    spread = features.amax((0, 1)) - features.amin((0, 1))
    assert ((unpacked(packed(features)) - features).abs() <= spread / 30 + 1e-4).all()


def test_the_default_cache_holds_30_000_photos():
    from detector.modeling.backbones.feature_cache import DEFAULT_GIGABYTES

    size = sum(own.nbytes for own in packed(torch.zeros(26, 35, 1537)).values())
    assert 31_000 * size < DEFAULT_GIGABYTES * 1e9  # with their mosaics


def test_a_large_sets_features_are_the_same_when_they_come_from_the_cache(scenes):
    photo = scenes / "images/test-003.jpg"
    exact, coarse = (make_encoder(SETTINGS, CPU, cached=True, views=n) for n in (10, 11))
    first, again, whole = (own.load(photo).inputs for own in (coarse, coarse, exact))
    assert torch.equal(first, again) and first.dtype == whole.dtype
    assert 0 < (first - whole).norm() < 0.15 * whole.norm()


def test_threads_share_batches_and_each_gets_its_own_features(monkeypatch):
    monkeypatch.setenv("OWOD_FP32", "1")
    network, sizes = make_encoder(SETTINGS, CPU, cached=False).network, []

    def slowly(pixels):
        sizes.append(len(pixels))
        time.sleep(0.1)
        return network(pixels)

    torch.manual_seed(0)
    images = [torch.randint(255, (42, 42 + n % 2 * 14, 3), dtype=torch.uint8) for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(Batched(slowly), images))
    assert sum(sizes) == 8 and max(sizes) > 1
    for image, features in zip(images, found):
        assert_close(features, network(image[None])[0], atol=1e-3, rtol=0)


def test_an_error_in_a_batch_reaches_every_thread():
    def broken(pixels):
        time.sleep(0.02)
        raise MemoryError

    batched = Batched(broken)
    with ThreadPoolExecutor(3) as pool:
        for asked in [pool.submit(batched, torch.zeros(1)) for _ in range(3)]:
            with pytest.raises(MemoryError):
                asked.result(5)
    assert not batched._waiting
