"""Small data sets, written on the spot. Each picture differs from every other."""

import numpy as np
from PIL import Image
from pillow_heif import register_heif_opener

from concepts.benchmark import Benchmark, Source, Task
from detector.data.benchmarks import open_benchmark
from detector.data.dataset import Dataset
from detector.data.formats.coco import write_coco
from detector.data.survey import survey

BOX = [10, 20, 50, 60]
YOLO_ROW = "0 0.3 0.5 0.4 0.5"


def picture(path, size=(100, 80), orientation=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    register_heif_opener()
    exif = Image.Exif()
    if orientation:
        exif[274] = orientation
    pixels = np.random.default_rng(list(str(path).encode())).integers(
        0, 255, (size[1], size[0], 3), dtype=np.uint8
    )
    Image.fromarray(pixels).save(path, exif=exif.tobytes())


def text(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode())


def voc_object(name="cat", box=(11, 21, 50, 60), extra=""):
    corners = "".join(
        f"<{tag}>{v}</{tag}>"
        for tag, v in reversed(list(zip(("xmin", "ymin", "xmax", "ymax"), box)))
    )
    return f"<object>{extra}<bndbox>{corners}</bndbox><name>{name}</name></object>"


def voc(path, *objects, size=(100, 80)):
    head = f"<filename>wrong.jpg</filename><size><width>{size[0]}</width><height>{size[1]}</height></size>"
    text(path, f"<annotation>{head}{''.join(objects or [voc_object()])}</annotation>")


def dataset(root, annotations=".", classes=("cat",), **source):
    sources = (Source(annotations, **source),)
    return Dataset(
        Benchmark(name="b", tasks=(Task(classes, sources),), test=sources, root=str(root))
    )


def tree(root, names, contents=None):
    """Files by suffix: pictures, and labels of one cat at BOX. `{}` stands for a and b.
    A list in `contents` is the images of a COCO file."""
    for name in dict.fromkeys(n.replace("{}", stem) for n in names.split() for stem in "ab"):
        if name.endswith(".txt"):
            text(root / name, "cat" if name.endswith("classes.txt") else YOLO_ROW)
        else:
            (voc if name.endswith(".xml") else picture)(root / name)
    for name, content in (contents or {}).items():
        if isinstance(content, list):
            write_coco(root / name, [(image, (100, 80), [("cat", BOX)]) for image in content])
        else:
            text(root / name, content)
    return root


def opened(root):
    """A folder's training and test images, and its survey."""
    data = Dataset(open_benchmark(str(root), root))
    found = survey(data, 1)
    return data.training(1), data.test() if found.test else [], found
