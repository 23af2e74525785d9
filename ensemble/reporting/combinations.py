"""The sections on what combining gains, and on how far the taggers agree."""

import warnings

import numpy as np

from ensemble.combiners.base import Combiner
from ensemble.combiners.methods.vote import Vote
from ensemble.common.errors import EnsembleWarning
from ensemble.common.results import Table, percent
from ensemble.core.annotation import Annotation
from ensemble.core.predictions import Predictions, majority
from ensemble.reporting import plots
from ensemble.reporting.blocks import Block, Listing, Plot, Section
from ensemble.reporting.data import ReportData
from ensemble.scoring.scores import score
from ensemble.search.options import SearchOptions
from ensemble.search.results import Search
from ensemble.search.selection import search

_MAX_LISTED, _MAX_POINTS, _MAX_MATRIX = 10, 500, 70


def combinations_section(predictions: Predictions, gold: Annotation, where: str) -> Section:
    """Ranks votes on the data that `where` names, as in "on dev"."""
    found = _search(predictions, gold, SearchOptions(top=_MAX_LISTED))
    measure = found.best.dev.title
    how = "" if found.exhaustive else ", in a beam search"
    caption = f"The best of {found.evaluated:,} votes {where}{how}."
    if found.held_out_f1 is not None:
        caption += (
            f" The winner's {measure} is flattered by the choice: choosing on some folds and "
            f"scoring on the others gives {percent(found.held_out_f1)}."
        )
    rows = [
        [", ".join(c.taggers), c.k, percent(c.f1), c.no_agreements, c.disagreements]
        for c in found.combinations
    ]
    header = ["taggers", "k", measure, "no-agreements", "disagreements"]
    blocks = [
        Listing("Best combinations", caption, Table(header, rows)),
        *([] if predictions.task == "tokens" else [_by_k(predictions, gold, where)]),
        _by_size(found, where),
        _by_no_agreements(predictions, gold, where),
    ]
    return Section("Combinations", blocks)


def _search(predictions: Predictions, gold: Annotation, options: SearchOptions) -> Search:
    with warnings.catch_warnings(action="ignore", category=EnsembleWarning):  # The page says it.
        return search(predictions, gold, options)


def _ks_to_plot(predictions: Predictions) -> list[int]:
    """Returns every k up to the most taggers that saw one token, or for many an even spread."""
    openings = np.unique(np.concatenate([m.coverage.starts for m in predictions.members.values()]))
    most = predictions.present_counts(openings, openings + 1).max(initial=1)
    return sorted({round(k) for k in np.linspace(1, most, plots.MAX_DETAILED).tolist()})


def _by_k(predictions: Predictions, gold: Annotation, where: str) -> Plot:
    ks = _ks_to_plot(predictions)
    votes = [score(Vote(predictions.names, k).combine(predictions), gold) for k in ks]
    lines = {
        "F1": [vote.f1 for vote in votes],
        "precision": [vote.precision for vote in votes],
        "recall": [vote.recall for vote in votes],
    }
    caption = f"The vote of all {len(predictions)} taggers {where}."
    return Plot("F1 against k", caption, plots.curves(ks, lines, "votes needed, k", "percent"))


def _by_size(found: Search, where: str) -> Plot:
    best, held_out = zip(*found.by_size.values(), strict=True)
    lines = {"best": best} | ({} if found.held_out_f1 is None else {"held out": held_out})
    dev = found.best.dev
    tried = "" if found.exhaustive else " tried"
    at_best_k = "" if dev.is_tokens else ", at its best k"
    return Plot(
        f"{dev.title.capitalize()} against the number of taggers",
        f"The best subset of each size{tried} {where}{at_best_k}.",
        plots.curves(list(found.by_size), lines, "taggers", dev.title),
    )


def _by_no_agreements(predictions: Predictions, gold: Annotation, where: str) -> Plot:
    size = 2 if len(predictions) <= 3 else 3 if len(predictions) <= 6 else 5
    found = _search(predictions, gold, SearchOptions(size=size, k=majority(size), top=_MAX_POINTS))
    x, f1 = np.array([(c.no_agreements, c.f1) for c in found.combinations]).T
    which = "Subsets" if found.evaluated <= _MAX_POINTS else f"The best {_MAX_POINTS} subsets"
    caption = (
        f"{which} of {size} taggers at k = {majority(size)}, {where}. No-agreements, tokens on "
        "which no tag has k votes, compare only at one size and k."
    )
    measure = found.best.dev.title
    drawn = plots.scatter(x, f1, "no-agreements", measure)
    return Plot(f"{measure.capitalize()} against no-agreements", caption, drawn)


def agreement_section(data: ReportData) -> Section:
    predictions, agreement = data.predictions, data.agreement
    blocks: list[Block] = []
    if len(predictions) <= _MAX_MATRIX and agreement.f1 is not None:
        blocks.append(_pairs(data))
    blocks.append(Listing("Agreement by tagger", agreement.method(), agreement.tables()[0]))

    ks = _ks_to_plot(predictions)
    counts = [predictions.agreement(k) for k in ks]
    caption = (
        f"The taggers who saw them differ on {counts[0].disagreements:,} of "
        f"{len(predictions.corpus):,} tokens."
    )
    columns = {"k": ks}
    if not data.is_tokens:
        columns["entities"] = [len(Vote(predictions.names, k).combine(predictions)) for k in ks]
    columns["no-agreements"] = [count.no_agreements for count in counts]
    table = Table(list(columns), list(zip(*columns.values(), strict=True)))
    blocks.append(Listing("The vote of all", caption, table))
    return Section("Agreement", blocks + _trust(data.combiner))


def _pairs(data: ReportData) -> Plot:
    names = data.predictions.names
    shares = np.full((len(names), len(names)), np.nan)
    for pair in data.agreement.pairs:
        one, other = names.index(pair.first), names.index(pair.second)
        shares[one, other] = shares[other, one] = pair.f1
    measure = "accuracy" if data.is_tokens else "entity F1"
    return Plot(
        "Pairwise agreement",
        f"One tagger's {measure} against another, on the text that both saw; grey if there is "
        "none. Those that agree least have most to add.",
        plots.matrix(names, shares),
        is_wide=len(names) > plots.MAX_DETAILED,
    )


def _trust(combiner: Combiner) -> list[Block]:
    """Returns the table that `fit` prints, for a method that has learned one."""
    caption = combiner.explanation.removesuffix(":") or f"As {combiner.method} learned it"
    tables = (block for block in combiner.blocks() if isinstance(block, Table))
    return [Listing("Whom the ensemble trusts", f"{caption}.", table) for table in tables]
