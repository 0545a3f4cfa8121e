import gc
import json
import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

from concepts.benchmark import load_benchmark
from concepts.vocabulary import save_vocabulary
from owod_common.files import cache_root
from tests.scripted_server import ScriptedServer
from tests.support import BUILD, HAS_DETECTRON2, ROUGH, SMALL, command, made_up

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
gc.set_threshold(200_000)  # as commands do

BENCHMARK = """\
name: scenes  # this comment must outlive detector.teach
tasks:
  - classes: [car, bicycle, cat, bird]
    train: [{annotations: train.json, images: images}]
  - classes: [truck, horse]
    train: [{annotations: train.json, images: images}]
test: [{annotations: test.json, images: images}]
"""
SPLITS = {"train": 48, "test": 12}
LONGEST = ("test_docs.py", "test_faults.py", "test_install.py", "test_training.py")
collect_ignore = [] if HAS_DETECTRON2 else ["detector/d2"]


def pytest_addoption(parser):
    parser.addoption("--only-detectron2", action="store_true", help="Leave out all other tests.")


def pytest_collection_modifyitems(config, items):
    # The longest files go first, so that no worker is left alone with one at the end.
    items.sort(key=lambda item: item.path.name not in LONGEST)
    theirs = [i for i in items if i.get_closest_marker("detectron2") or i.path.parent.name == "d2"]
    if config.getoption("--only-detectron2"):
        items[:] = theirs
    elif not HAS_DETECTRON2:
        for item in theirs:
            item.add_marker(pytest.mark.skip("it runs in the environment that has Detectron2"))


@pytest.fixture(scope="session")
def common(tmp_path_factory, worker_id):
    """A folder that this session's workers share."""
    own = tmp_path_factory.getbasetemp()
    return own if worker_id == "master" else own.parent


@pytest.fixture(scope="session", autouse=True)
def own_cache(common):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OWOD_CACHE", str(common / "cache"))
        patch.setenv("OWOD_ONNX_PHOTOS", "0")  # a graph takes seconds to make for each new run
        for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "OWOD_LAUNCHER"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("OWOD_TEST_DATA") or "absent")
    if not folder.is_dir():
        pytest.skip("OWOD_TEST_DATA does not name the folder of real data")
    return folder.resolve()


@pytest.fixture
def server():
    with ScriptedServer() as running:
        yield running
        running.shutdown()


@pytest.fixture(scope="session")
def built(common):
    """The folder of an unbroken BUILD, with its answers in cache/, and what the command said."""
    folder = common / "built"
    with FileLock(common / "built.lock"):
        if not (said := folder / "said.json").exists():
            folder.mkdir(exist_ok=True)
            (folder / "things.txt").write_text("cat\nbus\n")
            said.write_text(json.dumps(command(*BUILD, "--cache", "cache", cwd=folder)))
    return folder, json.loads(said.read_text())


def data_set(folder, splits):
    """Generated scenes, with their benchmark file and vocabularies."""
    from detector.data.sample.scenes import write_scenes

    write_scenes(folder, splits)
    (folder / "benchmark.yaml").write_text(BENCHMARK)
    benchmark, pinned = load_benchmark(folder / "benchmark.yaml"), None
    for task in (1, 2):
        pinned = made_up(benchmark.known(task), pinned)
        save_vocabulary(pinned.vocabulary, pinned.embeddings, folder / f"vocab{task}")
    return folder


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    return data_set(tmp_path_factory.mktemp("scenes"), SPLITS)


@pytest.fixture(scope="session")
def few_scenes(tmp_path_factory):
    """The first of `scenes`, so the two share their cached features."""
    return data_set(tmp_path_factory.mktemp("few"), {"train": 14, "test": 3})


@pytest.fixture
def small_sample(monkeypatch):
    """The built-in sample, cut to the pictures of `scenes`, whose features are cached."""
    from detector.data.sample import scenes

    monkeypatch.setattr(scenes, "SPLITS", SPLITS)
    scenes.ensure_scenes(cache_root() / "sample")


def trainer(scenes, settings):
    """Trains on the scenes, in this process."""
    from concepts.vocabulary import load_vocabulary
    from detector.data.dataset import Dataset
    from detector.settings.config import load_config
    from detector.training.task import train_task

    def trained(out, *overrides, method="ipow", task=1, previous=None, vocab=None):
        config = load_config(method, "quick", 0, [*settings, *overrides])
        dataset = Dataset(load_benchmark(scenes / "benchmark.yaml"))
        pinned = vocab or load_vocabulary(scenes / f"vocab{task}")
        return train_task(dataset, task, pinned, config, out, previous, "cpu")

    return trained


@pytest.fixture(scope="session")
def train(scenes):
    return trainer(scenes, SMALL)


@pytest.fixture(scope="session")
def train_roughly(few_scenes):
    return trainer(few_scenes, ROUGH)


@pytest.fixture(scope="session")
def run(train, scenes, common, pytestconfig):
    """One worker trains it, and the others take a copy."""
    if pytestconfig.getoption("--only-detectron2"):  # these need boxes, but no good ones
        return train(scenes / "run", *ROUGH, "train.steps=80", "train.mosaics=")
    with FileLock(common / "run.lock"):
        if (common / "run").exists():
            shutil.copytree(common / "run", scenes / "run")
        trained = train(scenes / "run", "train.steps=200", "sight.steps=200")
        shutil.copytree(trained.path, common / "run", dirs_exist_ok=True)
    return trained


@pytest.fixture(scope="session")
def detector(run):
    from detector import Detector

    return Detector.load(run.path, device="cpu", unknown_threshold=0.1)


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """An offline page that fails the test on a script error, a dialog or a request for anything."""
    opened, trouble = browser.new_context(offline=True).new_page(), []
    opened.on("pageerror", lambda error: trouble.append(error))
    opened.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    opened.on("request", lambda r: r.url.startswith(("file:", "data:")) or trouble.append(r.url))
    yield opened
    opened.context.close()
    assert not trouble
