"""Combines predictions, and finds the best way to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from ensemble.api.arguments import FilePath, ReadOption, as_names, public
from ensemble.api.data import SourcedAnnotation
from ensemble.api.inputs import Labels, PredictionSource, Taggers, require_calibration
from ensemble.combiners.aligning import LabelledPredictions
from ensemble.combiners.base import Combiner
from ensemble.combiners.label_maps import LabelMapSpec
from ensemble.combiners.methods.unsupervised import suggest_unsupervised
from ensemble.combiners.methods.vote import Vote
from ensemble.common import progress
from ensemble.common.errors import EnsembleError, suggest
from ensemble.common.results import Result, Table, percent
from ensemble.core.annotation import Annotation
from ensemble.core.overlaps import Overlaps
from ensemble.core.predictions import Predictions, describe_coverage
from ensemble.core.schemes import scheme_named
from ensemble.scoring.scores import score

if TYPE_CHECKING:
    from ensemble.search.results import Search

_COUNTS = ("entities", "no_agreements", "disagreements")
_SCORES = {"precision": "P", "recall": "R", "f1": "F1"}


@dataclass(frozen=True, eq=False, repr=False)
class Projection(SourcedAnnotation, Result):
    """The ensemble's labels: an `Annotation` that also tells how it was made, and how it scores."""

    combiner: Combiner = field(kw_only=True)
    summaries: dict[str, dict[str, Any]] = field(kw_only=True)
    """The counts, and scores where there is gold, for each split of a run, or else under `""`."""

    def to_json(self) -> dict[str, Any]:
        return self.combiner.describe() | self.summaries.get("", {"splits": self.summaries})

    def blocks(self) -> Iterator[Table | str]:
        yield str(self.combiner)
        scores = {"accuracy": "accuracy"} if self.task == "tokens" else _SCORES
        header = ["split", *(key.replace("_", "-") for key in _COUNTS), *scores.values()]
        rows = [
            [split, *map(summary.get, _COUNTS), *(percent(summary.get(key)) for key in scores)]
            for split, summary in self.summaries.items()
        ]
        yield Table(header, rows, left=()).trimmed()
        yield from self._coverage()

    def brief(self) -> str:
        """Returns the combiner, and the counts for these labels, in a line; then any coverage."""
        *_, summary = self.summaries.values()
        counts = (f"{key.replace('_', '-')} {summary[key]:,}" for key in _COUNTS)
        return "\n".join([f"{self.combiner}: {', '.join(counts)}", *self._coverage()])

    def _coverage(self) -> Iterator[str]:
        for split, summary in self.summaries.items():
            if "coverage" in summary:
                described = describe_coverage(summary["coverage"])
                yield f"{split}: {described}" if split else described


@public
def project(
    predictions: Taggers,
    k: int | None = None,
    *,
    method: str | None = None,
    vote_scheme: str = "BIO",
    overlaps: Overlaps | None = None,
    combiner: Combiner | FilePath | None = None,
    label_map: LabelMapSpec = None,
    min_probability: float | None = None,
    gold: Labels = None,
    split: str | None = None,
    **options: ReadOption,
) -> Projection:
    """Combines predictions: by default, each token gets the tag that a majority gives, or O.

    Args:
        predictions: A list or a dict with each tagger's labels, as `read` takes them; or a `Run`.
        k: The votes that a tag or span needs. By default, a majority of those present.
        method: `vote`, `span`, `soft` or `unsupervised`. The methods that learn from gold labels
            need `fit` first, except on a run.
        vote_scheme: The scheme in which `vote` compares tags.
        overlaps: `flat`, `nested` or `any` in the result. By default, what the taggers hold.
        combiner: What `fit` or `search_combos` gave, or its file. A run's own is the default.
        label_map: New names for types: `{old: new}`, `{tagger: {old: new}}`, or `auto`.
        min_probability: Leaves out spans that are less likely than this to be right.
        gold: The right labels, only to score the result by.
        split: Which of a run's predictions. By default test, or dev if there is no test.
        **options: The read options.

    >>> project([[["B-LOC", "O"]], [["B-LOC", "B-PER"]], [["O", "O"]]], k=2).tags()
    [['B-LOC', 'O']]
    """
    source = PredictionSource.of(predictions, gold, label_map, options, combiner)
    *earlier, last = source.splits(split)
    chosen = source.combiner(last, k, method, vote_scheme, overlaps)
    labelled = source.aligned(last)
    for name, reading in source.readings(last)[0].items():
        if reading.empty_sentences:
            raise EnsembleError(
                f"{name}: sentence {reading.empty_sentences[0]} is empty",
                "Leave empty sentences out: the result would have no place for them.",
            )
    is_plain_vote = isinstance(chosen, Vote) and not chosen.chosen_from
    is_whole = labelled.predictions.is_flat and not labelled.predictions.is_partial
    if is_plain_vote and is_whole and (advice := suggest_unsupervised(labelled.predictions)):
        progress.note(advice)

    if min_probability:
        require_calibration(chosen)
    summaries = {}
    for name in (*earlier, last):
        combined = chosen.combine(source.aligned(name).predictions, min_probability)
        summaries[name] = _summary(chosen, source.aligned(name), combined)
    original, original_options = source.original(last)
    return Projection.of(
        labelled.for_output(combined),
        scheme=labelled.scheme,
        source=original,
        source_options=original_options,
        combiner=chosen,
        summaries=summaries,
    )


def _summary(
    combiner: Combiner, labelled: LabelledPredictions, combined: Annotation
) -> dict[str, Any]:
    summary: dict[str, Any] = {"entities": len(combined)}
    summary |= combiner.agreement(labelled.predictions)._asdict()
    own = labelled.predictions.select(combiner.taggers)
    if own.is_partial:
        summary["coverage"] = own.shares_seen()
    if labelled.gold is not None:
        scores = score(combined, labelled.gold).to_json()
        summary |= {key: scores[key] for key in (*_SCORES, "accuracy") if key in scores}
    return summary


@public
def fit(
    predictions: Taggers,
    gold: Labels = None,
    *,
    method: str = "stack",
    metric: str = "f1",
    overlaps: Overlaps | None = None,
    label_map: LabelMapSpec = None,
    taggers: Sequence[str] = (),
    split: str | None = None,
    **options: ReadOption,
) -> Combiner:
    """Learns from dev predictions how to combine all the taggers, and returns the combiner.

    Args:
        predictions: A list or a dict with each tagger's labels, as `read` takes them; or a `Run`.
        gold: The right labels. `unsupervised` needs none, and a run has its own.
        method: `stack`, `weighted` and `unsupervised` learn whom to trust; `vote` and `span`, k.
        metric: What to optimise: `f1`, `macro-f1`, `f2` or `f0.5`.
        overlaps: `flat`, `nested` or `any` in the result. By default, what the taggers hold.
        label_map: New names for types, as for `project`. The combiner remembers them.
        taggers: The names of the taggers to use. By default, all.
        split: A run's `dev` or `out-of-fold` predictions.
        **options: The read options.

    >>> taggers = {"crf": [["B-LOC", "O"]], "bert": [["B-LOC", "B-PER"]]}
    >>> print(fit(taggers, [["B-LOC", "O"]], method="vote"))
    vote of crf, bert, k = a majority
    """
    from ensemble.search.selection import fit_combiner

    source = PredictionSource.of(predictions, gold, label_map, options)
    dev = source.to_learn_from(split)
    offered = replace(_select_taggers(dev.predictions, taggers), overlaps=overlaps)
    combiner = fit_combiner(offered, dev.gold, method, metric)
    return replace(combiner, chosen_from=source.tagger_hashes(dev.predictions))


@public
def search_combos(
    predictions: Taggers,
    gold: Labels = None,
    *,
    method: str | None = None,
    size: int | None = None,
    k: int | None = None,
    top: int = 10,
    select: str = "f1",
    test: Taggers | None = None,
    vote_scheme: str = "BIO",
    metric: str = "f1",
    scorer: str = "fast",
    overlaps: Overlaps | None = None,
    label_map: LabelMapSpec = None,
    taggers: Sequence[str] = (),
    split: str | None = None,
    **options: ReadOption,
) -> "Search":
    """Ranks every subset of the taggers, at every k, by its score on dev data.

    The result has `combinations`, the `best` of them with its `combiner`, and `held_out_f1`.

    Args:
        predictions: A list or a dict with each tagger's labels, as `read` takes them; or a `Run`.
        gold: The right labels. A run has its own.
        method: A method, or `all` to compare them. By default `vote`, and on a run `all`.
        size: Tries only subsets of this many taggers.
        k: Tries only this k.
        top: How many combinations to return.
        select: `f1`, or `fewest-no-agreements` for Agerri and Rigau's rule.
        test: The same taggers' test predictions, for that rule. A run has its own.
        vote_scheme: The scheme in which `vote` compares tags.
        metric: What to rank by: `f1`, `macro-f1`, `f2` or `f0.5`.
        scorer: `fast`, or `seqeval` as a slow check.
        overlaps: `flat`, `nested` or `any` in the result. By default, what the taggers hold.
        label_map: New names for types, as for `project`.
        taggers: The names of the taggers to choose among. By default, all.
        split: A run's `dev` or `out-of-fold` predictions.
        **options: The read options.

    >>> taggers = {"crf": [["B-LOC", "O"]], "bert": [["B-LOC", "B-PER"]]}
    >>> search_combos(taggers, [["B-LOC", "O"]]).best.taggers
    ('crf',)
    """
    from ensemble.search.options import SearchOptions
    from ensemble.search.selection import search

    source = PredictionSource.of(predictions, gold, label_map, options)
    dev = source.to_learn_from(split)
    offered = replace(_select_taggers(dev.predictions, taggers), overlaps=overlaps)
    on_test = None
    if test is not None:
        on_test = source.test(test)
    elif source.run and select != "f1":
        on_test = source.test(None).select(offered.names)
    is_narrowed = size or k or select != "f1" or scorer != "fast"
    wanted = SearchOptions(
        method=method or ("all" if source.run and not is_narrowed else "vote"),
        size=size,
        k=k,
        top=top,
        select=select,
        scorer=scorer,
        vote_scheme=scheme_named(vote_scheme).name,
        metric=metric,
    )
    hashes = source.tagger_hashes(dev.predictions)
    return search(offered, dev.require_gold(), wanted, on_test, hashes)


def _select_taggers(predictions: Predictions, taggers: Sequence[str]) -> Predictions:
    names = as_names("taggers", taggers)
    for name in names:
        if name not in predictions.names:
            raise EnsembleError(f"there is no tagger {name!r}", suggest(name, predictions.names))
    return predictions.select(names or predictions.names)
