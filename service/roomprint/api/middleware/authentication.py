"""Authentication, which runs before any of the request body is read."""

import ipaddress
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from roomprint.api.exception_handlers import build_problem_response
from roomprint.settings import DEFAULT_OWNER, Settings, hash_api_key

PUBLIC_PATHS = ("/", "/docs", "/openapi.json")  # none of them serves an owner's data
PUBLIC_PREFIXES = ("/health/", "/static/", "/docs/")


def _is_public(path: str) -> bool:
    return path in PUBLIC_PATHS or path.startswith(PUBLIC_PREFIXES)


@lru_cache
def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


@lru_cache
def _parse_host_name(host_header: str) -> str:
    try:
        return urlsplit(f"//{host_header}").hostname or ""
    except ValueError:
        return ""


class AuthenticationMiddleware:
    """Stores the caller's `owner` in the request state, or rejects the request."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings
        self._allowed_hosts = {host.lower() for host in settings.allowed_hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Handle one ASGI connection scope."""
        if scope["type"] == "http" and not _is_public(scope["path"]):
            headers = Headers(scope=scope)
            owner = (
                self._authenticate_api_key(headers)
                if self._settings.api_keys
                else self._authenticate_local_client(scope, headers)
            )
            if isinstance(owner, Response):
                await owner(scope, receive, send)
                return
            scope.setdefault("state", {})["owner"] = owner
        await self._app(scope, receive, send)

    def _authenticate_api_key(self, headers: Headers) -> str | Response:
        scheme, _, key = headers.get("authorization", "").partition(" ")
        # The timing of a lookup by digest leaks nothing about the keys.
        owner = self._settings.api_keys.get(hash_api_key(key.strip())) if scheme.lower() == "bearer" else None
        return owner or build_problem_response(
            401, "Send a valid API key as `Authorization: Bearer KEY`.", {"WWW-Authenticate": "Bearer"}
        )

    def _authenticate_local_client(self, scope: Scope, headers: Headers) -> str | Response:
        # The Host and Origin checks block DNS rebinding and cross-site request forgery.
        host, client = headers.get("host", ""), scope.get("client")
        if client and not (self._settings.trust_network or _is_loopback(client[0])):
            return build_problem_response(
                403,
                "Without API keys, only this machine is served. Run `roomprint serve --lan`, or set "
                "ROOMPRINT_API_KEYS, or set ROOMPRINT_TRUST_NETWORK=true behind a private port.",
            )
        if not (_is_loopback(name := _parse_host_name(host)) or name in self._allowed_hosts):
            return build_problem_response(
                403,
                "This host name is not served. Use localhost, or add the name to ROOMPRINT_ALLOWED_HOSTS.",
            )
        is_cross_site = (
            headers.get("sec-fetch-site") in ("cross-site", "same-site")
            and headers.get("sec-fetch-dest") != "document"
        )
        if is_cross_site or headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return build_problem_response(
                403, "Pages from other origins may not call this service. Call it from your own server."
            )
        return DEFAULT_OWNER
