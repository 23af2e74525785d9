"""Puts an extractor behind HTTP."""

import os

from ensemble.api.arguments import FilePath, public
from ensemble.api.extracting import Extractor, load
from ensemble.api.inputs import HoldsRun
from ensemble.common.errors import require_extra
from ensemble.serving.limits import HOST, MAX_BODY, MAX_QUEUE, PORT, TOKEN_VARIABLE, Limits


@public
def serve(
    extractor: Extractor | FilePath | HoldsRun,
    *,
    host: str = HOST,
    port: int = PORT,
    token: str | None = None,
    max_body: int = MAX_BODY,
    max_queue: int = MAX_QUEUE,
) -> None:
    """Answers HTTP requests for entities, until Ctrl-C or SIGTERM. It needs the extra `serve`.

    It has `POST /extract` and `GET /health`, speaks Hugging Face's and Label Studio's protocols,
    and describes itself at `/docs`. Requests that arrive together are tagged in one batch.

    Args:
        extractor: An `Extractor`, or a run or a folder to `load`.
        host: The address to listen on. Any but loopback needs a token.
        port: The port, or 0 for any that is free.
        token: What clients must send as a bearer token. By default, `ENSEMBLE_TOKEN` if it is set.
        max_body: The most bytes in a request's body. A larger one gets 413.
        max_queue: The most requests in hand. One more gets 503.

    >>> serve(load("runs/crf", min_probability=0.5), port=8000)  # doctest: +SKIP
    """
    require_extra("serve", "serving", "fastapi", "uvicorn")
    from ensemble.serving.server import Server, bound_socket

    token = token or os.environ.get(TOKEN_VARIABLE)
    with bound_socket(host, port, token) as listener:
        if not isinstance(extractor, Extractor):
            extractor = load(extractor)
        Server(extractor.extract_all, token, Limits(max_body, max_queue)).run([listener])
