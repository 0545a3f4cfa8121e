"""Kills, full disks and rivals, with real processes."""

import resource
import shutil
import signal
import subprocess
import time

import pytest

from concepts.vocabulary import load_vocabulary
from detector.modeling.backbones.feature_cache import FeatureCache
from detector.runs.folder import CHECKPOINT, WEIGHTS
from tests.support import (
    BUILD,
    HAS_DETECTRON2,
    ROOT,
    ROUGH,
    argv,
    attempt,
    command,
    environment,
    refusal,
)


def started(*arguments, cwd=None, **env):
    return subprocess.Popen(
        argv(*arguments),
        cwd=cwd,
        env=environment(**env),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell starts background jobs with Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def wait_for(condition, process):
    deadline = time.monotonic() + 200
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline, process.communicate()
        time.sleep(0.01)


def stopped_when(condition, how, *arguments, **options):
    process = started(*arguments, **options)
    wait_for(condition, process)
    process.send_signal(how)
    assert "Traceback" not in process.communicate()[1] and process.returncode != 0


def rows(cache):
    import sqlite3

    try:
        with sqlite3.connect(f"file:{cache}/cache.db?mode=ro", uri=True) as database:
            return database.execute("select count(*) from Cache").fetchone()[0]
    except sqlite3.Error:
        return 0


def check_killed_build(build, whole, folder):
    build = [*build, "--cache", "b"]
    for answers, how in ((3, signal.SIGINT), (12, signal.SIGKILL)):
        stopped_when(lambda n=answers: rows(folder / "b") > n, how, *build, cwd=folder)
    resumed = command(*build, cwd=folder)
    assert resumed["version"] == whole["version"]
    assert resumed["llm_calls"] <= whole["llm_calls"] - 12


def test_a_killed_build_ends_with_the_same_version(server, tmp_path):
    (tmp_path / "things.txt").write_text("cat\nbus\nbird\ncar\n")
    build = ["concepts.build", "--classes", "things.txt", *server.flags]
    whole = command(*build, "--cache", "a", "--out", "whole", cwd=tmp_path)
    server.delay = 0.05
    check_killed_build(build, whole, tmp_path)


@pytest.mark.slow
def test_a_local_llm_forms_the_same_batches_after_a_kill(built, tmp_path):
    folder, whole = built
    shutil.copy(folder / "things.txt", tmp_path)
    check_killed_build(BUILD, whole, tmp_path)


@pytest.mark.slow
def test_two_builds_share_a_cache(server, tmp_path):
    (tmp_path / "things.txt").write_text("cat\nbus\nbird\ncar\n")
    server.delay = 0.05
    builds = [
        started(
            "concepts.build", "--classes", "things.txt", *server.flags, "--cache", "c", cwd=tmp_path
        )
        for _ in range(2)
    ]
    outputs = [build.communicate() for build in builds]
    assert [build.returncode for build in builds] == [0, 0], outputs
    (version,) = (path for path in (tmp_path / "vocab/things/task1").iterdir() if path.is_dir())
    assert load_vocabulary(version).vocabulary.classes == ("cat", "bus", "bird", "car")


@pytest.fixture
def training(few_scenes):
    return [
        "detector.train",
        "--benchmark",
        few_scenes / "benchmark.yaml",
        "--vocab",
        few_scenes / "vocab1",
        *ROUGH,
        "train.steps=40",
        "train.checkpoint_every=10",
    ]


def test_training_outlives_a_kill_a_rival_and_a_full_disk(train_roughly, training, tmp_path):
    whole, out = train_roughly(tmp_path / "whole", "train.steps=40"), tmp_path / "run"
    training, checkpoint = [*training, "--out", out], out / CHECKPOINT
    process = started(*training)
    wait_for(checkpoint.exists, process)
    process.send_signal(signal.SIGSTOP)
    try:
        assert "already training" in refusal(*training)
    finally:
        process.kill()
        process.communicate()

    def small_disk():  # writes past this size fail, as they do on a full disk
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**21, 2**21))

    good = checkpoint.read_bytes()
    assert "cannot write" in refusal(*training, preexec_fn=small_disk)
    assert checkpoint.read_bytes() == good and not list(out.glob(".*partial"))
    assert "not finished" in refusal("detector.evaluate", out)
    command(*training)
    assert (out / WEIGHTS).read_bytes() == (whole.path / WEIGHTS).read_bytes()


@pytest.mark.slow
def test_training_outlives_a_kill_while_caching_and_ctrl_c(train_roughly, training, tmp_path):
    out, cache = tmp_path / "run", tmp_path / "cache"
    training = [*training, "--out", out]
    stopped_when(
        lambda: len(list(cache.glob("features/*"))) > 5, signal.SIGKILL, *training, OWOD_CACHE=cache
    )
    whole = train_roughly(tmp_path / "whole", "train.steps=40")
    # What it left joins the warm cache, where a damaged entry would change the weights.
    for entry in cache.glob("features/*"):
        entry.replace(FeatureCache().folder / entry.name)
    stopped_when((out / CHECKPOINT).exists, signal.SIGINT, *training)
    command(*training, env={"HF_HUB_OFFLINE": 1})
    assert (out / WEIGHTS).read_bytes() == (whole.path / WEIGHTS).read_bytes()


def test_a_missing_backbone_is_named(run, scenes, tmp_path):
    nothing = {"HF_HUB_CACHE": tmp_path, "HF_HUB_OFFLINE": 1}
    assert "facebook/dinov2-small" in refusal(
        "detector.predict", "--model", run.path, scenes / "images", env=nothing
    )


@pytest.mark.skipif(HAS_DETECTRON2, reason="this environment has Detectron2")
def test_the_paper_recipe_asks_for_detectron2_or_moves_to_it(few_scenes, tmp_path):
    data = ["--benchmark", few_scenes / "benchmark.yaml", "--vocab", few_scenes / "vocab1"]
    tiny = ["train.steps=1", "train.batch=1", "train.micro_batch=1", "backbone.train_sides=64"]
    paper = ["detector.train", *data, "--recipe", "paper", "--out", "paper", *tiny]
    paper.append("concepts.background=false")
    assert "conda-forge" in refusal(*paper, cwd=tmp_path)
    if not (ROOT / ".env.detectron2").exists():
        pytest.skip("./run has not set up its environments")
    assert command(*paper, cwd=tmp_path, env={"OWOD_LAUNCHER": ROOT / "run"})
    assert (tmp_path / "paper/model.safetensors").exists()


@pytest.mark.parametrize("package", ["concepts", "detector"])
def test_every_command_has_help_with_an_example_and_needs_no_torch_for_it(package):
    names = [line.split()[0] for line in attempt(package).stdout.splitlines()[2:]]
    assert len(names) >= 5
    for name in names:
        done = attempt(name, "--help", env={"PYTHONPROFILEIMPORTTIME": 1})
        assert f"Example: python -m {name}" in done.stdout and " torch" not in done.stderr
