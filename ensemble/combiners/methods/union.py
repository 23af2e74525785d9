"""The union of the taggers' spans, for redaction."""

from dataclasses import dataclass, replace

import numpy as np

from ensemble.combiners.base import Rule
from ensemble.combiners.candidates import CandidateSpans
from ensemble.core.annotation import Annotation
from ensemble.core.coverage import Coverage
from ensemble.core.predictions import Predictions


@dataclass(frozen=True)
class Union(Rule):
    """Every token that any tagger marks is in a span, whatever the types.

    Of two rivals the longer stays. If that would leave a token unmarked, the whole group of
    overlapping spans becomes one, with the type of its longest.

    >>> import ensemble
    >>> first, second = [["B-PER", "I-PER", "O", "O"]], [["O", "B-ORG", "I-ORG", "O"]]
    >>> ensemble.project([first, second], method="union").tags()
    [['B-PER', 'I-PER', 'I-PER', 'O']]
    """

    method = "union"
    reads_overlaps = True

    def _combine(self, predictions: Predictions) -> Annotation:
        candidates = CandidateSpans.of(predictions)
        starts, ends = candidates.starts, candidates.ends
        ranks = ends - starts + candidates.vote_shares
        kept = candidates.resolve_overlaps(ranks, np.ones(len(candidates), dtype=bool))
        assert kept.scores is not None
        shares = kept.scores - (kept.ends - kept.starts)

        reach = np.maximum.accumulate(ends)
        firsts = np.flatnonzero(starts >= np.append(0, reach)[:-1])
        group_starts, group_ends = starts[firsts], np.maximum.reduceat(ends, firsts)
        has_gap = ~Coverage.of(kept.starts, kept.ends).contains(group_starts, group_ends)
        group = np.searchsorted(group_starts, kept.starts, "right") - 1
        by_rank = np.lexsort((-kept.scores, group))
        is_best = np.zeros(len(kept), dtype=bool)
        is_best[by_rank[np.diff(group[by_rank], prepend=-1) > 0]] = True
        is_merged = has_gap[group]
        widened = replace(
            kept,
            starts=np.where(is_merged, group_starts[group], kept.starts),
            ends=np.where(is_merged, group_ends[group], kept.ends),
            scores=shares.round(9),
        )
        return widened.select(is_best | ~is_merged)
