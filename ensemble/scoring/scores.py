"""Precision, recall and F1 of entities and of tags. Scores are counts, which add up."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ensemble.common.arrays import Bools, Floats, Ints, gather, ints, ranges
from ensemble.common.results import Result, Table, percent
from ensemble.core.annotation import Annotation, with_shared_types
from ensemble.core.coverage import Coverage
from ensemble.core.overlaps import interval_join
from ensemble.core.schemes import BIO, TagSet, Task
from ensemble.scoring.extent import intersection
from ensemble.scoring.metrics import f_score

COLUMNS = ("P", "R", "F1", "predicted", "gold")
HELD_OUT = "The combiner learned from these labels, so its scores are cross-validated."


@dataclass(frozen=True, repr=False)
class Counts:
    """How many entities were right, how many were predicted, and how many the gold has."""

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
        return float(f1_of(self.correct, self.predicted, self.gold))

    def __repr__(self) -> str:
        return f"<precision {self.precision:.4f}, recall {self.recall:.4f}, f1 {self.f1:.4f}>"

    def to_json(self) -> dict[str, Any]:
        names = ("precision", "recall", "f1", "correct", "predicted", "gold")
        return {name: getattr(self, name) for name in names}

    def cells(self) -> list[object]:
        """Returns its figures under `COLUMNS`."""
        return [*map(percent, (self.precision, self.recall, self.f1)), self.predicted, self.gold]


@dataclass(frozen=True)
class Overlap:
    """A span counts here if it shares a token with one of its type on the other side."""

    precision: float
    recall: float
    f1: float


@dataclass(frozen=True, repr=False)
class Scores(Counts, Result):
    """A prediction's `precision`, `recall` and `f1`, from 0 to 1, in all and broken down.

    An entity is correct if its first token, its last token and its type are.
    """

    by_type: dict[str, Counts]
    by_tag: dict[str, Counts]
    """In BIO, a tag for each token of each span; under the task `tokens`, the same as `by_type`."""
    overlap: Overlap
    task: Task = "entities"

    @property
    def macro_f1(self) -> float:
        """The mean F1 of the types that the gold or the prediction has."""
        return sum(counts.f1 for counts in self.by_type.values()) / max(len(self.by_type), 1)

    @property
    def accuracy(self) -> float | None:
        """The share of tokens with the right label under the task `tokens`, and else None."""
        return self.recall if self.task == "tokens" else None

    def to_json(self) -> dict[str, Any]:
        return {
            **super().to_json(),
            **({} if self.accuracy is None else {"accuracy": self.accuracy}),
            "macro_f1": self.macro_f1,
            "by_type": {name: counts.to_json() for name, counts in self.by_type.items()},
            "by_tag": {tag: counts.to_json() for tag, counts in self.by_tag.items()},
            "overlap": asdict(self.overlap),
        }

    def blocks(self) -> Iterator[Table | str]:
        rows = [*_rows(self.by_type), ["(all)", *self.cells()]]
        yield Table(["type" if self.accuracy is None else "label", *COLUMNS], rows)
        accuracy = "" if self.accuracy is None else f"Accuracy {percent(self.accuracy)}. "
        yield f"{accuracy}Macro F1 {percent(self.macro_f1)}."

    def breakdowns(self, name: str) -> list[Table]:
        """Returns the tables by type and by tag, headed with the system's `name`."""
        parts = {"type": self.by_type, "tag": self.by_tag}
        if self.task == "tokens":
            parts = {"label": self.by_type}
        return [Table([f"{name} by {by}", *COLUMNS], _rows(part)) for by, part in parts.items()]


def _rows(breakdown: dict[str, Counts]) -> list[list[object]]:
    return [[name or "(unnamed)", *counts.cells()] for name, counts in breakdown.items()]


def score(predicted: Annotation, gold: Annotation) -> Scores:
    """Scores a prediction against the gold, with which it must be aligned.

    Text that has no gold labels is not scored. Where the prediction abstains, it misses.
    """
    predicted, gold = comparable(predicted, gold)
    is_correct = spans_in(predicted.starts, predicted.ends, predicted.type_ids, gold)
    correct_types = predicted.type_ids[is_correct]
    by_type = _counts_by(gold.types, correct_types, predicted.type_ids, gold.type_ids)
    return Scores(
        int(is_correct.sum()),
        len(predicted),
        len(gold),
        by_type,
        by_type if gold.task == "tokens" else _by_tag(predicted, gold),
        _overlap(predicted, gold),
        gold.task,
    )


def unmarked_share(predicted: Annotation, gold: Annotation) -> float:
    """Returns the share of the gold entities' characters that lie in no span, of any type.

    That is what redaction would leak. White space is not counted.
    """
    positions = Coverage.of(gold.starts, gold.ends).positions()
    sizes = np.maximum(ints(map(len, gather(gold.corpus.tokens, positions))), 1)
    is_marked = Coverage.of(predicted.starts, predicted.ends).contains(positions, positions + 1)
    return float(sizes[~is_marked].sum() / max(sizes.sum(), 1))


def comparable(predicted: Annotation, gold: Annotation) -> list[Annotation]:
    """Returns both with the same types, and without predictions where the gold has no labels."""
    if gold.covered is not None:
        predicted = predicted.select(gold.covered.contains(predicted.starts, predicted.ends))
    return with_shared_types([predicted, gold])


def where_present(gold: Annotation, predicted: Annotation) -> Annotation:
    """Returns the gold of just the text that a system saw."""
    if predicted.covered is None:
        return gold
    return gold.covering(intersection(gold.coverage, predicted.covered))


def spans_in(starts: Ints, ends: Ints, type_ids: Ints, gold: Annotation) -> Bools:
    """Returns which of these spans the gold has exactly. Types are numbered as the gold's are."""
    return gold.index_of(starts, ends, type_ids) >= 0


def counts_by_part(predicted: Annotation, gold: Annotation, bounds: Ints) -> Ints:
    """Returns rows of correct, predicted and gold counts, with a column for each part."""
    predicted, gold = comparable(predicted, gold)
    is_correct = spans_in(predicted.starts, predicted.ends, predicted.type_ids, gold)
    starts = (predicted.starts[is_correct], predicted.starts, gold.starts)
    return count_between(bounds, *starts)


def count_between(bounds: Ints, *positions: Ints) -> Ints:
    """Returns, for each sorted array of positions, how many lie in each part."""
    before = np.stack([np.searchsorted(row, bounds) for row in positions])
    return before[:, 1:] - before[:, :-1]


def f1_of(correct: Any, predicted: Any, gold: Any) -> Floats:
    """Returns the F1 of counts, or of arrays of them."""
    return f_score(correct, predicted, gold)


def tag_keys(annotation: Annotation) -> Ints:
    """Returns `position * number of tags + BIO tag id` for each token of each span, sorted."""
    tagset, lengths = TagSet(BIO, annotation.types), annotation.ends - annotation.starts
    codes = np.repeat(tagset.code(BIO.middle, annotation.type_ids), lengths)
    codes[np.cumsum(lengths) - lengths] = tagset.code(BIO.first, annotation.type_ids)
    keys = ranges(annotation.starts, annotation.ends).astype(np.int64) * len(tagset) + codes
    return keys if annotation.overlaps == "flat" else np.sort(keys)


def _by_tag(predicted: Annotation, gold: Annotation) -> dict[str, Counts]:
    tags = TagSet(BIO, gold.types).tags
    if predicted.overlaps == gold.overlaps == "flat" and predicted.covered is None:
        codes, gold_codes = predicted.codes(), gold.codes()
        correct = codes[np.flatnonzero((codes == gold_codes) & (codes > 0))]
        by_tag = _counts_by(tags, correct, codes, gold_codes)
        return {tag: counts for tag, counts in by_tag.items() if tag != "O"}
    # A token can have a tag twice over, so the correct ones are a multiset intersection.
    keys, gold_keys = tag_keys(predicted), tag_keys(gold)
    repeat = np.arange(len(keys)) - np.searchsorted(keys, keys)
    in_gold = np.searchsorted(gold_keys, keys, "right") - np.searchsorted(gold_keys, keys)
    return _counts_by(tags, *(own % len(tags) for own in (keys[repeat < in_gold], keys, gold_keys)))


def _overlap(predicted: Annotation, gold: Annotation) -> Overlap:
    own, other = interval_join(predicted.starts, predicted.ends, gold.starts, gold.ends)
    same_type = predicted.type_ids[own] == gold.type_ids[other]
    precision, recall = (
        int(np.count_nonzero(np.bincount(matched[same_type]))) / max(len(side), 1)
        for matched, side in ((own, predicted), (other, gold))
    )
    return Overlap(precision, recall, 2 * precision * recall / (precision + recall or 1))


def _counts_by(names: tuple[str, ...], *ids: Ints) -> dict[str, Counts]:
    table = np.transpose([np.bincount(row, minlength=len(names)) for row in ids])
    return {name: Counts(*row) for name, row in zip(names, table.tolist(), strict=True) if any(row)}
