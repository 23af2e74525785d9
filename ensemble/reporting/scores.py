"""The sections that score each system, judge the ensemble's probabilities, and sort mistakes."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ensemble.common.errors import counted
from ensemble.common.results import Table, percent
from ensemble.core.annotation import Annotation
from ensemble.reporting import plots
from ensemble.reporting.blocks import Block, Listing, Plot, Section
from ensemble.reporting.data import ReportData
from ensemble.scoring.calibration import counts_above, reliability
from ensemble.scoring.comparison import ScoredSystem
from ensemble.scoring.errors import KINDS, gaps, mistakes
from ensemble.scoring.metrics import METRICS, f_score
from ensemble.scoring.scores import Counts, where_present

_RUN_LENGTHS = {"1": 1, "2": 2, "3+": 3, "6+": 6, "12+": 12}
_MAX_POSITION_BINS = 10
_MAX_SIDE_BY_SIDE, _MAX_INTERVALS = 12, 40
_MIN_PROBABILITIES = (0, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95)
_CONFUSIONS = 15


def scores_section(data: ReportData) -> Section:
    compared = data.comparison
    systems, sampled = compared.systems, str(compared.uncertainty)
    if len(systems) > plots.MAX_DETAILED:
        systems = [systems[0], *sorted(systems[1:], key=lambda system: -system.scores.f1)]
    lead = ""
    if compared.lead:
        chosen = f"The best member{' on dev' if data.dev else ''} is {compared.rival}"
        lead = f" {chosen}; {compared.verdict(compared.lead).removesuffix('.')}."

    is_partial = any(system.coverage.left_out for system in systems)
    if is_partial:
        lead += " What a system left out counts as missed, except under 'where present'."

    def row(system: ScoredSystem) -> list[str]:
        s, interval = system.scores, "{:.1f} to {:.1f}".format(*(100 * e for e in system.interval))
        last = [s.macro_f1, system.f1_where_present] if is_partial else [s.macro_f1]
        if data.is_tokens:
            return [system.name, percent(s.accuracy), interval, *map(percent, last)]
        others = map(percent, (s.overlap.f1, *last))
        return [system.name, *map(percent, (s.precision, s.recall, s.f1)), interval, *others]

    title, columns = "Entity scores", ["P", "R", "F1", "95% interval", "overlap F1"]
    breakdowns = [
        _breakdown("F1 by type", "Of whole entities.", {s.name: s.scores.by_type for s in systems}),
        _breakdown(
            "F1 by tag", "Of single tokens, in BIO.", {s.name: s.scores.by_tag for s in systems}
        ),
    ]
    if data.is_tokens:
        title, columns = "Token scores", ["accuracy", "95% interval"]
        breakdowns = [replace(breakdowns[0], title="F1 by label", caption="Of single tokens.")]
    columns += ["macro F1", f"{data.measure} where present"] if is_partial else ["macro F1"]
    ranged = {s.name: (s.scores.f1, *s.interval) for s in systems[: 1 + _MAX_INTERVALS]}
    drawn = plots.intervals(ranged, data.ensemble_name, data.measure)
    which = f" The best {_MAX_INTERVALS} members are shown." if len(ranged) < len(systems) else ""
    blocks = [
        Listing(title, sampled + lead, Table(["", *columns], list(map(row, systems)))),
        Plot(f"{data.measure.capitalize()} with intervals", sampled + which, drawn),
    ]
    return Section("Scores", [*blocks, *breakdowns])


def _breakdown(title: str, caption: str, systems: Mapping[str, dict[str, Counts]]) -> Listing:
    in_gold = {label: counts.gold for own in systems.values() for label, counts in own.items()}
    rows: list[list[object]] = [
        [label or "(unnamed)", count]
        + [percent(own[label].f1) if label in own else "" for own in systems.values()]
        for label, count in in_gold.items()
    ]
    header = ["", "gold", *systems]
    if len(systems) > max(_MAX_SIDE_BY_SIDE, len(rows)):  # A long table reads better than a wide.
        turned = list(zip(header, *rows, strict=True))
        return Listing(title, caption, Table(turned[0], turned[1:]))
    return Listing(title, caption, Table(header, rows))


def probabilities_section(predicted: Annotation, gold: Annotation) -> Section:
    """Shows what `min_probability` does, and how well the spans' probabilities are calibrated."""
    listed = counts_above(predicted, gold, np.array(_MIN_PROBABILITIES))
    marked = {f"{p:g}": c for p, c in zip(_MIN_PROBABILITIES, listed, strict=True) if c.predicted}
    scores = [metric for metric in METRICS.values() if not metric.is_macro]
    rows = [
        [least, c.predicted, percent(c.precision), percent(c.recall)]
        + [percent(float(f_score(c.correct, c.predicted, c.gold, m.beta))) for m in scores]
        for least, c in marked.items()
    ]
    header = ["min. probability", "spans", "P", "R", *(metric.title for metric in scores)]
    # A few spans' precision is noise, which would set the plot's scale.
    curve = counts_above(predicted, gold, np.linspace(0, 1, 201))
    curve = [counts for counts in curve if counts.predicted >= 0.05 * len(predicted)]
    # Marks that nearly coincide would hide each other's labels.
    apart: dict[str, Counts] = {}
    for least, counts in marked.items():
        if counts in curve and all(c.recall - counts.recall > 0.03 for c in apart.values()):
            apart[least] = counts
    bins = reliability(predicted, gold)
    blocks = [
        Plot(
            "Precision against recall",
            "As --min-probability rises. Each mark is labelled with its value.",
            plots.precision_against_recall(curve, apart),
        ),
        Plot(
            "Calibration",
            f"The expected calibration error is {bins.error:.3f}, over "
            f"{counted(len(predicted), 'span')} in ten bins. Below the diagonal, spans are right "
            "less often than they claim.",
            plots.reliability_diagram(bins),
        ),
        Listing(
            "Scores by minimum probability",
            "With only the spans that have at least that probability. Choose one on dev.",
            Table(header, rows),
        ),
    ]
    return Section("Probabilities", blocks)


def errors_section(data: ReportData, gold: Annotation) -> Section:
    if data.is_tokens:
        return Section("Errors", [_confusions(*next(iter(data.systems.items())), gold)])
    rows = []
    for name, system in data.systems.items():
        kinds = Counter(mistake.kind for mistake in mistakes(system, where_present(gold, system)))
        rows.append([name, *(kinds[kind] for kind in KINDS), kinds.total()])
    caption = (
        "Spans that overlap count as one error. Split is one entity found as several, and "
        "merged is several found as one. Each system is judged on the text that it saw."
    )
    table = Listing("Errors by kind", caption, Table(["", *KINDS, "all"], rows))
    return Section("Errors", [table, *_gap_plots(data, gold)])


def _gap_plots(data: ReportData, gold: Annotation) -> list[Block]:
    names, which = list(data.systems), ""
    if len(names) > _MAX_SIDE_BY_SIDE:
        ranked = sorted(data.comparison.systems[1:], key=lambda system: -system.scores.f1)
        names[1:] = [system.name for system in ranked[:5]]
        which = " Of the members, the best five are shown."
    found = {name: gaps(data.systems[name], gold) for name in names}
    # With more bins than a usual entity has tokens, the bars would only show the lengths.
    bins = int(np.clip(np.median(gold.ends - gold.starts), 3, _MAX_POSITION_BINS))
    places = {name: np.histogram(each.places, bins, (0, 1))[0] for name, each in found.items()}
    edges = [*_RUN_LENGTHS.values(), np.inf]
    runs = {name: np.histogram(each.run_lengths, edges)[0] for name, each in found.items()}
    return [
        Plot(
            "Where inside an entity O is wrongly given",
            f"Each token of a gold entity that was tagged O, by its place in that entity.{which}",
            plots.histograms(places, {0: "start", bins - 1: "end"}, "tokens"),
        ),
        Plot(
            "Lengths of those runs of O",
            "In tokens. A wholly missed entity is one run.",
            plots.histograms(runs, dict(enumerate(_RUN_LENGTHS)), "runs"),
        ),
    ]


def _confusions(name: str, predicted: Annotation, gold: Annotation) -> Listing:
    errors = mistakes(predicted, where_present(gold, predicted))
    wrong = Counter((m.gold[0].type, m.predicted[0].type) for m in errors if m.gold and m.predicted)
    rows = [[*pair, count] for pair, count in wrong.most_common(_CONFUSIONS)]
    caption = f"Of the {counted(wrong.total(), 'token')} that {name} labels wrongly."
    return Listing("Commonest confusions", caption, Table(["gold", "predicted", "tokens"], rows))
