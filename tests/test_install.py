"""The package, installed outside the checkout."""

import json
import os
import subprocess
import sys

import pytest

from tests.support import ROOT, ROUGH


def install(source, target):
    subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            "install",
            "-q",
            "--no-deps",
            "--no-compile",
            "--target",
            target,
            source,
        ],
        check=True,
    )
    return target


def files(folder):
    return {path.relative_to(folder): path.stat().st_mtime_ns for path in folder.rglob("*")}


def run_installed(site, cwd, *arguments):
    variables = os.environ | {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(
        [sys.executable, "-m", *map(str, arguments), "--json"],
        cwd=cwd,
        env=variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr
    return json.loads(done.stdout)


def test_the_wheel_runs_the_demo_and_the_starter(scenes, small_sample, server, tmp_path):
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, ROOT], check=True
    )
    site = install(next(tmp_path.glob("*.whl")), tmp_path / "site")
    before = files(site)
    small = [*server.flags, "--last-task", 1, *ROUGH, "train.steps=60"]
    demo = run_installed(site, tmp_path, "detector.pipeline", *small)
    assert demo["tasks"][0]["metrics"]["map_known"] > 20
    assert run_installed(site, tmp_path, "detector.pipeline", *small) == demo
    assert (
        run_installed(site, tmp_path, "detector.predict", scenes / "images/test-000.jpg")["images"]
        == 1
    )
    assert files(site) == before
    assert (site / "detector/starter/model.safetensors").stat().st_size < 15e6


@pytest.mark.slow
def test_a_git_url_brings_the_data_files(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    site = install(f"git+{ROOT.as_uri()}", tmp_path / "site")
    version = (site / "vocab/dior/task2/shipped.txt").read_text().strip()
    assert len(run_installed(site, tmp_path, "concepts.show", version)["classes"]) == 20
    assert all(
        (site / name).exists()
        for name in (
            "prompts/shared.txt",
            "detector/recipes/quick.yaml",
            "detector/starter/run.json",
        )
    )
