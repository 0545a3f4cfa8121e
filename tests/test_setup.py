"""./run's choice of builds, with a made-up driver, and installers that only keep records."""

import ctypes
import runpy
import shutil
import subprocess
import tomllib
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support import ROOT

CUDA_BUILDS = ["pytorch * cuda*", "torchvision * cuda*", "detectron2 * cuda*"]


class Machine:
    def __init__(self, root, monkeypatch):
        for name in ("run", *runpy.run_path(str(ROOT / "run"))["INPUTS"]):
            shutil.copy(ROOT / name, root)
        self.root, self.patch, self.solvable = root, monkeypatch, True

    def start(self, driver=None, override=None, detectron2=True):
        """The CUDA version that the solver was given, or None if nothing was set up."""
        self.driver, self.solved, self.commands = driver, None, []
        with self.patch.context() as patch:
            patch.setattr(ctypes, "CDLL", self.library)
            patch.setattr(subprocess, "run", self.run)
            patch.delenv("CONDA_OVERRIDE_CUDA", raising=False)
            if override is not None:
                patch.setenv("CONDA_OVERRIDE_CUDA", override)
            script = runpy.run_path(str(self.root / "run"))
            self.env = script["DETECTRON2"] if detectron2 else script["usual_environment"]()
            script["ensure_environment"](self.env)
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
            records = self.env / "conda-meta"
            shutil.rmtree(records, ignore_errors=True)
            records.mkdir(parents=True)
            names = ["pytorch-2.10.0", "pytorch-gpu-9", "torchvision-0.25.0", "detectron2-0.6"]
            names = names if "detectron2 ==0.6" in command else ["python-3.14.0"]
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


@pytest.mark.parametrize(
    ("driver", "override", "folder"),
    [
        (None, None, ".env"),
        (13000, None, ".env"),
        (12080, None, ".env.detectron2"),
        (12080, "", ".env"),
    ],
)
def test_a_driver_too_old_for_pypis_pytorch_gets_condas(machine, driver, override, folder):
    assert machine.start(driver, override, detectron2=False) == "12.8" * (folder != ".env")
    assert machine.env.name == folder
    assert machine.start(driver, override, detectron2=False) is None


def test_the_usual_environment_has_the_named_python_and_every_pin(machine):
    machine.start(detectron2=False)
    assert f"python {(ROOT / '.python-version').read_text().strip()}.*" in machine.commands[-2]
    assert (machine.env / "pins.txt").read_text().split() == pinned("constraints.txt")
    cuda = runpy.run_path(str(ROOT / "run"))["PYPI_CUDA"]
    assert any(pin.startswith(f"cuda-toolkit=={cuda}.") for pin in pinned("constraints.txt"))


def test_pip_may_not_replace_condas_builds(machine):
    machine.start()
    kept, pins = machine.env / "conda-builds.txt", machine.env / "pins.txt"
    assert kept.read_text().split() == ["torch==2.10.0", "torchvision==0.25.0", "detectron2==0.6"]
    assert kept.as_uri() in (machine.env / "pip.conf").read_text()
    assert [pin for pin in pins.read_text().split() if "torch==" in pin[:7]] == ["torch==2.10.0"]
    assert str(pins) in machine.commands[-1]


def pinned(name):
    return [
        line.replace(" ", "") for line in (ROOT / name).read_text().splitlines() if "==" in line
    ]


@pytest.mark.parametrize("conda", [False, True])
def test_every_dependency_is_pinned_within_its_range(conda):
    lines = pinned("constraints.txt") + pinned("detectron2-environment.txt") * conda
    pins = dict(line.replace("pytorch", "torch").split("==") for line in lines)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for wanted in map(Requirement, group):
            assert "==" not in str(wanted.specifier)
            if wanted.name != project["name"]:
                assert pins[canonicalize_name(wanted.name)] in wanted.specifier
    assert not any("://" in line for line in lines)
