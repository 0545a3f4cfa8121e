import pytest

from concepts.benchmark import built_in_names, load_benchmark, load_class_list
from owod_common.errors import UserError


def written(tmp_path, text, name="b.yaml"):
    (tmp_path / name).write_bytes(text.encode())
    return tmp_path / name


def test_a_messy_class_list_gives_the_clean_classes(tmp_path):
    path = written(tmp_path, "\ufeff cat \r\n\r\nfire  hydrant\r\ncafe\u0301\r\n", "classes.txt")
    assert load_class_list(path).known(1) == ("cat", "fire hydrant", "café")


def test_classes_on_one_line(tmp_path):
    assert load_class_list(written(tmp_path, "cat, dog\n")).known(1) == ("cat", "dog")
    assert load_class_list(written(tmp_path, "cat, wild\ndog")).known(1) == ("cat, wild", "dog")


def test_an_archive_must_be_unpacked(tmp_path):
    with pytest.raises(UserError, match="unpack it"):
        load_benchmark(written(tmp_path, "PK", "data.ZIP"))


def test_yaml_scalars_stay_text(tmp_path):
    path = written(tmp_path, "glosses:\ntasks:\n  - classes: [no, 007, 1.10, null]\n")
    assert load_benchmark(path).known(1) == ("no", "007", "1.10", "null")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tasks: [{classes: [cat]}, {classes: [Cat]}]", "'cat' and 'Cat'"),
        ("tasks: [{classes: [unknown]}]", "reserved"),
        ("tasks: [{classes: []}]", "at least one class"),
        ("tasks: [{clases: [a]}]", "clases"),
        ("tasks: [{classes: [a]}]\ntasks: []", "line 2: a repeated"),
        ("tasks: [{classes: [" + ",".join(f"c{i}" for i in range(501)) + "]}]", "limit is 500"),
        ("tasks: [", "b.yaml"),
        ("aliases: {pup: Dog}\ntasks: [{classes: [dog]}]", "'pup' leads to 'Dog'.*mean 'dog'"),
        ("glosses: {dgo: hound}\ntasks: [{classes: [dog]}]", "gloss for 'dgo'.*mean 'dog'"),
    ],
    ids=range(9),
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        load_benchmark(written(tmp_path, text))


def test_built_in_splits():
    sizes = {
        name: [len(task.classes) for task in load_benchmark(name).tasks]
        for name in built_in_names()
    }
    assert sizes == {
        "m-owodb": [20, 20, 20, 20],
        "s-owodb": [19, 21, 20, 20],
        "voc-10-10": [10, 10],
        "voc-15-5": [15, 5],
        "voc-19-1": [19, 1],
        "dior": [10, 10],
        "sample": [4, 3],
    }
    assert set(load_benchmark("m-owodb").known(4)) == set(load_benchmark("s-owodb").known(4))


def test_a_name_cannot_leave_the_output_folder(tmp_path):
    path = written(tmp_path, "name: ../../x\ntasks: [{classes: [a]}]")
    assert load_benchmark(path).folder_name == "x"
