"""Spans as a review spells them: a BIO tag a token, with `|` between the tags of nested spans."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from ensemble.common.errors import EnsembleError, excerpt
from ensemble.core.annotation import Annotation, Span

# A type may itself hold a space or a bar, so only those before a tag separate anything.
_BETWEEN_TOKENS = re.compile(r"\s+(?=[OBI](?:[\s|]|\Z)|[BI]-)")
_BETWEEN_LEVELS = re.compile(r"\|(?=[OBI](?:\||\Z)|[BI]-)")
_TAG = re.compile(r"O|[BI](?:-\S.*)?")


def spans_between(annotation: Annotation, start: int, end: int) -> list[Span]:
    """Returns the spans that lie wholly between two tokens."""
    near = np.arange(*np.searchsorted(annotation.starts, [start, end]))
    return annotation.select(near[annotation.ends[near] <= end]).spans()


def tags_of(spans: Iterable[Span], start: int, end: int) -> list[str]:
    """Returns the tags that these spans give the tokens from `start` to `end`.

    >>> tags_of([Span(0, 2, "ORG"), Span(1, 2, "LOC")], 0, 3)
    ['B-ORG', 'I-ORG|B-LOC', 'O']
    """
    stacks: list[list[str]] = [[] for _ in range(start, end)]
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        own = stacks[span.start - start : span.end - start]
        level = max(map(len, own))
        for number, stack in enumerate(own):
            prefix = "I" if number else "B"
            stack += ["O"] * (level - len(stack))
            stack.append(f"{prefix}-{span.type}" if span.type else prefix)
    return ["|".join(stack) or "O" for stack in stacks]


def spans_of(tags: Sequence[str], start: int) -> list[Span]:
    """Inverts `tags_of`. As in conlleval, a stray `I-` tag starts a span."""
    spans: list[Span] = []
    latest: dict[tuple[int, int, str], int] = {}  # By level, end and type.
    for position, stack in enumerate(tags, start):
        for level, tag in enumerate(_BETWEEN_LEVELS.split(stack)):
            prefix, _, type = tag.partition("-")
            if prefix == "I" and (level, position, type) in latest:
                number = latest[level, position + 1, type] = latest[level, position, type]
                spans[number] = spans[number]._replace(end=position + 1)
            elif prefix != "O":
                latest[level, position + 1, type] = len(spans)
                spans.append(Span(position, position + 1, type))
    return spans


def parse_tags(text: str, count: int | None, place: str) -> list[str]:
    """Splits what a reviewer wrote into `count` tags. `place` is where, for an error."""
    tags = _BETWEEN_TOKENS.split(text.strip())
    parts = [part for tag in tags for part in _BETWEEN_LEVELS.split(tag)]
    if count not in (None, len(tags)) or not all(map(_TAG.fullmatch, parts)) or tags[0][0] == "I":
        raise EnsembleError(
            f"{place}: {excerpt(text)} is not {count or len(tags)} BIO tags",
            "Give a tag for each token, with spaces between, and open each entity with B.",
        )
    return tags
