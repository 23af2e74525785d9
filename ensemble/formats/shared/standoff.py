"""Converts between character spans over a text and token spans over a corpus."""

import itertools
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from ensemble.common.arrays import Bools, Floats, Ints, bounds_of, gather, ints
from ensemble.common.errors import EnsembleError, counted, excerpt
from ensemble.core.alignment import without_breaks_inside
from ensemble.core.annotation import Annotation, Span
from ensemble.core.corpus import Corpus, Document
from ensemble.core.overlaps import interval_join
from ensemble.core.tags import MOST_TYPES
from ensemble.core.tokenisers import Tokeniser, breaks_before
from ensemble.formats.base import Reading, ReadOptions
from ensemble.formats.shared.annotators import Authors, by_author
from ensemble.formats.shared.offsets import Mention, Offsets, has_edge_in_word

_BATCH_CHARACTERS = 2**18
_SEPARATOR = "\x1f"  # White space that, unlike a space, makes no blank line of two line ends.
_MAY_BE_LETTER = np.array([chr(code).isalnum() for code in range(128)] + [True])
"""For each ASCII code, and last for all the higher ones."""


class MarkedText(NamedTuple):
    """A document whose spans, and tokens and sentences if it has its own, count characters."""

    id: str
    text: str
    spans: Sequence[Span] | Sequence[Mention]
    tokens: Offsets | None = None
    sentences: Offsets | None = None
    line: int | None = None
    """The line of its record, where a file holds many."""
    has_id: bool = True
    fields: Mapping[str, Any] = {}
    """Whatever else its record held."""
    authors: Sequence[str] = ("",)
    """Those who labelled it: nobody if the file abstains, and "" if it names no one."""
    truth: str | None = None
    """The author whose labels are marked as the right ones."""
    covered: Mapping[str, Offsets] = {}
    """The parts that an author labelled, for each one who did not label it all."""

    def by(self, author: str) -> "MarkedText":
        """Returns the text with these labels, if it has any, as this author's."""
        spans = [Mention(*span)._replace(author=author) for span in self.spans]
        covered = dict.fromkeys([author], *self.covered.values()) if self.covered else {}
        return self._replace(spans=spans, authors=[author] if self.authors else [], covered=covered)


@dataclass
class _Findings:
    """What the batches gather beside their annotations."""

    span_authors: list[str] = field(default_factory=list)
    documents: list[Authors] = field(default_factory=list)
    inside_words: list[str] = field(default_factory=list)
    blank: int = 0


def read_marked(
    texts: Sequence[MarkedText], name: str, format: str, options: ReadOptions
) -> Reading:
    """Tokenises the texts, splitting a token where a span's edge falls inside it.

    A text that comes once for each of several authors becomes one document.
    """
    texts = _one_for_each_document(texts)
    if len({span.type for marked in texts for span in marked.spans}) > MOST_TYPES:
        raise EnsembleError(
            f"{name}: over the limit of {MOST_TYPES:,} entity types",
            "Check that the spans' labels are types, and not their strings or their ids.",
        )
    mentions = [span for marked in texts for span in marked.spans if isinstance(span, Mention)]
    scores = [mention.score for mention in mentions if mention.score is not None]
    notes = [
        f"left the scores unread, since {s:g} is not from 0 to 1" for s in scores if not 0 <= s <= 1
    ][:1]
    findings, tokeniser = _Findings(), _tokeniser(texts, options)
    parts = [_annotate(batch, name, tokeniser, findings) for batch in _batches(texts)]
    if not any(len(part.corpus) for part in parts):
        return Reading(name, format, Corpus.from_sentences([]))
    listed = Annotation.concatenate(parts)
    corpus = replace(
        listed.corpus,
        records=listed.corpus.records if format == "spans" else (),
        has_guessed_tokens=not any(marked.tokens for marked in texts),
    )
    listed = replace(listed, corpus=corpus)
    if notes or not scores:
        listed = replace(listed, scores=None, span_probabilities=None)
    elif not _are_probabilities(listed.span_probabilities):
        listed = replace(listed, span_probabilities=None)
    annotation, annotators = by_author(listed, findings.span_authors, findings.documents)
    if options.task == "tokens":
        annotation = _as_token_labels(annotation)
        annotators = {author: _as_token_labels(own) for author, own in annotators.items()}

    if findings.blank:
        notes.append(f"left out {counted(findings.blank, 'span')} with no token inside")
    cut = findings.inside_words
    if len(cut) >= min(2, len(annotation)) and 10 * len(cut) > len(annotation):
        notes.append(
            f"found an edge inside a word in {len(cut):,} of {counted(len(annotation), 'span')}, "
            f"such as {cut[0]}; check that the offsets count characters, with exclusive ends"
        )
    return Reading(
        name, format, annotation.corpus, annotation, notes=tuple(notes), annotators=annotators
    )


def _one_for_each_document(texts: Sequence[MarkedText]) -> Sequence[MarkedText]:
    if not any(any(marked.authors) for marked in texts):
        return texts
    versions: dict[object, list[MarkedText]] = {}
    repeats: Counter[object] = Counter()
    for marked in texts:
        document = marked.has_id and marked.id, marked.text
        repeats[document, *marked.authors] += 1  # One author's repeats are other documents.
        versions.setdefault((document, repeats[document, *marked.authors]), []).append(marked)
    return [
        own[0]._replace(
            spans=[Mention(*span) for marked in own for span in marked.spans],
            fields={
                k: v for k, v in own[0].fields.items() if all(m.fields.get(k) == v for m in own)
            },
            authors=[author for marked in own for author in marked.authors],
            truth=next((marked.truth for marked in own if marked.truth is not None), None),
            covered={author: parts for m in own for author, parts in m.covered.items()},
        )
        for own in versions.values()
    ]


def _are_probabilities(values: Floats | None) -> bool:
    return values is not None and bool(((values >= 0) & (values <= 1)).all())


def _as_token_labels(annotation: Annotation) -> Annotation:
    annotation = annotation.flattened("a label for each token")
    corpus, seen = annotation.corpus, annotation.coverage
    if len(annotation) < seen.size:
        first = int(np.setdiff1d(seen.positions(), annotation.starts)[0])
        raise EnsembleError(
            f"{corpus.locate(first)}: {excerpt(corpus.tokens[first])} has no label of its own",
            "Give each token a span, or leave out `task` for entities.",
        )
    return replace(annotation, task="tokens")


def _tokeniser(texts: Sequence[MarkedText], options: ReadOptions) -> Tokeniser:
    sample = "\n".join(marked.text[:20_000] for marked in texts[:1000])
    spaced, attached = (
        len(re.findall(rf"[.,](?<={before}.)(?!\S)", sample)) for before in (" ", r"\w")
    )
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
) -> Annotation:
    """Reads several texts as one. Its spans are as the file lists them, and not yet in order."""
    shifts = bounds_of(len(marked.text) + 1 for marked in batch)
    spans = [s if isinstance(s, Mention) else Mention(*s) for m in batch for s in m.spans]
    owners = np.repeat(np.arange(len(batch)), [len(marked.spans) for marked in batch])
    firsts, lasts, names, _, scores, probabilities, authors, _ = (
        zip(*spans, strict=True) if spans else [()] * len(Mention._fields)
    )
    edges = np.stack([ints(firsts), ints(lasts)], axis=1) + shifts[owners, None]
    text = _SEPARATOR.join(marked.text for marked in batch)
    corpus, starts, ends = _tokenise(batch, text, shifts, np.unique(edges), tokeniser, file)
    for number in np.flatnonzero(_may_split_words(text, edges).any(axis=1)).tolist():
        findings.inside_words += _inside_word(batch[owners[number]], spans[number])
    types = tuple(sorted(set(names)))
    type_ids = {name: number for number, name in enumerate(types)}
    annotation = Annotation(
        corpus,
        np.searchsorted(starts, edges[:, 0]),
        np.searchsorted(ends, edges[:, 1], "right"),
        ints(map(type_ids.__getitem__, names)),
        types,
        # A span with no score among others that have one was added by hand, and counts as certain.
        scores=np.array([1.0 if score is None else score for score in scores], dtype=float),
        span_probabilities=np.array(probabilities, dtype=float),
    )
    is_filled = annotation.starts < annotation.ends
    annotation = annotation.select(is_filled)
    findings.span_authors += itertools.compress(authors, is_filled.tolist())
    lengths = np.diff([*(record.start for record in corpus.records), len(corpus)])
    for number in np.flatnonzero(lengths).tolist():
        marked, first, covered = batch[number], corpus.records[number].start, {}
        for author, parts in marked.covered.items():
            places = np.array(parts, dtype=np.int64).reshape(-1, 2) + shifts[number]
            covered[author] = np.searchsorted(starts, places) - first
        findings.documents.append(Authors(marked.authors, marked.truth, covered))
    findings.blank += len(spans) - len(annotation)
    corpus = without_breaks_inside(corpus, [(annotation.starts, annotation.ends)])
    return replace(annotation, corpus=corpus)


def _tokenise(
    batch: Sequence[MarkedText],
    text: str,
    shifts: Ints,
    edges: Ints,
    tokeniser: Tokeniser,
    file: str,
) -> tuple[Corpus, Ints, Ints]:
    """Returns the corpus, and where its tokens start and end in the joined text."""
    untokenised = " ".join(" " * len(m.text) if m.tokens else m.text for m in batch)
    own = _shifted([marked.tokens or () for marked in batch], shifts)
    tokens, starts, ends = tokeniser.split(untokenised)
    found = np.stack([starts, ends], axis=1)
    starts, ends = _cut(np.sort(np.concatenate([own, found]), axis=0, kind="stable"), edges)
    if len(starts) > len(tokens):
        tokens = _slices(text, starts, ends, found, tokens)
    owners = np.searchsorted(shifts, starts, "right") - 1
    filled, firsts = np.unique(owners, return_index=True)
    records = tuple(
        Document(m.id, first, file, m.text, m.has_id, m.fields)
        for m, first in zip(batch, np.searchsorted(starts, shifts).tolist(), strict=False)
    )

    given = np.searchsorted(starts, _shifted([m.sentences or () for m in batch], shifts)[:, 0])
    guessed = ints(tokeniser.sentence_starts(text, tokens, starts))
    is_unsplit = np.append(np.array([not marked.sentences for marked in batch])[owners], True)
    line_starts = ints(map(re.Match.end, re.finditer(r"\r\n?|\n" if "\r" in text else "\n", text)))
    lines = np.searchsorted(line_starts, starts, "right") + 1
    lines -= np.searchsorted(line_starts, shifts)[owners]
    record_lines = ints(marked.line or 0 for marked in batch)[owners]
    breaks = breaks_before(text, starts, shifts[owners])
    breaks[firsts] = 0
    corpus = Corpus(
        tokens,
        np.unique(np.concatenate([firsts, given, guessed[is_unsplit[guessed]], [len(tokens)]])),
        tuple(records[owner] for owner in filled.tolist()),
        records=records,
        lines=np.where(record_lines, record_lines, lines),
        offsets=starts - shifts[owners],
        breaks=breaks,
    )
    return corpus, starts, ends


def _slices(text: str, starts: Ints, ends: Ints, known: Ints, strings: list[str]) -> list[str]:
    """Returns each `text[start:end]`, reusing the `strings` of the `known` starts and ends."""
    known = np.vstack([known, [len(text) + 1, 0]])
    nearest = np.searchsorted(known[:, 0], starts)
    slices = gather([*strings, ""], nearest)
    new = np.flatnonzero((known[nearest, 0] != starts) | (known[nearest, 1] != ends))
    for n, start, end in zip(new.tolist(), starts[new].tolist(), ends[new].tolist(), strict=True):
        slices[n] = text[start:end]
    return slices


def _may_split_words(text: str, offsets: Ints) -> Bools:
    """Rules out the offsets that have ASCII punctuation or white space on either side."""
    codes = np.frombuffer(f" {text} ".encode("utf-32-le", "surrogatepass"), dtype="<u4")
    before, after = (codes.take(offsets + side, mode="clip") for side in (0, 1))
    return _MAY_BE_LETTER.take(before, mode="clip") & _MAY_BE_LETTER.take(after, mode="clip")


def _inside_word(marked: MarkedText, span: Mention) -> list[str]:
    """Describes a span that has an edge inside a word, unless the text's own tokens end there."""
    if not has_edge_in_word(marked.text, span.start, span.end):
        return []
    if all(_is_edge(marked.tokens or (), offset) for offset in span[:2]):
        return []
    return [f"{excerpt(marked.text[span.start : span.end])} in {marked.id}"]


def _is_edge(tokens: Offsets, offset: int) -> bool:
    after = bisect_right(tokens, offset, key=itemgetter(0))
    return any(offset in token for token in tokens[max(after - 1, 0) : after])


def _shifted(offsets: Sequence[Offsets], shifts: Ints) -> Ints:
    """Returns each text's starts and ends as rows of one array, in the joined text."""
    edges = itertools.chain.from_iterable(itertools.chain.from_iterable(offsets))
    pairs = np.fromiter(edges, dtype=np.int64).reshape(-1, 2)
    return pairs + np.repeat(shifts[:-1], list(map(len, offsets)))[:, None]


def _cut(offsets: Ints, edges: Ints) -> tuple[Ints, Ints]:
    """Returns the tokens' starts and ends, split at the edges that fall inside them."""
    starts, ends = offsets.T
    around = np.searchsorted(starts, edges) - 1
    inside = edges[(around >= 0) & (edges < np.append(ends, 0)[around])]
    return np.sort(np.append(starts, inside)), np.sort(np.append(ends, inside))


def as_marked(annotation: Annotation) -> Iterator[MarkedText]:
    """Yields each document's own text if that is known, or else its tokens, a sentence a line."""
    corpus, spans = annotation.corpus.with_raw_text(), annotation.spans()
    assert corpus.offsets is not None
    bounds, seen = corpus.document_bounds, annotation.coverage
    span_bounds = np.searchsorted(annotation.starts, bounds).tolist()
    is_whole = seen.contains(bounds[:-1], bounds[1:]).tolist()
    parts_seen: dict[int, list[tuple[int, int]]] = {}
    for number, part in zip(
        *interval_join(bounds[:-1], bounds[1:], seen.starts, seen.ends), strict=True
    ):
        if not is_whole[number]:
            edges = np.clip([seen.starts[part], seen.ends[part]], *bounds[number : number + 2])
            parts_seen.setdefault(int(number), []).append(tuple(edges))
    starts = corpus.offsets.tolist()
    ends = (corpus.offsets + ints(map(len, corpus.tokens))).tolist()
    sentence_bounds = corpus.sentence_bounds.tolist()
    first_sentences = np.searchsorted(corpus.sentence_bounds, bounds).tolist()
    fields = {record.start: record.fields for record in corpus.records}
    for number, (document, end) in enumerate(zip(corpus.documents, bounds[1:], strict=True)):
        own = spans[span_bounds[number] : span_bounds[number + 1]]
        breaks = sentence_bounds[first_sentences[number] : first_sentences[number + 1] + 1]
        parts = sorted(
            (starts[first], ends[last - 1]) for first, last in parts_seen.get(number, ())
        )
        yield MarkedText(
            document.id,
            document.text,
            [Span(starts[first], ends[last - 1], name) for first, last, name in own],
            list(zip(starts[document.start : end], ends[document.start : end], strict=True)),
            [(starts[first], ends[last - 1]) for first, last in itertools.pairwise(breaks)],
            has_id=document.has_id,
            fields=fields.get(document.start, {}),
            authors=[""] if is_whole[number] or parts else [],
            covered={"": parts} if parts else {},
        )
