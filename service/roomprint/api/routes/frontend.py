"""Routes for the web page, whose static files load nothing from other origins."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

WEB_DIRECTORY = Path(__file__).parents[2] / "web"
CONTENT_SECURITY_POLICY = "; ".join(
    [
        "default-src 'self'",
        "img-src 'self' data:",
        "media-src blob:",
        "style-src 'self' 'unsafe-inline'",  # the report's frame inherits this policy, and has inline styles
        "base-uri 'none'",
        "form-action 'none'",
        "frame-ancestors 'none'",
    ]
)
# Browsers revalidate every file, so an upgrade never leaves modules of two versions in one page.
PAGE_HEADERS = {"Content-Security-Policy": CONTENT_SECURITY_POLICY, "Cache-Control": "no-cache"}


class _PageAssets(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(PAGE_HEADERS)
        if path == "service_worker.js":
            response.headers["Service-Worker-Allowed"] = "../"
        if path.endswith(".js"):
            # The Windows registry can map .js to text/plain, which browsers reject for a module.
            response.headers["Content-Type"] = "text/javascript; charset=utf-8"
        return response


async def _get_index_page() -> FileResponse:
    return FileResponse(WEB_DIRECTORY / "index.html", headers=PAGE_HEADERS)


def mount_frontend(app: FastAPI) -> None:
    """Serve the page at `/` and its assets under `/static`.

    Args:
        app: The application that receives the routes.
    """
    app.add_api_route("/", _get_index_page, include_in_schema=False)
    app.mount("/static", _PageAssets(directory=WEB_DIRECTORY))
