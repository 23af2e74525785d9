"""The passages in which the systems, or they and the gold, differ, as data for the page."""

import json
from collections import defaultdict
from typing import Any

import numpy as np

from ensemble.common.arrays import Ints
from ensemble.core.annotation import Annotation, Span, overlapping_groups
from ensemble.core.corpus import Corpus
from ensemble.reporting.data import ReportData
from ensemble.scoring.errors import KINDS, mistakes

_CONTEXT_TOKENS = 5
_MAX_TOKEN_LENGTH = 60
_MAX_BYTES = 3_500_000
_MAX_ROWS = 12


def disagreements(data: ReportData) -> dict[str, Any]:
    """Returns the passages. Row 0, the gold or else the ensemble, is what others are judged by."""
    rows = list(data.systems.items())
    if data.gold is not None:
        rows.insert(0, ("gold", data.gold))
    reference = rows[0][1]
    errors = [list(mistakes(annotation, reference)) for _, annotation in rows]
    disputed = {Span(m.start, m.end, "") for row in errors for m in row}
    places = [(g[0].start, max(s.end for s in g)) for g in overlapping_groups(sorted(disputed))]
    starts, ends = np.array(places, dtype=int).reshape(-1, 2).T

    type_id = {name: number for number, name in enumerate(reference.types)}
    spans = [_spans_within(annotation, starts, ends) for _, annotation in rows]
    faults = defaultdict(list)
    for row, found in enumerate(errors):
        owners = np.searchsorted(starts, [mistake.start for mistake in found], "right") - 1
        for place, mistake in zip(owners.tolist(), found, strict=True):
            types = sorted({type_id[span.type] for span in mistake.gold + mistake.predicted})
            faults[place, row].append([KINDS.index(mistake.kind), types])

    merged, first_member = len(rows) > _MAX_ROWS, len(rows) - len(data.predictions)
    passages = []
    for place, (start, end) in enumerate(places):
        first, passage = _passage(reference.corpus, start, end)
        lines: dict[object, dict[str, Any]] = {}
        for row, own in enumerate(by_place[place] for by_place in spans):
            if (key := own if merged and row >= first_member else row) not in lines:
                flat = [n for s, e, kind in own for n in (s - first, e - first, kind)]
                lines[key] = {"by": [], "spans": flat, "faults": faults[place, row]}
            lines[key]["by"].append(row)
        passages.append(passage | {"lines": list(lines.values())})
    step = 1 + len(json.dumps(passages, separators=(",", ":"))) // _MAX_BYTES
    return {
        "rows": [name for name, _ in rows],
        "types": reference.types,
        "kinds": KINDS,
        "merged": merged,
        "total": len(passages),
        "passages": passages[::step],
    }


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


def _spans_within(row: Annotation, starts: Ints, ends: Ints) -> list[tuple[tuple[int, ...], ...]]:
    """Returns, for each place, the start, end and type of each span that starts in it."""
    spans = tuple(map(tuple, np.column_stack([row.starts, row.ends, row.type_ids]).tolist()))
    return [spans[a:b] for a, b in np.searchsorted(row.starts, [starts, ends]).T.tolist()]


def _place(corpus: Corpus, position: int, sentence: int) -> str:
    """Says where a passage is, with no folder, since a report is for passing on."""
    document = corpus.document_at(position).id
    return (
        f"{document}, line {corpus.lines[position]}"
        if corpus.lines is not None
        else f"sentence {sentence}"
    )
