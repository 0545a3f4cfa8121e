"""The built-in sample: generated scenes with exact labels, so that the demo needs no photos."""

import random
from pathlib import Path

from PIL import Image, ImageDraw, ImageFilter, ImageOps

from detector.data.formats.coco import write_coco
from detector.data.sample.figures import FIGURES, Pen
from owod_common.errors import UserError
from owod_common.files import staged

WIDTH, HEIGHT = 352, 264
SPLITS = {"train": 240, "test": 60}
Placed = tuple[str, tuple[float, float, float, float]]


def ensure_scenes(folder: Path) -> None:
    if folder.exists():
        return
    try:
        with staged(folder) as draft:
            write_scenes(draft, SPLITS)
    except UserError:
        if not folder.exists():  # else another process was first
            raise


def write_scenes(folder: Path, splits: dict[str, int]) -> None:
    (folder / "images").mkdir(parents=True)
    for split, count in splits.items():
        labelled = []
        for number in range(count):
            name = f"{split}-{number:03}.jpg"
            image, objects = scene(random.Random(name))
            image.save(folder / "images" / name, quality=90)
            labelled.append((name, image.size, objects))
        write_coco(folder / f"{split}.json", labelled)


def scene(chance: random.Random) -> tuple[Image.Image, list[Placed]]:
    image, placed = _landscape(chance), list[Placed]()
    for name in chance.sample(sorted(FIGURES), chance.randint(2, 4)):
        draw, colours = FIGURES[name]
        pen = Pen(chance.choice(colours))
        draw(pen)
        figure = pen.image.rotate(chance.uniform(-8, 8), Image.Resampling.BILINEAR, expand=True)
        figure = ImageOps.mirror(figure) if chance.random() < 0.5 else figure
        side = chance.randint(70, 140)
        figure = ImageOps.contain(
            figure.crop(figure.getbbox()), (side, side), Image.Resampling.LANCZOS
        )
        for _ in range(20):
            x, y = (
                chance.randint(0, WIDTH - figure.width),
                chance.randint(0, HEIGHT - figure.height),
            )
            box = (x, y, x + figure.width, y + figure.height)
            if all(
                box[0] > b[2] or box[2] < b[0] or box[1] > b[3] or box[3] < b[1] for _, b in placed
            ):
                image.paste(figure, (x, y), figure)
                placed.append((name, box))
                break
    return image, placed


def _landscape(chance: random.Random) -> Image.Image:
    sky = (chance.randint(130, 200), chance.randint(180, 220), 245)
    fade = Image.linear_gradient("L").resize((WIDTH, HEIGHT))
    image = ImageOps.colorize(fade, sky, (250, 245, 235))
    draw, horizon = ImageDraw.Draw(image), chance.randint(60, 130)
    ground = chance.choice([(130, 180, 105), (205, 190, 145), (150, 165, 140)])
    for depth in range(3):
        ridge = [
            (x, horizon + 45 * depth + chance.randint(-12, 12)) for x in range(0, WIDTH + 88, 88)
        ]
        draw.polygon([*ridge, (WIDTH, HEIGHT), (0, HEIGHT)], tuple(c - 9 * depth for c in ground))
    return image.filter(ImageFilter.GaussianBlur(3))
