"""Tag schemes: which prefix a token takes, and which tag may follow which."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from ensemble.common.arrays import Bools, Floats, Ints
from ensemble.common.errors import EnsembleError, suggest

OUTSIDE = "O"
Task = Literal["entities", "tokens"]
"""What is labelled: spans of any length, or every token on its own, as for parts of speech."""


@dataclass(frozen=True)
class Scheme:
    """A tagging scheme, as the prefix of a one-token span, and of a first, middle or last token."""

    name: str
    single: str
    first: str
    middle: str
    last: str
    touching: str = ""
    """The prefix that opens a span directly after another of its type, where that differs."""

    @cached_property
    def prefixes(self) -> tuple[str, ...]:
        prefixes = (self.first, self.middle, self.last, self.single, self.touching)
        return tuple(dict.fromkeys(filter(None, prefixes)))

    def can_be_continued(self, prefix: str) -> bool:
        return prefix in (self.first, self.middle, self.touching)

    def can_continue(self, prefix: str) -> bool:
        return prefix in (self.middle, self.last)

    def can_end(self, prefix: str) -> bool:
        return prefix in (self.single, self.last, self.touching)

    def can_start(self, prefix: str, *, after_same_type: bool = False) -> bool:
        if after_same_type and self.touching:
            return prefix == self.touching
        return prefix in (self.single, self.first)


IO = Scheme("IO", "I", "I", "I", "I")
IOB1 = Scheme("IOB1", "I", "I", "I", "I", touching="B")
BIO = Scheme("BIO", "B", "B", "I", "I")
IOE2 = Scheme("IOE2", "E", "I", "I", "E")
BIOES = Scheme("BIOES", "S", "B", "I", "E")
BILOU = Scheme("BILOU", "U", "B", "I", "L")
BMES = Scheme("BMES", "S", "B", "M", "E")
TOKENS = Scheme("TOKENS", "S", "", "", "")
"""The scheme of the task `tokens`: every token is a span, and its tag is its bare type."""

SCHEMES = {scheme.name: scheme for scheme in (IO, IOB1, BIO, IOE2, BIOES, BILOU, BMES)}
_OTHER_NAMES = {"IOB2": BIO, "IOB": BIO, "IOBES": BIOES, "BILUO": BILOU, "BIOUL": BILOU}
IN_BIOES = {"L": "E", "U": "S", "M": "I"}
"""The BIOES equivalent of each prefix that only BILOU or BMES has."""

_TYPE = r"(\S(?:[^\t\r\n]*\S)?)"
PREFIXED_TAG = re.compile(rf"([BIESLUM])(?:[-_]{_TYPE})?|([bieslum])[-_]{_TYPE}")
SUFFIXED_TAG = re.compile(r"(\S+)[-_]([BIESLUM])")


def is_outside(tag: str) -> bool:
    return tag in (OUTSIDE, "o")


def split_tag(tag: str) -> tuple[str, str] | None:
    """Returns the prefix and type of `B-LOC`, `b_LOC`, `LOC-B` or `B`; None for anything else."""
    if match := PREFIXED_TAG.fullmatch(tag):
        return (match[1] or match[3].upper()), (match[2] or match[4] or "")
    if match := SUFFIXED_TAG.fullmatch(tag):
        return match[2], match[1]
    return None


def scheme_named(name: str) -> Scheme:
    if scheme := (SCHEMES | _OTHER_NAMES | {"TOKENS": TOKENS}).get(name.upper()):
        return scheme
    raise EnsembleError(f"unknown tag scheme {name!r}", suggest(name, SCHEMES))


class TagSet:
    """The tags of one scheme for some entity types, numbered from O = 0, and their transitions."""

    def __init__(self, scheme: Scheme, types: Sequence[str]) -> None:
        self.scheme = scheme
        self.types = tuple(types)
        pairs = [(prefix, name) for name in types for prefix in scheme.prefixes]
        prefixed = (f"{prefix}-{name}" if name else prefix for prefix, name in pairs)
        self.tags = (OUTSIDE, *(types if scheme == TOKENS else prefixed))
        self._prefixes = (OUTSIDE, *(prefix for prefix, _ in pairs))
        self.type_ids: Ints = np.arange(-1, len(pairs)) // len(scheme.prefixes)
        """Each tag's index in `types`; -1 for O."""

    def __len__(self) -> int:
        return len(self.tags)

    def code(self, prefix: str, type_ids: Ints) -> Ints:
        """Returns the id of the tag with this prefix, for each of these types."""
        prefixes = self.scheme.prefixes
        return 1 + type_ids * len(prefixes) + prefixes.index(prefix or self.scheme.single)

    @cached_property
    def may_start(self) -> Bools:
        return np.array([self.scheme != TOKENS, *map(self.scheme.can_start, self._prefixes[1:])])

    @cached_property
    def may_end(self) -> Bools:
        return np.array([self.scheme != TOKENS, *map(self.scheme.can_end, self._prefixes[1:])])

    @cached_property
    def joins(self) -> Bools:
        """`joins[a, b]`: tag `b` continues the span of the tag `a` before it."""
        before = np.array(list(map(self.scheme.can_be_continued, self._prefixes)))
        after = np.array(list(map(self.scheme.can_continue, self._prefixes)))
        return np.outer(before, after) & self._same_type

    @cached_property
    def may_follow(self) -> Bools:
        """`may_follow[a, b]`: tag `b` is legal after tag `a`."""
        after_same = [self.scheme.can_start(p, after_same_type=True) for p in self._prefixes]
        can_start = np.where(self._same_type, after_same, self.may_start)
        return self.joins | (self.may_end[:, None] & can_start)

    @cached_property
    def type_indicators(self) -> tuple[Floats, Floats, Floats]:
        """One-hot types of all tags, of those that can continue a span, and that can be continued.

        Each is shaped (tags, types).
        """
        of_type = (self.type_ids[:, None] == np.arange(len(self.types))).astype(np.float32)
        can_continue, can_be_continued = (self.joins.any(axis, keepdims=True) for axis in (0, 1))
        return of_type, of_type * can_continue.T, of_type * can_be_continued

    @property
    def _same_type(self) -> Bools:
        return (self.type_ids[:, None] == self.type_ids) & (self.type_ids >= 0)
