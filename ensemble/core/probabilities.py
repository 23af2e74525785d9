"""Checks a model's per-token tag probabilities, and converts them to the BIO scheme."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ensemble.common.arrays import Floats, Ints, ints
from ensemble.common.errors import EnsembleError, counted, warn
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import BIOES, IN_BIOES, TOKENS, TagSet, Task, is_outside, split_tag

_SUM_TOLERANCE = 0.05
"""How far from 1 a token's probabilities may add up, since files round them."""


def label_codes(labels: Sequence[str] | Mapping[int, str], task: Task) -> tuple[TagSet, Ints]:
    """Returns a tag set that covers a model's labels, and each label's id in it."""
    if isinstance(labels, Mapping):
        labels = [labels[number] for number in sorted(labels, key=lambda key: str(key).zfill(9))]
    if isinstance(labels, str) or not len(labels) or not all(isinstance(n, str) for n in labels):
        raise EnsembleError("`labels` must list the tags, as in ['O', 'B-LOC', 'I-LOC']")
    labels = [" ".join(label.split()) for label in labels]
    if task == "tokens":
        tagset = TagSet(TOKENS, sorted(set(labels)))
        return tagset, ints(map(tagset.types.index, labels)) + 1
    if not any(map(is_outside, labels)):
        raise EnsembleError(
            "there is no O among the `labels`",
            "Give the tags' own names; for parts of speech and the like, set `task` to tokens.",
        )
    splits = {tag: split_tag(tag) or ("I", tag) for tag in labels if not is_outside(tag)}
    tagset = TagSet(BIOES, sorted({name for _, name in splits.values()}))
    codes = {
        tag: int(tagset.code(IN_BIOES.get(prefix, prefix), np.array(tagset.types.index(name))))
        for tag, (prefix, name) in splits.items()
    }
    return tagset, ints(codes.get(tag, 0) for tag in labels)


def stack_rows(corpus: Corpus, rows: Iterable[ArrayLike], width: int) -> Floats:
    """Joins each sentence's array or tensor into one, shaped (tokens, `width`)."""
    try:
        lists: Iterable[Any] = (r.tolist() if hasattr(r, "detach") else r for r in list[Any](rows))
        arrays = [array for row in lists if (array := np.asarray(row, dtype=np.float32)).size]
    except (TypeError, ValueError):
        raise EnsembleError("`rows` must hold an array of numbers for each sentence") from None
    if len(arrays) != corpus.sentence_count:
        sentences = counted(corpus.sentence_count, "sentence")
        raise EnsembleError(f"`corpus` has {sentences}, but `rows` has {len(arrays):,}")
    for array, (start, end) in zip(arrays, corpus.sentence_ranges(), strict=True):
        if array.shape != (end - start, width):
            raise EnsembleError(
                f"{corpus.locate(start)}: expected {counted(end - start, 'token')} by "
                f"{counted(width, 'label')}, but the probabilities have the shape {array.shape}",
                "Keep one row for each word, without padding or later subwords.",
            )
    return np.concatenate([np.zeros((0, width), dtype=np.float32), *arrays])


def normalised(values: Floats, corpus: Corpus, logits: bool) -> Floats:
    """Returns rows that sum to 1: the softmax of logits, or else checked probabilities."""
    maxima = values.max(axis=1, keepdims=True)
    if len(broken := np.flatnonzero(~np.isfinite(maxima))):
        raise EnsembleError(f"{corpus.locate(int(broken[0]))}: a score here is not a finite number")
    is_distribution = (values >= 0).all(axis=1) & (abs(values.sum(axis=1) - 1) <= _SUM_TOLERANCE)
    if logits:
        if len(values) and is_distribution.all():
            warn("these logits add up to 1 on every token, so they may already be probabilities")
        values = np.exp(values - maxima)
    elif not is_distribution.all():
        first = int(is_distribution.argmin())
        raise EnsembleError(
            f"{corpus.locate(first)}: these are not probabilities, which lie between 0 and 1 and "
            f"add up to 1: the lowest is {values[first].min():.3g}, and the sum "
            f"{values[first].sum():.3g}",
            "If they are logits, give them as `logits`.",
        )
    return np.asarray(values / values.sum(axis=1, keepdims=True))


def in_bio(marginals: Floats, tagset: TagSet, corpus: Corpus) -> Floats:
    """Converts per-token probabilities from any scheme's tags to BIO's.

    P(I-X) is the lesser of P(this tag can continue an X) and P(the previous tag can be continued).
    That is exact except in IO and IOB1, whose tags are ambiguous; there it is an upper bound.
    """
    of_type, continuing, continued = tagset.type_indicators
    continues = marginals @ continuing
    np.minimum(continues[1:], (marginals @ continued)[:-1], out=continues[1:])
    continues[corpus.sentence_bounds[:-1]] = 0

    probabilities = np.empty((len(corpus), 1 + 2 * len(tagset.types)), dtype=np.float32)
    probabilities[:, 0] = marginals[:, 0]
    probabilities[:, 1::2] = np.maximum(marginals @ of_type - continues, 0)
    probabilities[:, 2::2] = continues
    return probabilities


def bio_columns(type_ids: Ints) -> Ints:
    """Returns the column of O, then of each type's B and I. A type id of -1 stands for O."""
    return np.append(0, np.maximum(2 * type_ids[:, None] + [1, 2], 0))
