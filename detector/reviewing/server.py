"""The server: Flask under Waitress, on loopback, for its own page alone."""

import logging
import os
import re
import socket
import sys
import threading
import webbrowser
from pathlib import Path

import msgspec
import waitress
from flask import Flask, Response, abort, jsonify, redirect, request, send_from_directory
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

import owod_common
from detector.reviewing.changing import changing
from detector.reviewing.rounds import Review
from detector.reviewing.showing import showing
from owod_common.errors import UserError

LOOPBACK, DEFAULT_PORT = "127.0.0.1", 8377
OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # any port, for an SSH tunnel's sake
COMPONENTS = Path(owod_common.__file__).with_name("components")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
MOST_UPLOAD = 16 * 2**30  # an export may hold the photos


def make_app(review: Review) -> Flask:
    app = Flask(__name__, static_folder="page")
    app.before_request(_refuse_others)
    app.register_blueprint(showing(review), url_prefix="/<int:number>")
    app.register_blueprint(changing(review), url_prefix="/<int:number>")

    @app.get("/")
    def latest() -> ResponseReturnValue:
        return redirect(f"/{review.count()}/")

    @app.get("/<int:number>/")
    def page(number: int) -> Response:
        return app.send_static_file("review.html") if 0 < number <= review.count() else abort(404)

    @app.get("/components/<name>")
    def component(name: str) -> Response:
        return send_from_directory(COMPONENTS, name)

    @app.after_request
    def confine(response: Response) -> Response:
        response.headers.update(HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    def refusal(error: Exception) -> tuple[Response, int]:
        if isinstance(error, HTTPException):
            return jsonify(error=error.description), error.code or 400
        return jsonify(error=str(error)), 400

    for kind in (UserError, OSError, msgspec.MsgspecError, HTTPException):
        app.register_error_handler(kind, refusal)
    return app


def _refuse_others() -> None:
    """Any site in the browser can send requests here, under its own name too (DNS rebinding)."""
    host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
    site = request.headers.get("Sec-Fetch-Site", "none")
    to_page = request.endpoint in ("latest", "page")
    link = to_page and request.headers.get("Sec-Fetch-Dest") == "document"
    if not OWN_HOST.fullmatch(host):
        abort(403, f"this server answers only as {LOOPBACK} or localhost")
    if origin not in (None, f"http://{host}") or not (link or site in ("none", "same-origin")):
        abort(403, "this server answers only its own page")
    # No form can send these types, so even a browser that names no origin has to ask first.
    sendable = ("application/json", "application/octet-stream")
    if request.method == "POST" and request.mimetype not in sendable:
        abort(415, "send JSON")


def listen(port: int | None) -> socket.socket:
    """On the given port; or else on the usual one, so that an open page outlives a restart."""
    try:
        return socket.create_server((LOOPBACK, DEFAULT_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return socket.create_server((LOOPBACK, 0))
        raise UserError(f"cannot listen on port {port}: {error.strerror}") from None


def open_browser(url: str) -> None:
    """Only where there is a desktop: elsewhere a text browser would take over the terminal."""
    if sys.platform == "darwin" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}:
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


def serve(review: Review, listener: socket.socket) -> None:
    """Until Ctrl-C."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # crops are meant to queue
    waitress.serve(
        make_app(review), sockets=[listener], threads=8, max_request_body_size=MOST_UPLOAD
    )
