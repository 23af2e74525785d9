"""CoNLL-U and CoNLL-U Plus, with tags in the MISC field or in a column."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ensemble.common.errors import EnsembleError
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import OUTSIDE
from ensemble.core.tags import is_tag
from ensemble.formats.base import (
    File,
    Patched,
    Reading,
    ReadOptions,
    Relabelling,
    Tagging,
    TextFormat,
)
from ensemble.formats.columns import split_at_tabs, writable
from ensemble.formats.shared.editing import (
    LINE,
    as_read,
    cells_and_end,
    line_of,
    new_tags,
)
from ensemble.formats.shared.layout import Cells, choice_note, find_column, normalised
from ensemble.formats.shared.rows import NEW_DOCUMENT, TableRows
from ensemble.formats.shared.tables import read_table
from ensemble.storage.lines import distinct_lines, head_lines

_NAMES = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
_PLUS = re.compile(r"\s*#\s*global\.columns\s*=([^\r\n]*)")
_WORD_ID = re.compile(r"\d+")
_OTHER_ID = re.compile(r"\d+[-.]\d+")
_ANY_ID = re.compile(r"\d+(?:[-.]\d+)?")
_BETWEEN_ITEMS = re.compile(r"\|| (?=\w+=)")
_NO_ENTITY = "*"  # In CoNLL-U Plus, where `_` is a value that is not known.
_TAG_KEYS = ("ner", "ne", "name", "entity", "tag", "label")
_TAG_COLUMN = re.compile(r"(?i)(.*:)?(ner?|(named_?)?entity|ner_?tags?)")


class Conllu(TextFormat):
    name = "conllu"
    suffixes = (".conllu",)
    other_suffixes = (".conll",)

    def holds_columns(self, corpus: Corpus) -> bool:
        return len(corpus.columns) == len(_NAMES) - 2

    @staticmethod
    def is_standard(file: File) -> bool:
        return Conllu().detect(file) and not _PLUS.match(file.text)

    def detect(self, file: File) -> bool:
        rows = [
            line.split("\t") for line in head_lines(file.text) if line.strip() and line[0] != "#"
        ]
        fitting = sum(len(r) == len(_NAMES) and bool(_ANY_ID.fullmatch(r[0].strip())) for r in rows)
        plus = _PLUS.match(file.text)
        return plus[1].split()[:2] == ["ID", "FORM"] if plus else 2 * fitting > len(rows)

    def parse(self, text: str, name: str, options: ReadOptions) -> Reading:
        fields = Fields.of(text, name, options)
        width = len(fields.names)
        lines, ids = distinct_lines(text, name)
        distinct = [_cells(line, fields.names) for line in lines]
        items = list(map(fields.item_in, distinct))
        rows = [
            _row(cells, item, fields, options) for cells, item in zip(distinct, items, strict=True)
        ]
        kept = np.array([row is not None for row in rows], dtype=bool)[ids]
        has_tag = np.array([fields.tag_in(item) not in ("", OUTSIDE) for item in items], dtype=bool)
        for row in np.flatnonzero(has_tag[ids] & ~kept).tolist():
            is_range = "-" in distinct[ids[row]][0]
            if (row + 1 == len(ids) or not items[ids[row + 1]]) and (
                is_range or options.task != "tokens"
            ):
                raise EnsembleError(
                    f"{name}:{row + 1}: a multiword token is tagged, and its words are not",
                    "Put the tags on the word lines.",
                )

        numbers = np.flatnonzero(kept).astype(np.int32) + 1
        table = TableRows(name, "conllu", [row or () for row in rows], ids[kept], numbers)
        reading = read_table(table, replace(options, token_column=1, tag_column=width), width)
        is_comment = np.array(
            [line.startswith("#") and not _PLUS.match(line) for line in lines], dtype=bool
        )[ids]
        is_other = np.array([bool(_OTHER_ID.match(line)) for line in lines], dtype=bool)[ids]
        extras = {
            "comment": int((is_comment & ~kept).sum()),
            "multiword or empty row": int(is_other.sum()),
        }
        reading, corpus = replace(reading, extras=extras), reading.corpus
        if all(set(column) == {"_"} for column in corpus.columns):
            corpus = replace(corpus, columns=())
        if not any(items) or reading.annotation is None:
            return replace(reading, corpus=corpus, annotation=None, notes=())
        annotation = replace(reading.annotation, corpus=corpus)
        return replace(
            reading, corpus=corpus, annotation=annotation, notes=fields.notes + reading.notes
        )

    def render(self, annotation: Annotation, tagging: Tagging) -> Iterator[str]:
        """Tags go in MISC; a label for each token goes back to its column, or UPOS."""
        corpus = annotation.corpus
        kept = list(corpus.columns[: len(_NAMES) - 2])
        if len(kept) < len(_NAMES) - 2:
            kept = [["_"] * len(corpus)] * (len(_NAMES) - 2)
        tags, key, upos = annotation.token_tags(tagging.scheme), "NER", _NAMES.index("UPOS") - 2
        if annotation.task == "tokens":
            vacant = [number for number, column in enumerate(kept) if not any(column)]
            if set(kept[upos]) == {"_"}:
                vacant.append(upos)
            key = "" if vacant else "Label"
            if vacant:
                kept[vacant[0]] = tags
        if key and any("|" in name for name in annotation.types):
            raise EnsembleError(
                "CoNLL-U cannot hold a type with '|' in it", "Write another format."
            )
        rows = zip(writable(corpus.tokens), *(writable(c, "_") for c in kept), tags, strict=True)
        documents = {
            d.start: d.id for d in corpus.documents if d.has_id or len(corpus.documents) > 1
        }
        for start, end in corpus.sentence_ranges():
            if start in documents:
                yield f"# newdoc id = {' '.join(documents[start].split())}\n"
            for number, (*cells, misc, tag) in enumerate(
                itertools.islice(rows, end - start), start=1
            ):
                if key:
                    misc = f"{key}={tag}" if misc == "_" else f"{misc}|{key}={tag}"
                yield "\t".join([str(number), *cells, misc]) + "\n"
            yield "\n"

    def patch(self, text: str, change: Relabelling) -> Patched:
        """Returns the text with new tags in their column, or in MISC under the key that it uses."""
        reading, options = change.reading, change.options
        fields, lines = Fields.of(as_read(text), reading.name, options), LINE.findall(text)
        if (place := fields.place) is None:
            raise LookupError
        items = (fields.item_in(line.strip().split("\t")) for line in lines)
        key = str(options.tag_column) if len(fields.keys) == 1 and options.tag_column else "NER"
        example = next(filter(None, items), f"{key}=O" if fields.column is None else OUTSIDE)
        prefix = fields.key_in(example)
        has_stars = any(fields.item_in(line.strip().split("\t")) == _NO_ENTITY for line in lines)
        for position, tag in new_tags(change, text, options.labels).items():
            number = line_of(reading, position)
            cells, end = cells_and_end(lines[number])
            old = fields.item_in([cell.strip(" ") or "_" for cell in cells])
            if old or tag != OUTSIDE or reading.annotation is None:  # A file may leave O unsaid.
                new = (fields.key_in(old) if old else prefix) + tag
                if new == OUTSIDE and has_stars:
                    new = _NO_ENTITY
                cells[place] = fields.with_item(cells[place], old, new)
                lines[number] = "\t".join(cells) + end
        return "".join(lines), options


@dataclass(frozen=True)
class Fields:
    """A file's columns, and where among them its tags are."""

    names: Cells
    column: int | None
    """The tags' own column, or None if they are items of MISC."""
    keys: Cells = _TAG_KEYS
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, text: str, name: str, options: ReadOptions) -> Self:
        names = tuple(plus[1].split()) if (plus := _PLUS.match(text)) else _NAMES
        if not {"ID", "FORM"} <= set(names[:2]):
            raise EnsembleError(
                f"{name}: the columns must open with ID and FORM",
                "Or set `input_format` to columns.",
            )
        chosen = options.tag_column
        if chosen is not None:
            if not str(chosen).isdecimal() and normalised(chosen) not in map(normalised, names):
                return cls(names, None, (str(chosen).lower(),))
            column = find_column(name, names, len(names), chosen, ())
            return cls(names, None if names[column or 0] == "MISC" else column)
        if options.task == "tokens" and "UPOS" in names:
            in_misc = re.search(r"[\t|]Label=", text[:5000])
            return cls(names, None, ("label",)) if in_misc else cls(names, names.index("UPOS"))
        rows = [row for line in head_lines(text) if len(row := _cells(line, names)) == len(names)]
        own = [c for c, title in enumerate(names) if title not in _NAMES]
        tagged = [c for c in own if _TAG_COLUMN.fullmatch(names[c])]
        tagged += [c for c in own if c not in tagged and any(is_tag(row[c]) for row in rows)]
        notes = (choice_note(names, tagged[0], tagged, options),) if tagged[1:] else ()
        return cls(names, next(iter(tagged), None), notes=notes)

    @cached_property
    def place(self) -> int | None:
        """The column that holds the tags, alone or among other items."""
        if self.column is None and "MISC" in self.names:
            return self.names.index("MISC")
        return self.column

    def item_in(self, cells: Sequence[str]) -> str:
        """Returns the text that gives a row's tag, such as `NER=B-LOC`, or "" if it has none."""
        if self.place is None or len(cells) != len(self.names):
            return ""
        if self.column is not None:
            return "" if cells[self.column] == "_" else cells[self.column]
        for item in _BETWEEN_ITEMS.split(cells[self.place]):
            key, has_key, value = item.partition("=")
            # `Entity=` also holds coreference brackets, and only `NER=` is surely ours to judge.
            is_ours = key.lower() == self.keys[0] or (key.lower() in self.keys and is_tag(value))
            if is_ours if has_key else is_tag(item):
                return item
        return ""

    def with_item(self, cell: str, old: str, new: str) -> str:
        """Returns the tags' cell with one item in place of another. Either may be ""."""
        if self.column is not None or cell in ("_", "", old):
            return new or "_"
        if not old:
            return f"{cell}|{new}" if new else cell
        found = rf"(?<![^| ]){re.escape(old)}(?![^| ])"
        if not new:
            found = rf"[| ]{found}|{found}[| ]"
        return re.sub(found, lambda _: new, cell, count=1)

    def tag_in(self, item: str) -> str:
        return OUTSIDE if item == _NO_ENTITY else item.removeprefix(self.key_in(item))

    def key_in(self, item: str) -> str:
        return item[: item.find("=") + 1] if self.column is None else ""


def _cells(line: str, names: Cells) -> Cells:
    """Returns the fields, with `_` for an empty one as the format asks. A form may be spaces."""
    fields = split_at_tabs(line)
    if len(fields) == len(names) and "" not in fields:
        return fields
    cells = line.split("\t")
    if len(cells) < len(names) or not 0 < len(fields) <= len(names) or line.startswith("#"):
        return fields
    number, form, *rest = fields + ("",) * (len(names) - len(fields))
    return (number, form or cells[1], *(field or "_" for field in rest))


def _row(cells: Cells, item: str, fields: Fields, options: ReadOptions) -> Cells | None:
    """Returns the form, the other fields and the tag; None for a line that is not a word."""
    if not cells or cells[0].startswith("#"):
        return cells if not cells or NEW_DOCUMENT.match(cells[0]) else None
    if _OTHER_ID.fullmatch(cells[0]):
        return None
    if len(cells) != len(fields.names) or not _WORD_ID.fullmatch(cells[0]):
        return cells[1:] if len(cells) == len(fields.names) else cells
    rest = list(cells)
    if (place := fields.place) is not None:
        # A column of labels is left empty, which tells the writer where they belong.
        is_taken = options.task == "tokens" and fields.column is not None
        rest[place] = "" if is_taken else fields.with_item(cells[place], item, "")
    return (*rest[1:], fields.tag_in(item) or ("_" if options.task == "tokens" else OUTSIDE))
