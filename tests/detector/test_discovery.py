import json
import shutil

import pytest

from concepts.benchmark import Source, Task, load_benchmark
from detector.discovery.decisions import read_decisions
from detector.discovery.next_task import _with_task, new_labels
from detector.discovery.sheets import files_at_stake
from detector.runs.folder import open_run
from owod_common.errors import UserError
from owod_common.outputs import Outputs
from tests.support import command


@pytest.fixture(scope="module")
def discovery(run, scenes, tmp_path_factory):
    """A folder with a copy of the first task in s/, and what was discovered in its images."""
    folder = tmp_path_factory.mktemp("discovery")
    shutil.copytree(scenes, folder / "s")
    file = folder / "s" / "benchmark.yaml"
    file.write_text(
        file.read_text().replace(
            "  - classes: [truck, horse]\n    train: [{annotations: train.json, images: images}]\n",
            "",
        )
    )
    found = command(
        "detector.discover",
        "s/images",
        "--model",
        "s/run",
        "--unknown-threshold",
        0.1,
        cwd=folder,
        env={"OMP_NUM_THREADS": 2},  # so that several photos are worked on at once
    )
    return folder, found["groups"]


def test_unknown_boxes_are_grouped_and_their_names_checked(run, discovery, page):
    folder, groups = discovery
    out = folder / "discovered"
    assert len(groups) >= 2 and all(group["name"] or group["known"] for group in groups)
    # The unknown trucks show wheels, and a group that shows no known concept lists none.
    assert 0 < sum("wheels" in group["concepts"] for group in groups) < len(groups) / 2
    coco = json.loads((out / "annotations.json").read_text())
    assert len(coco["annotations"]) == sum(group["size"] for group in groups)
    page.goto((out / "groups.html").as_uri())
    assert page.locator("img").count() == len(groups)
    page.locator(".tiles button").first.click()
    assert (
        page.locator("dialog img")
        .get_attribute("alt")
        .startswith(groups[0]["boxes"][0]["image_id"])
    )
    assert page.locator("dialog .box").count() == 1

    for names, message in (
        ("group-01:", "no group has a name"),
        ("group-01: Cat", "known already"),
        ("group-1: x", "did you mean"),
    ):
        (out / "names.yaml").write_text(names)
        with pytest.raises(UserError, match=message):
            known = run.pinned.vocabulary.classes
            new_labels(read_decisions(out, known), out, known)
    (out / "names.yaml").write_text("group-01: horse\ngroup-02:  # not wanted\n")
    with pytest.raises(UserError, match=r"will not overwrite \S*names.yaml"):
        Outputs(out, "detector.discover").check(files_at_stake(out))


@pytest.mark.slow
def test_a_named_group_becomes_the_next_task(run, discovery, server):
    folder, file = discovery[0], discovery[0] / "s/benchmark.yaml"
    (folder / "discovered/names.yaml").write_text("group-01: horse\ngroup-02:  # not wanted\n")
    brief = ["train.steps=5", "train.mosaics=", "sight.crops=8", "retention.revisit=8"]
    taught = command("detector.teach", "discovered", *server.flags, "--full", *brief, cwd=folder)
    assert load_benchmark(file).task(2).classes == ("horse",) and "must outlive" in file.read_text()
    assert open_run(folder / taught["path"]).pinned.vocabulary.parent == run.settings.vocabulary
    assert taught["metrics"]["map_previous"] > 30


@pytest.mark.parametrize(
    "text",
    [
        "tasks:\n- classes: [a]",
        "tasks:\n  - classes:\n      - a\n\n# next\nname: x\n",
        "name: x\r\ntasks:\r\n    -   classes: [a]  # why\r\n",
    ],
)
def test_a_task_is_inserted_in_any_block_layout(tmp_path, text):
    task = Task(("no", 'b: "c"'), (Source("x.json", "y"),))
    (tmp_path / "b.yaml").write_text(_with_task(text, task))
    assert load_benchmark(tmp_path / "b.yaml").tasks == (Task(("a",)), task)
