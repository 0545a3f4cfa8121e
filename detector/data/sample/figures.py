"""The sample's objects, drawn from simple shapes on a grid of 100 × 100."""

from collections.abc import Callable

from PIL import Image, ImageDraw

Colour = tuple[int, int, int]
SCALE = 3
INK, GLASS, STEEL, WHITE = (30, 30, 35), (190, 225, 245), (175, 180, 188), (250, 250, 250)
AMBER, WOOD = (245, 175, 40), (130, 85, 45)


class Pen:
    def __init__(self, colour: Colour) -> None:
        self.image = Image.new("RGBA", (100 * SCALE, 100 * SCALE))
        self.colour, self.shade = (
            colour,
            (colour[0] * 2 // 3, colour[1] * 2 // 3, colour[2] * 2 // 3),
        )
        self._draw = ImageDraw.Draw(self.image)

    def shape(self, *points: float, fill: Colour | None = None) -> None:
        self._draw.polygon([p * SCALE for p in points], fill or self.colour, INK, 2)

    def block(self, *corners: float, fill: Colour | None = None, radius: int = 2) -> None:
        self._draw.rounded_rectangle(
            [p * SCALE for p in corners], radius * SCALE, fill or self.colour, INK, 2
        )

    def oval(self, x: float, y: float, rx: float, ry: float, fill: Colour | None = None) -> None:
        corners = [p * SCALE for p in (x - rx, y - ry, x + rx, y + ry)]
        self._draw.ellipse(corners, fill or self.colour, INK, 2)

    def line(self, *points: float, width: float = 2, fill: Colour | None = None) -> None:
        self._draw.line(
            [p * SCALE for p in points], fill or self.colour, round(width * SCALE), "curve"
        )

    def wheel(self, x: float, y: float, radius: float) -> None:
        self.oval(x, y, radius, radius, INK)
        self.oval(x, y, radius / 2, radius / 2, STEEL)

    def spoked_wheel(self, x: float, y: float, r: float) -> None:
        for dx, dy in ((r, 0), (0, r), (0.7 * r, 0.7 * r), (0.7 * r, -0.7 * r)):
            self.line(x - dx, y - dy, x + dx, y + dy, width=0.5, fill=STEEL)
        self._draw.ellipse([p * SCALE for p in (x - r, y - r, x + r, y + r)], None, INK, 3 * SCALE)


def car(pen: Pen) -> None:
    pen.shape(18, 48, 30, 30, 62, 30, 76, 48)
    pen.shape(25, 47, 33, 34, 45, 34, 45, 47, fill=GLASS)
    pen.shape(49, 47, 49, 34, 60, 34, 70, 47, fill=GLASS)
    pen.block(3, 47, 97, 67, radius=7)
    pen.line(47, 48, 47, 66, width=0.7, fill=INK)
    pen.oval(93, 54, 3, 3, AMBER)
    for x in (24, 76):
        pen.wheel(x, 67, 10)


def truck(pen: Pen) -> None:
    pen.block(2, 20, 66, 64, fill=WHITE)
    pen.line(4, 44, 64, 44, width=6)
    pen.shape(68, 32, 87, 32, 97, 48, 97, 66, 68, 66)
    pen.shape(73, 36, 85, 36, 92, 48, 73, 48, fill=GLASS)
    pen.block(2, 63, 98, 69, fill=INK)
    for x in (15, 33, 82):
        pen.wheel(x, 71, 8)


def bicycle(pen: Pen) -> None:
    for x in (21, 79):
        pen.spoked_wheel(x, 62, 19)
    pen.line(21, 62, 38, 36, 70, 36, 47, 62, 21, 62, width=2.6)
    pen.line(47, 62, 36, 29, width=2.6)
    pen.line(79, 62, 67, 25, width=2.6)
    pen.line(60, 23, 68, 24, 76, 22, width=2.4, fill=INK)
    pen.oval(35, 28, 7, 2, INK)
    pen.oval(47, 62, 4, 4, STEEL)


def cat(pen: Pen) -> None:
    pen.line(20, 54, 9, 44, 7, 30, 12, 20, width=5)
    for x in (21, 31, 54, 64):
        pen.block(x, 56, x + 7, 84, radius=3)
    pen.oval(45, 55, 29, 14)
    for x in (30, 39, 48, 57):
        pen.line(x, 43, x + 2, 55, width=2.5, fill=pen.shade)
    pen.shape(63, 32, 63, 14, 75, 24)
    pen.shape(79, 24, 91, 14, 91, 32)
    pen.oval(77, 36, 16, 14)
    for x, side in ((71, -1), (83, 1)):
        pen.oval(x, 33, 3, 3.4, (150, 210, 90))
        pen.line(x, 31, x, 35, width=1.3, fill=INK)
        for y in (38, 43):
            pen.line(77 + 5 * side, 41, 77 + 21 * side, y, width=0.6, fill=INK)
    pen.shape(75, 39, 79, 39, 77, 42, fill=(235, 140, 150))


def horse(pen: Pen) -> None:
    pen.line(16, 42, 7, 50, 6, 70, width=6, fill=INK)
    for x in (18, 27, 53, 62):
        pen.block(x, 52, x + 6, 92)
        pen.block(x, 89, x + 7, 95, fill=INK, radius=1)
    pen.oval(42, 48, 29, 14)
    pen.shape(56, 42, 70, 12, 82, 18, 71, 52)
    pen.shape(71, 12, 74, 3, 78, 11, 83, 12, 98, 29, 92, 35, 76, 25)
    pen.line(54, 38, 62, 22, 71, 10, width=5, fill=INK)
    pen.oval(82, 18, 1.4, 1.4, INK)


def bird(pen: Pen) -> None:
    for x in (45, 56):
        pen.line(x, 66, x, 86, x + 8, 88, width=1.8, fill=AMBER)
    pen.shape(28, 48, 3, 62, 6, 70, 34, 62, fill=pen.shade)
    pen.oval(50, 52, 27, 19)
    pen.shape(82, 24, 98, 30, 82, 35, fill=AMBER)
    pen.oval(71, 29, 14, 14)
    pen.shape(60, 44, 44, 40, 18, 58, 46, 62, 58, 55, fill=pen.shade)
    pen.oval(75, 26, 2.2, 2.2, INK)


def aeroplane(pen: Pen) -> None:
    pen.shape(44, 48, 34, 26, 42, 26, 62, 48, fill=pen.shade)
    pen.shape(6, 48, 2, 27, 10, 27, 23, 46)
    pen.block(4, 43, 98, 58, fill=WHITE, radius=7)
    for x in range(26, 82, 7):
        pen.oval(x, 48, 1.5, 1.7, GLASS)
    pen.shape(87, 45, 93, 45, 96, 49, 87, 49, fill=GLASS)
    pen.shape(42, 53, 28, 78, 37, 78, 64, 53)
    pen.block(47, 62, 61, 68, fill=STEEL, radius=3)


def sailboat(pen: Pen) -> None:
    pen.line(50, 4, 50, 74, fill=WOOD)
    pen.shape(47, 8, 47, 66, 12, 66, fill=WHITE)
    pen.shape(53, 14, 53, 66, 84, 66, fill=AMBER)
    pen.shape(6, 71, 95, 71, 80, 90, 20, 90)


def umbrella(pen: Pen) -> None:
    pen.line(50, 6, 50, 88, 46, 95, 39, 94, 37, 87, width=3, fill=WOOD)
    pen.shape(
        5,
        48,
        12,
        28,
        28,
        15,
        50,
        10,
        72,
        15,
        88,
        28,
        95,
        48,
        80,
        43,
        65,
        48,
        50,
        43,
        35,
        48,
        20,
        43,
    )
    pen.shape(50, 10, 62, 24, 65, 48, 50, 43, 35, 48, 38, 24, fill=WHITE)


PAINTS = (
    (205, 45, 45),
    (40, 95, 200),
    (235, 190, 40),
    (35, 140, 120),
    (150, 70, 170),
    (240, 120, 40),
)
COATS = ((150, 95, 50), (215, 150, 70), (135, 135, 140), (95, 65, 45), (225, 215, 195))
FIGURES: dict[str, tuple[Callable[[Pen], None], tuple[Colour, ...]]] = {
    draw.__name__: (draw, COATS if draw in (cat, horse) else PAINTS)
    for draw in (car, truck, bicycle, cat, horse, bird, aeroplane, sailboat, umbrella)
}
