"""Between character spans over a text and token spans over a corpus."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ensemble.core.alignment import without_breaks_inside
from ensemble.core.annotation import Annotation, Span
from ensemble.core.arrays import Ints, ints
from ensemble.core.corpus import Corpus, Document
from ensemble.core.errors import counted, warn
from ensemble.core.tokenisers import Tokeniser
from ensemble.formats.reading import Reading, ReadOptions

Offsets = Sequence[tuple[int, int]]


class MarkedText(NamedTuple):
    """A document whose spans, and tokens and sentences if it has its own, count characters."""

    id: str
    text: str
    spans: Sequence[Span]
    tokens: Offsets | None = None
    sentences: Offsets | None = None
    line: int | None = None
    """Of its record, where a file holds many."""


@dataclass
class _Losses:
    overlapped: list[str] = field(default_factory=list)
    blank: int = 0


def read_marked(
    texts: Sequence[MarkedText], name: str, format: str, options: ReadOptions
) -> Reading:
    """No token is reordered or merged, and one is split where a span's edge falls inside it."""
    losses = _Losses()
    tokeniser = _tokeniser(texts, options)
    parts = [_annotate(marked, name, tokeniser, losses) for marked in texts]
    parts = [part for part in parts if len(part.corpus)]
    if not parts:
        return Reading(name, format, Corpus.from_sentences([]))
    if overlapped := losses.overlapped:
        spans = counted(len(overlapped), "overlapping span")
        warn(f"{name}: left out {spans} for longer ones, such as {overlapped[0]}")
    if losses.blank:
        warn(f"{name}: left out {counted(losses.blank, 'span')} with no token inside")
    annotation = Annotation.concatenate(parts)
    return Reading(name, format, annotation.corpus, annotation)


def _tokeniser(texts: Sequence[MarkedText], options: ReadOptions) -> Tokeniser:
    sample = "\n".join(marked.text[:20_000] for marked in texts[:1000])
    spaced, attached = (len(re.findall(rf"{before}[.,](?!\S)", sample)) for before in (" ", r"\w"))
    if spaced > attached:  # The text is already tokenised.
        return Tokeniser(options.tokeniser or "whitespace", options.splitting or "lines", False, ())
    return Tokeniser(options.tokeniser or "words", options.splitting or "sentences")


def _annotate(marked: MarkedText, file: str, tokeniser: Tokeniser, losses: _Losses) -> Annotation:
    text = marked.text
    spans = _without_overlaps(marked, losses)
    offsets = marked.tokens or tokeniser.offsets(text)
    edges = np.unique(ints(edge for span in spans for edge in span[:2]))
    starts, ends = _cut(offsets, edges)
    tokens = [text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]

    if marked.sentences:
        breaks = np.searchsorted(starts, [start for start, _ in marked.sentences]).tolist()
    else:
        breaks = tokeniser.sentence_starts(text, tokens, starts)
    line_starts = ints(match.end() for match in re.finditer(r"\r\n?|\n", text))
    lines = np.searchsorted(line_starts, starts, "right") + 1
    corpus = Corpus(
        tokens,
        np.unique(ints([0, *breaks, len(tokens)])),
        (Document(marked.id, 0, file, text),) if tokens else (),
        lines=np.full(len(tokens), marked.line) if marked.line else lines,
        offsets=starts,
    )
    firsts = np.searchsorted(starts, ints(span.start for span in spans))
    lasts = np.searchsorted(ends, ints(span.end for span in spans), "right")
    covered = firsts < lasts
    losses.blank += int((~covered).sum())
    corpus = without_breaks_inside(corpus, [(firsts[covered], lasts[covered])])
    triples = zip(firsts.tolist(), lasts.tolist(), (span.type for span in spans), strict=True)
    return Annotation.from_spans(corpus, (span for span in triples if span[0] < span[1]))


def _without_overlaps(marked: MarkedText, losses: _Losses) -> list[Span]:
    """Of spans that overlap, the longer stays; then the earlier; then the one listed first."""
    taken = bytearray(len(marked.text))
    kept = []
    for span in sorted(dict.fromkeys(marked.spans), key=lambda s: (s.start - s.end, s.start)):
        if 1 in taken[span.start : span.end]:
            losses.overlapped.append(f"{span.start}-{span.end} in {marked.id}")
        else:
            taken[span.start : span.end] = b"\1" * (span.end - span.start)
            kept.append(span)
    return kept


def _cut(offsets: Offsets, edges: Ints) -> tuple[Ints, Ints]:
    """Tokens, split at the edges that fall inside them."""
    starts, ends = np.array(offsets, dtype=np.int64).reshape(-1, 2).T
    around = np.searchsorted(starts, edges) - 1
    inside = edges[(around >= 0) & (edges < np.append(ends, 0)[around])]
    return np.sort(np.append(starts, inside)), np.sort(np.append(ends, inside))


def as_marked(annotation: Annotation) -> Iterator[MarkedText]:
    """Each document's own text if that is known; else a sentence a line, with spaced tokens."""
    corpus, spans = annotation.corpus, annotation.spans()
    bounds = corpus.document_bounds
    span_bounds = np.searchsorted(annotation.starts, bounds).tolist()
    for number, document in enumerate(corpus.documents):
        first, last = bounds[number : number + 2].tolist()
        tokens, opens = corpus.tokens[first:last], corpus.opens_sentence[first:last]
        lengths = ints(map(len, tokens))
        if corpus.offsets is not None:
            text, starts = document.text, corpus.offsets[first:last]
        else:
            gaps = np.where(np.append(opens[1:], True), "\n", " ").tolist()
            text, starts = (
                "".join(map(str.__add__, tokens, gaps)),
                np.cumsum(lengths + 1) - lengths - 1,
            )
        offsets = list(zip(starts.tolist(), (starts + lengths).tolist(), strict=True))
        breaks = [*np.flatnonzero(opens).tolist(), len(tokens)]
        yield MarkedText(
            document.id,
            text,
            [
                Span(offsets[start - first][0], offsets[end - 1 - first][1], name)
                for start, end, name in spans[span_bounds[number] : span_bounds[number + 1]]
            ],
            offsets,
            [(offsets[a][0], offsets[b - 1][1]) for a, b in itertools.pairwise(breaks)],
        )
