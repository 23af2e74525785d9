"""Combines predictions, and finds the best way to."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from ensemble.api.arguments import FilePath, ReadOption, as_names, public
from ensemble.api.data import SourcedAnnotation
from ensemble.api.inputs import Labels, PredictionSource, Taggers, require_calibration
from ensemble.combiners.aligning import LabelledPredictions
from ensemble.combiners.base import Combiner, Provenance, learner
from ensemble.combiners.defaults import default_method, with_preference
from ensemble.combiners.label_maps import LabelMapSpec
from ensemble.combiners.methods.unsupervised import Unsupervised
from ensemble.common import progress
from ensemble.common.errors import EnsembleError, suggest, warn
from ensemble.common.results import Result, Table, percent
from ensemble.core.alignment import align
from ensemble.core.annotation import Annotation
from ensemble.core.overlaps import Overlaps
from ensemble.core.predictions import Predictions, describe_coverage
from ensemble.core.schemes import scheme_named
from ensemble.runs.choosing import CombinerRequest
from ensemble.scoring.scores import HELD_OUT, score, unmarked_share

if TYPE_CHECKING:
    from ensemble.search.results import Search

_COUNTS = ("entities", "no_agreements", "disagreements")
_SCORES = {"precision": "P", "recall": "R", "f1": "F1", "unmarked": "unmarked"}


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
        yield from self._notes()

    def brief(self) -> str:
        """Returns the combiner, and the counts for these labels, in a line; then any notes."""
        *_, summary = self.summaries.values()
        counts = (f"{key.replace('_', '-')} {summary[key]:,}" for key in _COUNTS)
        return "\n".join([f"{self.combiner}: {', '.join(counts)}", *self._notes()])

    def _notes(self) -> Iterator[str]:
        for split, summary in self.summaries.items():
            prefix = f"{split}: " if split else ""
            if "coverage" in summary:
                yield prefix + describe_coverage(summary["coverage"])
            if summary.get("held_out"):
                yield prefix + HELD_OUT
        combiner = self.combiner
        is_open = isinstance(combiner, Unsupervised) and not (combiner.is_ranked or combiner.prefer)
        if is_open and any(summary["disagreements"] for summary in self.summaries.values()):
            yield "The predictions do not show which tagger is better. If you know, use `prefer`."


@public
def project(
    predictions: Taggers,
    k: int | None = None,
    *,
    method: str | None = None,
    prefer: str | None = None,
    vote_scheme: str = "BIO",
    overlaps: Overlaps | None = None,
    types: Sequence[str] = (),
    combiner: Combiner | FilePath | None = None,
    label_map: LabelMapSpec = None,
    min_probability: float | None = None,
    gold: Labels = None,
    split: str | None = None,
    **options: ReadOption,
) -> Projection:
    """Combines predictions. By default it infers a label map, and learns whom to trust.

    Args:
        predictions: A list or a dict with each tagger's labels, as `read` takes them; or a `Run`.
        k: The votes that a tag or span needs. Alone, it asks for Agerri and Rigau's `vote`.
        method: `unsupervised`, `vote`, `span`, `soft` or `union`. The methods that learn from gold
            labels need `fit` first, except on a run, where `stack` is the default.
        prefer: The tagger that you know to be the best. It settles what the evidence leaves open.
        vote_scheme: The scheme in which `vote` compares tags.
        overlaps: `flat`, `nested` or `any` in the result. By default, what the taggers hold.
        types: The types to keep. Others take these names where they are the same thing.
        combiner: What `fit` or `search_combos` gave, or its file. A run's own is the default.
        label_map: New names for types: `{old: new}` or `{tagger: {old: new}}`. What that leaves
            open is inferred, unless it is `none`.
        min_probability: Leaves out spans that are less likely than this to be right.
        gold: The right labels, only to score the result by.
        split: Which of a run's predictions. By default test, or dev if there is no test.
        **options: The read options.

    >>> project([[["B-LOC", "O"]], [["B-LOC", "B-PER"]], [["O", "O"]]], k=2).tags()
    [['B-LOC', 'O']]
    """
    source = PredictionSource.of(
        predictions, gold, label_map, options, combiner, purpose="combining", types=types
    )
    *earlier, last = source.splits(split)
    request = CombinerRequest(method, k, vote_scheme, overlaps=overlaps, prefer=prefer)
    chosen = source.combiner(last, request)
    for name, reading in source.readings(last)[0].items():
        if reading.empty_sentences:
            raise EnsembleError(
                f"{name}: sentence {reading.empty_sentences[0]} is empty",
                "Leave empty sentences out: the result would have no place for them.",
            )
    if min_probability:
        require_calibration(chosen)
    summaries = {}
    for name in (*earlier, last):
        inputs = source.to_combine(name)
        combined = chosen.combine(inputs.predictions, min_probability)
        held_out = source.held_out(chosen, name, min_probability)
        summaries[name] = _counts(chosen, inputs.predictions, combined) | _scores(
            source.aligned(name), combined if held_out is None else held_out
        )
        if held_out is not None:
            summaries[name]["held_out"] = True
    original, original_options = source.original(last)
    return Projection.of(
        inputs.for_output(combined),
        scheme=inputs.scheme_for(combined),
        source=original,
        source_options=original_options,
        combiner=chosen,
        summaries=summaries,
    )


def _counts(combiner: Combiner, predictions: Predictions, combined: Annotation) -> dict[str, Any]:
    counts: dict[str, Any] = {"entities": len(combined)}
    counts |= combiner.agreement(predictions)._asdict()
    own = predictions.select(combiner.taggers)
    return counts | ({"coverage": own.shares_seen()} if own.is_partial else {})


def _scores(labelled: LabelledPredictions, combined: Annotation) -> dict[str, Any]:
    gold = labelled.gold
    if gold is None:
        return {}
    if combined.corpus is not gold.corpus:
        combined, gold = align(gold.corpus, [combined, gold], quiet=True)
    scores = score(combined, gold).to_json() | {"unmarked": unmarked_share(combined, gold)}
    return {key: scores[key] for key in (*_SCORES, "accuracy") if key in scores}


@public
def fit(
    predictions: Taggers,
    gold: Labels = None,
    *,
    method: str | None = None,
    prefer: str | None = None,
    metric: str = "f1",
    overlaps: Overlaps | None = None,
    types: Sequence[str] = (),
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
            By default `stack`, or with no gold `unsupervised`.
        prefer: The tagger that you know to be the best, as for `project`.
        metric: What to optimise: `f1`, `macro-f1`, `f2` or `f0.5`.
        overlaps: `flat`, `nested` or `any` in the result. By default, what the taggers hold.
        types, label_map: The types to keep, and new names for types, as for `project`. The
            combiner remembers both.
        taggers: The names of the taggers to use. By default, all.
        split: A run's `dev` or `out-of-fold` predictions.
        **options: The read options.

    >>> taggers = {"crf": [["B-LOC", "O"]], "bert": [["B-LOC", "B-PER"]]}
    >>> print(fit(taggers, [["B-LOC", "O"]], method="vote"))
    vote of crf, bert, k = a majority
    """
    from ensemble.search.selection import fit_combiner

    source = PredictionSource.of(
        predictions, gold, label_map, options, purpose="fitting", types=types
    )
    split = source.split_to_learn_from(split)
    dev = source.aligned(split)
    offered = replace(_select_taggers(dev.predictions, taggers, prefer), overlaps=overlaps)
    if method is None and dev.gold is None:
        method = Unsupervised.method
    method = method or default_method(len(offered), has_gold=True)
    combiner = fit_combiner(offered, dev.gold, method, metric)
    if dev.gold is not None:
        made = Provenance(source.label_hashes(split), metric, offered.names, len(offered))
        combiner = _with_provenance(combiner, made, dev)
    if source.run:
        from ensemble.runs.default_combiner import with_list_types

        combiner = with_list_types(combiner, source.run, offered, dev.gold)
    return replace(combiner, chosen_from=source.tagger_hashes(dev.predictions))


@public
def search_combos(
    predictions: Taggers,
    gold: Labels = None,
    *,
    method: str | None = None,
    prefer: str | None = None,
    size: int | None = None,
    k: int | None = None,
    top: int = 10,
    select: str = "f1",
    test: Taggers | None = None,
    vote_scheme: str = "BIO",
    metric: str = "f1",
    scorer: str = "fast",
    overlaps: Overlaps | None = None,
    types: Sequence[str] = (),
    label_map: LabelMapSpec = None,
    taggers: Sequence[str] = (),
    split: str | None = None,
    **options: ReadOption,
) -> "Search":
    """Finds the best method, taggers and k on dev data.

    The result has `combinations`, the `best` of them with its `combiner`, and `held_out_f1`.

    Args:
        predictions: A list or a dict with each tagger's labels, as `read` takes them; or a `Run`.
        gold: The right labels. A run has its own.
        method: A method, or `all` to compare them. That is the default, unless `size`, `k`,
            `select` or `scorer` asks for Agerri and Rigau's search among votes.
        prefer: The tagger that wins ties.
        size: Tries only subsets of this many taggers.
        k: Tries only this k.
        top: How many combinations to return.
        select: `f1`, or `fewest-no-agreements` for Agerri and Rigau's rule.
        test: The same taggers' test predictions, for that rule. A run has its own.
        vote_scheme: The scheme in which `vote` compares tags.
        metric: What to rank by: `f1`, `macro-f1`, `f2` or `f0.5`.
        scorer: `fast`, or `seqeval` as a slow check.
        overlaps: `flat`, `nested` or `any` in the result. By default, what the taggers hold.
        types, label_map: The types to keep, and new names for types, as for `project`.
        taggers: The names of the taggers to choose among. By default, all.
        split: A run's `dev` or `out-of-fold` predictions.
        **options: The read options.

    >>> taggers = {"crf": [["B-LOC", "O"]], "bert": [["B-LOC", "B-PER"]]}
    >>> search_combos(taggers, [["B-LOC", "O"]], method="vote").best.taggers
    ('crf',)
    """
    from ensemble.search.options import SearchOptions
    from ensemble.search.selection import search

    source = PredictionSource.of(
        predictions, gold, label_map, options, purpose="fitting", types=types
    )
    split = source.split_to_learn_from(split)
    dev = source.aligned(split)
    offered = replace(_select_taggers(dev.predictions, taggers, prefer), overlaps=overlaps)
    on_test = None
    if test is not None:
        on_test = source.test(test)
    elif source.run and select != "f1":
        on_test = source.test(None).select(offered.names)
    is_narrowed = size or k or select != "f1" or scorer != "fast"
    wanted = SearchOptions(
        method=method or ("vote" if is_narrowed else "all"),
        size=size,
        k=k,
        top=top,
        select=select,
        scorer=scorer,
        vote_scheme=scheme_named(vote_scheme).name,
        metric=metric,
    )
    hashes = source.tagger_hashes(dev.predictions)
    found = search(offered, dev.require_gold(), wanted, on_test, hashes)
    made = Provenance(source.label_hashes(split), metric, offered.names, size, wanted.fixed_k)
    found = _with_winners(found, lambda winner: _with_provenance(winner, made, dev))
    if source.run:
        from ensemble.runs.default_combiner import list_types

        kept = list_types(source.run, offered.names, offered.label_map, dev.require_gold())
        found = _keeping_list_types(found, kept)
    return found


def _keeping_list_types(found: "Search", kept: dict[str, tuple[str, ...]]) -> "Search":
    """Has each winner keep the word lists' types that dev lacks, and so cannot give credit for."""

    def keeping(winner: Combiner) -> Combiner:
        return replace(winner, always_kept={n: kept[n] for n in kept if n in winner.taggers})

    found = _with_winners(found, keeping)
    lost = ", ".join(kind for name in kept if name not in found.best.taggers for kind in kept[name])
    if lost and "stack" in found.methods:
        progress.note(f"{found.best.method} leads on dev but would lose {lost}, so stack is chosen")
        return replace(found.methods["stack"], methods=found.methods)
    if lost:
        warn(f"the winner has no word list for {lost}, which dev lacks; 'ensemble fit' keeps them")
    return found


def _with_provenance(combiner: Combiner, made: Provenance, dev: LabelledPredictions) -> Combiner:
    """Records the labels that it learned from, unless its method uses none or it had no choice."""
    kind = learner(combiner.method)
    if kind and kind.needs_gold:  # A rule's file holds nothing of the text, not even hashes.
        made = replace(made, sketch=dev.provenance().sketch)
    uses_labels = kind.needs_gold if kind else len(made.offered) > 1
    return replace(combiner, learned_from=made) if uses_labels else combiner


def _with_winners(found: "Search", change: Callable[[Combiner], Combiner]) -> "Search":
    """Applies a change to the best combiner, and to each method's own best."""
    best = replace(found.best, uncalibrated=change(found.best.uncalibrated))
    methods = {name: _with_winners(own, change) for name, own in found.methods.items()}
    return replace(found, combinations=[best, *found.combinations[1:]], methods=methods)


def _select_taggers(
    predictions: Predictions, taggers: Sequence[str], prefer: str | None
) -> Predictions:
    names = as_names("taggers", taggers)
    for name in names:
        if name not in predictions.names:
            raise EnsembleError(f"there is no tagger {name!r}", suggest(name, predictions.names))
    return with_preference(predictions.select(names or predictions.names), prefer)
