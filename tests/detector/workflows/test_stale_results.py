import json
import shutil
from dataclasses import replace

import pytest
from msgspec import structs
from PIL import ExifTags, Image

from concepts.benchmark import Source, load_benchmark
from detector import evaluate, train
from detector.data.dataset import Dataset
from detector.evaluation.leaks import held_out
from detector.evaluation.protocols import PROTOCOLS
from detector.runs.folder import open_run, write_settings
from detector.runs.identity import image_marks, scoring_fingerprint, short_fingerprint
from detector.runs.ranked_split import dataset_for
from detector.settings.config import with_overrides
from detector.settings.flags import Training
from detector.training.retention import plan
from detector.workflows.assess_run import stored_metrics
from detector.workflows.folder_benchmark import choose_benchmark
from owod_common.errors import UserError
from owod_common.files import digest
from tests.support import FIXTURES


def dataset(project):
    return Dataset(load_benchmark(project.path / "b.yaml"))


def stored(project, protocol="default"):
    return stored_metrics(open_run(project.run), dataset(project), PROTOCOLS[protocol])


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[30] ^= 1  # in the quantisation table: another picture of the same size
    path.write_bytes(content)


def test_an_unchanged_pipeline_is_not_evaluated_again(project):
    written = (project.run / "metrics.json").stat().st_mtime_ns
    project.pipeline()
    assert (project.run / "metrics.json").stat().st_mtime_ns == written
    assert stored(project) and not stored(project, "11-point")


@pytest.mark.parametrize("change", ["photo", "iscrowd", "bbox", "category_id", "area", "weights"])
def test_any_change_makes_an_evaluation_stale(project, change):
    coco = project.labels("test")
    box = coco["annotations"][0]
    if change == "photo":
        flip_a_bit(project.image("test", 0))
    elif change == "weights":
        (project.run / "model.safetensors").write_bytes(b"other")
    else:
        other = next(c["id"] for c in coco["categories"] if c["id"] != box["category_id"])
        box[change] = {"iscrowd": 1, "bbox": [1, 2, 30, 40], "category_id": other, "area": 5}[
            change
        ]
        (project.path / "test.json").write_text(json.dumps(coco))
    assert not stored(project)


def test_a_difficult_flag_is_part_of_the_test_set(finished):
    image = dataset(finished).test()[0]
    assert scoring_fingerprint([image]) != scoring_fingerprint(
        [replace(image, difficult=~image.difficult)]
    )


def test_another_training_image_of_the_same_size_is_refused_and_loses_nothing(project):
    flip_a_bit(project.image("train", 0))
    before = project.files()
    with pytest.raises(UserError, match=r"other training images.*choose another --out"):
        project.pipeline()
    assert project.files() == before


def test_a_copy_of_a_training_image_is_left_out_and_counted(project):
    shutil.copy(project.image("train", 0), project.image("test", 0))
    sentence = "1 test image was trained on"
    assert sentence in project.pipeline() and sentence in (project.run / "report.html").read_text()
    metrics = json.loads((project.run / "metrics.json").read_text())
    assert (metrics["left_out"], metrics["unrecorded_tasks"]) == (1, [])
    found = {box["image_id"] for box in json.loads((project.run / "detections.json").read_text())}
    assert found == {project.image("test", n).stem for n in (1, 2)}


def test_a_test_set_that_was_all_trained_on_gives_no_figures(project):
    for number in range(3):
        shutil.copy(project.image("train", 0), project.image("test", number))
    metrics = project.pipeline(protocol="coco", as_json=True)["tasks"][0]["metrics"]
    assert (metrics["left_out"], metrics["map_known"], metrics["map_coco"]) == (3, None, None)


def test_copies_are_recognised_and_near_frames_are_not(finished, tmp_path):
    original, exif = tmp_path / "original.jpg", Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    picture = Image.open(finished.image("train", 0))
    picture.save(original, exif=exif, comment="mine")
    picture.save(tmp_path / "stripped.jpg")
    upright = Image.open(tmp_path / "stripped.jpg").transpose(Image.Transpose.ROTATE_270)
    upright.save(tmp_path / "converted.png")
    upright.putpixel((5, 5), (1, 2, 3))
    upright.save(tmp_path / "next-frame.png")
    names = ("original.jpg", "stripped.jpg", "converted.png", "next-frame.png")
    own, *others = image_marks([tmp_path / name for name in names])
    assert [bool(own & marks) for marks in others] == [True, True, False]


def as_first_release(project):
    run = open_run(project.run)
    settings = json.loads((project.run / "run.json").read_text())
    settings["data"] = short_fingerprint(plan(dataset(project), 1, run.settings.config).examples)
    del settings["backbone_path"]
    (project.run / "run.json").write_text(json.dumps(settings))
    for name in ("trained-on.json", ".scored"):
        (project.run / name).unlink()
    for receipts in list(project.path.rglob(".owod")):
        shutil.rmtree(receipts)


def test_a_run_without_a_record_goes_by_its_benchmark_and_says_so(project):
    as_first_release(project)
    shutil.copy(project.image("train", 0), project.image("test", 0))
    report = (project.run / "report.html").read_bytes()
    printed = project.pipeline()
    assert "1 test image was trained on" in printed and "not known" in printed
    assert (project.run / "earlier-1/report.html").read_bytes() == report
    assert (project.path / "out/earlier-1/results.md").exists()
    assert held_out(open_run(FIXTURES / "format-1/run"), dataset(project)).unrecorded_tasks == (1,)


def test_a_run_of_the_first_release_keeps_its_automatic_split(project):
    benchmark = dataset(project).benchmark
    train, test = (Source("train.json", "images", part=part) for part in ("train", "test"))
    task = structs.replace(benchmark.task(1), train=(train,))
    benchmark = structs.replace(benchmark, tasks=(task,), test=(test,))
    today = [image.id for image in dataset_for(project.run, benchmark).test()]
    as_first_release(project)
    then = [image.id for image in dataset_for(project.run, benchmark).test()]
    assert then == [min((project.image("train", n).stem for n in range(6)), key=digest)] != today


def test_a_folders_file_follows_the_folder_until_it_is_edited(project, tmp_path):
    folder, file = tmp_path / "set", tmp_path / "out/benchmark.yaml"
    shutil.copytree(
        project.path / "images", folder / "images", ignore=shutil.ignore_patterns("test*")
    )
    coco = project.labels("train")

    def choose(gained=None):
        if gained:
            coco["categories"].append({"id": len(coco["categories"]) + 100, "name": gained})
            box = {"category_id": coco["categories"][-1]["id"], "bbox": [1, 1, 30, 30]}
            coco["annotations"] += [box | {"image_id": image["id"]} for image in coco["images"]]
        (folder / "result.json").write_text(json.dumps(coco))
        chosen = choose_benchmark(str(folder), tmp_path, file)
        chosen.save()
        return chosen.benchmark.known(1)

    assert "yak" not in choose() and "yak" in choose("yak") == load_benchmark(file).known(1)
    file.write_text(file.read_text().replace(", yak", ""))
    assert "yak" not in choose()
    edited = file.read_text()
    with pytest.raises(UserError, match="does not list: zebu"):
        choose("zebu")
    assert file.read_text() == edited

    before = project.files()
    with pytest.raises(UserError, match=r"other classes.*yak.*another --out"):
        project.pipeline(benchmark=str(folder), vocab=None)
    assert project.files() == before


def test_task_one_from_a_run_names_the_mistake(project):
    with pytest.raises(UserError, match="trains --task 2, not 1"):
        train.main(
            str(project.path / "b.yaml"), project.path / "new", Training(), previous=project.run
        )


def test_local_weights_are_found_without_an_absolute_path(project, tmp_path):
    (weights := tmp_path / "weights").mkdir()
    settings = open_run(project.run).settings
    config = with_overrides(settings.config, [f"backbone.weights={weights}"])
    write_settings(project.run, structs.replace(settings, config=config))
    assert str(tmp_path) not in (project.run / "run.json").read_text()
    for place in (project.run, shutil.copytree(project.run, tmp_path / "moved")):
        assert open_run(place).settings.config == config


def test_evaluate_keeps_a_changed_report(project):
    (project.run / "report.html").write_text("mine")
    with pytest.raises(UserError, match=r"overwrite \S*report.html"):
        evaluate.main(project.run, device="cpu")
    assert (project.run / "report.html").read_text() == "mine"
