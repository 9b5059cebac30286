"""Serves the page at `/` and its files under `/static`. They hold no data and need no key."""

import mimetypes
from pathlib import Path

from fastapi import FastAPI
from starlette.responses import FileResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from model.scans.colours import label_colour

STATIC = Path(__file__).parent / "static"

POLICY = "; ".join(
    [
        "default-src 'none'",
        "script-src 'self'",
        "require-trusted-types-for 'script'",  # no string can be parsed as markup
        "style-src 'self'",
        "connect-src 'self'",
        "img-src 'self' data:",  # NiiVue carries its font and lighting as data URLs
        "base-uri 'none'",
        "form-action 'none'",
        "frame-ancestors 'none'",
    ]
)
_HEADERS = {
    "Content-Security-Policy": POLICY,
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",  # revalidated, so that an upgrade never mixes old and new modules
}
# Vendored scripts are stored compressed, with their version in their name.
_VENDORED = {"Content-Encoding": "gzip", "Cache-Control": "public, max-age=31536000, immutable"}


class _PageFiles(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_HEADERS)
        if path.endswith(".js.gz"):
            response.headers.update(_VENDORED | {"Content-Type": "text/javascript; charset=utf-8"})
        return response


def mount_page(app: FastAPI) -> None:
    # Windows often registers .js as plain text, which browsers refuse to run as a module.
    mimetypes.add_type("text/javascript", ".js")

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(STATIC / "index.html", headers=_HEADERS)

    @app.get("/static/palette.json", include_in_schema=False)
    async def palette() -> dict[int, tuple[int, int, int]]:
        return {value: label_colour(value) for value in range(1, 256)}

    app.mount("/static", _PageFiles(directory=STATIC), name="page")
