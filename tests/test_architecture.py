import ast
import re

import pytest

from tests.support import ROOT

READERS = ("concepts.benchmark", "concepts.vocabulary")
# The modules that chain both stages.
CHAINING = (
    "pipeline.py",
    "task_chain.py",
    "checked_vocabulary.py",
    "teach.py",
    "next_vocabulary.py",
    "retrain.py",
    "discovery/naming.py",
    "reviewing/concept_files.py",
)


# A folder may import from the rows above its own, and from no other.
LAYERS = {
    "concepts": ["benchmark vocabulary", "llm", "construction", "review"],
    "detector": [
        "settings",
        "data",
        "modeling",
        "runs",
        "inference",
        "evaluation",
        "training",
        "report",
        "discovery d2",
        "reviewing workflows",
    ],
    "detector.modeling": [
        "common",
        "regions",
        "backbones concepts sight",
        "ipow orthogonal",
        "quick",
    ],
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def offences(package, forbidden, allowed=(), exempt=()):
    return [
        (str(path), name)
        for path in (ROOT / package).rglob("*.py")
        for name in imports(path)
        if name.split(".")[0] in forbidden
        and not name.startswith(allowed)
        and not str(path).endswith(exempt)
    ]


@pytest.mark.parametrize("package", LAYERS)
def test_imports_between_folders_run_one_way(package):
    level = {name: row for row, names in enumerate(LAYERS[package]) for name in names.split()}
    top = ROOT / package.replace(".", "/")
    folders = [path.parent for path in top.glob("*/__init__.py")]
    assert {folder.name for folder in folders} <= level.keys()
    upward = [
        (str(path.relative_to(ROOT)), name)
        for folder in folders
        for path in folder.rglob("*.py")
        for name in imports(path)
        if name.startswith(f"{package}.")
        and (other := name.removeprefix(f"{package}.").split(".")[0]) != folder.name
        and level.get(other, len(level)) >= level[folder.name]
    ]
    assert not upward


@pytest.mark.parametrize("package", ["concepts", "detector"])
def test_the_top_of_a_package_holds_commands_and_public_names(package):
    others = {
        path.stem
        for path in (ROOT / package).glob("[!_]*.py")
        if 'if __name__ == "__main__"' not in path.read_text()
    }
    assert others <= {"benchmark", "vocabulary"}


def test_the_page_is_one_screen_and_matches_the_folders():
    page = (ROOT / "docs/architecture.md").read_text()
    assert len(page.splitlines()) <= 48
    for package, layers in LAYERS.items():
        top = package.replace(".", "/")
        table = page.partition(f"| in `{top}/` |")[2].partition("\n\n")[0]
        rows = re.findall(r"^\| (.+?) \|", table, re.MULTILINE)
        assert [" ".join(re.findall(r"`(\w+)", row)) for row in rows] == layers
    folders = {
        folder.name
        for package in ("concepts", "detector")
        for folder in (ROOT / package).glob("**/")
        if folder.name != "__pycache__" and "starter" not in folder.parent.parts[-2:]
    }
    beside = {path.name for path in ROOT.iterdir()}
    named = set(re.findall(r"(\w+)/`", page))
    assert folders <= named <= folders | beside


def test_concepts_needs_no_detector():
    assert not offences("concepts", {"detector", "detectron2", "fvcore"})


def test_detector_takes_only_the_readers_from_concepts():
    assert not offences("detector", {"concepts", "open_clip", "openai"}, READERS, CHAINING)


def test_the_common_package_needs_neither_stage():
    assert not offences("owod_common", {"concepts", "detector", "detectron2"})


@pytest.mark.parametrize("package", ["concepts", "detector", "owod_common"])
def test_nothing_is_loaded_through_pickle(package):
    assert not offences(package, {"pickle", "cloudpickle", "joblib"})
    assert not [
        p
        for p in (ROOT / package).rglob("*.py")
        if re.search(r"torch\.load\(|Checkpointer", p.read_text())
    ]
