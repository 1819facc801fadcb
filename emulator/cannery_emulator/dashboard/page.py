"""Serves the files in `static`, under a policy that lets nothing else into the page."""

from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.responses import PlainTextResponse, RedirectResponse

_STATIC = Path(__file__).with_name("static")
# Not `mimetypes`, which reads the system's tables: a browser refuses a module of the wrong type.
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # With these two, the browser refuses to turn any string into markup or code.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
HEADERS = {
    "cache-control": "no-store",
    "content-security-policy": "; ".join(_POLICY),
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


def add_routes(app: FastAPI) -> None:
    add_page(app, "/_/dashboard", _STATIC / "index.html")
    add_files(app)

    @app.get("/_/dashboard/")
    async def with_slash() -> Response:
        return RedirectResponse("/_/dashboard")


def add_page(app: FastAPI, path: str, file: Path) -> None:
    @app.get(path)
    async def page() -> Response:
        return Response(file.read_bytes(), 200, HEADERS, "text/html")


def add_files(app: FastAPI, path: str = "/_/dashboard/static", folder: Path = _STATIC) -> None:
    files = {it.relative_to(folder).as_posix(): it for it in folder.rglob("*")}

    @app.get(path + "/{name:path}")
    async def static(name: str) -> Response:
        if not (file := files.get(name)) or file.suffix not in _TYPES:
            return PlainTextResponse("There is no such file.", 404)
        return Response(file.read_bytes(), 200, HEADERS, _TYPES[file.suffix])
