"""WebAnno TSV 3, as WebAnno and INCEpTION export it: a token a row, and a column a feature."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from ensemble.common.arrays import ints
from ensemble.common.errors import counted, excerpt
from ensemble.core.alignment import without_breaks_inside
from ensemble.core.annotation import Annotation, overlapping_groups
from ensemble.core.corpus import Corpus
from ensemble.core.tags import decode_tags
from ensemble.formats.base import (
    File,
    Patched,
    Reading,
    ReadOptions,
    Relabelling,
    TextFormat,
    skipped_lines,
)
from ensemble.formats.shared.editing import (
    LINE,
    as_read,
    cells_and_end,
    line_of,
    warn_of_removed,
)
from ensemble.formats.shared.layout import Cells, choice_note, find_column, normalised
from ensemble.formats.shared.tables import name_documents
from ensemble.storage.lines import head_lines, split_lines

_BUILT_IN = "de.tudarmstadt.ukp.dkpro."
ENTITY_LAYER = f"#T_SP={_BUILT_IN}core.api.ner.type.NamedEntity|value"
_LAYER = re.compile(r"#T_(SP|CH|RL)=([^|]*)\|?(.*?)\s*")
_ROW_ID = re.compile(r"(\d+)-\d+(\.\d+)?")
_VALUE = re.compile(r"((?:\\.|[^\\|\[])+)(?:\[(\d+)\])?")
_RESERVED = re.compile(r"[\\\[\]|_;*]|->")
_ESCAPED = {"t": "\t", "n": "\n", "r": "\r"}


class WebAnno(TextFormat):
    name = "webanno"
    other_suffixes = (".tsv",)
    holds_overlaps = True

    def detect(self, file: File) -> bool:
        return bool(re.match(r"\s*#FORMAT=WebAnno TSV 3", file.text))

    def parse(self, text: str, name: str, options: ReadOptions) -> Reading:
        layers = Layers.of(text, name, options)
        tokens: list[str] = []
        rows, positions, lines, bounds, faults, sentence = [], [], [], [], {}, ""
        for number, line in enumerate(split_lines(text, name), start=1):
            if not line.strip() or line.startswith("#"):
                continue
            cells = line.split("\t")
            row_id = _ROW_ID.fullmatch(cells[0])
            if not row_id or len(cells) < len(layers.names) or (row_id[2] and not tokens):
                faults[number] = (
                    f"expected an id and {len(layers.names) - 1} cells: {excerpt(line)}"
                )
                continue
            if not row_id[2]:  # Such a row as `1-2.1` is a part of the token above it.
                if row_id[1] != sentence:
                    bounds.append(len(tokens))
                sentence = row_id[1]
                tokens.append(_unescaped(cells[2]))
                lines.append(number)
            rows.append(cells)
            positions.append(len(tokens) - 1)

        skipped = skipped_lines(faults, name, options)
        documents = name_documents(name, {0: ""} if tokens else {})
        corpus = Corpus(tokens, ints([*bounds, len(tokens)]), documents, lines=ints(lines))
        if not (filled := layers.filled(rows)):
            return Reading(name, "webanno", corpus, skipped=skipped)
        annotation, notes = _annotation(corpus, rows, positions, filled[0], options)
        if filled[1:]:
            notes.insert(0, choice_note(layers.names, filled[0], filled, options))
        others = (c for c in range(3, len(layers.names)) if c not in filled)
        extras = {"other feature": len(Layers(layers.names, list(others)).filled(rows))}
        return Reading(
            name,
            "webanno",
            annotation.corpus,
            annotation,
            skipped=skipped,
            notes=tuple(notes),
            extras=extras,
        )

    def patch(self, text: str, change: Relabelling) -> Patched:
        """Returns the text with its layer written anew on the tokens whose spans change."""
        reading, wanted, options = change.reading, change.wanted, change.options
        layers, lines = Layers.of(as_read(text), reading.name, options), LINE.findall(text)
        rows = {n: cells_and_end(line) for n, line in enumerate(lines) if re.match(r"\d+-\d", line)}
        columns = layers.filled([cells for cells, _ in rows.values()]) or layers.candidates
        if not columns:  # An export leaves out a layer that has no spans.
            columns, layers = [len(layers.names)], replace(layers, names=(*layers.names, ""))
            last = max(n for n, line in enumerate(lines) if re.match(r"\W*#(FORMAT|T_SP)=", line))
            lines[last] += ENTITY_LAYER + cells_and_end(lines[last])[1]
            for cells, _ in rows.values():
                cells.insert(columns[0], "_")
        layer = layers.names[columns[0]].partition(".")[0]
        features = [c for c, name in enumerate(layers.names) if name.partition(".")[0] == layer]
        old, new = (
            set(reading.annotation.spans() if reading.annotation else ()),
            set(wanted.spans()),
        )
        ids = itertools.count(1 + max(map(int, re.findall(r"\[(\d+)\]", text)), default=0))
        changed: set[str] = set()
        for group in overlapping_groups(sorted(old | new)):
            if old.intersection(group) == new.intersection(group):
                continue
            stacked = [span for span in group if span in new]
            marks = [
                f"[{next(ids)}]" if s.end - s.start > 1 or stacked[1:] else "" for s in stacked
            ]
            for position in range(group[0].start, max(span.end for span in group)):
                cells = rows[line_of(reading, position)][0]
                changed.add(cells[0])
                for column in features:
                    cells[column] = (
                        "|".join(
                            (escaped(span.type) if column == columns[0] else "*") + mark
                            for span, mark in zip(stacked, marks, strict=True)
                            if span.start <= position < span.end
                        )
                        or "_"
                    )
        removed = sum(
            _remove_relations(cells, changed, layers, layer) for cells, _ in rows.values()
        )
        warn_of_removed(reading.name, removed)
        for number, (cells, end) in rows.items():
            lines[number] = "\t".join(cells) + end
        return "".join(lines), replace(options, tag_column=columns[0] + 1)


@dataclass(frozen=True)
class Layers:
    """A file's columns, named as `Layer.feature`, and which of them gives the labels."""

    names: Cells
    candidates: list[int]
    """The columns that could give labels, best first."""

    @classmethod
    def of(cls, text: str, name: str, options: ReadOptions) -> Self:
        names, custom = ["id", "offsets", "token"], []
        for layer in filter(None, map(_LAYER.fullmatch, head_lines(text))):
            for feature in layer[3].split("|"):
                is_link = feature.startswith("ROLE_") or "." in feature
                if layer[1] == "SP" and not layer[2].startswith(_BUILT_IN) and not is_link:
                    custom.append(len(names))
                names.append(f"{layer[2].rpartition('.')[2]}.{feature}")
        if (chosen := options.tag_column) is not None:
            parts = (n for n in names[::-1] if normalised(chosen) in map(normalised, n.split(".")))
            column = find_column(name, tuple(names), len(names), next(parts, chosen), ())
            return cls(tuple(names), [column or 0])
        usual = ["NamedEntity.value"]
        if options.task == "tokens":
            usual = ["POS.coarseValue", "POS.PosValue"]
        custom.sort(key=lambda c: not names[c].lower().endswith(("value", "label", "type")))
        return cls(tuple(names), [names.index(n) for n in usual if n in names] + custom)

    def filled(self, rows: list[list[str]]) -> list[int]:
        """Returns the candidates that hold any value."""
        return [c for c in self.candidates if any(v for row in rows for v, _ in values_in(row[c]))]


def _remove_relations(cells: list[str], changed: set[str], layers: Layers, layer: str) -> int:
    """Removes a row's relations that start or end at a changed token, and counts them."""
    removed = 0
    for column, name in enumerate(layers.names):
        relation, _, feature = name.partition(".")
        if (
            not (feature.startswith("BT_") and feature.endswith(f".{layer}"))
            or cells[column] == "_"
        ):
            continue
        sources = [source.partition("[")[0] for source in cells[column].split("|")]
        kept = [n for n, source in enumerate(sources) if changed.isdisjoint([source, cells[0]])]
        removed += len(sources) - len(kept)
        for own, other in enumerate(layers.names):
            if other.startswith(f"{relation}."):
                values = re.split(r"(?<!\\)\|", cells[own])
                cells[own] = "|".join(values[n] for n in kept) or "_"
    return removed


def values_in(cell: str) -> Iterator[tuple[str, str]]:
    """Yields each value of a cell such as `PER[1]|*`, with its id. Either may be ""."""
    for value, id in _VALUE.findall(cell.strip(" ")):
        if value != "_":
            yield "" if value == "*" else _unescaped(value), id


def escaped(value: str) -> str:
    return _RESERVED.sub(r"\\\g<0>", value) or "*"


def _annotation(
    corpus: Corpus, rows: list[list[str]], positions: list[int], column: int, options: ReadOptions
) -> tuple[Annotation, list[str]]:
    found: dict[tuple[str, str | int], tuple[int, int, str]] = {}
    widened = 0
    for cells, position in zip(rows, positions, strict=True):
        for value, id in values_in(cells[column]):
            start = found.get((value, id or position), (position,))[0]
            found[value, id or position] = start, position + 1, value
            widened += "." in cells[0]
    if options.task == "tokens":
        labels = {at: value for start, end, value in found.values() for at in range(start, end)}
        tags = (labels.get(position) or "_" for position in range(len(corpus)))
        return decode_tags(corpus, tags, "tokens").annotation, []

    spans = [span for span in found.values() if span[2]]
    corpus = without_breaks_inside(corpus, [(ints(s[0] for s in spans), ints(s[1] for s in spans))])
    losses = {
        "left out {} with no label": len(found) - len(spans),
        "widened {} from part of a token to the whole": widened,
    }
    notes = [note.format(counted(count, "span")) for note, count in losses.items() if count]
    return Annotation.from_spans(corpus, spans), notes


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", lambda escape: _ESCAPED.get(escape[1], escape[1]), text)
