import shutil
import sys
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest
import torch

from concepts.benchmark import load_benchmark
from detector import Detector
from detector.data.dataset import Dataset
from detector.evaluation.model_pass import evaluate_run
from detector.evaluation.protocols import PROTOCOLS
from detector.inference.engine import Engine
from detector.modeling.backbones import feature_cache
from detector.modeling.backbones.encoders import FrozenEncoder
from detector.modeling.methods import build_model, inherit
from detector.runs.folder import STARTER, WEIGHTS, open_run
from detector.runs.weights import load_tensors
from detector.settings.config import load_config
from detector.training.rates import learning_rates
from detector.training.retention import plan
from owod_common.errors import UserError
from tests.support import ROUGH, attempt, command, free_port, made_up

LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"


def metrics(run):
    return evaluate_run(
        Engine(run, "cpu", cached=True), Dataset(run.benchmark()), PROTOCOLS["default"]
    ).scored.metrics


def test_a_short_run_finds_known_and_unknown_objects(run):
    found = metrics(run)
    assert found.map_known > 80 and found.u_recall > 60


def test_the_next_task_learns_and_remembers(train, run, scenes):
    later = train(
        scenes / "run2", "train.steps=80", "sight.crops=12", "train.mosaics=", task=2, previous=run
    )
    found = metrics(later)
    assert found.map_previous > 70 and found.map_current > 60
    shares = [load_tensors(own.path / WEIGHTS)["class_means.share"] for own in (run, later)]
    assert shares == [0, 0.5]
    boxes = Detector.load(later.path, device="cpu")(scenes / "images/test-001.jpg")
    known = [box.evidence for box in boxes if box.label != "unknown"]
    assert known and all(sum(e.shares.values()) == pytest.approx(e.margin, abs=0.02) for e in known)


def test_a_task_sees_only_its_own_labels_save_for_exemplars(scenes):
    dataset = Dataset(load_benchmark(scenes / "benchmark.yaml"))
    alone = plan(dataset, 2, load_config("ipow", "quick", 0, ["retention.exemplars=0"]))
    assert set(np.concatenate([example.labels for example in alone.examples])) == {4, 5}
    mixed = plan(dataset, 2, load_config("ipow", "quick", 0, ["retention.exemplars=2"]))
    assert 2 <= sum((example.labels < 4).any() for example in mixed.examples) <= 8
    apart = plan(dataset, 2, load_config("orthogonal", "quick", 0, ["retention.exemplars=2"]))
    examples, phases = apart.examples, apart.phases
    learn, finetune = (
        {label for i in phase.indices for label in examples[i].labels} for phase in phases
    )
    assert (learn, finetune) == ({4, 5}, set(range(6))) and len(phases[1].indices) <= 12


@pytest.mark.parametrize(
    ("method", "retention"),
    [
        ("ipow", ["pseudo_labels=false", "exemplars=3"]),
        ("combined", ["pseudo_labels=true", "exemplars=0"]),
    ],
)
def test_either_retention_works_with_either_method(train_roughly, tmp_path, method, retention):
    overrides = [
        "train.steps=3",
        "rois.regions=false",
        "train.mosaics=",
        "sight.enabled=false",
        *(f"retention.{item}" for item in retention),
    ]
    first = train_roughly(tmp_path / "1", *overrides, method=method)
    assert train_roughly(tmp_path / "2", *overrides, method=method, task=2, previous=first).finished


def test_vocabulary_mismatches_are_refused(train, run, scenes, tmp_path):
    classes = run.pinned.vocabulary.classes
    stranger = made_up(classes, parts={"paint": classes[:2], "feet": classes[2:]})
    with pytest.raises(UserError, match="does not descend"):
        train(
            tmp_path,
            task=2,
            previous=run,
            vocab=made_up(
                [*classes, "truck", "horse"], stranger, {"paint": classes[:2], "feet": classes[2:]}
            ),
        )
    with pytest.raises(UserError, match="not one for task 1"):
        train(tmp_path, vocab=made_up(["car", "cat"]))
    with pytest.raises(UserError, match="--from"):
        train(tmp_path, task=2)
    moved = shutil.copytree(run.path, tmp_path / "moved", ignore=shutil.ignore_patterns("vocab"))
    shutil.copytree(scenes / "vocab2", moved / "vocab")
    with pytest.raises(UserError, match="is pinned to"):
        open_run(moved)


def test_nothing_is_overwritten(train, run, tmp_path):
    before = (run.path / "model.safetensors").stat().st_mtime_ns
    with pytest.raises(UserError, match=r"train\.steps 200, not 7"):
        train(run.path, "train.steps=7")
    assert train(run.path, "train.steps=200", "sight.steps=200").finished
    assert (run.path / "model.safetensors").stat().st_mtime_ns == before
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(UserError, match="not a run folder"):
        train(tmp_path)


def test_divergence_names_the_term_and_keeps_the_checkpoint(train_roughly, tmp_path):
    wild = [
        "train.optimizer=sgd",
        "train.rate=1e4",
        "train.clip=0",
        "train.checkpoint_every=1",
        "train.steps=60",
    ]
    with pytest.raises(UserError, match=r"diverged by step \d+, in the \w+ loss"):
        train_roughly(tmp_path, *wild, "rois.regions=false")
    assert all(
        value.isfinite().all()
        for value in load_tensors(tmp_path / "checkpoint.safetensors").values()
    )


def test_the_papers_schedule():
    schedule = load_config("ipow", "paper").train
    every = list(learning_rates(schedule, [12_000]))
    rates = [every[step] for step in (249, 7_900, 8_100, 11_100)]
    assert rates == pytest.approx([0.01, 0.02, 0.002, 0.0002])


@pytest.mark.parametrize(
    ("override", "message"),
    [("train.epoch=3", "did you mean 'train.epochs'"), ("train.batch=0", "train.batch")],
)
def test_bad_settings_are_named(override, message):
    with pytest.raises(UserError, match=message):
        load_config("ipow", "quick", 0, [override])


def test_the_feature_cache_keeps_to_its_limit(tmp_path, monkeypatch):
    monkeypatch.setenv("OWOD_CACHE", str(tmp_path))
    monkeypatch.setenv("OWOD_FEATURE_CACHE_GB", "0.0001")
    entry = {"features": torch.ones(10_000)}  # 40 kB
    first = feature_cache.FeatureCache()
    for key in "abc":
        first.put(key, entry)
    assert first.get("c") is None
    feature_cache.FeatureCache().put("d", entry)
    assert len(list(first.folder.iterdir())) == 2 and first.get("d")
    (first.folder / "d").write_bytes(b"half")
    assert first.get("d") is None


@pytest.fixture
def one_thread(monkeypatch):
    """Sums round differently on more threads, and what is fitted before training magnifies that."""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def in_two_processes(*words):
    """What the command wrote to stderr."""
    meeting = ["--master-addr", "127.0.0.1", "--master-port", free_port()]
    torchrun = ["torch.distributed.run", "--nproc-per-node", 2, *meeting, "-m"]
    done = attempt(*torchrun, *words, env={"GLOO_SOCKET_IFNAME": LOOPBACK})
    assert done.returncode == 0, done.stderr
    return done.stderr


def test_two_processes_match_one(train_roughly, few_scenes, tmp_path, monkeypatch, one_thread):
    """After one plain SGD step, equal weights mean equal gradients."""
    monkeypatch.setenv("OWOD_FP32", "1")
    step = [
        "train.optimizer=sgd",
        "train.rate=1",
        "train.steps=1",
        "train.clip=0",
        "train.batch=6",
        "train.micro_batch=2",
    ]
    one = train_roughly(tmp_path / "one", *step, "train.micro_batch=6")
    still = train_roughly(tmp_path / "still", *step, "train.rate=0")
    flags = [
        "--benchmark",
        few_scenes / "benchmark.yaml",
        "--vocab",
        few_scenes / "vocab1",
        "--out",
        tmp_path / "two",
    ]
    assert in_two_processes("detector.train", *flags, *ROUGH, *step).count("device: c") == 1
    start, alone, shared = (
        load_tensors(path / "model.safetensors")
        for path in (still.path, one.path, tmp_path / "two")
    )
    for weights in (start, alone, shared):  # a basis has no one sign, but its projection has
        name = "method.concepts.background.basis"
        weights[name] = weights[name] @ weights[name].T
    for name in alone:
        moved = (weights[name].double() - start[name].double() for weights in (shared, alone))
        torch.testing.assert_close(*moved, atol=2e-5, rtol=1e-3, msg=name)
    assert (alone["method.hidden.weight"] - start["method.hidden.weight"]).abs().max() > 1e-3


@pytest.mark.slow
def test_two_processes_evaluate_as_one(run, tmp_path, one_thread):
    in_two_processes("detector.evaluate", run.path, "--out", tmp_path / "b")
    alone = command("detector.evaluate", run.path, "--out", tmp_path / "a", env={})
    assert alone["map_known"] > 0
    assert (tmp_path / "a/metrics.json").read_text() == (tmp_path / "b/metrics.json").read_text()


def test_loading_the_backbone_on_several_threads_keeps_the_default_dtype():
    settings, cpu = load_config("ipow", "quick").backbone, torch.device("cpu")
    with ThreadPoolExecutor(3) as pool:
        loads = [
            pool.submit(lambda: FrozenEncoder(settings, cpu, cached=False).network)
            for _ in range(3)
        ]
        seen = {torch.get_default_dtype()}
        while wait(loads, 0.001).not_done:
            seen.add(torch.get_default_dtype())
    assert all(load.result() for load in loads) and seen == {torch.float32}


def test_the_accurate_recipe_asks_the_teacher_in_prediction(train, scenes, tmp_path):
    assert load_config("ipow", "accurate").second_opinion
    with pytest.raises(UserError, match="cannot be strict"):
        load_config("ipow", "accurate", 0, ["strict=true"])
    short = [*ROUGH, "train.steps=60", "train.mosaics=", "sight.enabled=false"]
    detector = Detector.load(train(tmp_path, *short, "second_opinion=true").path)
    (car, *_) = detector(scenes / "images/test-001.jpg")
    assert car.label == "car" and car.evidence.factors["teacher"] != 1
    detector.engine.model.second_opinion.trust.zero_()  # as where it is blind
    assert detector(scenes / "images/test-001.jpg")[0].evidence.factors["teacher"] == 1


def test_the_starters_16_bit_weights_can_be_inherited():
    starter = open_run(STARTER)
    model = build_model(starter.settings.config, starter.pinned, 384)
    inherit(model, weights := load_tensors(STARTER / "model.safetensors"))
    assert torch.equal(model.sight.rows.filters, weights["sight.rows.filters"].float())


def test_a_run_starts_from_the_shipped_heads(train_roughly, tmp_path):
    still = ["train.steps=1", "train.rate=0", "train.mosaics=", "sight.enabled=false"]
    own, shipped = (
        load_tensors(path / "model.safetensors")["method.any_object.hidden.weight"].float()
        for path in (train_roughly(tmp_path, *still).path, STARTER)
    )
    assert torch.equal(own, shipped)
