"""The base classes of all combining methods, the registry of methods, and their JSON files."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Final, Literal, Self

import numpy as np

from ensemble.combiners.calibration import Calibration
from ensemble.combiners.candidates import CandidateSpans
from ensemble.combiners.label_maps import apply_label_map, wanted_types
from ensemble.common.arrays import Bools
from ensemble.common.errors import EnsembleError, counted, suggest, warn
from ensemble.common.results import Result, Table, percent
from ensemble.core.annotation import Annotation
from ensemble.core.overlaps import Overlaps, widest
from ensemble.core.predictions import Agreement, LabelMap, Predictions, describe_coverage, majority
from ensemble.scoring.metrics import METRICS
from ensemble.storage.output import check_ending, write_text

FORMAT_VERSION = 3
"""Each version only added fields and values, so an earlier file loads with their defaults."""
MAJORITY: Final = "majority"
_MAX_COLUMNS = 12
_MAX_NAMES = 12
# Entry points have no order and are slow to list, so ours are named here. The earlier wins a tie.
_BUILT_IN = {
    "vote": "ensemble.combiners.methods.vote:Vote",
    "span": "ensemble.combiners.methods.span:SpanVote",
    "soft": "ensemble.combiners.methods.soft:Soft",
    "unsupervised": "ensemble.combiners.methods.unsupervised:Unsupervised",
    "weighted": "ensemble.combiners.methods.weighted:Weighted",
    "stack": "ensemble.combiners.methods.stack:Stack",
    "union": "ensemble.combiners.methods.union:Union",
}


@dataclass(frozen=True)
class Provenance:
    """Which labels a combiner learned from, and how, so that it can be cross-validated on them."""

    labels: tuple[str, ...] = ()
    """A hash of each set of gold labels."""
    metric: str = "f1"
    offered: tuple[str, ...] = ()
    """The taggers that a search chose among."""
    size: int | None = None
    k: int | None = None
    """The size and the k to which that search was held, if any."""
    sketch: str = ""
    """A sample of hashed passages, by which a part or an edited copy of the labels is known."""


@dataclass(frozen=True)
class Combiner(Result):
    """A method of combining, with its settings, for the named taggers in tie-break order.

    `ensemble.fit` and `ensemble.search_combos` return one, and `ensemble.project` applies it.

    A new method is a frozen dataclass that extends `Rule` or `Learned`, sets `method`, and is
    listed under that name in the entry-point group `ensemble.combiners`. Its fields are what is
    saved, so they must be plain values that JSON can hold.

    >>> from ensemble.combiners.methods.span import SpanVote
    >>> print(SpanVote(("crf", "flair", "bert"), k=2))
    span of crf, flair, bert, k = 2
    """

    method: ClassVar[str]
    """Its name in `method=` and `--method`."""
    explanation: ClassVar[str] = ""
    """A caption for the table that `explain` returns."""
    reads_overlaps: ClassVar[bool] = False
    """Whether `_combine` takes spans that overlap. If not, it is given one flat level at a time."""
    taggers: tuple[str, ...]
    label_map: LabelMap = field(default_factory=dict, kw_only=True, repr=False)
    """The renaming of types that it was fitted with, which it applies to new predictions."""
    overlaps: Overlaps | None = field(default=None, kw_only=True, repr=False)
    """What its result may hold: `flat`, `nested` or `any`. By default, what the taggers hold."""
    calibration: Calibration | None = field(default=None, kw_only=True, repr=False)
    """The model of each span's probability of being correct, if there was dev data to fit one."""
    chosen_from: dict[str, str] = field(
        default_factory=dict, kw_only=True, repr=False, compare=False
    )
    """All the taggers that the search could choose from, each with its model's hash or ""."""
    learned_from: Provenance | None = field(default=None, kw_only=True, repr=False, compare=False)
    """The labels that it was fitted or chosen on, if any."""
    always_kept: dict[str, tuple[str, ...]] = field(default_factory=dict, kw_only=True, repr=False)
    """For some taggers, the types of which every span is kept, whatever the others say."""
    fit_summary: dict[str, Any] = field(
        default_factory=dict, kw_only=True, repr=False, compare=False
    )
    """How it scored when it was fitted, such as `f1` and `held_out_f1`. This is not saved."""
    path: Path | None = field(default=None, kw_only=True, repr=False, compare=False)
    """The file that it was loaded from."""

    def combine(self, predictions: Predictions, min_probability: float | None = None) -> Annotation:
        """Returns the ensemble's spans, with `span_probabilities` if it is calibrated.

        Args:
            predictions: The aligned predictions of at least its own taggers.
            min_probability: Leaves out the spans whose calibrated probability is lower.
        """
        inputs = self.inputs(predictions)
        combined = self._decide(inputs)
        if self.calibration:
            probabilities = self.calibration.apply(combined, inputs)
            combined = replace(combined, span_probabilities=probabilities)
        if not min_probability:
            return combined
        if combined.span_probabilities is None:
            raise EnsembleError(
                "`min_probability` needs the confidence that the combiner was calibrated "
                "with, and these predictions have only tags",
                "Give their scores or probabilities as on dev, or fit again on tags alone.",
            )
        return combined.select(combined.span_probabilities >= min_probability)

    def inputs(self, predictions: Predictions) -> Predictions:
        """Returns its own taggers' predictions, with their types renamed once, and its policy."""
        own = predictions.select(self.taggers)
        if own.overlaps != self.overlaps:
            own = replace(own, overlaps=self.overlaps)
        if self.label_map and not own.label_map:
            return replace(apply_label_map(own.members, self.label_map), overlaps=self.overlaps)
        return own

    def calibrated(self, predictions: Predictions, gold: Annotation) -> Self:
        """Returns a copy that gives each span a probability, unless dev is too small for that.

        Args:
            predictions: The taggers' predictions on dev.
            gold: Dev's labels, aligned with them.
        """
        inputs = self.inputs(predictions)
        return replace(self, calibration=Calibration.fit(self._decide(inputs), inputs, gold))

    def save(self, path: str | Path) -> None:
        """Writes it as a readable JSON file, compressed if the name ends in `.gz` or the like."""
        from pydantic_core import to_json

        check_ending(Path(path), [".json"])
        fields = asdict(replace(self, fit_summary={}))
        del fields["fit_summary"], fields["path"]
        saved = {"format_version": FORMAT_VERSION, "method": self.method, **fields}
        write_text(Path(path), [to_json(saved, indent=2).decode(), "\n"])

    @staticmethod
    def load(path: str | Path) -> "Combiner":
        """Reads what `save` wrote, whatever its method."""
        from ensemble.storage.versioned import restore, validated  # pydantic is slow to import.

        path, remedy = Path(path), "Make it again with 'ensemble fit' or 'ensemble search-combos'."
        fields = restore(path, dict, FORMAT_VERSION, remedy)
        if not (fields.get("method") and fields.get("taggers")):
            raise EnsembleError(f"{path}: this is not a combiner", remedy)
        try:
            method = combiner_class(str(fields["method"]))
        except EnsembleError:
            raise EnsembleError(
                f"{path}: this is not a combiner of any installed method: {fields['method']!r}",
                "Install the package that has that method.",
            ) from None
        return validated(path, method, fields | {"path": path}, remedy)

    def require_taggers(self, names: Sequence[str], method: str | None = None) -> None:
        """Raises an error unless it was made for these taggers, and is of `method` if given."""
        if method not in (None, self.method):
            raise EnsembleError(
                f"{self._source} is a {self.method}, not a {method}", "Leave `method` out."
            )
        known = {*self.taggers, *self.chosen_from}
        faults = {
            "missing": [name for name in self.taggers if name not in names],
            "not known to it": [name for name in names if name not in known],
        }
        if found := [f"{fault}: {_listed(who)}" for fault, who in faults.items() if who]:
            raise EnsembleError(
                f"{self._source}: combines {_listed(self.taggers)}; {'; '.join(found)}",
                "A tagger's name is its file's stem. Give the same taggers, or fit it again.",
            )

    def warn_if_outdated(self, fingerprints: Mapping[str, str]) -> None:
        """Warns if a tagger, given with its model's hash, was trained after this was chosen."""
        newer = [n for n, now in fingerprints.items() if self.chosen_from.get(n) not in (now, "")]
        if newer and self.chosen_from:
            names = ", ".join(newer)
            warn(f"{self._source}: was chosen before {names} was trained; choose it again")

    def undecided(self, so_far: Predictions) -> Bools:
        """Marks the tokens whose result the taggers missing from `so_far` could still change.

        Extraction runs its costly taggers only on these. By default, every token is undecided.
        """
        return np.ones(len(so_far.corpus), dtype=bool)

    @property
    def skips_exactly(self) -> bool:
        """Whether `undecided` can tell for certain what later taggers may skip."""
        return type(self).undecided is not Combiner.undecided

    def agreement(self, predictions: Predictions) -> Agreement:
        """Counts the tokens on which its taggers differ, at its k or else at a majority."""
        return self.inputs(predictions).agreement(self.fixed_k)

    @property
    def quorum(self) -> int | None:
        """The votes needed where no tagger abstains, or None if the method does not count them."""
        return None

    @property
    def fixed_k(self) -> int | None:
        """The votes needed everywhere, or None unless that is a number and not a majority."""
        return self.quorum

    def explain(self) -> dict[str, dict[str, float]]:
        """Returns its learned parameters for display, as `{tagger: {column: value}}`."""
        return {}

    def describe(self) -> dict[str, Any]:
        """Returns its method, taggers, k and any label map or policy, for JSON output.

        With `majority`, k is what a majority comes to where no tagger abstains.
        """
        optional = {
            "majority": self.quorum != self.fixed_k,
            "overlaps": self.overlaps,
            "label_map": self.label_map,
        }
        described = {"method": self.method, "taggers": list(self.taggers), "k": self.quorum}
        return described | {key: value for key, value in optional.items() if value}

    def to_json(self) -> dict[str, Any]:
        return self.describe() | self.fit_summary | {"trust": self.explain()}

    def blocks(self) -> Iterator[Table | str]:
        yield str(self)
        if trust := self.explain():
            if self.explanation:
                yield self.explanation
            yield _parameter_table(trust)
        summary = self.fit_summary
        if summary.get("coverage"):
            yield describe_coverage(summary["coverage"])
        titles = {"f1": "Accuracy" if "accuracy" in summary else "F1"}
        if summary.get("metric", "f1") != "f1":
            titles["score"] = METRICS[summary["metric"]].title
        for key, title in titles.items():
            if summary.get(key) is not None:
                held_out = percent(summary.get(f"held_out_{key}")) or "not"
                yield f"{title} {percent(summary[key])} as fitted, {held_out} held out"

    def __str__(self) -> str:
        k = f", k = {self.fixed_k or 'a majority'}" if self.quorum else ""
        overlaps = f", overlaps {self.overlaps}" if self.overlaps else ""
        return f"{self.method} of {_listed(self.taggers)}{k}{overlaps}"

    @property
    def _source(self) -> str:
        return str(self.path or "the combiner")

    def _decide(self, inputs: Predictions) -> Annotation:
        """Returns the method's spans, on the tokens that any tagger saw, and within its policy."""
        if self.reads_overlaps or inputs.is_flat:
            combined = self._combine(inputs)
        else:
            combined = _stacked([self._combine(level) for level in inputs.levels()], inputs)
        if widest([combined.overlaps, self.overlaps or "any"]) != (self.overlaps or "any"):
            combined = _stacked(combined.levels(), inputs)
        if self.always_kept:
            combined = self._with_kept_spans(combined, inputs)
        if combined.task != inputs.task:
            combined = replace(combined, task=inputs.task)
        if inputs.is_partial or combined.covered is not None:
            combined = combined.covering(inputs.coverage)
        # A stack proposes spans of its own, whose types may not be wanted.
        wanted = wanted_types(self.label_map)
        if wanted:
            return combined.select(np.isin(combined.types, wanted)[combined.type_ids])
        return combined

    def _with_kept_spans(self, combined: Annotation, inputs: Predictions) -> Annotation:
        """Adds the spans that `always_kept` names, in place of any rivals."""
        kept = []
        for name, types in self.always_kept.items():
            own = inputs.members[name]
            own = own.select(np.isin(own.types, types)[own.type_ids])
            kept.append(replace(own, scores=None if combined.scores is None else np.ones(len(own))))
        return _stacked([*kept, combined], inputs)

    @abstractmethod
    def _combine(self, predictions: Predictions) -> Annotation:
        """Returns spans over the predictions' corpus and types.

        The predictions are those of `taggers`, in that order, and already renamed. A tagger
        abstains outside its `coverage`. Under the task `tokens`, every token must get a span.
        """


@dataclass(frozen=True)
class Rule(Combiner):
    """A method that needs no fitting. A subclass sets `method` and implements `_combine`.

    >>> class First(Rule):
    ...     method = "first"
    ...
    ...     def _combine(self, predictions):
    ...         return predictions.members[self.taggers[0]]
    >>> print(First(("crf", "bert")))
    first of crf, bert
    """

    @classmethod
    def of(cls, taggers: tuple[str, ...], k: int | None, vote_scheme: str) -> Self:
        """Makes the rule for these taggers, ignoring the settings that it does not have."""
        return cls(taggers)


@dataclass(frozen=True)
class Counting(Rule):
    """A threshold vote, which keeps what at least `k` taggers predict."""

    k: int | Literal["majority"] = MAJORITY
    """A number, or a strict majority of the taggers who are present at each place."""

    @classmethod
    def of(cls, taggers: tuple[str, ...], k: int | None, vote_scheme: str) -> Self:
        if k is None:
            return cls(taggers, MAJORITY if len(taggers) > 1 else 1)
        return cls(taggers, k)

    def __post_init__(self) -> None:
        if self.k != MAJORITY and self.k not in range(1, len(self.taggers) + 1):
            raise EnsembleError(
                f"k is {self.k}, with {counted(len(self.taggers), 'tagger')}",
                f"Choose k from 1 to {len(self.taggers)}.",
            )

    @property
    def quorum(self) -> int:
        return self.fixed_k or majority(len(self.taggers))

    @property
    def fixed_k(self) -> int | None:
        return None if self.k == MAJORITY else self.k

    def undecided(self, so_far: Predictions) -> Bools:
        """Counts on the `quorum`, so under a majority it leaves open where a tagger abstained."""
        undecided = self._undecided(so_far)
        if self.k == MAJORITY and so_far.is_partial:
            return undecided | (so_far.present_by_token() < len(so_far))
        return undecided

    def _undecided(self, so_far: Predictions) -> Bools:
        return super().undecided(so_far)


@dataclass(frozen=True)
class Learned(Combiner):
    """A method that is fitted to predictions, and usually to their gold labels.

    A subclass sets `method`, holds what it learns in fields, and implements `_fit` and `_combine`.
    It may implement `explain`, for `fit` to print.

    >>> from ensemble.scoring.scores import score
    >>> class Best(Learned):
    ...     method = "best"
    ...
    ...     @classmethod
    ...     def _fit(cls, predictions, gold, visible, metric):
    ...         def f1(name):
    ...             own = predictions.members[name]
    ...             return score(*(a.select(visible[a.starts]) for a in (own, gold))).f1
    ...
    ...         return cls((max(predictions.names, key=f1),))
    ...
    ...     def _combine(self, predictions):
    ...         return predictions.members[self.taggers[0]]
    """

    needs_gold: ClassVar[bool] = True
    reads_overlaps = True

    @classmethod
    def fit(
        cls,
        predictions: Predictions,
        gold: Annotation | None = None,
        visible: Bools | None = None,
        metric: str = "f1",
    ) -> Self:
        """Returns the method fitted to these predictions, with their label map and `overlaps`.

        Args:
            predictions: The taggers' aligned predictions.
            gold: Their labels, aligned with them. Only a method that `needs_gold` must have them.
            visible: The training mask: for each token, whether spans that start there are training
                data. Cross-validation masks one fold at a time. By default all are.
                Tokens that the gold does not cover are always masked.
            metric: What its thresholds should maximise: f1, macro-f1, f2 or f0.5.
        """
        if gold is None and cls.needs_gold:
            raise EnsembleError(
                f"{cls.method} learns from gold labels, and there are none",
                "Give `gold`, or set `method` to unsupervised.",
            )
        if visible is None:
            visible = np.ones(len(predictions.corpus), dtype=bool)
        if gold is not None and gold.covered is not None and cls.needs_gold:
            visible = visible & gold.covered.mask(len(visible))
        fitted = cls._fit(predictions, gold, visible, metric)
        return replace(fitted, label_map=predictions.label_map, overlaps=predictions.overlaps)

    @classmethod
    @abstractmethod
    def _fit(
        cls, predictions: Predictions, gold: Annotation | None, visible: Bools, metric: str
    ) -> Self:
        """Does the work of `fit`. The gold is there whenever the method `needs_gold`."""


def _listed(names: Sequence[str]) -> str:
    if len(names) <= _MAX_NAMES:
        return ", ".join(names)
    return f"{', '.join(names[:3])} and {len(names) - 3:,} more"


def _stacked(levels: Sequence[Annotation], inputs: Predictions) -> Annotation:
    """Joins flat results, outermost first, without the spans that have a rival further out."""
    pooled = Annotation.union(levels).with_types(inputs.types)
    candidates = CandidateSpans.of(inputs, np.stack([pooled.starts, pooled.ends, pooled.type_ids]))
    found = np.array([candidates.found_in(level.with_types(inputs.types)) for level in levels])
    kept = candidates.resolve_overlaps(-found.argmax(axis=0), found.sum(axis=0) > 0)
    return pooled.select(pooled.index_of(kept.starts, kept.ends, kept.type_ids))


def _parameter_table(trust: dict[str, dict[str, float]]) -> Table:
    """Returns a row for each tagger, or a column where there are too many types for a line."""
    header = ["tagger", *(name or "(unnamed)" for name in next(iter(trust.values())))]
    rows = [[name, *(f"{x:.2f}" for x in row.values())] for name, row in trust.items()]
    if len(header) - 1 > max(_MAX_COLUMNS, len(rows)):
        return Table(["type", *trust], list(zip(header, *rows, strict=True))[1:])
    return Table(header, rows)


def methods() -> dict[str, str]:
    """Returns each method's `module:class`: ours from the simplest, and then plugins'."""
    from importlib.metadata import entry_points

    plugins = sorted(entry_points(group="ensemble.combiners"))
    return _BUILT_IN | {p.name: p.value for p in plugins if p.name not in _BUILT_IN}


@cache
def combiner_class(method: str) -> type[Combiner]:
    known = _BUILT_IN if method in _BUILT_IN else methods()
    if method not in known:
        raise EnsembleError(f"unknown `method` {method!r}", suggest(str(method), known))
    return resolve_name(known[method])


def learner(method: str) -> type[Learned] | None:
    """Returns the method's class if it must be fitted, and None if it is a rule."""
    kind = combiner_class(method)
    return kind if issubclass(kind, Learned) else None


def has_k(method: str) -> bool:
    return issubclass(combiner_class(method), Counting)


def check_method(method: str, k: int | None = None) -> None:
    if not has_k(method) and k is not None:
        raise EnsembleError(f"{method} has no k", "Leave `k` out, or choose vote or span.")


def make_combiner(
    method: str, taggers: tuple[str, ...], k: int | None = None, vote_scheme: str = "BIO"
) -> Combiner:
    """Returns a combiner that needs no fitting. `k` defaults to a majority of those present."""
    check_method(method, k)
    kind = combiner_class(method)
    if not issubclass(kind, Rule):
        raise EnsembleError(
            f"{method} must first learn from dev data",
            "Fit it on dev predictions with 'ensemble fit', and pass the result as `combiner`.",
        )
    return kind.of(taggers, k, vote_scheme)
