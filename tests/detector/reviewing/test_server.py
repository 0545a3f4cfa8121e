"""Whom the server answers, what it serves, and what its actions leave in the files."""

import io
import json
import random
import shutil
import zipfile

import pytest
from PIL import Image

from detector import discover
from detector.data.formats.coco import write_coco
from detector.discovery.decisions import read_decisions
from detector.reviewing import rounds, server
from detector.settings.flags import Display
from owod_common.errors import UserError

CUT = {"distance": 0.5, "least": 2}


def client(review):
    return server.make_app(review).test_client()


def piles(own):
    return own.get("/1/piles", query_string=CUT).json["piles"]


def decided(tmp_path):
    found = read_decisions(tmp_path / "work")
    return {(p.path.name, b.name, b.box) for p in found.photos for b in p.boxes}


def test_it_answers_only_its_own_page(reviewed, tmp_path):
    own = client(reviewed())
    naming = {"action": "name", "label": "x", "ids": piles(own)[0]["ids"]}
    for headers in (
        {"Host": "photos.example"},
        {"Host": "localhost.photos.example"},
        {"Origin": "http://photos.example"},
        {"Origin": "http://localhost:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
    ):
        assert own.get("/1/picture?name=test-000.jpg", headers=headers).status_code == 403
        assert own.post("/1/boxes", json=naming, headers=headers).status_code == 403
    assert (
        own.post("/1/boxes", data=json.dumps(naming), content_type="text/plain").status_code == 415
    )
    assert not decided(tmp_path)
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert own.get("/", headers=link, follow_redirects=True).status_code == 200
    with server.listen(0) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"
        with pytest.raises(UserError, match="cannot listen"):
            server.listen(listener.getsockname()[1])


def test_it_serves_only_the_chosen_photos(reviewed, photos, tmp_path):
    for name in ("mine", "allowed", "private"):
        (tmp_path / name).mkdir()
        shutil.copy(photos / "test-000.jpg", tmp_path / name / f"{name}.jpg")
        if name != "mine":
            (tmp_path / f"mine/{name}.jpg").symlink_to(tmp_path / name / f"{name}.jpg")
    own = client(reviewed(folder=tmp_path / "mine", also=[tmp_path / "allowed"]))
    assert own.get("/1/photos").json["items"] == ["allowed.jpg", "mine.jpg"]
    assert "private.jpg" in own.get("/1/status").json["remarks"][0]
    assert Image.open(io.BytesIO(own.get("/1/picture?name=allowed.jpg&side=64").data)).width == 64

    (tmp_path / "mine/mine.jpg").unlink()
    (tmp_path / "mine/mine.jpg").symlink_to(private := tmp_path / "private/private.jpg")
    for name in ("private.jpg", "../private/private.jpg", str(private), "mine.jpg"):
        for route in ("picture", "photo", "detections"):
            answer = own.get(f"/1/{route}", query_string={"name": name})
            assert "not one of the photos" in answer.json["error"]
    assert own.get("/page/../server.py").status_code == 404


def test_bad_input_is_refused_in_words_and_changes_nothing(reviewed, tmp_path):
    own = client(reviewed())
    ids, photo = piles(own)[0]["ids"], {"photo": "test-000.jpg"}
    for route, body, message in (
        ("boxes", {"action": "name", "ids": ids, "label": " Unknown "}, "needs a name"),
        ("boxes", {"action": "name", "ids": ids, "label": "x" * 500}, "printable characters"),
        ("boxes", {"action": "drop", "ids": [*ids, "gone"]}, "have changed"),
        ("boxes", {"action": "split", "ids": ids[:1]}, "cannot be told apart"),
        ("box", photo | {"box": [-9, -9, 1, 1]}, "at least 2 pixels"),
        ("box", photo | {"box": [1, 2]}, "length 4"),
        ("point", photo | {"concept": "wheel", "at": [5, 5]}, "did you mean 'wheels'"),
        ("cell", {"concept": "wheels", "name": "yak", "has": True}, "no cell"),
        ("undo", {}, "nothing to undo"),
        ("next", {}, "teach first"),
    ):
        answer = own.post(f"/1/{route}", json=body)
        assert answer.status_code == 400 and message in answer.json["error"], answer.json
    assert not read_decisions(tmp_path / "work")
    with pytest.raises(UserError, match=r"another detector.review"):
        reviewed()
    with pytest.raises(UserError, match="choose another --out"):
        rounds.chosen_discovery(tmp_path, None, tmp_path / "work")


def test_any_actions_can_be_undone_and_redone_and_lose_no_box(reviewed, tmp_path):
    own, dice = client(reviewed()), random.Random(0)
    states, boxes = [(piles(own), set())], sorted(key for p in piles(own) for key in p["ids"])
    for _ in range(40):
        action = dice.choice(["name", "drop", "restore", "gather", "split"])
        label, ids = dice.choice(["yak", "cat", "junk"]), dice.sample(boxes, dice.randint(1, 5))
        steps = len(list((tmp_path / "work/.owod/review").glob("*.done")))
        own.post("/1/boxes", json={"action": action, "ids": ids, "label": label})
        if len(list((tmp_path / "work/.owod/review").glob("*.done"))) > steps:
            states.append((piles(own), decided(tmp_path)))
        shown, saved = states[-1]
        assert sorted(key for pile in shown for key in pile["ids"]) == boxes
        assert len(saved) == sum(len(p["ids"]) for p in shown if p["kind"] in ("class", "junk"))
    assert len(states) > 25
    for way, expected in (("undo", states[-2::-1]), ("redo", states[1:])):
        for state in expected:
            own.post(f"/1/{way}", json={})
            assert (piles(own), decided(tmp_path)) == state


def test_a_discovery_is_regrouped_without_the_model_and_carried_on(
    reviewed, run, photos, tmp_path, monkeypatch, capsys
):
    def groups(distance):
        flags = {"model": run.path, "out": tmp_path / "work", "suggest": False, "min_size": 2}
        discover.main(
            photos, Display(unknown_threshold=0.1), distance=distance, as_json=True, **flags
        )
        return json.loads(capsys.readouterr().out)["groups"]

    loose = groups(1)
    monkeypatch.setattr("detector.inference.engine.Engine", None)
    assert len(tight := groups(0.5)) > len(loose)
    with (tmp_path / "work/names.yaml").open("w") as file:
        file.write("group-01: yak")
    own = client(reviewed())
    *unnamed, named = (pile for pile in piles(own) if pile["kind"] != "rest")
    assert [len(pile["ids"]) for pile in (named, *unnamed)] == [group["size"] for group in tight]
    own.post("/1/boxes", json={"action": "drop", "ids": named["ids"][:1]})
    assert len(decided(tmp_path)) == tight[0]["size"] - 1
    with pytest.raises(UserError, match=r"review.json"):
        groups(0.7)


def test_an_object_keeps_one_box_and_its_group(reviewed, tmp_path):
    review = reviewed()
    own, marks = client(review), review.round(1).board().marks
    first, *_ = shown = piles(own)
    photo = marks[first["ids"][0]].photo
    on_photo = [mark for mark in marks.values() if mark.photo == photo]
    shifted = [("group-01", [max(0, value - 0.5) for value in mark.box]) for mark in on_photo]
    write_coco(tmp_path / "work/back.json", [(photo, on_photo[0].size, shifted)])
    assert piles(own) == shown

    drawn = {"photo": photo, "box": [value + 1 for value in marks[first["ids"][0]].box]}
    added = own.post("/1/box", json=drawn).json["id"]
    now = {key for pile in piles(own) for key in pile["ids"]}
    assert now ^ marks.keys() == {added, first["ids"][0]}


@pytest.mark.parametrize("tool", ["cvat", "label-studio"])
@pytest.mark.parametrize("uploaded", [True, False])
def test_the_round_trip_through_a_labelling_tool(reviewed, tmp_path, tool, uploaded):
    own = client(reviewed())
    first, second, third, *_ = piles(own)
    for pile, label in ((first, "yak"), (second, "not an object")):
        own.post("/1/boxes", json={"action": "name", "ids": pile["ids"], "label": label})
    before, shown = decided(tmp_path), piles(own)
    bundle = zipfile.ZipFile(
        io.BytesIO(own.get("/1/bundle", query_string=CUT | {"tool": tool}).data)
    )
    export, name = io.BytesIO(), bundle.namelist()[0]
    with zipfile.ZipFile(export, "w") as archive:
        archive.writestr(name, bundle.read(name).replace(b'"group-01"', b'"gnu"'))
    if uploaded:
        own.post(
            "/1/import?name=a.zip", data=export.getvalue(), content_type="application/octet-stream"
        )
    else:
        (tmp_path / "work/a.zip").write_bytes(export.getvalue())
    added = decided(tmp_path) - before
    assert before <= decided(tmp_path) and [name for _, name, _ in added] == ["gnu"] * len(
        third["ids"]
    )
    assert sorted(pile["ids"] for pile in piles(own)) == sorted(pile["ids"] for pile in shown)
