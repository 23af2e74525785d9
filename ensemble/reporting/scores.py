"""The sections that score each system, and sort its mistakes."""

from collections import Counter
from collections.abc import Callable, Mapping

import numpy as np

from ensemble.core.annotation import Annotation
from ensemble.core.errors import counted
from ensemble.reporting import plots
from ensemble.reporting.blocks import Plot, Section, Table, points
from ensemble.reporting.data import ReportData
from ensemble.scoring.bootstrap import Bootstrap
from ensemble.scoring.errors import KINDS, gaps, mistakes
from ensemble.scoring.scores import Counts, Scores, score

_RUN_LENGTHS = {"1": 1, "2": 2, "3+": 3, "6+": 6, "12+": 12}
_MOST_PLACE_BINS = 10


def scores_section(data: ReportData, gold: Annotation) -> Section:
    scores = {name: score(system, gold) for name, system in data.systems.items()}
    bootstrap = Bootstrap(list(data.systems.values()), gold)
    ranged = {name: (s.f1, *bootstrap.interval(n)) for n, (name, s) in enumerate(scores.items())}
    resampled = f"Intervals of 95% resample {counted(bootstrap.units, bootstrap.unit)}."
    rows = [
        [
            name,
            *map(points, (s.precision, s.recall, s.f1)),
            "{:.1f} to {:.1f}".format(*(100 * end for end in ranged[name][1:])),
            points(s.overlap.f1),
        ]
        for name, s in scores.items()
    ]
    header = ["", "P", "R", "F1", "interval", "overlap F1"]
    blocks = [
        Table("Entity scores", f"{resampled} {_lead(data, bootstrap)}", header, rows),
        Plot("F1 with intervals", resampled, plots.intervals(ranged, data.ensemble_name)),
        _breakdown("F1 by type", "Of whole entities.", scores, lambda s: s.by_type),
        _breakdown("F1 by tag", "Of single tokens, in BIO.", scores, lambda s: s.by_tag),
    ]
    return Section("Scores", blocks)


def _lead(data: ReportData, bootstrap: Bootstrap) -> str:
    if len(data.predictions) == 1:
        return ""
    rival = (data.dev or data.shown).best(data.predictions.names)
    lead = bootstrap.compare(0, list(data.systems).index(rival))
    low, high = (100 * end for end in lead.interval)
    return (
        f"Against {rival}, the best member{' on dev' * bool(data.dev)}, the ensemble's F1 is "
        f"{100 * lead.difference:+.2f} ({low:+.2f} to {high:+.2f}; paired p = {lead.p_value:.3f})."
    )


def _breakdown(
    title: str,
    caption: str,
    scores: Mapping[str, Scores],
    part: Callable[[Scores], dict[str, Counts]],
) -> Table:
    parts = [part(each) for each in scores.values()]
    in_gold = {label: counts.gold for each in parts for label, counts in each.items()}
    rows = [
        [
            label or "(unnamed)",
            f"{count:,}",
            *(points(p[label].f1) if label in p else "" for p in parts),
        ]
        for label, count in in_gold.items()
    ]
    return Table(title, caption, ["", "gold", *scores], rows)


def errors_section(data: ReportData, gold: Annotation) -> Section:
    rows = []
    for name, system in data.systems.items():
        kinds = Counter(mistake.kind for mistake in mistakes(system, gold))
        rows.append([name, *(f"{kinds[kind]:,}" for kind in KINDS), f"{kinds.total():,}"])
    found = {name: gaps(system, gold) for name, system in data.systems.items()}
    # With more bins than a usual entity has tokens, the bars would only show the lengths.
    bins = int(np.clip(np.median(gold.ends - gold.starts), 3, _MOST_PLACE_BINS))
    places = {name: np.histogram(each.places, bins, (0, 1))[0] for name, each in found.items()}
    edges = [*_RUN_LENGTHS.values(), np.inf]
    runs = {name: np.histogram(each.run_lengths, edges)[0] for name, each in found.items()}
    blocks = [
        Table(
            "Errors by kind",
            "Spans that overlap count as one error. Split is one entity found as several, and "
            "merged is several found as one.",
            ["", *KINDS, "all"],
            rows,
        ),
        Plot(
            "Where inside an entity O is wrongly given",
            "Each token of a gold entity that was tagged O, by its place in that entity.",
            plots.histograms(places, {0: "start", bins - 1: "end"}, "tokens"),
        ),
        Plot(
            "Lengths of those runs of O",
            "In tokens. A wholly missed entity is one run.",
            plots.histograms(runs, dict(enumerate(_RUN_LENGTHS)), "runs"),
        ),
    ]
    return Section("Errors", blocks)
