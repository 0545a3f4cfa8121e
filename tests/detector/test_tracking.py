"""Following made-up boxes."""

import random

import pytest
import torch

from detector.inference.selection import Selected
from detector.inference.tracking import MEMORY, Tracker
from detector.modeling.common.batch import Evidence


def step(tracker, *objects, looks=True):
    """An object is (x, kind, label, sure); those of one kind look the same."""
    xs, kinds, labels, sure = zip(*objects) if objects else [()] * 4
    boxes = torch.tensor([[x, 0.0, x + 50, 50] for x in xs]).reshape(-1, 4)
    evidence = Evidence(boxes, looks=torch.eye(4)[list(kinds)] if looks else None)
    return tracker.update(Selected(boxes, torch.tensor(labels), boxes[:, 0], evidence), sure)


def ids(tracks):
    return [track and track.id for track in tracks]


@pytest.mark.parametrize("seed", range(5))
def test_crossing_objects_keep_their_numbers_and_labels_through_noise(seed):
    chance, tracker, seen = random.Random(seed), Tracker(), set()
    for frame in range(60):
        objects = [
            (x + chance.gauss(0, 3), kind, -1 if frame % 4 == 3 else kind, True)
            for kind, x in enumerate((8 * frame, 480 - 8 * frame))
            if chance.random() < 0.7 or not frame
        ]
        tracks = step(tracker, *objects)
        seen |= {(own[1], t.id, t.label()) for own, t in zip(objects, tracks)}
    assert seen == {(0, 1, 0), (1, 2, 1)}


def test_a_label_changes_once_when_the_evidence_does():
    tracker = Tracker()
    said = [-1] * 10 + [2, -1] * 10 + [2] * 30
    shown = [step(tracker, (0, 0, label, True))[0].label() for label in said]
    assert shown[:30] == [-1] * 30 and shown == sorted(shown) and shown[-1] == 2


def test_a_faint_box_goes_on_with_a_track_and_starts_none():
    tracker = Tracker()
    assert ids(step(tracker, (0, 0, 0, True), (200, 1, 0, False))) == [1, None]
    assert ids(step(tracker, (5, 0, 0, False), (200, 1, 0, False))) == [1, None]
    assert ids(step(tracker, (5, 0, 0, False), (10, 0, 0, True))) == [None, 1]


def test_another_look_in_the_same_place_is_another_object_and_a_jump_is_not():
    tracker = Tracker()
    moves = [(0, 0), (0, 1), (80, 0), (600, 0)]
    assert [step(tracker, (*move, 0, True))[0].id for move in moves] == [1, 2, 1, 3]


@pytest.mark.parametrize("looks", [True, False])
@pytest.mark.parametrize(("gap", "number"), [(MEMORY, 1), (MEMORY + 2, 2)])
def test_a_hidden_object_is_remembered_for_a_while(gap, number, looks):
    tracker = Tracker()
    step(tracker, (0, 0, 0, True), looks=looks)
    for _ in range(gap):
        assert step(tracker, looks=looks) == []
    assert ids(step(tracker, (9, 0, 0, True), looks=looks)) == [number]
