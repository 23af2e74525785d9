"""One call to an OpenAI-compatible server, which gets the text, the named key, and nothing else."""

import json
import os
import re
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import openai

from ensemble.common.errors import EnsembleError
from ensemble.common.network import is_loopback
from taggers.llm.settings import LlmSettings

_CHARACTERS_PER_TOKEN = 3
"""For a server that reports no usage. It is low, so that a budget errs on the safe side."""
_SENT_HEADERS = {
    "accept",
    "accept-encoding",
    "content-length",
    "content-type",
    "host",
    "user-agent",
}
_CHECK_KEY = "Check the key in the variable that `api_key_env` names."
_REMEDIES = {
    401: _CHECK_KEY,
    403: _CHECK_KEY,
    404: "Check `model`, and that `base_url` ends in /v1.",
}
"""The statuses that every other call would get too."""


class Reply(NamedTuple):
    content: str = ""
    fault: str = ""
    """Why it has no content, if it has none."""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    is_served: bool = True
    """Whether the model read the text, and so was paid for it."""


class Server:
    def __init__(self, settings: LlmSettings) -> None:
        self._settings, self._key = settings, _key_in(settings.api_key_env)
        self._sampling: dict[str, Any] = {"max_tokens": settings.max_tokens, "temperature": 0}
        host = urlsplit(settings.base_url).hostname or ""
        http = openai.DefaultHttpxClient(
            follow_redirects=False,
            trust_env=not is_loopback(host),  # A proxy is another machine.
            event_hooks={"request": [self._set_headers]},
        )
        # Given no key, the client would take OPENAI_API_KEY, whichever server it talks to.
        self._client = openai.OpenAI(
            base_url=settings.base_url,
            api_key="none",
            timeout=settings.timeout,
            max_retries=settings.retries,
            http_client=http,
        )

    def complete(self, request: dict[str, Any]) -> Reply:
        """Returns a fault in place of an error, unless no other call could succeed either."""
        settings, sampling = self._settings, self._sampling
        try:
            response = self._client.chat.completions.with_raw_response.create(
                model=settings.model, **request, **sampling, extra_body=settings.extra_body
            )
        except openai.APIStatusError as error:
            if (
                error.status_code == 400
                and error.param in ("max_tokens", "temperature")
                and error.param in sampling
            ):
                self._sampling = _for_reasoning_model(sampling, error.param)
                return self.complete(request)
            fault = self._described(error)
            if remedy := _REMEDIES.get(error.status_code):
                raise EnsembleError(f"{settings.base_url} answered {fault}", remedy) from None
            return Reply(fault=fault, is_served=False)
        except openai.APITimeoutError:
            return Reply(fault=f"no answer in {settings.timeout:g} s", is_served=False)
        except openai.APIError:
            return Reply(fault="no connection", is_served=False)
        return _reply(response.content, request)

    def _set_headers(self, request: Any) -> None:
        """The client adds others from the environment, which are meant for OpenAI's own server."""
        for name in list(request.headers):
            if name not in _SENT_HEADERS and name != "x-stainless-raw-response":
                del request.headers[name]
        if self._key:
            request.headers["authorization"] = f"Bearer {self._key}"

    def _described(self, error: openai.APIStatusError) -> str:
        """Gives only the error's codes, since its message may repeat the key or the text."""
        codes = [
            code
            for code in dict.fromkeys(map(str, filter(None, (error.type, error.code, error.param))))
            if re.fullmatch(r"[A-Za-z_.]{1,40}", code) and not (self._key and self._key in code)
        ]
        return ", ".join([f"HTTP {error.status_code}", *codes])


def _key_in(variable: str | None) -> str:
    if variable is None:
        return ""
    key = os.environ.get(variable, "").strip()
    if not re.fullmatch(r"[!-~]+", key):
        fault = "holds characters that no key has" if key else "is not set"
        raise EnsembleError(
            f"the environment variable {variable} {fault}",
            "Put the server's key in it. For a server that needs none, leave `api_key_env` out.",
        )
    return key


def _for_reasoning_model(sampling: dict[str, Any], refused: str) -> dict[str, Any]:
    """Such a model has no temperature, and another name for its limit, which Ollama lacks."""
    kept = {name: value for name, value in sampling.items() if name != refused}
    return kept | {"max_completion_tokens": sampling[refused]} if refused == "max_tokens" else kept


def _reply(body: bytes, request: dict[str, Any]) -> Reply:
    try:
        completion = json.loads(body)
    except (ValueError, RecursionError):
        completion = None
    match completion:
        case {"choices": [{"message": dict(message)} as choice, *_]}:
            content = message["content"] if isinstance(message.get("content"), str) else ""
        case _:
            return Reply(fault="not a chat completion", is_served=False)
    match completion.get("usage"):
        case {"prompt_tokens": int(read), "completion_tokens": int(written)} if read > 0 <= written:
            tokens = read, written
        case _:
            tokens = (
                len(str(request)) // _CHARACTERS_PER_TOKEN,
                len(content) // _CHARACTERS_PER_TOKEN,
            )
    if choice.get("finish_reason") == "length":
        return Reply("", "cut off at max_tokens", *tokens)
    if message.get("refusal") or choice.get("finish_reason") == "content_filter":
        return Reply("", "refused", *tokens)
    return Reply(content, "", *tokens)
