import pytest

from concepts.benchmark import Benchmark, Task
from concepts.construction.assembly import construct
from concepts.llm.cache import AnswerCache
from concepts.llm.oracle import Oracle

PARTS = {
    "rook": ["two eyes", "legs", "a beak", "battlements", "a flat bottom"],
    "king": ["a cross", "arms"],
    "cat": ["eyes", "long legs", "whiskers"],
    "bird": ["legs", "a beak"],
    "bus": ["wheels", "door"],
    "car": ["wheels", "doors"],
}
REALMS = {"cat": "animal", "bird": "Animal.", "bus": "vehicle", "car": "vehicle"}


class YesSayer:
    """Like a small model, it agrees to whatever it is asked."""

    reads_logits = True

    def __init__(self):
        self.identity, self.settings, self.asked = {"model": "yes"}, {}, []

    def answer(self, prompt, questions):
        for number, values in enumerate(questions):
            self.asked.append("".join(prompt.render(values)))
            name = values["name"].split()[0]
            said = {"parts": PARTS[name], "realm": REALMS.get(name, "toy"), "sense": "chess piece"}
            plain = {"description": "a thing", "attributes": [], "log_odds": 6.0}[prompt.field]
            yield {number: {prompt.field: said.get(prompt.name, plain)}}


@pytest.fixture
def build(tmp_path):
    def built(classes, domain=""):
        oracle = Oracle(YesSayer(), AnswerCache(tmp_path))
        vocabulary = construct(oracle, Benchmark(tasks=(Task(classes),), domain=domain), 1, None)
        concepts = (*vocabulary.discriminative, *vocabulary.shared)
        return {c.text: set(c.classes) for c in concepts}, oracle.backend.asked

    return built


def test_a_class_is_asked_only_about_what_its_realm_has(build):
    holders, asked = build(("cat", "bird", "bus", "car"))
    assert holders["wheels"] == holders["doors"] == {"bus", "car"}
    assert holders["legs"] == holders["eyes"] == {"cat", "bird"}
    assert not any("cat have wheels" in question for question in asked)


def test_a_chess_piece_gets_nothing_from_its_namesake(build):
    holders, asked = build(("black-rook", "white-rook", "black-king", "white-king"), "a board game")
    assert not {"eyes", "legs", "a beak", "arms", "a flat bottom"} & set(holders)
    assert holders["a black colour"] == {"black-rook", "black-king"}
    assert any("Does a rook (chess piece) have battlements?" in question for question in asked)
