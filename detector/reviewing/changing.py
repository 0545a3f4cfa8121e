"""The requests that change something. Each has been saved by the time that it is answered."""

import shutil
import tempfile
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from flask import Blueprint, Response, request
from msgspec import Meta, Struct

from detector.data.formats.annotations import Box
from detector.discovery.exports import read_export
from detector.discovery.marks import Marks, marks_of
from detector.discovery.names_file import read_names
from detector.discovery.tool_formats import UploadedPhotos
from detector.modeling.sight.points import FEWEST
from detector.reviewing import actions, concept_files
from detector.reviewing.rounds import Review
from detector.reviewing.showing import reply
from owod_common.errors import UserError, suggestion

TYPED = Path("The name")  # where an error says that a bad name was


class Chosen(Struct):
    action: Literal["name", "drop", "restore", "gather", "split"]
    ids: Annotated[list[str], Meta(min_length=1)]
    label: str = ""


class Placed(Struct):
    photo: str
    box: Box
    id: str = ""  # empty for a new box
    label: str = ""


class Pointed(Struct):
    concept: str
    photo: str
    at: tuple[float, float]
    there: bool = True


class Ruled(Struct):
    concept: str
    name: str
    has: bool | None


def body[T](shape: type[T]) -> T:
    return msgspec.json.decode(request.get_data(), type=shape)


def changing(review: Review) -> Blueprint:
    routes, pictures = Blueprint("changing", __name__), review.pictures

    @routes.post("/boxes")
    def boxes(number: int) -> Response:
        own, asked = review.round(number), body(Chosen)
        with own.lock:
            named = [own.spelling()(asked.label, TYPED)] if asked.action == "name" else []
            change = getattr(actions, asked.action)(own.board(), asked.ids, *named)
            return reply({"done": own.apply(change)})

    @routes.post("/box")
    def box(number: int) -> Response:
        own, asked = review.round(number), body(Placed)
        with own.lock:
            if asked.id:
                change = actions.move(own.board(), asked.id, asked.box)
            else:
                size, label = pictures.size(asked.photo), own.spelling()(asked.label, TYPED)
                change = actions.draw(own.board(), asked.photo, size, asked.box, label)
            return reply({"done": own.apply(change), "id": next(iter(change[1]))})

    @routes.post("/point")
    def point(number: int) -> Response:
        own, asked = review.round(number), body(Pointed)
        photo, concept, at = pictures.path(asked.photo), asked.concept, asked.at
        if asked.there:
            if concept not in (seen := review.pointable(own.run.path)):
                raise UserError(f"the model has no concept {concept!r}{suggestion(concept, seen)}")
            x, y = (min(max(round(v), 1), most) for v, most in zip(at, pictures.size(asked.photo)))
            at = x, y
        with own.lock:
            done = concept_files.set_point(own.discovery, concept, photo, at, there=asked.there)
            return reply({"done": done})

    @routes.post("/cell")
    def cell(number: int) -> Response:
        own, ruling = review.round(number), msgspec.structs.astuple(body(Ruled))
        with own.lock:
            return reply({"done": concept_files.set_cell(own.discovery, own.vocabulary, *ruling)})

    @routes.post("/<any(undo, redo):way>")
    def step(number: int, way: str) -> Response:
        own = review.round(number)
        with own.lock:
            return reply({"done": own.history.undo() if way == "undo" else own.history.redo()})

    @routes.post("/import")
    def take_export(number: int) -> Response:
        own, name = review.round(number), request.args["name"]
        with tempfile.TemporaryDirectory() as place:
            suffix = next((s for s in (".json", ".xml") if name.lower().endswith(s)), ".zip")
            with (file := Path(place, f"export{suffix}")).open("wb") as opened:
                shutil.copyfileobj(request.stream, opened)
            try:
                annotations = read_export(file, UploadedPhotos(own.discovery))
            except UserError as error:
                raise UserError(str(error).replace(str(file), name)) from None
        with own.lock:
            spelled, marks = own.spelling(), Marks()
            names = {k: spelled(v, TYPED) for k, v in read_names(own.discovery.path).items()}
            for annotation in annotations:
                marks |= marks_of(annotation, own.discovery, spelled, Path(name), names)
            photos = {own.discovery.name_of(annotation.image) for annotation in annotations}
            return reply({"done": own.apply(actions.replace(own.board(), photos, marks, name))})

    @routes.post("/teach")
    def teach(number: int) -> Response:
        own = review.round(number)
        with own.lock:
            for concept, points in concept_files.read_points(own.discovery).items():
                if len(points) < FEWEST:
                    raise UserError(f"{concept!r} needs at least {FEWEST} points; five are better")
            own.lesson.start()
        return reply({})

    @routes.post("/stop")
    def stop(number: int) -> Response:
        review.round(number).lesson.stop()
        return reply({})

    @routes.post("/group")
    def group_so_far(number: int) -> Response:
        review.round(number).looking.group()
        return reply({})

    @routes.post("/next")
    def go_on(number: int) -> Response:
        return reply({"round": review.go_on(number)})

    return routes
