"""./run's choice of builds, with a made-up driver, and installers that only keep records."""

import ctypes
import runpy
import shutil
import subprocess
import tomllib
from types import SimpleNamespace

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support import ROOT

CUDA_BUILDS = ["pytorch * cuda*", "torchvision * cuda*", "detectron2 * cuda*"]


class Machine:
    def __init__(self, root, monkeypatch):
        for name in ("run", "environment.yml", "pyproject.toml", "constraints.txt"):
            shutil.copy(ROOT / name, root)
        self.root, self.patch, self.solvable = root, monkeypatch, True

    def start(self, driver=None, override=None):
        """The CUDA version that the solver was given, or None if nothing was set up."""
        self.driver, self.solved, self.commands = driver, None, []
        with self.patch.context() as patch:
            patch.setattr(ctypes, "CDLL", self.library)
            patch.setattr(subprocess, "run", self.run)
            patch.delenv("CONDA_OVERRIDE_CUDA", raising=False)
            if override is not None:
                patch.setenv("CONDA_OVERRIDE_CUDA", override)
            runpy.run_path(str(self.root / "run"))["ensure_environment"]()
        return self.solved

    def library(self, name):
        if not self.driver:
            raise OSError(name)
        return SimpleNamespace(cuDriverGetVersion=lambda to: setattr(to._obj, "value", self.driver))

    def run(self, command, env, **_):
        self.commands.append(command)
        if "-c" in command:
            self.solved = cuda = env["CONDA_OVERRIDE_CUDA"]
            assert [word for word in command if word in CUDA_BUILDS] == CUDA_BUILDS * bool(cuda)
            if not self.solvable:
                return SimpleNamespace(returncode=1, stdout="no candidates")
            records = self.root / ".env/conda-meta"
            shutil.rmtree(records, ignore_errors=True)
            records.mkdir(parents=True)
            names = ["pytorch-2.10.0", "pytorch-gpu-9", "torchvision-0.25.0", "detectron2-0.6"]
            for name in names + [f"cuda-version-{cuda}"] * bool(cuda):
                (records / f"{name}-build_0.json").touch()
        return SimpleNamespace(returncode=0)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    return Machine(tmp_path, monkeypatch)


@pytest.mark.parametrize(
    ("driver", "override", "cuda"),
    [(None, None, ""), (12040, None, "12.4"), (None, "12.9", "12.9"), (13000, "", "")],
)
def test_the_builds_follow_the_driver_or_the_override(machine, driver, override, cuda):
    assert machine.start(driver, override) == cuda
    assert machine.start(driver, override) is None and not machine.commands


def test_one_environment_on_several_machines(machine):
    assert machine.start() == ""
    assert machine.start(13000) == "13.0"  # made without a GPU, it meets one
    assert machine.start() is None  # a login node
    assert machine.start(12080) == "12.8"  # this driver cannot run CUDA 13
    assert machine.start(13000) is None
    (machine.root / "constraints.txt").write_text("")
    assert machine.start() == "12.8"  # an upgrade on the login node
    assert machine.start(override="") == ""


def test_without_cuda_builds_it_stops_and_the_cpu_can_be_asked_for(machine):
    machine.start()
    machine.solvable = False
    with pytest.raises(SystemExit, match=r"no candidates\n.*CUDA 11\.8.*CONDA_OVERRIDE_CUDA= "):
        machine.start(11080)
    assert machine.start(11080, "") is None
    with pytest.raises(SystemExit, match="must be a version"):
        machine.start(override="yes")


def test_pip_may_not_replace_condas_builds(machine):
    machine.start()
    kept = machine.root / ".env/conda-builds.txt"
    assert kept.read_text().split() == ["torch==2.10.0", "torchvision==0.25.0", "detectron2==0.6"]
    assert {str(kept), str(machine.root / "constraints.txt")} <= set(machine.commands[-1])
    assert kept.as_uri() in (machine.root / ".env/pip.conf").read_text()


def test_every_dependency_is_pinned_within_its_range():
    conda = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    lines = [*conda, *(ROOT / "constraints.txt").read_text().splitlines()]
    pins = dict(line.replace(" ", "").split("==") for line in lines if "==" in line)
    pins["torch"] = pins.pop("pytorch")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for wanted in map(Requirement, group):
            assert "==" not in str(wanted.specifier)
            if wanted.name != project["name"]:
                assert pins[canonicalize_name(wanted.name)] in wanted.specifier
    assert not any("://" in line for line in lines)
