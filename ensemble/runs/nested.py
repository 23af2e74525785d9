"""Lets any kind of tagger learn spans that overlap, with one flat model for each level.

Inner spans are too rare to be learned alone. So the model of an inner level learns its spans
together with every outer span that has none of them inside: a name is then the same example
whether it stands by itself or within another.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ensemble.common import progress
from ensemble.common.arrays import Ints, bounds_of, ranges
from ensemble.common.errors import counted, warn
from ensemble.core.annotation import Annotation, with_shared_types
from ensemble.core.corpus import Corpus
from ensemble.core.overlaps import interval_join
from ensemble.core.tagger import Tagger
from ensemble.storage.versioned import restore, store

LEVELS_FILE = "levels.json"
FORMAT_VERSION = 1
_MIN_LEVEL_SHARE = 0.005
"""A level with less of all the spans is not worth a model: it is likelier a few slips."""

Relation = Literal["same", "inside", "around", "crossing"]
"""Where a span lies in relation to one that it overlaps."""


@dataclass(frozen=True)
class _Levels:
    settings: list[dict[str, Any]]
    relations: list[Relation]


class NestedTagger(Tagger):
    """Taggers of one kind, from the outermost level inwards.

    Its spans have scores, and its tokens no probabilities, since a token may have several tags.
    """

    def __init__(self, levels: Sequence[Tagger]) -> None:
        self.levels = levels
        self._relations: list[Relation] = []
        """How inner spans lay in the training data. Those predicted otherwise are dropped."""

    @property
    def settings(self) -> Any:
        return self.levels[0].settings

    @property
    def reads_raw_text(self) -> bool:
        return self.levels[0].reads_raw_text

    @property
    def reads_across_sentences(self) -> bool:
        return self.levels[0].reads_across_sentences

    def fit(self, train: Annotation, dev: Annotation | None, checkpoints: Path) -> None:
        count = len(self.levels)
        levels = train.levels(count)
        found = (_relations(inner, outer)[1] for outer, inner in itertools.combinations(levels, 2))
        self._relations = sorted({name for names in found for name in names.tolist()})
        devs = _innermost(dev.levels(count)) if dev else [None] * count
        stages = zip(self._in(checkpoints), _innermost(levels), devs, strict=True)
        for (tagger, folder), own_train, own_dev in stages:
            folder.mkdir(exist_ok=True)
            with progress.within(folder.name):
                tagger.fit(own_train, own_dev, folder)

    def predict(self, corpus: Corpus) -> Annotation:
        found, *deeper = with_shared_types([_scored(t.predict(corpus)) for t in self.levels])
        for inner in deeper:
            is_kept = found.index_of(inner.starts, inner.ends, inner.type_ids) < 0
            spans, relations = _relations(inner, found)
            is_kept[spans[~np.isin(relations, self._relations)]] = False
            found = Annotation.union([found, inner.select(is_kept)])
        return found

    def save(self, folder: Path) -> None:
        for tagger, own in self._in(folder):
            own.mkdir()
            tagger.save(own)
        settings = [tagger.settings.model_dump(mode="json") for tagger in self.levels]
        store(folder / LEVELS_FILE, _Levels(settings, self._relations), FORMAT_VERSION)

    def load(self, folder: Path) -> None:
        self._relations = _saved(folder).relations
        for tagger, own in self._in(folder):
            tagger.load(own)

    def quantise(self) -> None:
        for tagger in self.levels:
            tagger.quantise()

    def _in(self, folder: Path) -> list[tuple[Tagger, Path]]:
        return [(tagger, folder / f"level-{n}") for n, tagger in enumerate(self.levels, start=1)]


def fit_levels(
    kind: type[Tagger],
    settings: Sequence[Tagger.Settings],
    train: Annotation,
    dev: Annotation | None,
    checkpoints: Path,
) -> Tagger:
    """Returns a fitted tagger of this kind, or a `NestedTagger` of them if `train` needs several.

    `settings` are for each level in turn, and the last also serve for any deeper ones.
    """
    count = _levels_to_learn(train) if kind.learns else 1
    levels = [kind(settings[min(level, len(settings) - 1)]) for level in range(count)]
    tagger = NestedTagger(levels) if count > 1 else levels[0]
    tagger.fit(train.flattened(levels=count), dev and dev.flattened(levels=count), checkpoints)
    return tagger


def saved_settings(folder: Path) -> list[dict[str, Any]]:
    """Returns the settings of each level of a saved `NestedTagger`."""
    return _saved(folder).settings


def _saved(folder: Path) -> _Levels:
    return restore(folder / LEVELS_FILE, _Levels, FORMAT_VERSION, "Run 'ensemble train-all'.")


def _levels_to_learn(train: Annotation) -> int:
    sizes = [len(level) for level in train.levels()]
    count = len(sizes)
    while count > 1 and sizes[count - 1] < _MIN_LEVEL_SHARE * len(train):
        count -= 1
    if left_out := sum(sizes[count:]):
        spans = counted(left_out, "overlapping span")
        warn(f"left {spans} of {len(train):,} out of training, as too few to learn a level from")
    return count


def _innermost(levels: Sequence[Annotation]) -> Iterator[Annotation]:
    """Yields, for each level, its spans and the outer ones that they do not displace."""
    flat = levels[0]
    yield flat
    for level in levels[1:]:
        is_kept = np.ones(len(flat), dtype=bool)
        is_kept[_relations(flat, level)[0]] = False
        flat = Annotation.union([level, flat.select(is_kept)])
        yield flat


def _relations(own: Annotation, other: Annotation) -> tuple[Ints, np.ndarray]:
    """Returns, for each overlap with another's span, the index of its own and the `Relation`."""
    spans, others = interval_join(own.starts, own.ends, other.starts, other.ends)
    left, right = own.starts[spans] - other.starts[others], other.ends[others] - own.ends[spans]
    inside, around = (left >= 0) & (right >= 0), (left <= 0) & (right <= 0)
    names = np.select([inside & around, inside, around], ["same", "inside", "around"], "crossing")
    return spans, names


def _scored(flat: Annotation) -> Annotation:
    """Turns token probabilities into a score for each span: the lowest of its tags'."""
    if flat.probabilities is None:
        return flat
    inside = ranges(flat.starts, flat.ends)
    of_tags = flat.probabilities[inside, flat.codes()[inside]]
    scores = np.minimum.reduceat(of_tags, bounds_of(flat.ends - flat.starts)[:-1])
    return replace(flat, probabilities=None, scores=scores.clip(0, 1))
