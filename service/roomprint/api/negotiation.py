"""Content negotiation."""

import mimeparse  # type: ignore[import-untyped]
from fastapi import Request


def select_media_type(request: Request, *offered: str) -> str:
    """Select the response's media type by the request's `Accept` header and its q-values.

    Args:
        request: The request.
        *offered: The media types that the route can produce, the default first.

    Returns:
        The best match, or the default if the header is missing, malformed or matches none.
    """
    try:  # `best_match` breaks ties in favor of the last entry
        return mimeparse.best_match(offered[::-1], request.headers.get("accept", "").lower()) or offered[0]
    except ValueError:
        return offered[0]
