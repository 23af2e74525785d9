"""Finds taggers that are one system under several names, as when a file is given twice.

`trust.estimate_similarity` weighs agreement by how much the taggers disagree, so it cannot see
duplicates that make up most of a panel. They are set aside before anything is estimated.
"""

from collections import defaultdict

import numpy as np

from ensemble.combiners.candidates import CandidateSpans
from ensemble.core.predictions import Predictions

_MIN_DISPUTED = 50
"""On fewer disputed spans than this, two careful annotators may well agree throughout."""


def find_duplicates(predictions: Predictions) -> dict[str, str]:
    """Returns, for each tagger that gives exactly an earlier one's spans, the first of those."""
    groups = defaultdict(list)
    for name, own in predictions.members.items():
        arrays = own.starts, own.ends, own.type_ids, own.coverage.starts, own.coverage.ends
        groups[len(own), np.concatenate(arrays).tobytes()].append(name)
    repeated = [names for names in groups.values() if len(names) > 1]
    if not repeated:
        return {}
    candidates = CandidateSpans.of(predictions)
    disputed = candidates.starts[~candidates.unanimous], candidates.ends[~candidates.unanimous]
    return {
        name: first
        for first, *others in repeated
        if predictions.members[first].coverage.contains(*disputed).sum() >= _MIN_DISPUTED
        for name in others
    }
