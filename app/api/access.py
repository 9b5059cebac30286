"""Who may use the service: holders of the key or, without one, programs on this machine."""

import ipaddress
import secrets
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Request, Security
from fastapi.security import APIKeyHeader, HTTPAuthorizationCredentials, HTTPBearer
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.errors import ApiError, respond
from app.api.gateway import TheGateway
from app.api.settings import GatewaySettings
from model.errors import Refused

Bearer = Annotated[HTTPAuthorizationCredentials | None, Security(HTTPBearer(auto_error=False))]
KeyHeader = Annotated[str | None, Security(APIKeyHeader(name="X-API-Key", auto_error=False))]

_PRIVATE = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def refuse_open_access(settings: GatewaySettings) -> None:
    address = settings.container_published_on or settings.host
    if not settings.api_key and not is_loopback(address):
        raise Refused(
            f"Other machines could reach the service on '{address}', so it needs a key:"
            " set BISEGMAMBA_API_KEY, or keep to 127.0.0.1."
        )


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


async def check_key(gateway: TheGateway, bearer: Bearer, key: KeyHeader) -> None:
    if expected := gateway.settings.api_key:
        offered = (key, bearer and bearer.credentials)
        if not any(secrets.compare_digest(k.encode(), expected.encode()) for k in offered if k):
            raise ApiError(
                401, "unauthorised", "Send the API key as `Authorization: Bearer` or `X-API-Key`."
            )


class OwnSiteOnly:
    """Without a key, keeps the user's browser from serving another website's purposes."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        if not _names_this_machine(request):
            message = "Without an API key the service answers only to localhost and 127.0.0.1."
            answer: ASGIApp = await respond(request, ApiError(403, "foreign_host", message))
        elif _comes_from_another_site(request):
            message = "Other websites may not use this service."
            answer = await respond(request, ApiError(403, "foreign_origin", message))
        else:
            answer = self._app
        await answer(scope, receive, send)


def _names_this_machine(request: Request) -> bool:
    """A site that points its own name at 127.0.0.1 still sends that name as Host."""
    try:
        return is_loopback(urlsplit("//" + request.headers.get("host", "")).hostname or "")
    except ValueError:
        return False


def _comes_from_another_site(request: Request) -> bool:
    headers = request.headers
    if "origin" in headers:
        return headers["origin"].partition("://")[2] != headers["host"]
    # Images, scripts and frames send no Origin. A followed link tells its site nothing.
    followed_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
    return headers.get("sec-fetch-site") in ("cross-site", "same-site") and not followed_link


class PrivateResponses:
    """Keeps responses out of caches, and out of other sites' frames and tags."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_private(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _PRIVATE.items():
                    headers.setdefault(name, value)
            await send(message)

        await self._app(scope, receive, send_private)
