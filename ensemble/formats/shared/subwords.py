"""Makes entities of spans that come a word or a subword at a time, with tags for their types."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from operator import itemgetter

from ensemble.core.schemes import OUTSIDE
from ensemble.core.word_edges import UNSPACED, can_start_name, splits_word
from ensemble.formats.shared.offsets import Mention, folded
from ensemble.formats.shared.quotes import FoldedText, occurrences

Tags = Mapping[str, tuple[str, str]]
"""The prefix and the type of each label that is a tag."""

_TAG = re.compile(r"([BIESLUM])[-_](.+)")
_CONTINUING = ("I", "E", "L", "M")
_UNKNOWN = re.compile(r"\[UNK\]|<unk>")
_MARKERS = re.compile(rf"##|▁|Ġ|@@|</w>|{_UNKNOWN.pattern}")
_UNSPACED = re.compile(f"[{UNSPACED}]")


def tags_among(labels: Collection[str]) -> Tags:
    """Returns the labels that are tags, unlike `E-MAIL` or `B-cell` among other types."""
    split = {label: (m[1], m[2]) for label in labels if (m := _TAG.fullmatch(label))}
    if split.keys() | {OUTSIDE} >= set(labels) and any(p in "BISU" for p, _ in split.values()):
        return split
    types = {
        type
        for prefix, type in split.values()
        if type in labels or (prefix in "BI" and (type[0].isupper() or f"I-{type}" in labels))
    }
    return {label: parts for label, parts in split.items() if parts[1] in types}


def joined_words(text: str, words: Sequence[Mention], tags: Tags) -> list[Mention]:
    """Joins each span that is tagged as going on to the one before it, and drops the prefixes."""
    joined: list[Mention] = []
    for word in sorted(words, key=lambda word: word.start):
        prefix, type = tags.get(word.type, ("", word.type))
        if joined and prefix in _CONTINUING and _follows(text, joined[-1], word.start, type):
            joined[-1] = _extended(joined[-1], word)
        else:
            joined.append(word._replace(type=type))
    return joined


def joined_strings(text: str, words: Sequence[Mention], tags: Tags) -> list[Mention]:
    """Does the same for strings with no offsets, where the text has them side by side."""
    joined: list[Mention] = []
    for word in words:
        prefix, type = tags.get(word.type, ("", word.type))
        if joined and prefix in _CONTINUING and joined[-1].type == type:
            both = f"{joined[-1].quote} {word.quote}"
            if occurrences(text, both):
                joined[-1] = _extended(joined[-1], word)._replace(quote=both)
                continue
        joined.append(word._replace(type=type))
    return joined


def joined_subwords(text: str, pieces: Sequence[Mention], tags: Tags) -> list[Mention]:
    """Joins a pipeline's pieces into whole words, each with the type of its first tagged piece.

    Most models learn no tag for later subwords, so they may give those `B-`, `O` or another type.
    """
    joined: list[Mention] = []
    for piece in sorted(pieces, key=itemgetter(0)):
        prefix, type = tags.get(piece.type, ("", piece.type))
        held = text[piece.start : piece.end]
        start, end = piece.end - len(held.lstrip()), piece.start + len(held.rstrip())
        if type == OUTSIDE or start >= end:
            continue
        reach = joined[-1].end if joined else 0
        while start > reach and not can_start_name(text, start):
            start -= 1
        end = max(end, reach)
        while splits_word(text, end):
            end += 1
        whole = Mention(start, end, type, None, *piece[4:])
        is_attached = start == reach and not _UNSPACED.search(text, start - 1, start + 1)
        goes_on = prefix in _CONTINUING or is_attached
        if joined and (start < reach or (goes_on and _follows(text, joined[-1], start, type))):
            joined[-1] = _extended(joined[-1], whole)
        else:
            joined.append(whole)
    return joined


def find_subwords(
    text: str, pieces: Sequence[Mention], indices: Sequence[object]
) -> tuple[list[Mention], list[Mention]]:
    """Places the pieces of a pipeline that gave no offsets, in turn. Returns those not found too.

    Args:
        text: What the pipeline read.
        pieces: Each with its subword, or its group's words, as its quote.
        indices: The place of each among the text's subwords, where that is known.
    """
    search, found, missing, cursor = FoldedText.of(text), list[Mention](), list[Mention](), 0
    for run, skipped in _runs(pieces, indices):
        words = [folded(_MARKERS.sub("", str(piece.quote))) for piece in run]
        if not (wanted := "".join(words)):
            continue
        # Each subword that was skipped took at least a character.
        places = (_next_place(search, text, wanted, at) for at in (cursor + skipped, cursor, 0))
        if (at := next((place for place in places if place >= 0), -1)) < 0:
            missing += run
            continue
        for piece, word in zip(run, words, strict=True):
            if word:
                start, end = search.place(at, at + len(word))
                found.append(piece._replace(start=start, end=end))
            cursor = at = at + len(word)
    return found, missing


def _runs(
    pieces: Sequence[Mention], indices: Sequence[object]
) -> Iterator[tuple[list[Mention], int]]:
    """Yields the pieces that stand side by side, with the count of subwords skipped before them."""
    run: list[Mention] = []
    skipped = previous = 0
    for piece, index in zip(pieces, indices, strict=False):
        if isinstance(index, int):
            gap, previous = max(index - previous - 1, 0), index
            is_next = not gap
        else:
            gap, is_next = 0, str(piece.quote).startswith("##")
        if not is_next or (run and _UNKNOWN.search(str(run[-1].quote))):
            yield run, skipped
            run, skipped = [], gap
        run.append(piece)
    yield run, skipped


def _next_place(search: FoldedText, text: str, wanted: str, cursor: int) -> int:
    """Prefers whole words, and the piece that goes on where the last one ended within a word."""
    at = first = search.text.find(wanted, cursor)
    while at >= 0:
        start, end = search.place(at, at + len(wanted))
        is_rest = at == cursor and splits_word(text, start)
        if is_rest or (can_start_name(text, start) and not splits_word(text, end)):
            return at
        at = search.text.find(wanted, at + 1)
    return first


def _follows(text: str, before: Mention, start: int, type: str) -> bool:
    return before.type == type and before.end <= start and not text[before.end : start].strip()


def _extended(before: Mention, after: Mention) -> Mention:
    scores = [score for score in (before.score, after.score) if score is not None]
    return before._replace(end=after.end, score=min(scores, default=None))
