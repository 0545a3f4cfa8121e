"""What a trained run says of drawn objects, whose parts are known."""

import json
import math

import numpy as np
import pytest
from PIL import Image, ImageDraw

from concepts.benchmark import load_benchmark
from detector import Detector
from detector.data.dataset import Dataset
from detector.runs.folder import choose_config, open_run
from detector.settings.flags import Training
from detector.workflows.given_boxes import read_given
from detector.workflows.predict_photos import predict
from owod_common.errors import UserError
from tests.support import FIXTURES, ROUGH, command


@pytest.fixture(scope="module")
def objects(scenes):
    """The test objects of each class: a photo and a box."""
    found = {}
    for image in Dataset(load_benchmark(scenes / "benchmark.yaml")).test():
        for name, box in zip(image.names, image.boxes.tolist()):
            found.setdefault(name, []).append((image.path, box))
    return found


@pytest.fixture(scope="module")
def results(detector, scenes):
    return detector(sorted((scenes / "images").glob("test-*")))


def wheels(detector, image, box):
    return detector(image, [box])[0].evidence.parts["wheels"]


def test_wheels_are_seen_where_they_are_until_they_are_painted_over(detector, objects):
    for path, (x0, y0, x1, y1) in objects["car"][:3]:
        seen = wheels(detector, path, (x0, y0, x1, y1))
        assert seen.p > 0.6 and x0 <= seen.at[0] <= x1 and (y0 + y1) / 2 < seen.at[1] <= y1
        left = []
        for top, bottom in (((y0 + y1) / 2, y1), (y0, (y0 + y1) / 2)):
            image = Image.open(path)
            ImageDraw.Draw(image).rectangle((x0, top, x1, bottom), "grey")
            left.append(wheels(detector, image, (x0, y0, x1, y1)).p)
        assert left[0] < 0.4 < left[1]
    assert all(wheels(detector, *cat).p < 0.2 for cat in objects["cat"])


def test_what_stands_on_a_table_is_not_said_to_have_a_tablecloth(data):
    images = Dataset(load_benchmark(data / "everyday/voc-10-10.yaml")).training(2)
    tables = [image.path for image in images if "diningtable" in image.names][:4]
    boxes = (box for result in Detector.load()(tables) for box in result)
    strangers = [box.evidence for box in boxes if box.label == "unknown"]
    assert any(own.parts["a tablecloth"].p >= 0.8 for own in strangers)
    assert not any("tablecloth" in own.summary or "a tablecloth" in own.fired for own in strangers)


def test_a_riders_box_does_not_show_the_horses_parts(data):
    """The shipped ownership head, on real photos: a person's patches are not the horse's."""
    import torch

    from detector.modeling.backbones.encoders import FrozenEncoder
    from detector.modeling.common import boxes as B
    from detector.modeling.sight.pretrained import load_pretrained
    from detector.settings.config import load_config

    encoder = FrozenEncoder(
        load_config("ipow", "quick").backbone, torch.device("cpu"), cached=False
    )
    ownership, on_rider = load_pretrained(encoder.weights_hash).ownership, []
    test = Dataset(load_benchmark(data / "everyday/voc-10-10.yaml")).test()
    for image in (image for image in test if sorted(image.names) == ["horse", "person"]):
        horse, rider = torch.tensor(image.boxes[np.argsort(image.names)]).float()
        if B.inside(rider, horse) > 0.6 and len(on_rider) < 4:
            sample = encoder.load(image.path)
            scale = B.twice(torch.tensor(sample.size) / torch.tensor([image.width, image.height]))
            of_horse, of_rider = ownership(
                sample.inputs.float(), torch.stack([horse, rider]) * scale
            )
            on_rider.append(of_horse[of_rider > 0.9].mean())
    assert len(on_rider) >= 2 and np.mean(on_rider) < 0.25


def test_shares_add_up_and_factors_multiply(results):
    boxes = [box for result in results for box in result]
    known = [box for box in boxes if box.label != "unknown"]
    assert 5 < len(known) < len(boxes)
    for box in boxes:
        assert math.prod(box.evidence.factors.values()) == pytest.approx(box.score, rel=1e-4)
    for box in known:
        shares = box.evidence.shares
        assert sum(shares.values()) == pytest.approx(box.evidence.margin, abs=1e-3)
        assert shares.keys() == {*box.evidence.parts, "overall appearance"}


def test_a_sentence_names_a_real_rival_and_only_what_is_seen(detector, results):
    reasons = set()
    for box in (box for result in results for box in result):
        told = box.evidence
        assert " no " not in told.summary
        if box.label != "unknown":
            opening, _, named = told.summary.partition("; ")[0].partition(": ")
            assert told.runner_up in set(detector.classes) - {box.label}
            assert opening == f"a {box.label}, not a {told.runner_up}"
            reasons |= set(named.split(", "))
            assert set(named.split(", ")) <= {*told.seen, "overall appearance"}
    assert reasons > {"overall appearance"} or "wheels" in reasons


@pytest.mark.parametrize("stored", [False, True])
def test_an_empty_override_changes_nothing(results, stored):
    if stored:
        folder = FIXTURES / "format-1"
        results = [Detector.load(folder / "run", unknown_threshold=0.05)(folder / "scene.png")]
    for result in results:
        assert [result.override(index, {}) for index in range(len(result))] == list(result)


def test_an_override_moves_the_margin_by_the_concepts_weight(detector, results):
    result = next(result for result in results if "car" in result.labels)
    index = result.labels.index("car")
    animal = dict.fromkeys(detector.seen_concepts, 1.0) | {"wheels": 0, "windows": 0, "spokes": 0}
    changed = result.override(index, {text: animal[text] for text in detector.seen_concepts})
    assert (
        changed.evidence.parts["wheels"].p == 0 and result[index].evidence.parts["wheels"].p > 0.5
    )
    assert changed.label != "car" or changed.evidence.margin < result[index].evidence.margin - 3
    with pytest.raises(UserError, match="did you mean 'wheels'"):
        result.override(index, {"wheel": 0})


def test_boxes_can_be_found_by_a_concept(results):
    showing = {box.label for result in results for box in result.showing("wheels")}
    assert {"car", "bicycle"} <= showing and not {"cat", "bird"} & showing


def test_a_first_release_run_words_its_concepts_as_typical():
    old = Detector.load(FIXTURES / "format-1/run", known_threshold=0.1, unknown_threshold=0.05)
    old.vocabulary.provenance["by_definition"] = []  # it has no other concepts
    result = old(FIXTURES / "format-1/scene.png")
    assert any("; typical of " in box.evidence.summary for box in result)
    for box in result:
        assert not (box.evidence.parts or box.evidence.seen or box.evidence.lacks)
        assert ":" not in box.evidence.summary.partition("; typical of ")[0]
        assert math.prod(box.evidence.factors.values()) == pytest.approx(box.score, rel=1e-4)
    with pytest.raises(UserError, match="does not see"):
        result.showing(next(iter(result.activations(0))))


def test_given_boxes_are_explained_and_no_others(run, objects, tmp_path):
    given = [
        {"image_id": path.stem, "category": name, "bbox": [x0, y0, x1 - x0, y1 - y0]}
        for name in ("car", "cat")
        for path, (x0, y0, x1, y1) in objects[name][:1]
    ]
    (tmp_path / "boxes.json").write_text(json.dumps(given))
    photos = objects["car"][0][0].parent.glob("test-*")
    flags = ["--model", run.path, "--boxes", "boxes.json"]
    done = command("detector.predict", *photos, *flags, cwd=tmp_path)
    records = sorted(
        json.loads((tmp_path / done["detections"]).read_text()), key=lambda r: r["given"]
    )
    assert [{key: record[key] for key in given[0]} for record in records] == given
    car, cat = (record["evidence"]["parts"]["wheels"] for record in records)
    assert car["p"] > 0.5 > cat["p"] and len(car["at"]) == 2


def test_bad_boxes_are_named(detector, objects, tmp_path):
    photo = objects["car"][0][0]
    with pytest.raises(UserError, match="has no area"):
        detector(photo, [[900, 900, 950, 950]])
    with pytest.raises(UserError, match="four numbers"):
        detector(photo, [1, 2, 3, 4])
    (tmp_path / "b.json").write_text('[{"image_id": "other", "bbox": [1, 1, 9, 9]}]')
    with pytest.raises(UserError, match="its ids are other"):
        read_given(tmp_path / "b.json", [photo])


def test_with_no_teacher_nothing_is_observed_until_points_teach_it(
    train, detector, objects, tmp_path
):
    blind = train(
        tmp_path / "blind",
        *ROUGH,
        "train.steps=20",
        "train.mosaics=",
        "sight.teacher=",
        "strict=true",
    )
    (path, box), untaught = objects["car"][0], Detector.load(blind.path, known_threshold=0)
    told = untaught(path, [box])[0].evidence
    assert not told.parts and ": overall appearance; typical of " in told.summary

    points = [
        {"image": str(photo), "at": wheels(detector, photo, corners).at}
        for photo, corners in objects["car"][1:5]
    ]
    (tmp_path / "points.yaml").write_text(json.dumps({"wheels": points}))
    command("detector.point", "points.yaml", "--from", "blind", "--out", "taught", cwd=tmp_path)
    taught = Detector.load(tmp_path / "taught")
    assert taught.seen_concepts == ("wheels",) and open_run(tmp_path / "taught").benchmark().test
    assert wheels(taught, path, box).p > 0.5 > max(wheels(taught, *cat).p for cat in objects["cat"])
    for bad, message in [([(path, (5, 5))], "at least 2"), ([(path, (5, 900))], "is no")]:
        with pytest.raises(UserError, match=message):
            untaught.teach_concept("wheels", bad)
    with pytest.raises(UserError, match="no run is overwritten"):
        taught.save(blind.path)


def test_strict_runs_use_nothing_that_is_shipped(train, run, tmp_path, monkeypatch):
    monkeypatch.setattr("detector.modeling.sight.pretrained.FILE", tmp_path / "absent")
    monkeypatch.setattr("detector.training.shipped.STARTER", tmp_path / "absent")
    strict = train(tmp_path / "strict", "train.steps=1", "train.mosaics=", "strict=true")
    assert "wheels" in Detector.load(strict.path).seen_concepts
    with pytest.raises(UserError, match="no later task is strict"):
        train(tmp_path / "later", "strict=true", task=2, previous=run)
    implied = [
        choose_config(Training(), (), None, name).strict for name in ("dior", "sample", "a.yaml")
    ]
    assert implied == [True, False, False] and choose_config(Training(strict=True), (), None).strict


def test_only_the_sample_is_trained_lightly_and_users_settings_come_first():
    def patches(name, *overrides):
        return choose_config(Training(), overrides, None, name).backbone.patches

    assert patches("sample") < patches("a.yaml") == patches("sample", "backbone.patches=900")


def test_the_report_lights_a_concept_up_on_the_photo(detector, objects, tmp_path, page):
    photos = list(dict.fromkeys(path for path, _ in objects["car"][:1] + objects["cat"]))
    page.goto(predict(detector, photos, tmp_path).report.as_uri())
    page.locator(".box", has_text="car").first.press("Enter")
    page.locator("#why button", has_text="wheels").last.click()
    brightest = """canvas => {
        const reds = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.filter((_, i) => i % 4 == 0);
        const cell = reds.indexOf(Math.max(...reds));
        return [(cell % canvas.width + 0.5) / canvas.width, (Math.floor(cell / canvas.width) + 0.5) / canvas.height];
    }"""
    result = detector(photos[0])
    place = result[result.labels.index("car")].evidence.parts["wheels"].at
    lit = np.multiply(page.eval_on_selector(".glow", brightest), result.size)
    assert np.abs(lit - place).max() < 25
    page.select_option("#concept", "wheels")
    assert not page.locator(".box", has_text="cat").count()
    assert page.locator(".glow").count() == page.locator("figure").count() > 0
