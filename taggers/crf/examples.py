"""The training data as both trainers take it: each token's features, by number, and its tag."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ensemble.common.arrays import Bools, Floats, Ints, factorise, ints, ranges
from ensemble.common.errors import EnsembleError
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import Scheme, TagSet
from taggers.crf.features import Features, Word
from taggers.crf.weights import Weights

_UNSEEN_TAG_SCORE = -100.0
_MARGIN = 6
_SAMPLED_RUN_LENGTH = 24


@dataclass(frozen=True, eq=False)
class FeatureMatrix:
    """A sparse binary matrix of tokens by features, stored once for each word type.

    A group holds the features that one word gives at one offset, or the one of a cue's value.
    """

    groups: Ints
    """`groups[token]`: one for each offset, and then one for each cue."""
    group_bounds: Ints
    features: Ints
    """Those of group `g` are `features[group_bounds[g] : group_bounds[g + 1]]`."""
    attributes: list[str]
    places: Ints
    """Each feature's place in a flattened table of attributes by offsets."""
    words: list[Word]
    """The word types. Number `w`, from 1, gives the group `w * offset_count + offset`."""
    offset_count: int

    @classmethod
    def of(cls, corpus: Corpus, features: Features, positions: Ints) -> Self:
        """Describes the tokens at these positions, which still see all their neighbours."""
        words, neighbours, cues = features.describe(corpus)
        described = [features.beyond_sentence, *(list(features.attributes(w)) for w in words)]
        width = len(features.offsets)
        columns = [seen[positions] * width + offset for offset, seen in enumerate(neighbours)]
        names = [name for word in described for name, _ in word]
        reaches = ints(reach for word in described for _, reach in word).clip(max=features.window)
        owners = np.repeat(np.arange(len(described)) * width, list(map(len, described)))
        group_count, cue_names = len(described) * width, list[str]()
        for cue, values in cues:
            distinct, ids = _renumbered(values[positions])
            columns.append(ids + group_count + len(cue_names))
            cue_names += (f"{cue}={value}" for value in distinct.tolist())
        attributes, rows = factorise(names + cue_names)
        groups = np.stack(columns, axis=1, dtype=np.int32)

        # An entry for each attribute of each word at each offset within its reach, and each cue.
        of_words = np.repeat(np.arange(len(names)), 2 * reaches + 1)
        offsets = ranges(features.window - reaches, features.window + reaches + 1)
        cue_groups = group_count + np.arange(len(cue_names))
        entry_groups = np.append(owners[of_words] + offsets, cue_groups)
        entry_places = np.append(
            rows[of_words] * width + offsets, rows[len(names) :] * width + features.window
        )
        is_used = np.zeros(group_count + len(cue_names), dtype=bool)
        is_used[groups] = True
        kept = np.flatnonzero(is_used[entry_groups])
        kept = kept[np.argsort(entry_groups[kept], kind="stable")]
        places, numbers = _renumbered(entry_places[kept])
        sizes = np.bincount(entry_groups[kept], minlength=len(is_used))
        bounds = np.append(0, np.cumsum(sizes)).astype(np.int32)
        return cls(groups, bounds, numbers, attributes, places, words, width)

    def counts(self) -> Ints:
        """Returns how many tokens have each feature."""
        of_groups = np.bincount(self.groups.ravel(), minlength=len(self.group_bounds) - 1)
        return np.bincount(self.features, np.repeat(of_groups, np.diff(self.group_bounds))).astype(
            int
        )


def _renumbered(values: Ints) -> tuple[Ints, Ints]:
    """`np.unique(values, return_inverse=True)` for small natural numbers, with no sorting."""
    is_present = np.bincount(values) > 0
    return np.flatnonzero(is_present), (np.cumsum(is_present, dtype=np.int32) - 1)[values]


@dataclass(frozen=True, eq=False)
class Examples:
    matrix: FeatureMatrix
    tagset: TagSet
    codes: Ints
    bounds: Ints
    """Of the sequences: the runs of chosen tokens within a sentence."""

    @classmethod
    def of(cls, train: Annotation, chosen: Bools, scheme: Scheme, features: Features) -> Self:
        positions = np.flatnonzero(chosen)
        if not len(positions):
            raise EnsembleError("there are no tokens to train on")  # CRFsuite would segfault.
        opens = train.corpus.opens_sentence[positions] | (np.diff(positions, prepend=-2) != 1)
        return cls(
            FeatureMatrix.of(train.corpus, features, positions),
            TagSet(scheme, train.types),
            train.codes(scheme)[positions],
            np.append(np.flatnonzero(opens), len(positions)),
        )

    def weights(self, learned: Floats, transitions: Floats, negligible: float = 0.0) -> Weights:
        """Returns the model with the weights `learned[feature, tag]`.

        It leaves out the attributes with only negligible weights, and never gives an unseen tag.
        """
        matrix = self.matrix
        rows, offsets = divmod(matrix.places, matrix.offset_count)
        bias = matrix.attributes.index("bias")
        is_kept = (np.abs(learned) > negligible).any(axis=1) | (rows == bias)
        used, rows = _renumbered(rows[is_kept])
        states = np.zeros((len(used) + 1, matrix.offset_count, len(self.tagset)), dtype=np.float32)
        states[rows, offsets[is_kept]] = learned[is_kept]
        is_unseen = np.bincount(self.codes, minlength=len(self.tagset)) == 0
        states[used.searchsorted(bias), matrix.offset_count // 2, is_unseen] = _UNSEEN_TAG_SCORE
        attributes = [matrix.attributes[row] for row in used.tolist()]
        return Weights(self.tagset, attributes, states, transitions.astype(np.float32))


def around(marked: Bools) -> Bools:
    """Marks the tokens near a marked one too."""
    return np.convolve(marked, np.ones(2 * _MARGIN + 1, dtype=bool))[_MARGIN:-_MARGIN]


def sample_tokens(in_entity: Bools, empty_ratio: float, seed: int) -> Bools:
    """Marks every entity with its surroundings, and `empty_ratio` times as much of the rest."""
    chosen = around(in_entity)
    share = empty_ratio * chosen.sum() / max((~chosen).sum(), 1)
    drawn = np.random.default_rng(seed).random(len(chosen) // _SAMPLED_RUN_LENGTH + 1) < share
    return chosen | np.repeat(drawn, _SAMPLED_RUN_LENGTH)[: len(chosen)]
