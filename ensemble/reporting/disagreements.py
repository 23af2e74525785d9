"""The passages in which the systems, or they and the gold, differ, as data for the page."""

import itertools
import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from ensemble.core.annotation import Annotation, Span
from ensemble.core.corpus import Corpus
from ensemble.reporting.data import ReportData
from ensemble.scoring.errors import KINDS, mistakes, overlapping

_CONTEXT = 5
_LONGEST_TOKEN = 60
_MOST_BYTES = 3_500_000


def disagreements(data: ReportData) -> dict[str, Any]:
    """Row 0 is what the others are judged against: the gold, or without any the ensemble."""
    rows = list(data.systems.items())
    if data.gold is not None:
        rows.insert(0, ("gold", data.gold))
    reference = rows[0][1]
    errors = [list(mistakes(annotation, reference)) for _, annotation in rows]
    disputed = {Span(m.start, m.end, "") for row in errors for m in row}
    places = [(g[0].start, max(s.end for s in g)) for g in overlapping(sorted(disputed))]
    starts = np.array([start for start, _ in places])

    faults = defaultdict(list)
    for row, mistake in ((row, m) for row, found in enumerate(errors) for m in found):
        types = sorted({reference.types.index(s.type) for s in mistake.gold + mistake.predicted})
        place = int(np.searchsorted(starts, mistake.start, "right")) - 1
        faults[place].append([row, KINDS.index(mistake.kind), types])
    passages = [
        _passage(reference.corpus, [annotation for _, annotation in rows], *place)
        | {"faults": faults[n]}
        for n, place in enumerate(places)
    ]
    every = 1 + len(json.dumps(passages, separators=(",", ":"))) // _MOST_BYTES
    return {
        "rows": [name for name, _ in rows],
        "types": reference.types,
        "kinds": KINDS,
        "total": len(passages),
        "passages": passages[::every],
    }


def _passage(corpus: Corpus, rows: list[Annotation], start: int, end: int) -> dict[str, Any]:
    sentence = int(np.searchsorted(corpus.sentence_bounds, start, "right"))
    opening, close = corpus.sentence_bounds[sentence - 1 : sentence + 1].tolist()
    first, last = max(opening, start - _CONTEXT), min(close, end + _CONTEXT)
    return {
        "place": _place(corpus, start, sentence),
        "tokens": [token[:_LONGEST_TOKEN] or "·" for token in corpus.tokens[first:last]],
        "disputed": [start - first, end - first],
        "spans": [list(itertools.chain(*_spans(row, start, end, first))) for row in rows],
    }


def _spans(row: Annotation, start: int, end: int, shift: int) -> Iterator[tuple[int, int, int]]:
    for n in range(*np.searchsorted(row.starts, [start, end])):
        yield int(row.starts[n]) - shift, int(row.ends[n]) - shift, int(row.type_ids[n])


def _place(corpus: Corpus, position: int, sentence: int) -> str:
    """With no folder in it, since a report is for passing on."""
    document = corpus.document_at(position).id
    return (
        f"{document}, line {corpus.lines[position]}"
        if corpus.lines is not None
        else f"sentence {sentence}"
    )
