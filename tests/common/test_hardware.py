"""The choice of device, on a machine whose GPUs are made up."""

from types import SimpleNamespace

import pytest
import torch

from owod_common import command, processes
from owod_common.errors import UserError
from owod_common.hardware import compact_dtype, fast_dtype, pick_device


@pytest.fixture
def two_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "Made-up GPU")


@pytest.mark.parametrize(
    ("name", "rank", "ranks", "expected"),
    [
        ("cuda", 0, 2, "cuda:0"),
        ("cuda", 1, 2, "cuda:1"),
        ("auto", 1, 2, "cuda:1"),
        ("cuda:0", 2, 3, "cuda:0"),
        ("cpu", 2, 3, "cpu"),
    ],
)
def test_each_rank_gets_its_gpu(two_gpus, monkeypatch, name, rank, ranks, expected):
    monkeypatch.setenv("LOCAL_RANK", str(rank))
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(ranks))
    assert str(pick_device(name)) == expected


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cuda:2", "no cuda:2: the last GPU here is cuda:1"),
        ("cuda", "3 processes need a GPU each, and this machine has 2"),
        ("auto", "3 processes need a GPU each"),
        *((name, "unknown device") for name in ("cuda:", "cuda:-1", "cuda:0,1", "cpu:x", "gpu")),
    ],
)
def test_a_device_that_is_not_there_is_refused(two_gpus, monkeypatch, name, message):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "3")
    with pytest.raises(UserError, match=message):
        pick_device(name)


@pytest.mark.parametrize(("build", "cause"), [(None, "without CUDA"), ("12.9", "finds no GPU")])
def test_the_lack_of_a_gpu_is_explained(monkeypatch, build, cause):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", build)
    with pytest.raises(UserError, match=cause):
        pick_device("cuda")


def test_a_command_names_its_gpu_once_and_the_library_is_quiet(two_gpus, monkeypatch, capsys):
    monkeypatch.setattr(command, "_announced", None)
    pick_device()
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(command, "_announced", set())
    for name in ("auto", "cuda", "cuda:0"):
        pick_device(name)
    assert capsys.readouterr() == ("", "device: cuda:0 (Made-up GPU)\n")


@pytest.mark.parametrize(("other", "backend"), [("b", "nccl"), ("a", "gloo")])
def test_processes_on_one_gpu_do_without_nccl(monkeypatch, other, backend):
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(uuid="a"))
    monkeypatch.setattr(processes, "gathered", lambda own: [own, other])
    assert processes._gradient_backend(torch.device("cuda:0")) == backend


def test_mps_is_taken_only_when_asked_for_and_present(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(UserError, match="no Apple GPU"):
        pick_device("mps")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert pick_device().type != "mps" and fast_dtype(pick_device("mps")) == torch.float32


@pytest.mark.parametrize(("bf16", "dtype"), [(True, torch.bfloat16), (False, torch.float16)])
def test_the_llm_takes_16_bits_on_any_gpu(monkeypatch, bf16, dtype):
    monkeypatch.delenv("OWOD_FP32", raising=False)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: bf16)
    assert compact_dtype(torch.device("cuda")) == dtype
    assert compact_dtype(torch.device("cpu")) != torch.float16
