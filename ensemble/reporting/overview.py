"""What a report opens with: a verdict, the label map, and who saw how much of the text."""

from collections.abc import Iterator

from ensemble.combiners.label_maps import describe
from ensemble.common.errors import counted
from ensemble.common.results import Table, percent
from ensemble.reporting.blocks import Listing, Section
from ensemble.reporting.data import ReportData
from ensemble.scoring.extent import extents
from ensemble.scoring.scores import HELD_OUT

_SIGNIFICANCE = 0.05


def facts(data: ReportData) -> Iterator[str]:
    yield counted(len(data.predictions), "tagger")
    yield counted(len(data.predictions.corpus), "token")
    gold = data.gold
    if gold is None:
        yield "no gold labels"
    elif not data.is_tokens:
        yield counted(len(gold), "gold entity", "gold entities")


def verdict(data: ReportData) -> str:
    """Says whether combining helped, or with no gold how far the taggers agree."""
    if not data.gold:
        if len(data.predictions) == 1:
            return "With one tagger and no gold entities, there is nothing to compare."
        return data.agreement.verdict()
    compared = data.comparison
    scored = f"{compared.measure} {percent(compared.scores.f1)}"
    if compared.lead is None:
        return f"{compared.systems[0].name} scores {scored}."
    best = f"its best member{' on dev' if data.dev else ''}, {compared.rival}"
    lead = compared.lead.difference
    if lead == 0:
        return f"The ensemble scores {scored}, the same as {best}."
    is_significant = compared.lead.p_value < _SIGNIFICANCE
    return (
        f"The ensemble scores {scored}, {percent(abs(lead))} {'above' if lead > 0 else 'below'} "
        f"{best}. That is {'unlikely to be' if is_significant else 'within'} chance."
    )


def overview(data: ReportData) -> Iterator[tuple[str, str]]:
    """Yields the lines under the verdict, each with its heading."""
    predictions = data.predictions
    if len(predictions) > 1:
        held_out = "" if data.held_out is None else f". {HELD_OUT}"
        yield "Ensemble", f"{data.combiner}{held_out}"
    yield "Label map", describe(predictions.label_map) or "no type is renamed"
    partial = sum(member.covered is not None for member in predictions.members.values())
    coverage = "every tagger saw all of the text."
    if partial:
        coverage = (
            f"{partial:,} of {counted(len(predictions), 'tagger')} saw only part of the text."
        )
    if data.gold is not None and data.gold.covered is not None:
        coverage += f" {extents([data.gold])[0].as_gold()}"
    yield "Coverage", coverage


def coverage_section(data: ReportData) -> Section:
    members = data.predictions.members
    rows = [
        [name, percent(extent.share), extent.documents, extent.left_out]
        for name, extent in zip(members, extents(list(members.values())), strict=True)
    ]
    table = Table(["", "% of tokens", "whole documents", "others"], rows)
    caption = "A tagger has no vote on the text that it did not see."
    return Section("Coverage", [Listing("What each tagger saw", caption, table)])
