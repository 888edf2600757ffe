"""The interactive API reference: Swagger UI, with nothing loaded from other origins."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

PAGE_DIRECTORY = Path(__file__).parents[1] / "docs_page"
CONTENT_SECURITY_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "media-src 'self' blob:; frame-ancestors 'none'"
)


async def _get_docs_page() -> FileResponse:
    return FileResponse(
        PAGE_DIRECTORY / "index.html", headers={"Content-Security-Policy": CONTENT_SECURITY_POLICY}
    )


def mount_docs(app: FastAPI) -> None:
    """Serve the reference at `/docs` and its assets under `/docs/`.

    Args:
        app: The application that receives the routes.
    """
    app.add_api_route("/docs", _get_docs_page, include_in_schema=False)
    app.mount("/docs", StaticFiles(directory=PAGE_DIRECTORY, packages=[("fastapi_offline", "static")]))
