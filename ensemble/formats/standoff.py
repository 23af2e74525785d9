"""Converts between character spans over a text and token spans over a corpus."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ensemble.core.alignment import without_breaks_inside
from ensemble.core.annotation import Annotation, Span
from ensemble.core.arrays import Floats, Ints, ints
from ensemble.core.corpus import Corpus, Document
from ensemble.core.errors import EnsembleError, counted, excerpt
from ensemble.core.overlaps import resolve_overlaps
from ensemble.core.tokenisers import Tokeniser, breaks_before
from ensemble.formats.offsets import Mention, Offsets, splits_word
from ensemble.formats.reading import Reading, ReadOptions


class MarkedText(NamedTuple):
    """A document whose spans, and tokens and sentences if it has its own, count characters."""

    id: str
    text: str
    spans: Sequence[Span] | Sequence[Mention]
    tokens: Offsets | None = None
    sentences: Offsets | None = None
    line: int | None = None
    """The line of its record, where a file holds many."""


@dataclass
class _Findings:
    """What reading did to some spans, each with a place for a message."""

    overlapped: list[str] = field(default_factory=list)
    inside_words: list[str] = field(default_factory=list)
    blank: int = 0


def read_marked(
    texts: Sequence[MarkedText], name: str, format: str, options: ReadOptions
) -> Reading:
    """Tokenises the texts, splitting a token where a span's edge falls inside it."""
    mentions = [span for marked in texts for span in marked.spans if isinstance(span, Mention)]
    scores = [mention.score for mention in mentions if mention.score is not None]
    notes = [
        f"left the scores unread, since {s:g} is not from 0 to 1" for s in scores if not 0 <= s <= 1
    ][:1]
    is_scored = bool(scores) and not notes
    by_score = is_scored and not options.as_gold

    findings, tokeniser = _Findings(), _tokeniser(texts, options)
    parts = [_annotate(marked, name, tokeniser, findings, by_score) for marked in texts]
    if not any(len(part.corpus) for part in parts):
        return Reading(name, format, Corpus.from_sentences([]))
    annotation = Annotation.concatenate([part for part in parts if len(part.corpus)])
    annotation = replace(annotation, scores=annotation.scores if is_scored else None)
    probabilities = annotation.span_probabilities
    if not (is_scored and _are_probabilities(probabilities)):
        annotation = replace(annotation, span_probabilities=None)
    if options.task == "tokens":
        annotation = _as_token_labels(annotation)

    if overlapped := findings.overlapped:
        spans = counted(len(overlapped), "overlapping span")
        winners = "ones with higher scores" if by_score else "longer ones"
        notes.append(f"left out {spans} for {winners}, such as {overlapped[0]}")
    if findings.blank:
        notes.append(f"left out {counted(findings.blank, 'span')} with no token inside")
    cut = findings.inside_words
    if len(cut) >= min(2, len(annotation)) and 10 * len(cut) > len(annotation):
        notes.append(
            f"found an edge inside a word in {len(cut):,} of {counted(len(annotation), 'span')}, "
            f"such as {cut[0]}; check that the offsets count characters, with exclusive ends"
        )
    return Reading(name, format, annotation.corpus, annotation, notes=tuple(notes))


def _are_probabilities(values: Floats | None) -> bool:
    return values is not None and bool(((values >= 0) & (values <= 1)).all())


def _as_token_labels(annotation: Annotation) -> Annotation:
    corpus = annotation.corpus
    if len(annotation) < len(corpus):
        first = int(np.setdiff1d(np.arange(len(corpus)), annotation.starts)[0])
        raise EnsembleError(
            f"{corpus.locate(first)}: {excerpt(corpus.tokens[first])} has no label of its own",
            "Give each token a span, or leave out `task` for entities.",
        )
    return replace(annotation, task="tokens")


def _tokeniser(texts: Sequence[MarkedText], options: ReadOptions) -> Tokeniser:
    sample = "\n".join(marked.text[:20_000] for marked in texts[:1000])
    spaced, attached = (len(re.findall(rf"{before}[.,](?!\S)", sample)) for before in (" ", r"\w"))
    if spaced > attached:  # The text is already tokenised.
        return Tokeniser(options.tokeniser or "whitespace", options.splitting or "lines", False, ())
    return Tokeniser(options.tokeniser or "words", options.splitting or "sentences")


def _annotate(
    marked: MarkedText, file: str, tokeniser: Tokeniser, findings: _Findings, by_score: bool
) -> Annotation:
    text, spans = marked.text, _without_overlaps(marked, findings, by_score)
    offsets = marked.tokens or tokeniser.offsets(text)
    edges = np.unique(ints(edge for span in spans for edge in span[:2]))
    starts, ends = _cut(offsets, edges)
    tokens = [text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
    if len(tokens) > len(offsets):
        findings.inside_words += (
            f"{excerpt(text[start:end])} in {marked.id}"
            for start, end, *_ in spans
            if splits_word(text, start) or splits_word(text, end)
        )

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
        breaks=breaks_before(text, starts),
    )
    types = tuple(sorted({span.type for span in spans}))
    annotation = Annotation(
        corpus,
        np.searchsorted(starts, ints(span.start for span in spans)),
        np.searchsorted(ends, ints(span.end for span in spans), "right"),
        ints(types.index(span.type) for span in spans),
        types,
        scores=np.array(list(map(_score, spans)), dtype=float),
        span_probabilities=np.array([span.probability for span in spans], dtype=float),
    )
    if not (covered := annotation.starts < annotation.ends).all():
        findings.blank += int((~covered).sum())
        annotation = annotation.select(covered)
    if corpus.sentence_count > 1:
        corpus = without_breaks_inside(corpus, [(annotation.starts, annotation.ends)])
    return replace(annotation, corpus=corpus)


def _score(mention: Mention) -> float:
    """A span with no score among others that have one was added by hand, and counts as certain."""
    return 1.0 if mention.score is None else mention.score


def _without_overlaps(marked: MarkedText, findings: _Findings, by_score: bool) -> list[Mention]:
    """Returns the spans in order, keeping the higher score, then the longer, then the earlier."""
    given = [Mention(*span) for span in marked.spans]
    if all(one.end <= other.start for one, other in itertools.pairwise(given)):
        return given
    given.sort(key=lambda span: (-_score(span) * by_score, span.start - span.end, span.start))
    distinct: dict[object, Mention] = {}
    for span in given:
        distinct.setdefault(span[:3], span)
    spans = list(distinct.values())
    starts, ends = ints(span.start for span in spans), ints(span.end for span in spans)
    kept = resolve_overlaps(starts, ends, np.arange(len(spans)))
    findings.overlapped += (
        f"{span.start}-{span.end} in {marked.id}" for span in itertools.compress(spans, ~kept)
    )
    return sorted(itertools.compress(spans, kept), key=lambda span: span[:2])


def _cut(offsets: Offsets, edges: Ints) -> tuple[Ints, Ints]:
    """Returns the tokens' starts and ends, split at the edges that fall inside them."""
    starts, ends = np.array(offsets, dtype=np.int64).reshape(-1, 2).T
    around = np.searchsorted(starts, edges) - 1
    inside = edges[(around >= 0) & (edges < np.append(ends, 0)[around])]
    return np.sort(np.append(starts, inside)), np.sort(np.append(ends, inside))


def as_marked(annotation: Annotation) -> Iterator[MarkedText]:
    """Yields each document's own text if that is known, or else its tokens, a sentence a line."""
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
