"""The review server: loopback only, behind a token, and with no route that names a file."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import compare_digest, token_urlsafe
from typing import Any, cast

import numpy as np
from flask import Flask, Response, abort, request
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from fundusreg.errors import InputError
from fundusreg.report.decisions import Choice
from fundusreg.report.desk import Desk
from fundusreg.report.display import jpeg
from fundusreg.report.export import export_landmarks
from fundusreg.report.page import render
from fundusreg.report.study import Study

_HOST = "127.0.0.1"
_MOST_LANDMARKS, _LONGEST_NOTE, _LARGEST_BODY = 200, 2000, 1 << 20
_HEADERS = {
    "Cache-Control": "no-store",  # No eye is left behind in the browser's cache.
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def create_app(desk: Desk) -> Flask:
    """The web application for a desk. Each request must carry the desk's token."""
    app = Flask(__name__, static_folder=None)
    app.config.update(TRUSTED_HOSTS=[_HOST, "localhost"], MAX_CONTENT_LENGTH=_LARGEST_BODY)
    app.json.sort_keys = False  # type: ignore[attr-defined]

    @app.before_request
    def check_token() -> None:
        if not compare_digest(request.args.get("token", "").encode(), desk.token.encode()):
            abort(403, "Open the whole link that fundusreg review printed, with its token.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(InputError)
    @app.errorhandler(OSError)
    @app.errorhandler(HTTPException)
    def explain(error: Exception) -> Response:
        text, status = getattr(error, "description", str(error)), getattr(error, "code", 400)
        return Response(text, status, mimetype="text/plain")

    @app.get("/")
    def page() -> str:
        return render("review.html", title="Review", longest_note=_LONGEST_NOTE)

    @app.get("/api/pairs")
    def pairs() -> Any:
        return desk.study.rows()

    @app.get("/api/pair")
    def pair() -> Any:
        return desk.pair(request.args["key"])

    @app.get("/api/patch")
    def patch() -> Response:
        with _checking():
            side = ("0", "1").index(request.args["side"])
            left, top, width, height = map(int, request.args["box"].split(","))
        box = [left, top, width, height]
        pixels = desk.patch(request.args["key"], side, request.args["view"], box)
        return Response(jpeg(pixels, 98), mimetype="image/jpeg")

    @app.post("/api/fit")
    def fit() -> Any:
        with _checking():
            body = request.get_json()
            landmarks = np.array([[a, b, c, d] for a, b, c, d in body["landmarks"]], float)
        if not 2 <= len(landmarks) <= _MOST_LANDMARKS:
            raise InputError(f"A fit takes 2 to {_MOST_LANDMARKS} landmarks.")
        return desk.fit(request.args["key"], landmarks, refine=bool(body.get("refine")))

    @app.post("/api/decide")
    def decide() -> Any:
        with _checking():
            body = request.get_json()
            seen, choice = str(body["fingerprint"]), Choice(body["choice"])
            note = body.get("note", "").strip().encode(errors="replace").decode()
        if len(note) > _LONGEST_NOTE:
            raise InputError(f"A note takes at most {_LONGEST_NOTE} characters.")
        return desk.decide(request.args["key"], seen, choice, note, str(body.get("view", "")))

    @app.post("/api/export")
    def export() -> Any:
        return {"message": export_landmarks(desk.study)}

    return app


@contextmanager
def _checking() -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError("The request is not one that the review page makes.") from None


class ReviewServer:
    """Serves the results below `root` at `url`. With port 0, a free one is taken."""

    def __init__(self, root: Path, port: int = 0) -> None:
        self.desk = Desk(Study(root), token_urlsafe(24))
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        try:
            server = create_server(create_app(self.desk), host=_HOST, port=port, threads=6)
        except OSError as error:
            raise InputError(f"Port {port} cannot be used ({error.strerror}).") from None
        self._server = cast(Any, server)  # Its stubs lack the port.
        self.url = f"http://{_HOST}:{self._server.effective_port}/?token={self.desk.token}"

    def run(self) -> str:
        """Serve until interrupted. Return a warning if results.csv is left behind."""
        self._server.run()
        self._server.close()
        return self.desk.close()
