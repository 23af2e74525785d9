"""The keys of an `llm`. No message repeats an address or a name, which could hold a key."""

import re
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from ensemble.core.text_tagger import Labels, TextTagger

_OUR_FIELDS = ("messages", "model", "n", "stream")


def _valid_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_url = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_url = False
    if not is_url or not re.fullmatch(r"[!-~]+", url):
        raise ValueError("give the server's address, with http:// or https:// and usually /v1")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("this is saved, so it takes no password or query. Use api_key_env.")
    return url


def _valid_variable(name: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        raise ValueError("give the name of an environment variable, in capitals, and not the key")
    return name


class LlmSettings(TextTagger.Settings):
    model_config = ConfigDict(hide_input_in_errors=True)

    model: str = Field(min_length=1)
    base_url: Annotated[str, AfterValidator(_valid_url)]
    api_key_env: Annotated[str, AfterValidator(_valid_variable)] | None = None
    labels: Labels
    examples: dict[str, dict[str, tuple[str, ...]]] = Field({})
    nested: bool = False
    window: int = Field(TextTagger.window, ge=100)
    max_tokens: PositiveInt = 2_048
    budget: PositiveInt | None = None
    concurrency: int = Field(4, ge=1, le=256)
    timeout: PositiveFloat = 120
    retries: NonNegativeInt = 2
    cache: bool = True
    extra_body: dict[str, Any] = Field({})

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        for text, by_type in self.examples.items():
            for name, strings in by_type.items():
                if name not in self.labels:
                    raise ValueError(f"an example has the type {name!r}, which is not in labels")
                if missing := [string for string in strings if string not in text]:
                    raise ValueError(f"an example lists {missing[0]!r}, which is not in its text")
        if taken := [name for name in _OUR_FIELDS if name in self.extra_body]:
            raise ValueError(f"extra_body cannot set {taken[0]}")
        return self
