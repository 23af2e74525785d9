"""The sections on what combining gains, and on how far the taggers agree."""

import numpy as np

from ensemble.combiners.predictions import Predictions, majority
from ensemble.combiners.vote import Vote
from ensemble.core.annotation import Annotation
from ensemble.reporting import plots
from ensemble.reporting.blocks import Block, Plot, Section, Table, points
from ensemble.reporting.data import ReportData
from ensemble.scoring.scores import score
from ensemble.search.options import SearchOptions
from ensemble.search.selection import search

_LISTED, _MOST_POINTS = 10, 500


def combinations_section(predictions: Predictions, gold: Annotation, where: str) -> Section:
    """`where` names the data, as in "on dev"."""
    found = search(predictions, gold, SearchOptions(top=_LISTED))
    caption = f"The best of {found.evaluated:,} votes {where}."
    if found.held_out_f1 is not None:
        caption += (
            " The winner's F1 is flattered by the choice: choosing on some folds and scoring on "
            f"the others gives {points(found.held_out_f1)}."
        )
    rows = [
        [
            ", ".join(c.taggers),
            str(c.k),
            points(c.f1),
            f"{c.no_agreements:,}",
            f"{c.disagreements:,}",
        ]
        for c in found.combinations
    ]
    header = ["taggers", "k", "F1", "no-agreements", "disagreements"]
    table = Table("Best combinations", caption, header, rows)
    charts = (chart(predictions, gold, where) for chart in (_by_k, _by_size, _by_no_agreements))
    return Section("Combinations", [table, *charts])


def _by_k(predictions: Predictions, gold: Annotation, where: str) -> Plot:
    votes = [
        score(Vote(predictions.names, k).combine(predictions), gold)
        for k in range(1, len(predictions) + 1)
    ]
    lines = {
        "F1": [vote.f1 for vote in votes],
        "precision": [vote.precision for vote in votes],
        "recall": [vote.recall for vote in votes],
    }
    caption = f"The vote of all {len(predictions)} taggers {where}."
    return Plot("F1 against k", caption, plots.curves(lines, "votes needed, k", "percent"))


def _by_size(predictions: Predictions, gold: Annotation, where: str) -> Plot:
    searches = [
        search(predictions, gold, SearchOptions(size=n, top=1))
        for n in range(1, len(predictions) + 1)
    ]
    lines = {"best": [each.best.f1 for each in searches]}
    if searches[0].held_out_f1 is not None:
        lines["held out"] = [each.held_out_f1 or 0 for each in searches]
    caption = f"The best subset of each size {where}, at its best k."
    return Plot("F1 against the number of taggers", caption, plots.curves(lines, "taggers", "F1"))


def _by_no_agreements(predictions: Predictions, gold: Annotation, where: str) -> Plot:
    size = 2 if len(predictions) <= 3 else 3 if len(predictions) <= 6 else 5
    options = SearchOptions(size=size, k=majority(size), top=_MOST_POINTS)
    found = search(predictions, gold, options).combinations
    x, f1 = np.array([c.no_agreements for c in found]), np.array([c.f1 for c in found])
    caption = (
        f"Subsets of {size} taggers at k = {majority(size)}, {where}. No-agreements, tokens on "
        "which no tag has k votes, compare only at one size and k."
    )
    return Plot("F1 against no-agreements", caption, plots.scatter(x, f1, "no-agreements"))


def agreement_section(data: ReportData) -> Section:
    predictions, members = data.predictions, list(data.predictions.members.values())
    rows = []
    for k in range(1, len(predictions) + 1):
        entities, agreement = (
            len(Vote(predictions.names, k).combine(predictions)),
            predictions.agreement(k),
        )
        rows.append([str(k), f"{entities:,}", f"{agreement.no_agreements:,}"])
    disputed = (
        f"The taggers differ on {agreement.disagreements:,} of {len(predictions.corpus):,} tokens."
    )
    shared = np.array([[score(one, other).f1 for other in members] for one in members])
    blocks: list[Block] = [
        Plot(
            "Pairwise agreement",
            "One tagger's entity F1 against another. Those that agree least have most to add.",
            plots.matrix(predictions.names, shared),
        ),
        Table("The vote of all", disputed, ["k", "entities", "no-agreements"], rows),
    ]
    return Section("Agreement", blocks)
