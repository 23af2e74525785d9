"""The passages in which the systems, or they and the gold, differ, as data for the page."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ensemble.combiners.doubts import Doubts, overlapping_runs
from ensemble.common.arrays import Ints, ints
from ensemble.core.annotation import Annotation, with_shared_types
from ensemble.core.corpus import Corpus
from ensemble.core.coverage import Coverage
from ensemble.core.overlaps import interval_join
from ensemble.reporting.data import ReportData
from ensemble.scoring.errors import KINDS, Mistake, mistakes
from ensemble.scoring.extent import record_id
from ensemble.scoring.scores import where_present

_CONTEXT_TOKENS = 5
_MAX_TOKEN_LENGTH = 60
_MAX_BYTES = 3_500_000
_MAX_ROWS = 12
_compact_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def disagreements(data: ReportData) -> dict[str, Any]:
    """Returns the passages, the most doubtful first.

    A passage has a line for each row that saw it, and the first is what the others are judged by:
    the gold, or else the ensemble.
    """
    systems = [*data.systems.items()]
    names, rows = zip(*([] if data.gold is None else [("gold", data.gold)]), *systems, strict=True)
    rows = tuple(with_shared_types(rows))
    reference = rows[0] if data.gold is None else _filled_in(rows[0], rows[1])
    errors = [list(mistakes(row, where_present(reference, row))) for row in rows]
    starts, ends = _disputed_places(rows, errors)
    order = _by_doubt(data, starts, ends)

    type_id = {name: number for number, name in enumerate(reference.types)}
    faults = defaultdict(list)
    for row, found in enumerate(errors):
        owners = np.searchsorted(starts, [mistake.start for mistake in found], "right") - 1
        for place, mistake in zip(owners.tolist(), found, strict=True):
            types = sorted({type_id[span.type] for span in mistake.gold + mistake.predicted})
            faults[place, row].append([KINDS.index(mistake.kind), types])
    present = defaultdict(list)
    for row, annotation in enumerate(rows):
        for place, spans in _spans_by_place(annotation, starts, ends):
            present[place].append((row, spans))

    merged, first_member = len(rows) > _MAX_ROWS, len(rows) - len(data.predictions)
    passages, size = [], 0
    for place in order.tolist():
        first, passage = _passage(reference.corpus, int(starts[place]), int(ends[place]))
        lines: dict[object, dict[str, Any]] = {}
        for row, own in present[place]:
            key = own if merged and row >= first_member else row
            if key not in lines:
                flat = [n for s, e, kind in own for n in (s - first, e - first, kind)]
                lines[key] = {"by": [], "spans": flat, "faults": faults[place, row]}
            lines[key]["by"].append(row)
        passages.append(passage | {"lines": list(lines.values())})
        size += len(_compact_json(passages[-1]))
        if size > _MAX_BYTES:
            break
    return {
        "rows": names,
        "types": reference.types,
        "kinds": KINDS,
        "merged": merged,
        "total": len(starts),
        "passages": passages,
    }


def _filled_in(gold: Annotation, ensemble: Annotation) -> Annotation:
    """Returns the gold, with the ensemble's spans where it has no labels."""
    if gold.covered is None:
        return gold
    unlabelled = Coverage.of_mask(~gold.covered.mask(len(gold.corpus)))
    return Annotation.union([gold, ensemble.covering(unlabelled)])


def _disputed_places(rows: Sequence[Annotation], errors: list[list[Mistake]]) -> tuple[Ints, Ints]:
    """Returns the runs of overlapping spans that hold an error, so that no outer span is cut."""
    pooled = Annotation.union(rows)
    firsts, ends = overlapping_runs(pooled.starts, pooled.ends)
    starts = pooled.starts[firsts]
    wrong = ints(mistake.start for row in errors for mistake in row)
    disputed = np.unique(np.searchsorted(starts, wrong, "right") - 1)
    return starts[disputed], ends[disputed]


def _by_doubt(data: ReportData, starts: Ints, ends: Ints) -> Ints:
    """Orders places as `audit` does. Those where only the gold has a span come last."""
    doubts = Doubts(data.combiner.inputs(data.predictions), data.combined)
    doubt, place = interval_join(doubts.starts, doubts.ends, starts, ends)
    ranks = np.full(len(starts), len(doubts))
    np.minimum.at(ranks, place, doubt)
    return np.argsort(ranks, kind="stable")


def _passage(corpus: Corpus, start: int, end: int) -> tuple[int, dict[str, Any]]:
    """Returns the first token of the disputed ones' context, and that context."""
    sentence = int(np.searchsorted(corpus.sentence_bounds, start, "right"))
    opening, close = corpus.sentence_bounds[sentence - 1 : sentence + 1].tolist()
    first, last = max(opening, start - _CONTEXT_TOKENS), min(close, end + _CONTEXT_TOKENS)
    return first, {
        "place": _place(corpus, start, sentence),
        "tokens": [token[:_MAX_TOKEN_LENGTH] or "·" for token in corpus.tokens[first:last]],
        "disputed": [start - first, end - first],
    }


def _spans_by_place(
    row: Annotation, starts: Ints, ends: Ints
) -> Iterator[tuple[int, tuple[tuple[int, ...], ...]]]:
    """Yields each place that the row saw, with the start, end and type of its spans there."""
    seen = np.unique(interval_join(row.coverage.starts, row.coverage.ends, starts, ends)[1])
    spans = tuple(map(tuple, np.column_stack([row.starts, row.ends, row.type_ids]).tolist()))
    bounds = np.searchsorted(row.starts, [starts[seen], ends[seen]]).tolist()
    for place, first, last in zip(seen.tolist(), *bounds, strict=True):
        yield place, spans[first:last]


def _place(corpus: Corpus, position: int, sentence: int) -> str:
    """Says where a passage is, with no folder, since a report is for passing on."""
    place = f"sentence {sentence}"
    if corpus.lines is not None:
        place = f"{corpus.document_at(position).id}, line {corpus.lines[position]}"
    return record_id(corpus, position) or place
