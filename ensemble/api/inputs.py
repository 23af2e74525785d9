"""Turns what a caller holds, be it files, lists or a run, into aligned predictions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self, runtime_checkable

from ensemble.api.arguments import FilePath, as_names, as_path, is_path, wrong_argument
from ensemble.api.read_options import read_options
from ensemble.combiners.aligning import LabelledPredictions, labels_hash, name_files
from ensemble.combiners.base import Combiner, Learned
from ensemble.combiners.label_maps import LabelMapSpec, Purpose, describe, has_mode, resolve
from ensemble.combiners.sketch import share_in
from ensemble.common import progress
from ensemble.common.errors import EnsembleError, warn
from ensemble.core.alignment import has_same_tokens
from ensemble.core.annotation import Annotation
from ensemble.core.predictions import LabelMap, Predictions
from ensemble.formats.base import Reading, ReadOptions
from ensemble.formats.members import by_annotator, read_each
from ensemble.formats.objects import read_object
from ensemble.formats.shared.records import PREDICTED
from ensemble.runs.choosing import CombinerRequest, choose_combiner
from ensemble.scoring.folds import FOLDS
from ensemble.scoring.strict import well_formed

if TYPE_CHECKING:
    from ensemble.runs.run import TrainedRun

_NOTICEABLE_SHARE = 0.1
"""Separate splits of one corpus share some passages too."""


@runtime_checkable
class HoldsRun(Protocol):
    def _trained(self) -> "TrainedRun": ...


Labels = Any
"""A path, an `Annotation`, a list of tags for each sentence, a Dataset, a DataFrame or Docs."""
Taggers = Iterable[Labels] | Mapping[str, Labels] | HoldsRun
"""Each tagger's `Labels` in tie-break order, perhaps by name; or a `Run`."""


def require_calibration(combiner: Combiner) -> None:
    if combiner.calibration is None:
        raise EnsembleError(
            "`min_probability` needs probabilities, and there is no dev data to calibrate them on, "
            "or too little",
            "Fit the combiner on predictions that have gold labels.",
        )


def as_combiner(value: Combiner | FilePath | None) -> Combiner | None:
    """Returns the argument `combiner`, loaded if it is a path."""
    if is_path(value):
        return Combiner.load(as_path("combiner", value))
    if not isinstance(value, Combiner | None):
        raise wrong_argument("combiner", "a Combiner, or the path of one", value)
    return value


def named_taggers(name: str, predictions: Any, gold: Labels = None) -> dict[str, Labels]:
    """Names each tagger: by its key, its file's stem, or its place, as in `tagger1`."""
    if is_path(predictions):
        predictions = [predictions]
    if isinstance(predictions, Mapping):
        return {str(key): labels for key, labels in predictions.items()}
    if not isinstance(predictions, Iterable) or hasattr(predictions, "columns"):
        raise wrong_argument(name, "a list or a dict, with an item for each tagger", predictions)
    listed = list(predictions)
    paths = [Path(labels) for labels in listed if is_path(labels)]
    files = name_files(paths, Path(gold) if is_path(gold) else None)
    if len(paths) == len(listed):
        return dict(files)
    name_of = {path: stem for stem, path in files.items()}
    return {
        name_of[Path(labels)] if is_path(labels) else f"tagger{number}": labels
        for number, labels in enumerate(listed, start=1)
        if not is_path(labels) or Path(labels) in name_of
    }


@dataclass
class PredictionSource:
    """Where a job's predictions come from: the taggers that it was given, or else a run."""

    taggers: dict[str, Labels]
    run: "TrainedRun | None"
    gold: Labels
    label_map: LabelMapSpec
    options: ReadOptions
    purpose: Purpose
    types: tuple[str, ...] = ()
    saved: Combiner | None = None
    """The combiner that the caller gave."""
    merges_annotators: bool = False
    """Whether a file of several annotators is one tagger. Otherwise each of them is one."""
    _saved_map: LabelMap | None = None
    """The map of the combiner that the caller gave, or of the run's."""
    _resolved_map: LabelMap | None = None
    _read: dict[str, tuple[dict[str, Reading], Reading | None]] = field(default_factory=dict)
    _aligned: dict[str, LabelledPredictions] = field(default_factory=dict)
    _unscored: dict[str, LabelledPredictions] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        predictions: Taggers,
        gold: Labels,
        label_map: LabelMapSpec,
        keywords: Mapping[str, Any],
        combiner: Combiner | FilePath | None = None,
        *,
        purpose: Purpose,
        types: Sequence[str] = (),
    ) -> Self:
        combiner = as_combiner(combiner)
        if keywords.get("gold_column") and gold is None:
            raise EnsembleError("`gold_column` goes with `gold`", "Say where the gold is.")
        run, taggers = None, {}
        if isinstance(predictions, HoldsRun):
            run = predictions._trained()
        else:
            taggers = named_taggers("predictions", predictions, gold)
        options = read_options(keywords, run.record.task if run else None)
        if is_path(gold) and any(is_path(t) and _same_file(t, gold) for t in taggers.values()):
            options = replace(options, holds_both=True)
        wanted = as_names("types", types or ())
        source = cls(taggers, run, gold, label_map, options, purpose, wanted, combiner)
        renaming = combiner or (run and run.saved_combiner())
        if renaming and not (has_mode(label_map, "auto") or has_mode(label_map, "none")):
            source._saved_map = renaming.label_map
        return source

    def splits(self, chosen: str | None) -> list[str]:
        """Returns a run's splits, or the one chosen. Other predictions are one unnamed split."""
        if not self.run:
            if chosen:
                raise EnsembleError("`split` chooses among a run's predictions, not files")
            return [""]
        splits = self.run.splits or ["dev"]
        return [chosen] if chosen else splits[0 if self.gold is None else -1 :]

    def split_to_score(self, chosen: str | None) -> str:
        """Returns the chosen split, or by default a run's test if that has labels."""
        splits = self.splits(chosen)
        if self.run and self.gold is None:
            splits = [name for name in splits if name in self.run.tagged_splits] or splits
        return splits[-1]

    def split_to_learn_from(self, split: str | None) -> str:
        """Returns dev, or on request the out-of-fold split: where choices may be made."""
        if split not in (None, "dev", "out-of-fold"):
            raise wrong_argument("split", "dev or out-of-fold, so that test stays unseen", split)
        folds = self.run and self.run.record.cross_validation
        if split == "out-of-fold" and folds and folds.with_test:
            warn("these folds include test, so its scores will flatter what is chosen on them")
        return self.splits(split or (self.run and "dev") or None)[0]

    def aligned(self, split: str) -> LabelledPredictions:
        """Returns a split's predictions and gold. The first call settles the label map."""
        if split not in self._aligned:
            is_own_dev = self.run and split == "dev" and self.gold is None
            purpose = "fitting" if is_own_dev else self.purpose
            self._aligned[split] = self._align(*self.readings(split), purpose)
        return self._aligned[split]

    def to_combine(self, split: str) -> LabelledPredictions:
        """Returns `aligned`, but without a gold whose tokens or documents could sway the result."""
        if split not in self._unscored:
            readings, gold = self.readings(split)
            corpora = [reading.corpus for reading in readings.values()]
            is_apart = (
                self.gold is not None
                and gold is not None
                and all(corpus.has_text for corpus in corpora)
                and not all(has_same_tokens(gold.corpus, corpus) for corpus in corpora)
            )
            self._unscored[split] = (
                self._align(readings, None, self.purpose) if is_apart else self.aligned(split)
            )
        return self._unscored[split]

    def strictly(self, split: str, extra: Mapping[str, Annotation]) -> LabelledPredictions:
        """Returns `extra` and a split's predictions, without ill-formed spans there or in gold."""
        lenient, (readings, gold) = self.aligned(split), self.readings(split)
        lenient.require_gold()
        assert gold is not None
        *strict, strict_gold = (
            replace(reading, annotation=well_formed(reading, gold.scheme))
            for reading in (*readings.values(), gold)
        )
        taggers = {name: Reading(name, "", a.corpus, a) for name, a in extra.items()}
        taggers |= zip(readings, strict, strict=True)
        return self._align(taggers, strict_gold, self.purpose)

    def test(self, given: Taggers | None) -> Predictions:
        """Returns the test predictions that were given, or else a run's, without their gold."""
        if given is None or isinstance(given, HoldsRun):
            run = self.run if given is None else given._trained()
            assert run is not None
            readings = run.readings("test")
        else:
            readings = read_each(named_taggers("test", given), self.options)
        return LabelledPredictions.of(by_annotator(readings), saved_map={}).predictions

    def tagger_hashes(self, predictions: Predictions) -> dict[str, str]:
        """Returns what a combiner was chosen from: each tagger, with its hash if it has one."""
        return self.run.fingerprints if self.run else dict.fromkeys(predictions.names, "")

    def original(self, split: str) -> tuple[Path | None, ReadOptions]:
        """Returns the user's file that a split's result can be written like, and how to read it."""
        if not self.run:
            first = next(iter(self.taggers.values()))
            return Path(first) if is_path(first) else None, self.options
        return self.run.source_of(split), self.run.record.config.data.read_options

    def dev(self) -> LabelledPredictions | None:
        """Returns a run's dev predictions with its own labels, if it has any."""
        if not (self.run and "dev" in self.run.tagged_splits):
            return None
        if self.gold is None:
            return self.aligned("dev")
        return self._align(self.run.readings("dev"), self.run.gold("dev"), "fitting")

    def combiner(self, split: str, request: CombinerRequest) -> Combiner:
        """Returns what `choose_combiner` gives, calibrated on a run's dev split if need be."""
        dev = self.dev()  # First, so that the label map is inferred where it may learn from gold.
        predictions = self.to_combine(split).predictions
        request = replace(
            request,
            combiner=self.saved,
            label_map=predictions.label_map,
            is_fresh=bool(self.label_map) and self._saved_map is None,
        )
        combiner = choose_combiner(request, predictions.names, self.run or predictions)
        if dev and not combiner.calibration and set(combiner.taggers) <= set(dev.predictions.names):
            return combiner.calibrated(dev.predictions, dev.require_gold())
        return combiner

    def label_hashes(self, split: str) -> tuple[str, ...]:
        """Identifies a split's gold. A run's out-of-fold split also holds other splits' labels."""
        golds = [self.readings(split)[1]]
        folds = self.run and self.run.record.cross_validation
        if self.run and folds and split == "out-of-fold" and self.gold is None:
            golds += [self.run.gold(name) for name in folds.splits if name != "train"]
        return tuple(labels_hash(gold.tagged()) for gold in golds if gold)

    def held_out(
        self, combiner: Combiner, split: str, min_probability: float | None = None
    ) -> Annotation | None:
        """Returns cross-validated predictions, if the combiner learned from this split's gold."""
        labelled = self.aligned(split)
        if labelled.gold is None or not self._has_learned_from(combiner, split):
            return None
        if len(labelled.gold) < FOLDS:
            progress.note("The combiner learned from these labels, too few to hold any out.")
            return None
        from ensemble.runs.held_out import cross_val_predict

        return cross_val_predict(combiner, labelled.predictions, labelled.gold, min_probability)

    def _has_learned_from(self, combiner: Combiner, split: str) -> bool:
        if combiner.learned_from:
            if not set(combiner.learned_from.labels).isdisjoint(self.label_hashes(split)):
                return True
            gold, sketch = self.readings(split)[1], combiner.learned_from.sketch
            share = share_in(sketch, gold.tagged()) if gold and sketch else 0
            if _NOTICEABLE_SHARE <= share <= 0.5:
                warn(
                    f"the combiner learned from about {share:.0%} of these labels"
                    "\n  That flatters its scores. Leave that text out of the gold."
                )
            return share > 0.5
        # An earlier release kept no record, but a run's combiner can only have learned on these.
        is_runs_own = self.run and not self.saved and split in ("dev", "out-of-fold")
        return bool(is_runs_own and isinstance(combiner, Learned) and combiner.needs_gold)

    def readings(self, split: str) -> tuple[dict[str, Reading], Reading | None]:
        """Returns the taggers' predictions for a split, and its gold, as they were read."""
        if split not in self._read:
            taggers = read_each(self.taggers, self.options, self.gold)
            gold = self._gold(split, taggers)
            if self.run:
                taggers = self.run.readings(split)
            elif self.merges_annotators:
                taggers = {name: reading.merged() for name, reading in taggers.items()}
            self._read[split] = by_annotator(taggers), gold
        return self._read[split]

    def _gold(self, split: str, taggers: dict[str, Reading]) -> Reading | None:
        if self.gold is None:
            return self.run.gold(split) if self.run else None
        options = self.options
        if options.holds_both and PREDICTED.search(str(options.tag_column)):
            options = replace(options, tag_column=None, inner_columns=())
        gold = read_object(self.gold, "gold", options.for_gold()).merged()
        is_deliberate = len(self.taggers) == 1 and not self.options.tag_column
        for name, labels in self.taggers.items():
            is_same_file = is_path(labels) and is_path(self.gold) and _same_file(labels, self.gold)
            if is_same_file and not is_deliberate and _same_labels(taggers[name], gold):
                warn(f"{labels} is the gold, and is also given as a tagger")
        return gold

    def _align(
        self, readings: dict[str, Reading], gold: Reading | None, purpose: Purpose
    ) -> LabelledPredictions:
        """Aligns under the job's label map, which the first call settles."""
        settled = self._resolved_map
        if settled is None and self._saved_map is None:
            aligned = LabelledPredictions.of(
                readings, gold, self.label_map, types=self.types, purpose=purpose
            )
            self._resolved_map = aligned.predictions.label_map
            if described := describe(self._resolved_map):
                progress.note(f"label map: {described}")
            return aligned
        if settled is None:
            settled = self._resolved_map = self._amended_saved_map(readings)
        keeps_names = has_mode(self.label_map, "none")
        return LabelledPredictions.of(
            readings,
            gold,
            saved_map=settled,
            types=self.types,
            purpose=None if keeps_names else purpose,
        )

    def _amended_saved_map(self, readings: dict[str, Reading]) -> LabelMap:
        """Returns the saved map under the user's entries. Nothing more is inferred."""
        saved = self._saved_map or {}
        tagged = {name: reading.tagged() for name, reading in readings.items()}
        entries = resolve(self.label_map, tagged)
        return {name: saved.get(name, {}) | entries.get(name, {}) for name in saved | entries}


def _same_file(one: FilePath, other: FilePath) -> bool:
    return Path(one).resolve() == Path(other).resolve()


def _same_labels(one: Reading, other: Reading) -> bool:
    return one.tagged().spans() == other.tagged().spans()
