"""ASGI middleware that decides which requests get in, and keeps their text out of the log."""

import asyncio
import base64
import hmac
import traceback
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ensemble.common import progress
from ensemble.common.errors import EnsembleError
from ensemble.common.network import is_loopback
from ensemble.serving.limits import TOKEN_VARIABLE, Limits


def error_response(error: HTTPException) -> JSONResponse:
    """Hugging Face's shape of error, whose client shows the message."""
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


class Guard:
    """Checks a POST's sender, its size and the queue. A GET holds nothing secret, and is free."""

    def __init__(self, app: ASGIApp, token: str | None, limits: Limits) -> None:
        self._app, self._token, self._limits = app, token, limits
        self._in_hand = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] != "POST":
            await self._app(scope, receive, send)
            return
        try:
            await self._admit(Request(scope, receive), send)
        except ClientDisconnect:
            # Nobody will read this, but a server takes a missing response for a fault.
            await error_response(HTTPException(408))(scope, receive, send)
        except HTTPException as refusal:
            await error_response(refusal)(scope, receive, send)
        except Exception as error:
            await error_response(_logged(error))(scope, receive, send)

    async def _admit(self, request: Request, send: Send) -> None:
        if self._token:
            _require_token(request.headers, self._token)
        else:
            _require_local(request.headers)
        self._check_size(int(request.headers.get("content-length", 0)))
        if self._in_hand >= self._limits.max_queue:
            raise HTTPException(
                503,
                f"the queue is full, at {self._limits.max_queue:,} requests; try again shortly",
                {"Retry-After": "1"},
            )
        self._in_hand += 1
        try:
            unread = [{"type": "http.request", "body": await self._body(request)}]

            async def receive() -> Message:
                return unread.pop() if unread else await request.receive()

            # Every body is JSON, though `curl -d` calls it a form.
            MutableHeaders(scope=request.scope)["content-type"] = "application/json"
            await self._app(request.scope, receive, send)
        finally:
            self._in_hand -= 1

    async def _body(self, request: Request) -> bytes:
        body, seconds = bytearray(), self._limits.upload_seconds
        try:
            async with asyncio.timeout(seconds):
                async for chunk in request.stream():
                    body += chunk
                    self._check_size(len(body))
        except TimeoutError:
            message = f"the body did not arrive within {seconds:g} seconds"
            raise HTTPException(408, message, {"Connection": "close"}) from None
        return bytes(body)

    def _check_size(self, size: int) -> None:
        if size > self._limits.max_body:
            raise HTTPException(
                413,
                f"the body is over the limit of {self._limits.max_body:,} bytes; "
                "send less at a time, or raise the server's --max-body",
            )


def _require_token(headers: Headers, token: str) -> None:
    """Takes a bearer token, or the password of basic authentication, as Label Studio sends."""
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    given = credentials.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
    if scheme.lower() == "basic":
        try:
            given = base64.b64decode(credentials).partition(b":")[2]
        except ValueError:
            given = b""
    if not hmac.compare_digest(given, token.encode()):
        raise HTTPException(
            401,
            "the token is missing or wrong; send the header 'Authorization: Bearer TOKEN'",
            {"WWW-Authenticate": "Bearer"},
        )


def _require_local(headers: Headers) -> None:
    """Refuses what a web page could make a browser send to loopback, DNS rebinding included."""
    urls = [f"//{headers.get('host', 'localhost')}", *headers.getlist("origin")]
    try:
        is_local = all(is_loopback(urlsplit(url).hostname or "") for url in urls)
    except ValueError:
        is_local = False
    if not is_local:
        raise HTTPException(
            403,
            "with no token, the headers Host and Origin must name localhost or a loopback "
            f"address; to serve others, start the server with {TOKEN_VARIABLE} set",
        )


def _logged(error: Exception) -> HTTPException:
    """Logs where a request failed, but not the exception's message, which may quote the text."""
    kind, frames = type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
    progress.logger.error("a request failed with %s:\n%s", kind, frames.rstrip())
    if isinstance(error, EnsembleError):
        return HTTPException(500, str(error).encode(errors="replace").decode())
    return HTTPException(500, f"the server failed with {kind}; its log says where")
