"""Brings annotations of one text onto one sequence of tokens."""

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
    """The annotations on the reference's tokens.

    Equal sentence lengths align by position, and anything else by characters. No span is bent
    to fit: a token is split where an edge falls inside it, and a break goes where a span crosses.
    """
    fits = [_fit(reference, annotation.corpus) for annotation in annotations]
    rewritten = (fit == "rewritten" for fit in fits)
    _warn_of_rewritten(reference, [a.corpus for a in itertools.compress(annotations, rewritten)])
    in_place = [fit != "cut otherwise" for fit in fits]
    if all(in_place):
        return [replace(annotation, corpus=reference) for annotation in annotations]

    others = [a.corpus for a, placed in zip(annotations, in_place, strict=True) if not placed]
    own, *spelt = _spell_alike(reference, others)
    spellings = [own if placed else spelt.pop(0) for placed in in_place]
    edges = [
        (s.bounds[a.starts], s.bounds[a.ends]) for s, a in zip(spellings, annotations, strict=True)
    ]
    corpus, bounds = _split_tokens(own, np.concatenate([side for pair in edges for side in pair]))
    moved = [_move(a, s, corpus, bounds) for a, s in zip(annotations, spellings, strict=True)]
    corpus = without_breaks_inside(corpus, [(a.starts, a.ends) for a in moved])
    return [replace(annotation, corpus=corpus) for annotation in moved]


def without_breaks_inside(corpus: Corpus, spans: Sequence[tuple[Ints, Ints]]) -> Corpus:
    """Joins the sentences, and the documents, that any of the `(starts, ends)` runs across."""
    depth = np.zeros(len(corpus) + 2, dtype=np.int32)
    for starts, ends in spans:
        np.add.at(depth, starts + 1, 1)
        np.add.at(depth, ends, -1)
    free = np.cumsum(depth) == 0
    documents = tuple(document for document in corpus.documents if free[document.start])
    return replace(
        corpus,
        sentence_bounds=corpus.sentence_bounds[free[corpus.sentence_bounds]],
        documents=documents,
        offsets=corpus.offsets if len(documents) == len(corpus.documents) else None,
    )


@dataclass(frozen=True, eq=False)
class _Spelling:
    """A corpus as one string with no spaces. Token `i` is `text[bounds[i]:bounds[i + 1]]`."""

    corpus: Corpus
    text: str
    bounds: Ints

    @classmethod
    def of(cls, corpus: Corpus, letters: Callable[[str], str]) -> "_Spelling":
        words, ids = factorise(corpus.tokens)
        spelt = list(map(letters, words))
        bounds = np.append(0, np.cumsum(ints(map(len, spelt))[ids]))
        return cls(corpus, "".join(gather(spelt, ids)), bounds)

    def token_at(self, offsets: Ints) -> Ints:
        return np.minimum(np.searchsorted(self.bounds, offsets, "right") - 1, len(self.corpus) - 1)

    def shared(self, other: "_Spelling") -> int:
        """How many characters are the same, from the start."""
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


def _letters(token: str) -> str:
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", token))


def _letters_of_subword(token: str) -> str:
    return _letters(_SUBWORD_MARK.sub("", token))


def _fit(reference: Corpus, other: Corpus) -> Literal["same", "rewritten", "cut otherwise"]:
    if not np.array_equal(reference.sentence_bounds, other.sentence_bounds):
        return "cut otherwise"
    if reference.tokens == other.tokens or not other.has_text:
        return "same"
    return "cut otherwise" if "".join(reference.tokens) == "".join(other.tokens) else "rewritten"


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


def _spell_alike(reference: Corpus, others: Sequence[Corpus]) -> list[_Spelling]:
    for other in others:
        if len(reference) and len(other) and not other.has_text:
            raise _different_lengths(reference, other)
    faults = []
    # Any file may be in subwords, while `##` in another is only text.
    for letters in (_letters, _letters_of_subword):
        own = _Spelling.of(reference, letters)
        spellings: list[_Spelling] = []
        for other in others:
            spelling = _Spelling.of(other, _letters)
            if spelling.text != own.text:
                spelling = max(_Spelling.of(other, _letters_of_subword), spelling, key=own.shared)
            if spelling.text != own.text or not own.text:
                faults.append((len(spellings), own.shared(spelling), own, spelling))
                break
            spellings.append(spelling)
        else:
            return [own, *spellings]
    _, offset, own, odd = max(faults, key=lambda fault: fault[:2])
    raise EnsembleError(
        f"the files do not line up: {own.quote(offset)}, but {odd.quote(offset)}",
        "They must tag the same text. Look there for a lost, added or changed token.",
    )


def _different_lengths(reference: Corpus, other: Corpus) -> EnsembleError:
    """Tags with no tokens can be aligned only by position."""
    shared = min(reference.sentence_count, other.sentence_count) + 1
    differs = reference.sentence_bounds[:shared] != other.sentence_bounds[:shared]
    sentence = int(differs.argmax() if differs.any() else shared) - 1

    def describe(corpus: Corpus) -> str:
        if sentence == corpus.sentence_count:
            return f"{corpus.locate(len(corpus) - 1)} is the end"
        start, end = corpus.sentence_bounds[sentence : sentence + 2].tolist()
        return f"{corpus.locate(start)} opens a sentence of {counted(end - start, 'token')}"

    return EnsembleError(
        f"the tags do not line up: {describe(reference)}, but {describe(other)}",
        "Give each token exactly one tag.",
    )


def _split_tokens(spelling: _Spelling, edges: Ints) -> tuple[Corpus, Ints]:
    """The corpus with a token boundary at every edge, and its new tokens' bounds."""
    corpus = spelling.corpus
    cuts = np.setdiff1d(edges, spelling.bounds)
    bounds = np.sort(np.concatenate([spelling.bounds, cuts]))
    pieces = 1 + np.bincount(spelling.token_at(cuts), minlength=len(corpus))
    source = np.repeat(np.arange(len(corpus)), pieces)
    position = np.append(0, np.cumsum(pieces))
    tokens, shifts = gather(corpus.tokens, source), np.zeros(len(source), dtype=np.int64)
    for piece in np.flatnonzero(pieces[source] > 1):
        start, end = bounds[piece : piece + 2].tolist()
        if corpus.offsets is None:
            tokens[piece] = spelling.text[start:end]
        else:  # The piece must be what the text holds, with its own accents.
            token, before = tokens[piece], int(spelling.bounds[source[piece]])
            shifts[piece] = _place_of_letter(token, start - before)
            tokens[piece] = token[shifts[piece] : _place_of_letter(token, end - before)].rstrip()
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


def _place_of_letter(token: str, letter: int) -> int:
    """Returns where one of a token's `_letters` stands in the token, or else its length."""
    return bisect_right(range(len(token)), letter, key=lambda at: len(_letters(token[: at + 1])))


def _move(annotation: Annotation, spelling: _Spelling, corpus: Corpus, bounds: Ints) -> Annotation:
    starts = np.searchsorted(bounds, spelling.bounds[annotation.starts], "right") - 1
    ends = np.searchsorted(bounds, spelling.bounds[annotation.ends], "left")
    probabilities: Floats | None = None
    if annotation.probabilities is not None:
        source = spelling.token_at(bounds[:-1])
        probabilities = annotation.probabilities[source]
        later = bounds[:-1] > spelling.bounds[source]  # A token's later piece begins nothing.
        probabilities[later, 2::2] += probabilities[later, 1::2]
        probabilities[later, 1::2] = 0
    moved = replace(
        annotation, corpus=corpus, starts=starts, ends=ends, probabilities=probabilities
    )
    return moved.select(starts < ends)
