"""Bounds on input, far above real use, so that a wrong file is refused before it fills memory."""

import itertools
import re

from ensemble.core.errors import EnsembleError

FILE_BYTES = 2**30
LINE_CHARACTERS = 2**26
JSON_DEPTH = 100

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|([][{}])', re.DOTALL)
_DEPTH_CHANGE = {"[": 1, "{": 1, "]": -1, "}": -1, None: 0}


def check_size(size: int, name: str) -> None:
    if size > FILE_BYTES:
        raise EnsembleError(
            f"{name}: over the limit of {FILE_BYTES:,} bytes for one file, decompressed",
            "Split it into several files.",
        )


def check_line(length: int, place: str) -> None:
    if length > LINE_CHARACTERS:
        raise EnsembleError(
            f"{place}: over the limit of {LINE_CHARACTERS:,} characters for one line",
            "Check that this is the right file, and that it has its line ends.",
        )


def check_nesting(json: str, place: str) -> None:
    if json.count("[") + json.count("{") <= JSON_DEPTH:
        return
    changes = (_DEPTH_CHANGE[match[1]] for match in _STRING_OR_BRACKET.finditer(json))
    if any(depth > JSON_DEPTH for depth in itertools.accumulate(changes)):
        raise EnsembleError(
            f"{place}: over the limit of {JSON_DEPTH} levels of nesting in JSON",
            "Check that this is the right file.",
        )
