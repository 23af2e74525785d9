"""Separates the annotators of one export, and merges them for use as gold or training data."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ensemble.common.arrays import Bools, Ints, ints
from ensemble.core.annotation import Annotation
from ensemble.core.coverage import Coverage
from ensemble.core.overlaps import resolve_overlaps, widest


class Authors(NamedTuple):
    """Who labelled a document, and whose labels, if anyone's, are marked as right."""

    names: Sequence[str]
    truth: str | None
    covered: Mapping[str, Ints]
    """Rows of starts and ends within it, for each author who labelled only those parts."""


def by_author(
    listed: Annotation, span_authors: Sequence[str], documents: Sequence[Authors]
) -> tuple[Annotation, dict[str, Annotation]]:
    """Returns one annotation for the file, and each author's own if any document has several.

    Args:
        listed: All the authors' spans, in any order.
        span_authors: The author of each.
        documents: The authors of each document of the corpus.
    """
    bounds = listed.corpus.document_bounds

    def seeing(pairs: Sequence[tuple[int, str]]) -> Coverage:
        """Returns what these authors saw of these documents."""
        whole = ints(n for n, author in pairs if author not in documents[n].covered)
        parts = [
            bounds[n] + documents[n].covered[author]
            for n, author in pairs
            if author in documents[n].covered
        ]
        return Coverage.of(*np.vstack([np.stack([bounds[whole], bounds[whole + 1]], 1), *parts]).T)

    pairs = [(number, name) for number, authors in enumerate(documents) for name in authors.names]
    seen_by_any = seeing(pairs)
    if all(len(authors.names) <= 1 for authors in documents):
        return listed.in_order().covering(seen_by_any), {}

    spans_of, documents_of = defaultdict(list), defaultdict(list)
    for number, author in enumerate(span_authors):
        spans_of[author].append(number)
    for number, author in pairs:
        documents_of[author].append((number, author))
    annotators = {
        author: listed.select(ints(spans_of[author])).in_order().covering(seeing(own))
        for author, own in sorted(documents_of.items())
    }
    return _merged(annotators, documents).covering(seen_by_any), annotators


def _merged(annotators: dict[str, Annotation], documents: Sequence[Authors]) -> Annotation:
    """Keeps a document's truth if it has one, and else what at least half of its authors mark.

    A tie keeps the span, since people miss far more entities than they invent.
    """
    pooled = replace(Annotation.union([*annotators.values()]), scores=None, span_probabilities=None)
    bounds = pooled.corpus.document_bounds
    truths = np.array([authors.truth for authors in documents], dtype=object)
    is_open: Bools = np.array([authors.truth is None for authors in documents])
    votes = np.zeros(len(pooled), dtype=int)
    for author, own in annotators.items():
        document = np.searchsorted(bounds, own.starts, "right") - 1
        counted = own.select(is_open[document] | (truths[document] == author))
        votes[pooled.index_of(counted.starts, counted.ends, counted.type_ids)] += 1
    voters = np.where(is_open, [len(authors.names) for authors in documents], 1)
    wanted = np.flatnonzero(
        2 * votes >= voters[np.searchsorted(bounds, pooled.starts, "right") - 1]
    )
    ranking = wanted[np.lexsort(((pooled.starts - pooled.ends)[wanted], -votes[wanted]))]
    allowed = widest(own.overlaps for own in annotators.values())
    return pooled.select(resolve_overlaps(pooled.starts, pooled.ends, ranking, allowed))
