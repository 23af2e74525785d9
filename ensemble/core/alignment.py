"""Aligns annotations of one text that were tokenised differently."""

import itertools
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ensemble.common.arrays import Floats, Ints, factorise, gather, ints, shared_start
from ensemble.common.errors import EnsembleError, counted, excerpt, warn
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus

_INVISIBLE = re.compile("[\\s\u200b\ufeff\u00ad]")
_SUBWORD_MARK = re.compile(r"^(##(?=.)|[▁Ġ])|^(\[CLS\]|\[SEP\]|</?s>)$")


def align(reference: Corpus, annotations: Sequence[Annotation]) -> list[Annotation]:
    """Returns the annotations on the reference's tokens.

    Corpora with equal sentence lengths align by position, and others by characters. Spans never
    change: a token is split at a span's boundary, and sentences that a span crosses are joined.
    """
    comparisons = [_compare(reference, annotation.corpus) for annotation in annotations]
    rewritten = (comparison == "rewritten" for comparison in comparisons)
    _warn_of_rewritten(reference, [a.corpus for a in itertools.compress(annotations, rewritten)])
    by_position = [comparison != "retokenised" for comparison in comparisons]
    if all(by_position):
        return [replace(annotation, corpus=reference) for annotation in annotations]

    others = [a.corpus for a, placed in zip(annotations, by_position, strict=True) if not placed]
    own, *normalised = _matching_characters(reference, others)
    texts = [own if placed else normalised.pop(0) for placed in by_position]
    edges = [
        (s.bounds[a.starts], s.bounds[a.ends]) for s, a in zip(texts, annotations, strict=True)
    ]
    corpus, bounds = _split_tokens(own, np.concatenate([side for pair in edges for side in pair]))
    moved = [_remap(a, s, corpus, bounds) for a, s in zip(annotations, texts, strict=True)]
    corpus = without_breaks_inside(corpus, [(a.starts, a.ends) for a in moved])
    return [replace(annotation, corpus=corpus) for annotation in moved]


def without_breaks_inside(corpus: Corpus, spans: Sequence[tuple[Ints, Ints]]) -> Corpus:
    """Joins the sentences, and the documents, that any of the `(starts, ends)` runs across."""
    depth = np.zeros(len(corpus) + 2, dtype=np.int32)
    for starts, ends in spans:
        np.add.at(depth, starts + 1, 1)
        np.add.at(depth, ends, -1)
    is_outside_spans = np.cumsum(depth) == 0
    documents = tuple(document for document in corpus.documents if is_outside_spans[document.start])
    return replace(
        corpus,
        sentence_bounds=corpus.sentence_bounds[is_outside_spans[corpus.sentence_bounds]],
        documents=documents,
        offsets=corpus.offsets if len(documents) == len(corpus.documents) else None,
    )


@dataclass(frozen=True, eq=False)
class _Characters:
    """A corpus as one string with no spaces. Token `i` is `text[bounds[i]:bounds[i + 1]]`."""

    corpus: Corpus
    text: str
    bounds: Ints

    @classmethod
    def of(cls, corpus: Corpus, normalise: Callable[[str], str]) -> "_Characters":
        words, ids = factorise(corpus.tokens)
        normalised = list(map(normalise, words))
        bounds = np.append(0, np.cumsum(ints(map(len, normalised))[ids]))
        return cls(corpus, "".join(gather(normalised, ids)), bounds)

    def token_at(self, offsets: Ints) -> Ints:
        return np.minimum(np.searchsorted(self.bounds, offsets, "right") - 1, len(self.corpus) - 1)

    def common_prefix(self, other: "_Characters") -> int:
        """Returns the length of the prefix that the two texts share."""
        if self.text == other.text:
            return len(self.text)
        return shared_start(self.text, other.text)

    def quote(self, offset: int) -> str:
        if not len(self.corpus):
            return "the other is empty"
        token = int(self.token_at(np.array(offset)))
        words = excerpt(" ".join(self.corpus.tokens[token : token + 4]))
        verb = "ends with" if offset >= len(self.text) else "has"
        return f"{self.corpus.locate(token)} {verb} {words}"


def _normalise(token: str) -> str:
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", token))


def _normalise_subword(token: str) -> str:
    return _normalise(_SUBWORD_MARK.sub("", token))


def _compare(reference: Corpus, other: Corpus) -> Literal["same", "rewritten", "retokenised"]:
    if not np.array_equal(reference.sentence_bounds, other.sentence_bounds):
        return "retokenised"
    if reference.tokens == other.tokens or not other.has_text:
        return "same"
    return "retokenised" if "".join(reference.tokens) == "".join(other.tokens) else "rewritten"


def _warn_of_rewritten(reference: Corpus, others: Sequence[Corpus]) -> None:
    findings = []
    for other in others:
        differs = np.fromiter(map(str.__ne__, reference.tokens, other.tokens), dtype=bool)
        first = int(differs.argmax())
        findings.append(
            f"{counted(int(differs.sum()), 'token')}, from {other.locate(first)} "
            f"({excerpt(other.tokens[first])} for {excerpt(reference.tokens[first])})"
        )
    if findings:
        warn(f"aligned by position, though the text differs in {'; and '.join(findings)}")


def _matching_characters(reference: Corpus, others: Sequence[Corpus]) -> list[_Characters]:
    for other in others:
        if len(reference) and len(other) and not other.has_text:
            raise _different_lengths(reference, other)
    mismatches = []
    # Any file may be in subwords, while `##` in another is only text.
    for normalise in (_normalise, _normalise_subword):
        own = _Characters.of(reference, normalise)
        texts: list[_Characters] = []
        for other in others:
            chars = _Characters.of(other, _normalise)
            if chars.text != own.text:
                chars = max(_Characters.of(other, _normalise_subword), chars, key=own.common_prefix)
            if chars.text != own.text or not own.text:
                mismatches.append((len(texts), own.common_prefix(chars), own, chars))
                break
            texts.append(chars)
        else:
            return [own, *texts]
    _, offset, own, mismatched = max(mismatches, key=lambda fault: fault[:2])
    raise EnsembleError(
        f"the files do not line up: {own.quote(offset)}, but {mismatched.quote(offset)}",
        "They must tag the same text. Look there for a lost, added or changed token.",
    )


def _different_lengths(reference: Corpus, other: Corpus) -> EnsembleError:
    """Tags with no tokens can be aligned only by position."""
    common_prefix = min(reference.sentence_count, other.sentence_count) + 1
    differs = reference.sentence_bounds[:common_prefix] != other.sentence_bounds[:common_prefix]
    sentence = int(differs.argmax() if differs.any() else common_prefix) - 1

    def describe(corpus: Corpus) -> str:
        if sentence == corpus.sentence_count:
            return f"{corpus.locate(len(corpus) - 1)} is the end"
        start, end = corpus.sentence_bounds[sentence : sentence + 2].tolist()
        return f"{corpus.locate(start)} opens a sentence of {counted(end - start, 'token')}"

    return EnsembleError(
        f"the tags do not line up: {describe(reference)}, but {describe(other)}",
        "Give each token exactly one tag.",
    )


def _split_tokens(chars: _Characters, edges: Ints) -> tuple[Corpus, Ints]:
    """Splits tokens at the character offsets `edges`. Returns the corpus and its new bounds."""
    corpus = chars.corpus
    cuts = np.setdiff1d(edges, chars.bounds)
    bounds = np.sort(np.concatenate([chars.bounds, cuts]))
    pieces = 1 + np.bincount(chars.token_at(cuts), minlength=len(corpus))
    source = np.repeat(np.arange(len(corpus)), pieces)
    position = np.append(0, np.cumsum(pieces))
    tokens, shifts = gather(corpus.tokens, source), np.zeros(len(source), dtype=np.int64)
    for piece in np.flatnonzero(pieces[source] > 1):
        start, end = bounds[piece : piece + 2].tolist()
        if corpus.offsets is None:
            tokens[piece] = chars.text[start:end]
        else:  # The piece must be what the text holds, with its own accents.
            token, before = tokens[piece], int(chars.bounds[source[piece]])
            shifts[piece] = _raw_offset(token, start - before)
            tokens[piece] = token[shifts[piece] : _raw_offset(token, end - before)].rstrip()
    split = replace(
        corpus,
        tokens=tokens,
        sentence_bounds=position[corpus.sentence_bounds],
        documents=tuple(replace(d, start=int(position[d.start])) for d in corpus.documents),
        columns=tuple(gather(column, source) for column in corpus.columns),
        lines=None if corpus.lines is None else corpus.lines[source],
        offsets=None if corpus.offsets is None else corpus.offsets[source] + shifts,
        breaks=None if corpus.breaks is None else corpus.breaks[source] * (shifts == 0),
    )
    return split, bounds


def _raw_offset(token: str, offset: int) -> int:
    """Maps an offset in the normalised token to one in the token as it was written."""
    return bisect_right(range(len(token)), offset, key=lambda at: len(_normalise(token[: at + 1])))


def _remap(annotation: Annotation, chars: _Characters, corpus: Corpus, bounds: Ints) -> Annotation:
    starts = np.searchsorted(bounds, chars.bounds[annotation.starts], "right") - 1
    ends = np.searchsorted(bounds, chars.bounds[annotation.ends], "left")
    probabilities: Floats | None = None
    if annotation.probabilities is not None:
        source = chars.token_at(bounds[:-1])
        probabilities = annotation.probabilities[source]
        later = bounds[:-1] > chars.bounds[source]  # Later pieces turn P(B) into P(I).
        probabilities[later, 2::2] += probabilities[later, 1::2]
        probabilities[later, 1::2] = 0
    moved = replace(
        annotation, corpus=corpus, starts=starts, ends=ends, probabilities=probabilities
    )
    return moved.select(starts < ends)
