"""What every format's corrections share: which labels change, and how a text is edited."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ensemble.core.annotation import Annotation, Span
from ensemble.core.schemes import IO, TOKENS
from ensemble.core.tags import split_tag
from ensemble.formats.base import Reading, ReadOptions
from ensemble.formats.shared.offsets import MentionedText, Ruler
from ensemble.formats.shared.standoff import as_marked

Attempt = tuple[str, ReadOptions]
"""A new text, and the options that read the changed labels from it."""
Edit = tuple[int, int, str]
"""The start and the end of a piece of a text, and what takes its place."""

LINE = re.compile(r"[^\r\n]*(?:\r\r\n|\r\n?|\n)|[^\r\n]+")
_SPELLINGS = ("{P}-{type}", "{P}_{type}", "{p}-{type}", "{p}_{type}", "{type}-{P}", "{type}_{P}")


def edited(text: str, edits: Iterable[Edit]) -> str:
    pieces, done = list[str](), 0
    for start, end, new in sorted(edits):
        pieces += text[done:start], new
        done = end
    return "".join([*pieces, text[done:]])


def is_rewritten(reading: Reading) -> bool:
    """Tells whether every label is to be written anew, as for a prediction."""
    return reading.annotation is None or len(reading.repairs) == len(reading.corpus)


def new_tags(reading: Reading, wanted: Annotation, spell: Callable[[str], str]) -> dict[int, str]:
    """Returns the tags to write, by position: all, if the file has none or all are to be repaired.

    An ill-formed tag beside a change is repaired too, or it would change its meaning.
    """
    new = wanted.token_tags(reading.scheme)
    if reading.annotation is None or is_rewritten(reading):
        spelt = {tag: spell(tag) for tag in set(new)}
        return dict(enumerate(map(spelt.__getitem__, new)))
    old = reading.annotation.token_tags(reading.scheme)
    changed = np.flatnonzero(np.fromiter(map(str.__ne__, old, new), dtype=bool))
    opens = np.append(reading.corpus.opens_sentence, True)
    neighbours = np.append(changed[~opens[changed]] - 1, changed[~opens[changed + 1]] + 1)
    beside = np.intersect1d(reading.repairs, neighbours)
    return {position: spell(new[position]) for position in np.union1d(changed, beside).tolist()}


def speller(text: str, reading: Reading, labels: Sequence[str]) -> Callable[[str], str]:
    """Returns a function that spells our tags as the file spells its own."""
    if labels:
        return lambda tag: str(labels.index(tag)) if tag in labels else tag
    if not reading.annotation or reading.scheme == TOKENS:
        return str

    def spelt(tag: str, spelling: str) -> str:
        prefix, type = split_tag(tag) or ("", "")
        return spelling.format(P=prefix, p=prefix.lower(), type=type) if type else tag

    in_use = [f"{prefix}-{type}" for type in reading.annotation.types[:5] for prefix in "BISU"]
    uses = {s: sum(text.count(spelt(tag, s)) for tag in in_use) for s in _SPELLINGS}
    is_bare = reading.scheme == IO and not any(uses.values())
    return functools.partial(
        spelt, spelling="{type}" if is_bare else max(uses, key=uses.__getitem__)
    )


@dataclass(frozen=True)
class SpanChange:
    """One document's spans by characters, as they were read and as they are wanted."""

    text: str
    ruler: Ruler
    old: set[Span]
    new: set[Span]
    keeps_unread: bool

    def read(self, start: int, end: int, type: str) -> Span:
        """Returns the span that the file's offsets give: one with no white space at its edges."""
        start, end = self.ruler.place(start, end) or (0, 0)
        held = self.text[start:end]
        return Span(end - len(held.lstrip()), start + len(held.rstrip()), type)

    def keeps(self, span: Span) -> bool:
        return span in self.new or (self.keeps_unread and span not in self.old)


def span_changes(reading: Reading, wanted: Annotation, keeps_unread: bool) -> Iterator[SpanChange]:
    given = reading.annotation or Annotation.from_spans(reading.corpus, [])
    for before, after in zip(as_marked(given), as_marked(wanted), strict=True):
        old, new = ({Span(*span[:3]) for span in marked.spans} for marked in (before, after))
        ruler = reading.unit.ruler(MentionedText(before.text, [], before.tokens))
        yield SpanChange(before.text, ruler, old, new, keeps_unread)
