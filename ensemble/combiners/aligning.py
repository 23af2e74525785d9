"""Prediction files and their gold, read and aligned."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from ensemble.combiners.base import Provenance
from ensemble.combiners.label_maps import (
    LabelMapSpec,
    Purpose,
    apply_label_map,
    gold_for,
    resolve,
    warn_of_unscored_types,
    with_wanted_types,
)
from ensemble.combiners.sketch import sketch_of
from ensemble.common.errors import EnsembleError
from ensemble.core.alignment import align, has_same_tokens
from ensemble.core.annotation import Annotation, with_shared_types
from ensemble.core.characters import Characters
from ensemble.core.common_text import common_corpus, extended, is_as_long
from ensemble.core.corpus import Corpus
from ensemble.core.joining import shares_nothing
from ensemble.core.predictions import LabelMap, Predictions
from ensemble.core.schemes import Scheme
from ensemble.formats import data_files, lossless_scheme, without_companions
from ensemble.formats.base import Reading
from ensemble.scoring.scores import score
from ensemble.storage.files import fingerprint
from ensemble.storage.paths import stem_of


@dataclass(frozen=True)
class LabelledPredictions:
    """The taggers' predictions and any gold labels, over the same tokens and types."""

    predictions: Predictions
    gold: Annotation | None
    scheme: Scheme
    reference: Corpus
    """The taggers' common text, before aligning split any tokens. The gold has no part in it."""
    gold_as_read: Annotation | None = None

    @classmethod
    def of(
        cls,
        taggers: Mapping[str, Reading],
        gold: Reading | None = None,
        label_map: LabelMapSpec = None,
        *,
        saved_map: LabelMap | None = None,
        types: Sequence[str] = (),
        purpose: Purpose | None = None,
    ) -> Self:
        """Aligns what was read, and renames the taggers' types as `align_predictions` does."""
        tagged = {name: reading.tagged() for name, reading in taggers.items()}
        labels = gold.tagged() if gold else None
        reference = _reference_of(tagged, labels)
        predictions, aligned_gold = align_predictions(
            tagged,
            labels,
            label_map,
            saved_map,
            types=types,
            purpose=purpose,
            check_types=True,
            reference=reference,
        )
        first = next(iter(taggers.values()))
        scheme = first.scheme if gold is None or purpose == "combining" else gold.scheme
        return cls(predictions, aligned_gold, scheme, reference, labels)

    def on_gold(self) -> Self:
        """Returns just the text that has gold labels, with the gold's own documents and lines."""
        gold, as_read = self.require_gold(), self.gold_as_read
        if gold.covered is None or as_read is None:
            return self
        positions, members = gold.covered.positions(), self.predictions.members
        taken = [own.take(positions) for own in (gold, *members.values())]
        gold, *moved = align(as_read.only_covered().corpus, taken, quiet=True)
        members = dict(zip(members, moved, strict=True))
        return replace(
            self, predictions=Predictions(members, self.predictions.label_map), gold=gold
        )

    def require_gold(self) -> Annotation:
        if self.gold is None:
            raise EnsembleError("there are no gold labels to score against", "Give `gold`.")
        return self.gold

    def provenance(self) -> Provenance:
        """Returns the record that a combiner keeps of having learned from this gold."""
        gold = self.require_gold() if self.gold_as_read is None else self.gold_as_read
        return Provenance((labels_hash(gold),), sketch=sketch_of(gold))

    def best(self, names: Sequence[str]) -> str:
        """Returns whichever of these taggers has the highest F1."""
        gold = self.require_gold()
        return max(names, key=lambda name: score(self.predictions.members[name], gold).f1)

    def for_output(self, combined: Annotation) -> Annotation:
        """Returns the spans on the reference's tokens, without columns that may hold its tags."""
        return align(replace(self.reference, columns=()), [combined], quiet=True)[0]

    def scheme_for(self, combined: Annotation) -> Scheme:
        """Returns the input's scheme, or BIO where IO would fuse two of these spans."""
        return lossless_scheme(combined, self.scheme)


def labels_hash(gold: Annotation) -> str:
    """Identifies labels, whatever their file's format and the order of their documents."""
    bounds, tokens = gold.corpus.sentence_bounds, gold.corpus.tokens
    sentence_starts = bounds[np.searchsorted(bounds, gold.starts, "right") - 1].tolist()
    entities = [
        (span.start - first, " ".join(tokens[span.start : span.end]), span.type)
        for span, first in zip(gold.spans(), sentence_starts, strict=True)
    ]
    return fingerprint(gold.coverage.size, sorted(entities))


def name_files(files: Sequence[Path], gold: Path | None = None) -> dict[str, Path]:
    """Names each tagger by its file's stem, or by as much more of its path as makes it unique."""
    if len(files) == 1 and files[0].is_dir() and not (gold and gold.is_dir()):
        files = data_files(files[0])
    files = without_companions(files)
    if repeated := [file for file, uses in Counter(files).items() if uses > 1]:
        raise EnsembleError(f"{repeated[0]}: given twice", "Give each tagger's file once.")

    def spellings(file: Path) -> tuple[str, ...]:
        stem = stem_of(file)
        return stem, f"{file.parent.name}/{stem}", file.name, str(file)

    uses = Counter(name for file in files for name in set(spellings(file)))
    return {next((n for n in spellings(file) if uses[n] == 1), str(file)): file for file in files}


def align_predictions(
    predictions: Mapping[str, Annotation],
    gold: Annotation | None = None,
    label_map: LabelMapSpec = None,
    saved_map: LabelMap | None = None,
    *,
    types: Sequence[str] = (),
    purpose: Purpose | None = None,
    check_types: bool = False,
    reference: Corpus | None = None,
) -> tuple[Predictions, Annotation | None]:
    """Aligns predictions with each other and with the gold, over all their documents.

    Args:
        predictions: Each tagger's labels, with its own types.
        gold: The right labels, for all of the text or a part.
        label_map: The user's entries, which override what is inferred.
        saved_map: A map that was settled before, and is applied unless `label_map` is given.
        types: The types to keep, in the gold too. They become part of the map.
        purpose: Decides what is inferred. With none, nothing is unless `label_map` has `auto`.
        check_types: Whether to warn of names that do not match the gold's.
        reference: The text to align on. By default, the taggers' common text.
    """
    reference = _reference_of(predictions, gold) if reference is None else reference
    everything = [*predictions.values()] if gold is None else [gold, *predictions.values()]
    aligned = align(reference if gold is None else _with_gold(reference, gold.corpus), everything)
    golds = aligned[: -len(predictions)]
    members = dict(zip(predictions, aligned[len(golds) :], strict=True))
    gold = golds[0] if golds else None
    if saved_map is None or label_map:
        applied = resolve(label_map, members, gold, types, purpose)
    else:
        applied = with_wanted_types(saved_map, types)
    renamed = apply_label_map(members, applied)
    if gold is None:
        return renamed, None
    gold = gold_for(renamed, gold, label_map, purpose)
    if check_types and not saved_map:
        warn_of_unscored_types(renamed, gold)
    *shared, gold = with_shared_types([*renamed.members.values(), gold])
    return Predictions(dict(zip(members, shared, strict=True)), applied), gold


def _reference_of(predictions: Mapping[str, Annotation], gold: Annotation | None) -> Corpus:
    if not predictions:
        raise EnsembleError("there are no predictions to combine", "Give at least one.")
    reference = common_corpus([own.corpus for own in predictions.values()])
    return reference if gold is None or reference.has_text else gold.corpus


def _with_gold(reference: Corpus, gold: Corpus) -> Corpus:
    """Returns the documents of both, on the gold's tokens unless it has only some of the text."""
    if has_same_tokens(gold, reference):
        return gold if gold.has_text else reference
    first, second = Characters.of(gold), Characters.of(reference)
    if not is_as_long(first, second):
        first, second = second, first
    both = extended(first, [second])
    if len(both) == len(gold) + len(reference):
        raise shares_nothing(first, second)
    return both
