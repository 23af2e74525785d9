"""Takes an address, loads the models, and only then listens."""

import asyncio
import errno
import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import uvicorn

from ensemble.common import progress
from ensemble.common.errors import EnsembleError, excerpt
from ensemble.common.network import is_loopback
from ensemble.serving.app import create_app
from ensemble.serving.batching import ExtractAll
from ensemble.serving.limits import TOKEN_VARIABLE, Limits

_WARM_UP = "Ada Lovelace moved to London in 1835."


class Server(uvicorn.Server):
    """On SIGINT or SIGTERM, uvicorn stops listening, and answers the requests in hand."""

    def __init__(self, extract_all: ExtractAll, token: str | None, limits: Limits) -> None:
        list(extract_all([_WARM_UP]))  # Loads every model, and compiles the decoder.
        # An access log would hold each URL, in which a client may have put its text.
        app = create_app(extract_all, token, limits)
        super().__init__(
            uvicorn.Config(app, lifespan="on", ws="none", log_config=None, access_log=False)
        )

    def run(self, sockets: list[socket.socket] | None = None) -> None:
        """Serves until it is stopped. A notebook's thread has an event loop, so it uses another."""
        if not _has_event_loop():
            super().run(sockets)
            return
        with ThreadPoolExecutor(1) as thread:
            try:
                thread.submit(super().run, sockets).result()
            finally:
                self.should_exit = True

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for listener in sockets or ():
            progress.note(f"listening on {url_of(listener)}")


@contextmanager
def bound_socket(host: str, port: int, token: str | None) -> Iterator[socket.socket]:
    """Yields a socket that does not listen yet, so that a busy port is found before the loading."""
    if not (token or is_loopback(host)):
        raise EnsembleError(
            f"other machines could reach {excerpt(host)}, so it needs a token",
            f"Set {TOKEN_VARIABLE} to a long random string, or leave `host` out.",
        )
    if token and not all("!" <= character <= "~" for character in token):
        raise EnsembleError("the token must be printable ASCII with no spaces, to fit in a header")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # asyncio turns off Nagle's algorithm only if the protocol is named.
    with socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP) as listener:
        if not hasattr(socket, "SO_EXCLUSIVEADDRUSE"):  # On Windows this would share a busy port.
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind((host, port))
        except OSError as error:
            fault = "port" if error.errno in (errno.EADDRINUSE, errno.EACCES) else "host"
            raise EnsembleError(
                f"cannot listen on port {port} of {excerpt(host)}: {error.strerror}",
                f"Choose another `{fault}`.",
            ) from None
        yield listener


def _has_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
