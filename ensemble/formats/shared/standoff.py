"""Converts between character spans over a text and token spans over a corpus."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from ensemble.common.arrays import Floats, Ints, bounds_of, ints
from ensemble.common.errors import EnsembleError, counted, excerpt
from ensemble.core.alignment import without_breaks_inside
from ensemble.core.annotation import Annotation, Span
from ensemble.core.corpus import Corpus, Document
from ensemble.core.overlaps import resolve_overlaps
from ensemble.core.tokenisers import Tokeniser, breaks_before
from ensemble.formats.base import Reading, ReadOptions
from ensemble.formats.shared.offsets import Mention, Offsets, splits_word

_BATCH_CHARACTERS = 2**18
_SEPARATOR = "\x1f"  # White space that, unlike a space, makes no blank line of two line ends.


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
    parts = [_annotate(batch, name, tokeniser, findings, by_score) for batch in _batches(texts)]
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


def _batches(texts: Sequence[MarkedText]) -> Iterator[list[MarkedText]]:
    """Groups short texts, since array operations cost more to start than to run on one."""
    places = bounds_of(len(marked.text) for marked in texts) // _BATCH_CHARACTERS
    for _, batch in itertools.groupby(zip(places.tolist(), texts, strict=False), itemgetter(0)):
        yield [marked for _, marked in batch]


def _annotate(
    batch: Sequence[MarkedText],
    file: str,
    tokeniser: Tokeniser,
    findings: _Findings,
    by_score: bool,
) -> Annotation:
    """Reads several texts as one, with a separator between each two."""
    shifts = bounds_of(len(marked.text) + 1 for marked in batch)
    kept = [_without_overlaps(marked, findings, by_score) for marked in batch]
    spans = list(itertools.chain.from_iterable(kept))
    edges = _shifted([[span[:2] for span in own] for own in kept], shifts)
    corpus, starts, ends = _tokenise(batch, shifts, np.unique(edges), tokeniser, file)
    for marked, own in zip(batch, kept, strict=True):
        findings.inside_words += _inside_words(marked, own)
    types = tuple(sorted({span.type for span in spans}))
    annotation = Annotation(
        corpus,
        np.searchsorted(starts, edges[:, 0]),
        np.searchsorted(ends, edges[:, 1], "right"),
        ints(types.index(span.type) for span in spans),
        types,
        scores=np.array(list(map(_score, spans)), dtype=float),
        span_probabilities=np.array([span.probability for span in spans], dtype=float),
    )
    annotation = annotation.select(annotation.starts < annotation.ends)
    findings.blank += len(spans) - len(annotation)
    corpus = without_breaks_inside(corpus, [(annotation.starts, annotation.ends)])
    return replace(annotation, corpus=corpus)


def _tokenise(
    batch: Sequence[MarkedText], shifts: Ints, edges: Ints, tokeniser: Tokeniser, file: str
) -> tuple[Corpus, Ints, Ints]:
    """Returns the corpus, and where its tokens start and end in the joined text."""
    text = _SEPARATOR.join(marked.text for marked in batch)
    untokenised = " ".join(" " * len(m.text) if m.tokens else m.text for m in batch)
    own = _shifted([marked.tokens or () for marked in batch], shifts)
    found = np.array(tokeniser.offsets(untokenised), dtype=np.int64).reshape(-1, 2)
    starts, ends = _cut(np.sort(np.concatenate([own, found]), axis=0), edges)
    tokens = [text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
    owners = np.searchsorted(shifts, starts, "right") - 1
    filled, firsts = np.unique(owners, return_index=True)

    given = np.searchsorted(starts, _shifted([m.sentences or () for m in batch], shifts)[:, 0])
    guessed = ints(tokeniser.sentence_starts(text, tokens, starts))
    is_unsplit = np.append(np.array([not marked.sentences for marked in batch])[owners], True)
    line_starts = ints(match.end() for match in re.finditer(r"\r\n?|\n", text))
    lines = np.searchsorted(line_starts, starts, "right") + 1
    lines -= np.searchsorted(line_starts, shifts)[owners]
    record_lines = ints(marked.line or 0 for marked in batch)[owners]
    breaks = breaks_before(text, starts)
    breaks[firsts] = 0  # The line ends that close one text do not stand before the next.
    corpus = Corpus(
        tokens,
        np.unique(np.concatenate([firsts, given, guessed[is_unsplit[guessed]], [len(tokens)]])),
        tuple(
            Document(batch[owner].id, first, file, batch[owner].text)
            for owner, first in zip(filled.tolist(), firsts.tolist(), strict=True)
        ),
        lines=np.where(record_lines, record_lines, lines),
        offsets=starts - shifts[owners],
        breaks=breaks,
    )
    return corpus, starts, ends


def _inside_words(marked: MarkedText, spans: Sequence[Mention]) -> Iterator[str]:
    text, token_edges = marked.text, set(itertools.chain.from_iterable(marked.tokens or ()))
    for start, end, *_ in spans:
        if (splits_word(text, start) or splits_word(text, end)) and not {start, end} <= token_edges:
            yield f"{excerpt(text[start:end])} in {marked.id}"


def _shifted(offsets: Sequence[Offsets], shifts: Ints) -> Ints:
    """Returns each text's starts and ends as rows of one array, in the joined text."""
    pairs = np.array(list(itertools.chain.from_iterable(offsets)), dtype=np.int64).reshape(-1, 2)
    return pairs + np.repeat(shifts[:-1], list(map(len, offsets)))[:, None]


def _score(mention: Mention) -> float:
    """A span with no score among others that have one was added by hand, and counts as certain."""
    return 1.0 if mention.score is None else mention.score


def _without_overlaps(marked: MarkedText, findings: _Findings, by_score: bool) -> list[Mention]:
    """Returns the spans in order, keeping the higher score, then the longer, then the earlier."""
    given = [s if isinstance(s, Mention) else Mention(*s) for s in marked.spans]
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


def _cut(offsets: Ints, edges: Ints) -> tuple[Ints, Ints]:
    """Returns the tokens' starts and ends, split at the edges that fall inside them."""
    starts, ends = offsets.T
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
