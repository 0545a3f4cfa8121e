import pytest
from msgspec import structs

from concepts.construction.amendment import revise
from concepts.construction.edits import Cells, Edits, Logged, edit_provenance
from concepts.review.views import write_html
from concepts.vocabulary import load_vocabulary
from tests.support import FIXTURES, made_up

HOSTILE = "</script><img src=x onerror=alert(1)>"
PARTS = {
    "fur": ("dog", "cat"),
    "a snout": ("dog",),
    "whiskers": ("cat",),
    "a bun": ("hot dog",),
    "a long shape": ("hot dog", "car"),
    "a cargo box": ("truck",),
    "wheels": ("car", "truck"),
}


@pytest.fixture
def vocabulary():
    parent = made_up(("dog", "cat", "hot dog"), parts=PARTS)
    return made_up(("dog", "cat", "hot dog", "car", "truck"), parent, PARTS).vocabulary


@pytest.fixture
def show(page, tmp_path):
    def opened(vocabulary):
        write_html(vocabulary, tmp_path / "page.html")
        page.goto((tmp_path / "page.html").as_uri())

    return opened


def listed(page):
    return page.locator("tbody tr:visible th").all_inner_texts()


def test_each_concept_is_listed_once_and_a_class_is_found_by_its_name(vocabulary, show, page):
    show(vocabulary)
    assert listed(page) == list(PARTS) and vocabulary.parent in page.inner_text("#lineage")
    assert "shared, discriminative" in page.inner_text("tbody tr")
    for words, expected in {
        " Dog": ["fur", "a snout"],
        "hot": ["a bun", "a long shape"],
        "car": ["a long shape", "wheels"],
        "carg": ["a cargo box"],
    }.items():
        page.fill("#search", words)
        assert listed(page) == expected


def test_two_classes_are_compared(vocabulary, show, page):
    page.set_viewport_size({"width": 360, "height": 640})
    show(vocabulary)
    page.select_option("#first", "dog")
    page.select_option("#second", "cat")
    page.reload()
    assert listed(page) == [
        "On dog, not on cat (1)",
        "a snout",
        "On cat, not on dog (1)",
        "whiskers",
        "On both (1)",
        "fur",
    ]
    assert page.locator("td.cell").all_inner_texts() == ["90", "10", "10", "90", "90", "90"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_each_correction_names_its_source_and_text_stays_text(vocabulary, show, page):
    for edits in (
        Edits("Ada", cells={"fur": Cells(has=["car", "truck"])}),
        Edits("<b>Bo</b>", rename={"fur": HOSTILE}, cells={HOSTILE: Cells(lacks=["car"])}),
        Edits("the teacher", automatic=True, cells={"a bun": Cells(has=["truck"])}),
    ):
        vocabulary = revise(vocabulary, edits, [0, 0])
    show(vocabulary)
    assert "Ada; <b>Bo</b>; the teacher (automatic)" in page.inner_text("#log")
    assert "the teacher (automatic): truck" in page.locator("tr", has_text="a bun").inner_text()
    page.fill("#search", "onerror")
    assert listed(page) == [HOSTILE]
    assert (
        page.locator("td").last.inner_text()
        == "<b>Bo</b>: renamed from “fur”; <b>Bo</b>: car; Ada: truck"
    )
    assert page.locator(".edited").count() == 2


def test_an_edit_of_an_earlier_task_is_not_credited_with_later_classes(vocabulary, show, page):
    log = [Logged("Ada", cells={"a snout": Cells(only=["dog"])}, task=1)]
    show(structs.replace(vocabulary, provenance=vocabulary.provenance | edit_provenance(log)))
    assert (
        "Ada: dog, cat, hot dog" in page.inner_text("tbody")
        and page.locator(".edited").count() == 3
    )


def test_a_vocabulary_of_the_first_release_is_shown_whole(show, page):
    vocabulary = load_vocabulary(FIXTURES / "format-1/run").vocabulary
    show(vocabulary)
    assert sorted(listed(page)) == sorted(
        {c.text for c in (*vocabulary.shared, *vocabulary.discriminative)}
    )
