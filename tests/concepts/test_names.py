import pytest

from concepts.construction.names import stated_cells, subject_names


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (
            ["black-rook", "WhiteRook", "board"],
            {"a black colour": {0: True, 1: False}, "a white colour": {0: False, 1: True}},
        ),
        (
            ["cone_orange", "cone_blue"],
            {"an orange colour": {0: True, 1: False}, "a blue colour": {0: False, 1: True}},
        ),
        (["wooden chair", "red chair"], {"wood": {0: True}, "a red colour": {1: True}}),
        (
            ["glass bottle", "plastic bottle"],
            {"glass": {0: True, 1: False}, "plastic": {0: False, 1: True}},
        ),
        (["with_mask", "without_mask", "no-parking"], {"a mask": {0: True, 1: False}}),
        (["helmet", "no-helmet"], {"a helmet": {0: True, 1: False}}),
        (["orange", "blackbird", "red panda", "orange tree", "paper clip", "white blood cell"], {}),
    ],
)
def test_what_names_state(labels, expected):
    assert stated_cells(labels, {}) == expected


def test_a_gloss_speaks_for_its_label():
    assert stated_cells(["bR"], {"bR": "black rook"}) == {"a black colour": {0: True}}


def test_only_classes_that_differ_in_colour_alone_become_one_subject():
    labels = ["black-rook", "white_rook", "black widow", "red blood cell", "white blood cell"]
    assert subject_names(labels, {}) == ["rook", "rook", *labels[2:]]
