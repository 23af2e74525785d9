"""Precision, recall and F1 of entities and of tags. Scores are counts, which add up."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ensemble.core.annotation import Annotation, with_shared_types
from ensemble.core.arrays import Bools, Floats, Ints
from ensemble.core.schemes import BIO, TagSet


@dataclass(frozen=True, repr=False)
class Counts:
    correct: int
    predicted: int
    gold: int

    @property
    def precision(self) -> float:
        return self.correct / max(self.predicted, 1)

    @property
    def recall(self) -> float:
        return self.correct / max(self.gold, 1)

    @property
    def f1(self) -> float:
        return 2 * self.correct / max(self.predicted + self.gold, 1)

    def __repr__(self) -> str:
        return f"<precision {self.precision:.4f}, recall {self.recall:.4f}, f1 {self.f1:.4f}>"

    def to_json(self) -> dict[str, Any]:
        names = ("precision", "recall", "f1", "correct", "predicted", "gold")
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True)
class Overlap:
    """A span counts here if it shares a token with one of its type on the other side."""

    precision: float
    recall: float
    f1: float


@dataclass(frozen=True, repr=False)
class Scores(Counts):
    """An entity is correct if its first token, its last token and its type are."""

    by_type: dict[str, Counts]
    by_tag: dict[str, Counts]
    """Token by token, in BIO."""
    overlap: Overlap

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {
            "by_type": {name: counts.to_json() for name, counts in self.by_type.items()},
            "by_tag": {tag: counts.to_json() for tag, counts in self.by_tag.items()},
            "overlap": asdict(self.overlap),
        }


def score(predicted: Annotation, gold: Annotation) -> Scores:
    """Of two annotations that are aligned."""
    predicted, gold = with_shared_types([predicted, gold])
    right = spans_in(predicted.starts, predicted.ends, predicted.type_ids, gold)
    by_type = _counts_by(gold.types, predicted.type_ids[right], predicted.type_ids, gold.type_ids)
    codes, gold_codes = predicted.codes(), gold.codes()
    by_tag = _counts_by(TagSet(BIO, gold.types).tags, codes[codes == gold_codes], codes, gold_codes)
    by_tag.pop("O", None)
    return Scores(
        int(right.sum()),
        len(predicted),
        len(gold),
        by_type,
        by_tag,
        _overlap(predicted, gold, codes, gold_codes),
    )


def spans_in(starts: Ints, ends: Ints, type_ids: Ints, gold: Annotation) -> Bools:
    """Which of some spans, whose types are numbered as the gold's are, the gold has exactly."""
    if not len(gold):
        return np.zeros(len(starts), dtype=bool)
    nearest = np.minimum(np.searchsorted(gold.starts, starts), len(gold) - 1)
    same_place = (gold.starts[nearest] == starts) & (gold.ends[nearest] == ends)
    return same_place & (gold.type_ids[nearest] == type_ids)


def counts_by_part(predicted: Annotation, gold: Annotation, bounds: Ints) -> Ints:
    """Rows of correct, predicted and gold counts, with a column for each part of the corpus."""
    predicted, gold = with_shared_types([predicted, gold])
    right = spans_in(predicted.starts, predicted.ends, predicted.type_ids, gold)
    starts = (predicted.starts[right], predicted.starts, gold.starts)
    return count_between(bounds, *starts)


def count_between(bounds: Ints, *positions: Ints) -> Ints:
    """For each sorted array of positions, how many lie in each part."""
    before = np.stack([np.searchsorted(row, bounds) for row in positions])
    return before[:, 1:] - before[:, :-1]


def f1_of(correct: Any, predicted: Any, gold: Any) -> Floats:
    return 2 * correct / np.maximum(predicted + gold, 1)


def _overlap(predicted: Annotation, gold: Annotation, codes: Ints, gold_codes: Ints) -> Overlap:
    type_ids = TagSet(BIO, gold.types).type_ids
    shared_before = np.append(0, np.cumsum(type_ids[codes] == type_ids[gold_codes]))
    precision, recall = (
        int((shared_before[side.ends] > shared_before[side.starts]).sum()) / max(len(side), 1)
        for side in (predicted, gold)
    )
    return Overlap(precision, recall, 2 * precision * recall / (precision + recall or 1))


def _counts_by(names: tuple[str, ...], *ids: Ints) -> dict[str, Counts]:
    table = np.transpose([np.bincount(row, minlength=len(names)) for row in ids])
    return {name: Counts(*row) for name, row in zip(names, table.tolist(), strict=True) if any(row)}
