"""Selects a combination on dev, and estimates its score by cross-validating the selection."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ensemble.combiners.base import Combiner, Learned, combiner_class, learner
from ensemble.combiners.label_maps import apply_label_map
from ensemble.combiners.methods.soft import Soft
from ensemble.combiners.methods.span import SpanVote
from ensemble.combiners.methods.vote import Vote
from ensemble.common import progress
from ensemble.common.arrays import Ints
from ensemble.common.errors import EnsembleError, EnsembleWarning, warn
from ensemble.core.annotation import Annotation
from ensemble.core.predictions import Predictions
from ensemble.scoring.metrics import METRICS, metric_named
from ensemble.search.choosing import choose_method
from ensemble.search.fast_votes import FastSpanVote, FastVote
from ensemble.search.options import FEWEST_NO_AGREEMENTS, SearchOptions
from ensemble.search.ranking import Ranker, ScoredSubsets
from ensemble.search.results import Combination, DevData, Search
from ensemble.search.scorers import CountGrid, FastSoft, Scorer, SeqevalScorer

_FINALISTS = 3
# By exact class, since a subclass may combine otherwise.
_FAST_SCORERS: dict[type[Combiner], type[Scorer]] = {
    Vote: FastVote,
    SpanVote: FastSpanVote,
    Soft: FastSoft,
}


def search(
    predictions: Predictions,
    gold: Annotation,
    options: SearchOptions,
    test: Predictions | None = None,
    chosen_from: Mapping[str, str] | None = None,
) -> Search:
    """Finds the best taggers, k and method.

    Args:
        predictions: The taggers' predictions on dev.
        gold: Dev's labels, aligned with them. Nothing is scored outside their coverage.
        options: What to search, and how to choose.
        test: The taggers' predictions on test, whose no-agreements are then counted.
        chosen_from: Each tagger's model hash, if they belong to a run, for the combiners to keep.
    """
    options.check(len(predictions), test is not None)
    if not len(gold):
        raise EnsembleError("the gold has no entities to score against", "Check the gold file.")
    offered = dict(chosen_from or dict.fromkeys(predictions.names, ""))
    labelled = predictions if gold.covered is None else predictions.take(gold.covered.positions())
    grid = CountGrid(gold.only_covered(), metric_named(options.metric))
    dev = DevData(labelled, grid, offered, predictions.shares_seen())
    on_test = test and _with_dev_names(predictions, test)
    searcher = _MethodSearch(predictions, gold, dev, options, on_test)
    found = {method: searcher.run(method) for method in options.methods}
    searches = {method: result for method, (result, _) in found.items()}
    if len(searches) == 1:
        return searches[options.methods[0]]

    # The choice of method is part of the selection, so each fold's is made without that fold.
    counts = {method: held_out for method, (_, held_out) in found.items()}
    chosen = []
    for fold in range(grid.folds.size):
        others = np.arange(grid.folds.size) != fold
        seen = {method: own[:, others] for method, own in counts.items()}
        chosen.append(counts[choose_method(seen, grid.gold_counts[others], grid.metric)])
    f1, score = searcher.held_out_scores(_held_out_counts(chosen))
    return replace(
        searches[choose_method(counts, grid.gold_counts, grid.metric)],
        evaluated=max(result.evaluated for result in searches.values()),
        held_out_f1=f1,
        held_out_score=score,
        methods=searches,
    )


def fit_combiner(
    predictions: Predictions, gold: Annotation | None, method: str, metric: str = "f1"
) -> Combiner:
    """Fits one method to all the taggers. Its `fit_summary` says how it scored.

    Args:
        predictions: The taggers' predictions on dev.
        gold: Dev's labels, aligned with them. They also calibrate the spans' probabilities.
            A method that does not need them may have None.
        method: A learned method learns whom to trust, and a vote learns its k.
        metric: What the k or the threshold should maximise.
    """
    kind = learner(method)
    coverage = {"coverage": predictions.shares_seen()} if predictions.is_partial else {}
    if gold is not None:
        size = None if kind else len(predictions)
        found = search(predictions, gold, SearchOptions(method, size, top=1, metric=metric))
        summary = found.best.to_json() | found.held_out() | coverage
        return replace(found.best.combiner, fit_summary=summary)
    if kind is None:
        raise EnsembleError(
            f"{method} is fitted to gold labels, and there are none",
            "Give `gold`, or set `method` to unsupervised.",
        )
    fitted = kind.fit(predictions, None, None, metric_named(metric).name)
    unscored = dict.fromkeys(("f1", "held_out_f1", "test_no_agreements"))
    summary = unscored | fitted.agreement(predictions)._asdict() | coverage
    return replace(fitted, chosen_from=dict.fromkeys(predictions.names, ""), fit_summary=summary)


def _with_dev_names(dev: Predictions, test: Predictions) -> Predictions:
    """Test predictions belong to the taggers of the same names, or else in the same order."""
    if set(test.names) != set(dev.names):
        if len(test) != len(dev) or set(test.names) & set(dev.names):
            raise EnsembleError(
                f"there are test predictions by {', '.join(test.names)}, "
                f"for {', '.join(dev.names)}",
                "Give one for each tagger: all under the same names, or none, in the same order.",
            )
        pairs = (f"{own} for {name}" for name, own in zip(dev.names, test.names, strict=True))
        warn(f"test predictions are paired in order: {', '.join(pairs)}")
        test = Predictions(dict(zip(dev.names, test.members.values(), strict=True)), test.label_map)
    if test.label_map or not dev.label_map:
        return test
    return replace(apply_label_map(test.members, dev.label_map), overlaps=test.overlaps)


def _held_out_counts(chosen: Sequence[Ints]) -> Ints:
    """Takes each fold's counts from those of the combination that was chosen without it."""
    return np.stack([counts[:, fold] for fold, counts in enumerate(chosen)], axis=1)


@dataclass(frozen=True)
class _MethodSearch:
    """Searches one method at a time. Counts are of correct and predicted, by fold and type."""

    predictions: Predictions
    """All of them, for methods to learn from. `dev` has those that the gold covers."""
    gold: Annotation
    dev: DevData
    options: SearchOptions
    test: Predictions | None

    def run(self, method: str) -> tuple[Search, Ints]:
        """Returns the search, and for each fold the counts of what was chosen without it."""
        kind = learner(method)
        return self._learn(kind) if kind else self._rank(method)

    def held_out_scores(self, held_out: Ints) -> tuple[float, float] | tuple[None, None]:
        return self._scores(held_out) if self.dev.grid.folds.size > 1 else (None, None)

    def _scores(self, counts: Ints) -> tuple[float, float]:
        """Returns the F1, and the score in the search's metric."""
        grid = self.dev.grid
        totals = *counts.sum(axis=1), grid.gold_counts.sum(axis=0)
        return float(METRICS["f1"].of(*totals)), float(grid.metric.of(*totals))

    def _learn(self, kind: type[Learned]) -> tuple[Search, Ints]:
        predictions, grid = self.predictions, self.dev.grid
        gold, metric = self.gold if kind.needs_gold else None, grid.metric.name
        combiner = kind.fit(predictions, gold, None, metric)
        counts = grid.count(combiner.combine(self.dev.predictions))
        held_out = counts.copy()  # A method that sees no gold needs none held out.
        if gold and grid.folds.size > 1:
            fold_of = np.full(len(predictions.corpus), -1)
            fold_of[gold.coverage.positions()] = grid.folds.of(np.arange(gold.coverage.size))
            with warnings.catch_warnings(action="ignore", category=EnsembleWarning):
                for fold in progress.tracked(kind.method, range(grid.folds.size)):
                    without_fold = kind.fit(predictions, gold, fold_of != fold, metric)
                    combined = without_fold.combine(self.dev.predictions)
                    held_out[:, fold] = grid.count(combined)[:, fold]
        best = self._combination(combiner, counts, combiner.agreement(self.dev.predictions))
        return Search([best], 1, True, *self.held_out_scores(held_out)), held_out

    def _rank(self, method: str) -> tuple[Search, Ints]:
        options, ranker = self.options, self._ranker(method)
        scorer, views = ranker.scorer, range(1, self.dev.grid.folds.size + 1)
        if not ranker.is_exhaustive:
            warn(
                f"{method}: {ranker.subset_count:,} subsets are too many, so this is a beam search"
            )
        entries = ranker.shortlist()
        best = self._best(ranker, entries, 0, options.top)
        agreements = scorer.agreement(best.subsets, best.ks).T.tolist()
        combiners = map(scorer.combiner, best.subsets, best.ks.tolist())
        combinations = list(map(self._combination, combiners, best.counts, agreements))
        held_out = _held_out_counts([self._best(ranker, entries, v, 1).counts[0] for v in views])

        by_size = {}
        for size in np.unique(entries.sizes).tolist():
            own = entries.take(entries.sizes == size)
            if np.isfinite(own.scores.max(axis=0)).all():  # Every view's beam got this far.
                chosen = _held_out_counts(own.counts[own.scores[:, 1:].argmax(axis=0)])
                by_size[size] = float(own.scores[:, 0].max()), self.held_out_scores(chosen)[1]
        ranked = combinations, ranker.evaluated, ranker.is_exhaustive
        f1, score = self.held_out_scores(held_out)
        return Search(*ranked, f1, score, by_size=by_size), held_out

    def _ranker(self, method: str) -> Ranker:
        options, kind = self.options, _FAST_SCORERS.get(combiner_class(method), Scorer)
        if not kind.handles(self.dev.predictions):
            kind = Scorer
        budget = kind.budget
        if options.scorer == "seqeval":  # The same subsets, and so the same result.
            kind, budget = SeqevalScorer, budget._replace(batch_size=1)
        scorer = kind(self.dev.predictions, self.dev.grid, method, options.vote_scheme)
        return Ranker(scorer, budget, options.size, options.fixed_k, max(options.top, _FINALISTS))

    def _best(self, ranker: Ranker, entries: ScoredSubsets, view: int, count: int) -> ScoredSubsets:
        if self.options.select != FEWEST_NO_AGREEMENTS or self.test is None:
            return ranker.best(entries, view, count)
        # Agerri and Rigau's rule: of the best three, the fewest no-agreements on test.
        ranked = ranker.best(entries, view, max(count, _FINALISTS))
        finalists = map(ranker.scorer.combiner, ranked.subsets[:_FINALISTS], ranked.ks.tolist())
        winner = np.argmin([combiner.agreement(self.test).no_agreements for combiner in finalists])
        return ranked.take(np.append(winner, np.delete(np.arange(len(ranked.ks)), winner))[:count])

    def _combination(
        self, combiner: Combiner, counts: Ints, agreement: Sequence[int]
    ) -> Combination:
        no_agreements, disagreements = agreement
        on_test = None if self.test is None else combiner.agreement(self.test).no_agreements
        described = combiner.taggers, combiner.method, combiner.quorum, *self._scores(counts)
        return Combination(*described, no_agreements, disagreements, on_test, combiner, self.dev)
