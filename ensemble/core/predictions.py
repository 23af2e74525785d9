"""The aligned predictions of named taggers: all that a combiner sees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ensemble.common.arrays import Ints
from ensemble.core.annotation import Annotation, with_shared_types
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import BIO, OUTSIDE, Scheme, Task

LabelMap = dict[str, dict[str, str]]
"""For each tagger, the new names of its types."""


class Agreement(NamedTuple):
    no_agreements: int
    """Tokens on which no tag, O included, has k votes."""
    disagreements: int
    """Tokens on which the taggers are not unanimous."""


@dataclass(frozen=True, eq=False)
class Predictions:
    members: Mapping[str, Annotation]
    """In tie-break order, over one corpus and one list of types."""
    label_map: LabelMap = field(default_factory=dict)
    """The renaming of types that has already been applied."""
    _codes: dict[tuple[str, Scheme], Ints] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.members)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.members)

    @property
    def corpus(self) -> Corpus:
        return next(iter(self.members.values())).corpus

    @property
    def types(self) -> tuple[str, ...]:
        return next(iter(self.members.values())).types

    @property
    def task(self) -> Task:
        return next(iter(self.members.values())).task

    @property
    def with_probabilities(self) -> tuple[str, ...]:
        return tuple(name for name, p in self.members.items() if p.probabilities is not None)

    @property
    def with_scores(self) -> tuple[str, ...]:
        """The taggers that have a score for each span, and no token probabilities."""
        members = self.members.items()
        return tuple(n for n, p in members if p.scores is not None and p.probabilities is None)

    def select(self, names: Sequence[str]) -> "Predictions":
        return Predictions(
            {name: self.members[name] for name in names}, self.label_map, self._codes
        )

    def renamed(self, label_map: LabelMap) -> "Predictions":
        """Applies a label map, and drops from `types` the old names that no span has any more."""
        renamed = [member.renamed(label_map.get(name, {})) for name, member in self.members.items()]
        kept = {member.types[n] for member in renamed for n in np.unique(member.type_ids)}
        kept.update(*(pairs.values() for pairs in label_map.values()))
        unused = {old: OUTSIDE for pairs in label_map.values() for old in pairs.keys() - kept}
        members = with_shared_types([member.renamed(unused) for member in renamed])
        return Predictions(dict(zip(self.names, members, strict=True)), label_map)

    def codes(self, scheme: Scheme = BIO) -> Ints:
        """Returns the tag ids in `TagSet(scheme, types)`, shaped (taggers, tokens)."""
        for name, prediction in self.members.items():
            if (name, scheme) not in self._codes:
                self._codes[name, scheme] = prediction.codes(scheme)
        return np.stack([self._codes[name, scheme] for name in self.members])

    def agreement(self, k: int, scheme: Scheme = BIO) -> Agreement:
        codes = self.codes(scheme)
        disputed = codes[:, (codes != codes[0]).any(axis=0)]
        return Agreement(int((support(disputed).max(axis=0) < k).sum()), disputed.shape[1])


def support(codes: Ints) -> Ints:
    """Counts, for each tagger and token, the taggers that give the same tag as it does."""
    return np.stack([(codes == row).sum(axis=0, dtype=np.int16) for row in codes])


def majority(taggers: int) -> int:
    return taggers // 2 + 1
