"""Hostile and random input: a result or a clear error, within a cap on time and memory."""

import contextlib
import json
import resource
import struct
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from concepts.benchmark import Benchmark, Source, Task, load_benchmark
from concepts.construction import phrases
from concepts.construction.edits import load_edits
from concepts.llm.openai_api import read_reply
from concepts.llm.prompts import load_prompt
from concepts.review.grading import read_truth
from detector.data.dataset import Dataset
from detector.data.survey import survey
from owod_common.errors import UserError
from tests.support import refusal

VOC = "<annotation><size><width>40</width><height>30</height></size><object><name>cat</name><difficult>0</difficult><bndbox><xmin>1</xmin><ymin>2</ymin><xmax>20</xmax><ymax>21</ymax></bndbox></object></annotation>"
COCO = {
    "images": [{"id": 1, "file_name": "a.png", "width": 40, "height": 30}],
    "annotations": [{"image_id": 1, "category_id": 1, "bbox": [1, 2, 9, 9], "iscrowd": 0}],
    "categories": [{"id": 1, "name": "cat"}],
}
JUNK = st.sampled_from(
    [
        *"[]{}<>&*:,\"'\n\0-.0 /\\",
        "nan",
        "1e999",
        "null",
        "-5",
        "\ufeff",
        "é",
        "&a ",
        "!!x ",
        "9" * 400,
    ]
) | st.text(max_size=4)


@st.composite
def spoiled(draw, text):
    for _ in range(draw(st.integers(0, 3))):
        start = draw(st.integers(0, len(text)))
        text = text[:start] + draw(JUNK) + text[start + draw(st.integers(0, 6)) :]
    return text


@pytest.mark.parametrize(
    ("file", "source", "valid"),
    [
        ("a.xml", ".", VOC),
        ("a.json", "a.json", json.dumps(COCO)),
        ("a.txt", ".", "0 0.5 0.5 0.2 0.2\n0 0.1 0.1 0.5 0.1 0.3 0.6\n"),
    ],
    ids=["voc", "coco", "yolo"],
)
@given(data=st.data())
def test_spoiled_annotations(tmp_path, file, source, valid, data):
    Image.new("RGB", (40, 30)).save(tmp_path / "a.png")
    (tmp_path / "classes.txt").write_text("cat")
    (tmp_path / file).write_text(data.draw(spoiled(valid)))
    dataset = Dataset(Benchmark(tasks=(Task(("cat",), (Source(source),)),), root=str(tmp_path)))
    assert survey(dataset, 1).errors or all(
        ((i.boxes >= 0) & (i.boxes <= 40)).all() for i in dataset.training(1)
    )


@pytest.mark.parametrize(
    ("reader", "valid"),
    [
        (
            load_benchmark,
            "name: x\nroot: y\naliases: {a: b}\ntasks:\n  - classes: &c [b, c]\n    train: [{annotations: d}]\n",
        ),
        (
            lambda path: load_edits(path, ["cat"]),
            "drop: [a]\nrename: {b: c}\ncells:\n  d: {has: [cat]}\n",
        ),
        (read_truth, "class,fur,wheels\ncat,1,0\nbus,0,1\n"),
    ],
    ids=["benchmark", "edits", "truth"],
)
@given(data=st.data())
def test_spoiled_settings(tmp_path, reader, valid, data):
    (tmp_path / "file").write_text(data.draw(spoiled(valid)))
    with contextlib.suppress(UserError):
        assert reader(tmp_path / "file") is not None


@given(
    spoiled(
        json.dumps({"choices": [{"message": {"content": '{"attributes": ["a tail", "Fur"]}'}}]})
    )
)
def test_spoiled_replies(body):
    prompt = load_prompt("shared")
    outcome = read_reply(prompt, body)
    assert isinstance(outcome, str) or prompt.accepts(outcome)


@given(st.text(), st.text())
def test_any_answer_gives_short_printable_attributes(looks, facts):
    for attribute in filter(None, map(phrases.clean, phrases.listed_in(looks, facts))):
        assert len(attribute.split()) <= 4 and attribute.isprintable()


def huge_png():
    def chunk(kind, content):
        return (
            struct.pack(">I", len(content))
            + kind
            + content
            + struct.pack(">I", zlib.crc32(kind + content))
        )

    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIBBBBB", 12_000, 12_000, 8, 2, 0, 0, 0))
        + chunk(b"IDAT", b"")
    )


ALIASES = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)
ENTITIES = (
    '<!DOCTYPE a [<!ENTITY e0 "ha">'
    + "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 9}">' for n in range(1, 12))
    + "]><annotation>&e11;</annotation>"
)
BOMBS = {
    "YAML aliases": ("b.yaml", ALIASES, "expands past the limit"),
    "YAML loop": ("b.yaml", "tasks: &a [*a]", "expands past the limit"),
    "YAML nesting": ("b.yaml", "[" * 200_000, "nest"),
    "XML entities": ("a.xml", ENTITIES, "entities"),
    "XML size": ("a.xml", " " * 11 * 2**20, "limit of 10 MB"),
    "XML nesting": (
        "a.xml",
        "<annotation>" + "<a>" * 500_000 + "</a>" * 500_000 + "</annotation>",
        "no training box",
    ),
    "JSON nesting": ("a.json", '{"info": ' + "[" * 500_000, "a.json"),
    "JSON size": ("a.json", 3 * 10**9, "limit of 2000 MB"),
    "pixels": ("a.png", huge_png(), "120,000,000 pixels"),
}


@pytest.mark.parametrize("kind", BOMBS)
def test_input_past_a_limit_is_refused_within_a_cap(tmp_path, kind):
    name, content, message = BOMBS[kind]
    Image.new("RGB", (40, 30)).save(tmp_path / "a.png")
    (tmp_path / "a.xml").write_text(VOC)
    source = "a.json" if name == "a.json" else "."
    (tmp_path / "b.yaml").write_text(
        f"tasks: [{{classes: [cat], train: [{{annotations: {source}}}]}}]"
    )
    with (tmp_path / name).open("wb") as file:
        if isinstance(content, int):
            file.truncate(content)
        else:
            file.write(content.encode() if isinstance(content, str) else content)

    def capped():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    assert message in refusal(
        "detector.check",
        "--benchmark",
        tmp_path / "b.yaml",
        preexec_fn=capped,
        env={"OMP_NUM_THREADS": 1},
    )
