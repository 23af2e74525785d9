"""The server's defaults, which the command shows without importing FastAPI."""

from typing import NamedTuple

HOST, PORT = "127.0.0.1", 8000
TOKEN_VARIABLE = "ENSEMBLE_TOKEN"
MAX_BODY, MAX_QUEUE = 2_000_000, 256


class Limits(NamedTuple):
    max_body: int = MAX_BODY
    """Bytes in a request's body."""
    max_queue: int = MAX_QUEUE
    """Requests in hand: arriving, waiting or being tagged."""
    upload_seconds: float = 30.0
    """How long a body may take to arrive, so that a stalled client cannot keep its place."""
