"""Cuts guessed tokens where a span found in raw text begins or ends inside one.

A *position* here counts the characters of a corpus's tokens, as if nothing stood between them, so
it stays the same however the tokens are cut.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from ensemble.common.arrays import Ints, bounds_of
from ensemble.core.alignment import moved_by_position
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus


def token_bounds(corpus: Corpus) -> Ints:
    """Returns the position of each token, and then that of the end."""
    return bounds_of(map(len, corpus.tokens))


def tokens_touched(corpus: Corpus, starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """Returns the starts and the ends of the runs of tokens that ranges of positions touch."""
    bounds = token_bounds(corpus)
    return np.searchsorted(bounds, starts, "right") - 1, np.searchsorted(bounds, ends)


def cut_at(corpus: Corpus, positions: Ints) -> Corpus:
    """Returns a corpus of raw text with a token boundary at each of these positions."""
    assert corpus.offsets is not None
    old = token_bounds(corpus)
    new = np.union1d(old, positions)
    if len(new) == len(old):
        return corpus
    text, sources = "".join(corpus.tokens), np.searchsorted(old, new[:-1], "right") - 1
    cut = corpus.with_tokens([text[a:b] for a, b in itertools.pairwise(new.tolist())], sources)
    shifts = new[:-1] - old[sources]
    return replace(
        cut, offsets=corpus.offsets[sources] + shifts, breaks=cut.known_breaks * (shifts == 0)
    )


def source_tokens(cut: Corpus, original: Corpus) -> Ints:
    """Returns, for each token of `cut`, the token of `original` that it is, or is a piece of."""
    if len(cut) == len(original):
        return np.arange(len(cut))
    return np.searchsorted(token_bounds(original), token_bounds(cut)[:-1], "right") - 1


def on_cut_tokens(annotation: Annotation, corpus: Corpus) -> Annotation:
    """Returns the same labels on a corpus in which some of their tokens may since have been cut."""
    if len(annotation.corpus) == len(corpus):
        return replace(annotation, corpus=corpus)
    old = token_bounds(annotation.corpus)
    return moved_by_position(annotation, old, corpus, token_bounds(corpus))


def on_common_tokens(annotations: Sequence[Annotation]) -> list[Annotation]:
    """Returns annotations of one text with every cut and every join of sentences that any made."""
    corpora = list(dict.fromkeys(annotation.corpus for annotation in annotations))
    if len(corpora) == 1:
        return list(annotations)
    bounds = list(map(token_bounds, corpora))
    common = cut_at(corpora[0], np.concatenate(bounds))
    breaks = (own[corpus.sentence_bounds] for corpus, own in zip(corpora, bounds, strict=True))
    shared = np.searchsorted(token_bounds(common), reduce(np.intersect1d, breaks))
    common = replace(common, sentence_bounds=shared)
    return [on_cut_tokens(annotation, common) for annotation in annotations]
