"""Chooses a combination on dev, and again without each fold to see what the choice is worth."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ensemble.combiners.combiner import Combiner, Learned
from ensemble.combiners.predictions import Predictions, majority
from ensemble.combiners.registry import has_k, learner, make_combiner
from ensemble.core import progress
from ensemble.core.annotation import Annotation
from ensemble.core.arrays import Ints
from ensemble.core.errors import EnsembleError, EnsembleWarning, warn
from ensemble.core.schemes import scheme_named
from ensemble.scoring.folds import folds
from ensemble.scoring.scores import count_between, counts_by_part, f1_of, score
from ensemble.search.counts import Scorer, members
from ensemble.search.options import FEWEST_NO_AGREEMENTS, SearchOptions
from ensemble.search.plain import PlainScorer, counts_by_seqeval
from ensemble.search.ranking import Entries, Ranker, View
from ensemble.search.results import Combination, Search

_FINALISTS = 3


@dataclass(frozen=True)
class _SearchBudget:
    most_subsets: int
    at_once: int
    beam_width: int


_COMPILED = _SearchBudget(most_subsets=2**20, at_once=4096, beam_width=64)
_PLAIN = _SearchBudget(most_subsets=2**8, at_once=4, beam_width=3)


def search(
    predictions: Predictions,
    gold: Annotation,
    options: SearchOptions,
    test: Predictions | None = None,
) -> Search:
    options.check(len(predictions), test is not None)
    if not len(gold):
        raise EnsembleError("the gold has no entities to score against", "Check the gold file.")
    selection = _Selection(predictions, gold, options, test and _named_like(predictions, test))
    found = {method: selection.run(method) for method in options.methods}
    searches = {
        method: replace(result, held_out_f1=_pooled_f1(held_out))
        for method, (result, held_out) in found.items()
    }
    if len(searches) == 1:
        return searches[options.methods[0]]

    # The choice of method is part of the selection, so each fold's is made without that fold.
    counts = np.array([held_out for _, held_out in found.values()])
    others = counts.sum(axis=2, keepdims=True) - counts
    chosen = f1_of(*others.swapaxes(0, 1)).argmax(axis=0)
    return replace(
        max(searches.values(), key=lambda result: result.held_out_f1 or 0),
        evaluated=max(result.evaluated for result in searches.values()),
        held_out_f1=_pooled_f1(counts[chosen, :, np.arange(len(chosen))].T),
        methods=searches,
    )


def _named_like(dev: Predictions, test: Predictions) -> Predictions:
    """Test predictions belong to the taggers of the same names, or else in the same order."""
    if set(test.names) == set(dev.names):
        return test
    if len(test) != len(dev) or set(test.names) & set(dev.names):
        raise EnsembleError(
            f"there are test predictions by {', '.join(test.names)}, for {', '.join(dev.names)}",
            "Give one for each tagger: all under the same names, or none, in the same order.",
        )
    pairs = (f"{own} for {name}" for name, own in zip(dev.names, test.names, strict=True))
    warn(f"test predictions are paired in order: {', '.join(pairs)}")
    return Predictions(dict(zip(dev.names, test.members.values(), strict=True)))


def _pooled_f1(held_out: Ints) -> float | None:
    return float(f1_of(*held_out.sum(axis=1))) if held_out.shape[1] > 1 else None


@dataclass(frozen=True)
class _Selection:
    predictions: Predictions
    gold: Annotation
    options: SearchOptions
    test: Predictions | None

    @cached_property
    def folds(self) -> Ints:
        return folds(self.gold).bounds

    def run(self, method: str) -> tuple[Search, Ints]:
        """The search, and for each fold the correct, predicted and gold counts when held out."""
        kind = learner(method)
        return self._learn(kind) if kind else self._rank(method)

    def _learn(self, kind: type[Learned]) -> tuple[Search, Ints]:
        fit, method = kind.fit, kind.method
        fold_of = np.repeat(np.arange(len(self.folds) - 1), np.diff(self.folds))
        held_out = []
        with warnings.catch_warnings(action="ignore", category=EnsembleWarning):
            for fold in progress.tracked(method, range(len(self.folds) - 1)):
                combined = fit(self.predictions, self.gold, fold_of != fold).combine(
                    self.predictions
                )
                held_out.append(counts_by_part(combined, self.gold, self.folds)[:, fold])
        combiner = fit(self.predictions, self.gold)
        f1 = score(combiner.combine(self.predictions), self.gold).f1
        best = self._combination(combiner, f1, *combiner.agreement(self.predictions))
        return Search([best], 1, True, None), np.transpose(held_out)

    def _rank(self, method: str) -> tuple[Search, Ints]:
        gold = count_between(self.folds, self.gold.starts)[0]
        seen = np.vstack([np.ones(len(gold)), 1 - np.eye(len(gold))])
        views = [View(row, int(gold @ row)) for row in seen]
        ranker, budget = self._ranker(method)
        exhaustive = ranker.subset_count <= budget.most_subsets
        if exhaustive:
            leaders, evaluated = ranker.exhaustive(views, budget.at_once)
        else:
            warn(
                f"{method}: {ranker.subset_count:,} subsets are too many, so this is a beam search"
            )
            leaders, evaluated = ranker.beam(views, budget.beam_width)

        best, *by_fold = (self._winner_first(method, entries) for entries in leaders)
        combinations = [
            self._combination(
                self._combiner(method, best, row),
                f1,
                int(best.no_agreements[row]),
                int(best.disagreements[row]),
            )
            for row, f1 in enumerate(views[0].f1(best)[: self.options.top].tolist())
        ]
        held_out = [(e.correct[0, f], e.predicted[0, f], gold[f]) for f, e in enumerate(by_fold)]
        return Search(combinations, evaluated, exhaustive, None), np.transpose(held_out)

    def _ranker(self, method: str) -> tuple[Ranker, _SearchBudget]:
        options, k = self.options, self.options.fixed_k

        def ks_for(size: int) -> range:
            only = k and min(k, size) if has_k(method) else majority(size)
            return range(only, only + 1) if only else range(1, size + 1)

        plain = PlainScorer(
            self.predictions, self.gold, self.folds, method, options.vote_scheme, ks_for
        )
        scorer: Scorer = plain
        budget = _COMPILED if method == "vote" else _PLAIN
        if options.scorer == "seqeval":
            scorer, budget = replace(plain, count=counts_by_seqeval), replace(budget, at_once=1)
        elif method == "vote":
            from ensemble.search.fast_vote import FastVote

            scorer = FastVote(
                self.predictions, self.gold, self.folds, scheme_named(options.vote_scheme)
            )
        keep = max(options.top, _FINALISTS)
        return Ranker(scorer, len(self.predictions), options.size, k, ks_for, keep, method), budget

    def _winner_first(self, method: str, ranked: Entries) -> Entries:
        """Agerri and Rigau's rule: of the best three, the fewest no-agreements on test."""
        if self.options.select != FEWEST_NO_AGREEMENTS or self.test is None:
            return ranked
        rows = np.arange(len(ranked.ks))
        finalists = [self._combiner(method, ranked, row) for row in rows[:_FINALISTS]]
        winner = np.argmin([combiner.agreement(self.test).no_agreements for combiner in finalists])
        return ranked.take(np.append(winner, np.delete(rows, winner)))

    def _combiner(self, method: str, entries: Entries, row: int) -> Combiner:
        names = members(int(entries.subsets[row]), self.predictions.names)
        k = int(entries.ks[row]) if has_k(method) else None
        return make_combiner(method, names, k, self.options.vote_scheme)

    def _combination(
        self, combiner: Combiner, f1: float, no_agreements: int, disagreements: int
    ) -> Combination:
        on_test = None if self.test is None else combiner.agreement(self.test).no_agreements
        described = (combiner.taggers, combiner.method, combiner.quorum)
        return Combination(*described, f1, no_agreements, disagreements, on_test, combiner)
