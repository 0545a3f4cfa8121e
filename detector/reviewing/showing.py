"""The requests that change nothing. `number` is the round's."""

import tempfile
import threading
from collections import Counter
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import msgspec
from flask import Blueprint, Response, request, send_file
from msgspec import Struct
from PIL import Image

from detector.discovery import crops, naming
from detector.discovery.marks import NOT_AN_OBJECT, Mark
from detector.inference.colours import UNKNOWN_COLOUR, class_colour
from detector.modeling.sight.points import FEWEST
from detector.report.gallery import photo_entry
from detector.reviewing import bundles, concept_files
from detector.reviewing.rounds import Review
from owod_common.errors import UserError

PHOTOS_PER_PAGE, CELLS_PER_PAGE, LARGEST_SIDE = 12, 30, 2400


class Cut(Struct):
    distance: float
    least: int
    tool: Literal["cvat", "label-studio"] = "cvat"


class Search(Struct):
    page: int = 1
    text: str = ""
    only: str = ""


class Named(Struct):
    name: str
    side: int = 640
    taught: bool = False


def query[T](shape: type[T]) -> T:
    return msgspec.convert(request.args.to_dict(), shape, strict=False)


def reply(value: object) -> Response:
    return Response(msgspec.json.encode(value), mimetype="application/json")


def showing(review: Review) -> Blueprint:
    routes, pictures, options = Blueprint("showing", __name__), review.pictures, review.options
    naming_lock = threading.Lock()

    @routes.get("/status")
    def status(number: int) -> Response:
        own = review.round(number)
        with own.lock:
            history = own.history.titles()
        return reply(
            {"folder": own.discovery.images.name, "saved": str(own.discovery.path)}
            | {"round": number, "rounds": review.count(), "remarks": pictures.remarks}
            | {"known": own.vocabulary.classes, "history": history, "suggest": options.suggest}
            | {"distance": options.distance, "least": options.min_size, "fewestPoints": FEWEST}
            | {"looking": own.looking.status(), "lesson": own.lesson.status()}
        )

    @routes.get("/piles")
    def piles(number: int) -> Response:
        board, cut = review.round(number).board(), query(Cut)
        return reply({"piles": board.piles(cut.distance, cut.least), "moved": board.moved})

    @routes.get("/decided")
    def decided(number: int) -> Response:
        own = review.round(number)
        boxes = Counter(m.label for m in own.board().marks.values() if m.label and not m.dropped)
        points = concept_files.read_points(own.discovery)
        cells = concept_files.read_cells(own.discovery, own.vocabulary)
        return reply(
            {"junk": boxes.pop(NOT_AN_OBJECT, 0), "classes": boxes.most_common()}
            | {"points": [(text, len(own)) for text, own in points.items()]}
            | {"cells": sum(map(len, cells.values()))}
        )

    @routes.get("/box/<key>")
    def box(number: int, key: str) -> Response:
        return reply(review.round(number).board().chosen([key])[key].photo)

    @routes.get("/crop/<key>")
    def crop(number: int, key: str) -> Response:
        mark = review.round(number).board().chosen([key])[key]
        return _picture(pictures.crop(mark.photo, mark.size, mark.box))

    @lru_cache(2)
    def namer(number: int) -> naming.Namer:
        return naming.Namer(options.nouns, review.round(number).vocabulary)

    @lru_cache(2000)
    def suggested(number: int, marks: tuple[Mark, ...]) -> naming.Suggestion:
        cut = [crops.crop(pictures.path(m.photo), m.size, m.box, naming.SIDE) for m in marks]
        return namer(number)(cut)

    @routes.get("/suggestion")
    def suggestion(number: int) -> Response:
        marks = review.round(number).board().chosen(request.args["ids"].split(",")[: naming.CROPS])
        if not options.suggest:
            raise UserError("suggestions are switched off")
        with naming_lock:
            return reply(suggested(number, tuple(marks.values()))._asdict())

    @routes.get("/photos")
    def photos(number: int) -> Response:
        search, by_photo = query(Search), review.round(number).board().by_photo
        names = [name for name in pictures.paths if search.text.casefold() in name.casefold()]
        if search.only:
            said = {photo for photo, own in by_photo.items() if any(m.label for m in own.values())}
            parts: dict[str, list[str]] = {"decided": [], "others": []}
            for name in names:
                parts["decided" if name in said else "others"].append(name)
            names = [name for part in search.only.split(",") for name in parts.get(part, ())]
        return reply(_paged(names, search.page, PHOTOS_PER_PAGE))

    @routes.get("/picture")
    def picture(number: int) -> Response:
        asked = query(Named)
        return _picture(pictures.photo(asked.name, max(1, min(asked.side, LARGEST_SIDE))), 0)

    @routes.get("/photo")
    def photo(number: int) -> Response:
        own, name = review.round(number), query(Named).name
        colours = {text: class_colour(i) for i, text in enumerate(own.vocabulary.classes)}
        colours |= {"": UNKNOWN_COLOUR, NOT_AN_OBJECT: "#c4c9d1"}
        marks = [
            {"id": key, "box": m.box, "label": m.label, "colour": colours.get(m.label, "#4ade80")}
            for key, m in own.board().by_photo.get(name, {}).items()
        ]
        points = concept_files.points_on(own.discovery, pictures.path(name))
        found = own.board().found
        placed = [found.marks[key].box for key in found.on_photo.get(name, ())]
        about = {"name": name, "size": pictures.size(name)}
        return reply(about | {"marks": marks, "points": points, "onBoard": placed})

    @lru_cache(500)
    def detected(run: Path, name: str) -> dict[str, Any]:
        detector = review.detector(run)
        blank = Image.new("RGB", (1, 1))  # the page asks for the picture by itself
        entry = photo_entry(name, blank, detector(pictures.path(name)))
        return {"size": entry["size"], "boxes": entry["boxes"], "seen": review.pointable(run)}

    @routes.get("/detections")
    def detections(number: int) -> Response:
        own, asked = review.round(number), query(Named)
        if not (run := own.lesson.taught() if asked.taught else own.run.path):
            raise UserError("nothing has been taught in this round")
        return reply(detected(run, asked.name))

    @routes.get("/cells")
    def cells(number: int) -> Response:
        own, search = review.round(number), query(Search)
        found = [
            cell
            for cell in concept_files.cells_by_doubt(own.discovery, own.vocabulary)
            if search.only in ("", cell["name"])
            and search.text.casefold() in cell["concept"].casefold()
        ]
        return reply(_paged(found, search.page, CELLS_PER_PAGE))

    @routes.get("/bundle")
    def bundle(number: int) -> Response:
        own, cut = review.round(number), query(Cut)
        labelled = bundles.labelled(own.board(), cut.distance, cut.least, pictures)
        file = tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it)
        if cut.tool == "cvat":
            bundles.for_cvat(labelled, pictures, file)
        else:
            bundles.for_label_studio(labelled, own.discovery, file)
        file.seek(0)
        return send_file(file, as_attachment=True, download_name=f"for-{cut.tool}.zip")

    return routes


def _paged(items: list[Any], page: int, size: int) -> dict[str, Any]:
    pages = max(1, -(-len(items) // size))
    page = max(1, min(page, pages))
    own = items[(page - 1) * size : page * size]
    return {"items": own, "total": len(items), "page": page, "pages": pages}


def _picture(content: bytes, seconds: int = 600) -> Response:
    """A crop's address changes with its box, so the browser may keep it a while."""
    kept = {"Cache-Control": f"private, max-age={seconds}"}
    return Response(content, mimetype="image/jpeg", headers=kept)
