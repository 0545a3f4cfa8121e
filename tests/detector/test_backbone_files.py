"""The frozen backbone's weights, and the cache of its features."""

import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import safetensors.torch
import torch
import transformers

from detector.modeling.backbones.dinov2 import Dinov2
from detector.modeling.backbones.feature_cache import FeatureCache
from owod_common.errors import UserError

ENTRY = {"features": torch.ones(10_000)}  # 40 kB


@pytest.mark.parametrize("fault", ["missing", "mis-shaped", "truncated"])
def test_a_backbone_without_all_its_weights_is_refused(tmp_path, fault):
    config = transformers.Dinov2Config(hidden_size=12, num_attention_heads=2, num_hidden_layers=1)
    transformers.Dinov2Model(config).save_pretrained(tmp_path)
    file, cpu = tmp_path / "model.safetensors", torch.device("cpu")
    assert Dinov2(tmp_path, cpu, torch.float32)
    weights = safetensors.torch.load(file.read_bytes())
    if fault == "missing":
        del weights["layernorm.weight"]
    elif fault == "mis-shaped":
        weights["layernorm.weight"] = torch.ones(5)
    file.write_bytes(safetensors.torch.save(weights)[: -9 if fault == "truncated" else None])
    with pytest.raises(
        UserError, match="truncated" if fault == "truncated" else "layernorm.weight"
    ):
        Dinov2(tmp_path, cpu, torch.float32)


@pytest.fixture
def room_for_five(tmp_path, monkeypatch):
    monkeypatch.setenv("OWOD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("OWOD_FEATURE_CACHE_GB", "0.00021")


def test_ranks_together_fill_the_cache_to_its_limit(room_for_five):
    def rank(cache, seed):
        for key in random.Random(seed).choices(range(12), k=12):
            cache.put(str(key), ENTRY)

    for run in range(3):  # later runs evict what earlier ones left
        caches = [FeatureCache() for _ in range(4)]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(rank, caches, range(4 * run, 4 * run + 4)))
        assert len(list(caches[0].folder.iterdir())) == 5


def test_the_cache_may_be_deleted_while_in_use(room_for_five):
    cache = FeatureCache()
    for key in "abcde":
        cache.put(key, ENTRY)
    shutil.rmtree(cache.folder.parent)
    cache.put("f", ENTRY)
    assert cache.get("f")
