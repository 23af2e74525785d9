"""CoNLL-U, with entity tags in the MISC field."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ensemble.core.annotation import Annotation
from ensemble.core.arrays import gather
from ensemble.core.errors import EnsembleError
from ensemble.core.schemes import OUTSIDE, Scheme
from ensemble.core.tags import is_tag
from ensemble.formats.columns import writable
from ensemble.formats.layout import Cells, trimmed
from ensemble.formats.reading import Reading, ReadOptions
from ensemble.formats.rows import NEW_DOCUMENT, Rows
from ensemble.formats.tables import read_table
from ensemble.storage.text import distinct_lines, head_lines

_FIELDS = 10
_WORD_ID = re.compile(r"\d+")
_OTHER_ID = re.compile(r"\d+[-.]\d+")
_ANY_ID = re.compile(r"\d+(?:[-.]\d+)?")
_TAG_KEYS = ("ner", "ne", "name", "entity", "tag", "label")


def is_conllu(text: str) -> bool:
    rows = [line.split("\t") for line in head_lines(text) if line.strip() and line[0] != "#"]
    fitting = sum(len(row) == _FIELDS and bool(_ANY_ID.fullmatch(row[0].strip())) for row in rows)
    return 2 * fitting > len(rows)


def read_conllu(text: str, name: str, options: ReadOptions) -> Reading:
    lines, ids = distinct_lines(text, name)
    fields = list(map(_fields, lines))
    chosen = str(options.tag_column or _FIELDS).lower()
    keys = _TAG_KEYS if chosen.isdecimal() else (chosen,)
    if chosen.isdecimal() and int(chosen) != _FIELDS:
        fields, keys = [_with_tag_in_misc(cells, int(chosen), name) for cells in fields], ("ner",)
    rows = [_row(cells, keys) for cells in fields]
    kept = np.array([row is not None for row in rows], dtype=bool)[ids]
    numbers = np.flatnonzero(kept).astype(np.int32) + 1
    tags = [_split_misc(cells[-1], keys)[0] if len(cells) == _FIELDS else "" for cells in fields]
    tagged = any(tags)
    lone = np.array(
        [row is None and t not in ("", OUTSIDE) for row, t in zip(rows, tags, strict=True)],
        dtype=bool,
    )
    for row in np.flatnonzero(lone[ids]).tolist():
        if row + 1 == len(ids) or not tags[ids[row + 1]]:
            raise EnsembleError(
                f"{name}:{row + 1}: a multiword token is tagged, and its words are not",
                "Put the tags on the word lines.",
            )

    table = Rows(name, "conllu", [row or () for row in rows], ids[kept], numbers)
    reading = read_table(table, replace(options, token_column=1, tag_column=_FIELDS), _FIELDS)
    corpus = reading.corpus
    if all(set(column) == {"_"} for column in corpus.columns):
        corpus = replace(corpus, columns=())
    annotation = replace(reading.tagged(), corpus=corpus) if tagged and len(corpus) else None
    return replace(reading, corpus=corpus, annotation=annotation)


def _fields(line: str) -> Cells:
    """With `_` for an empty field, as the format asks. A form may be only spaces."""
    cells = line.split("\t")
    fields = trimmed(cells)
    if len(cells) < _FIELDS or not 0 < len(fields) <= _FIELDS or line.startswith("#"):
        return fields
    number, form, *rest = fields + ("",) * (_FIELDS - len(fields))
    return (number, form or cells[1], *(field or "_" for field in rest))


def _with_tag_in_misc(fields: Cells, column: int, name: str) -> Cells:
    if not 1 <= column <= _FIELDS:
        raise EnsembleError(f"{name}: there is no column {column}", "CoNLL-U has 10.")
    if len(fields) != _FIELDS or fields[column - 1] == "_":
        return fields
    misc = f"NER={fields[column - 1]}|{fields[-1]}".removesuffix("|_")
    return (*fields[: column - 1], "_", *fields[column:-1], misc)


def _row(fields: Cells, keys: tuple[str, ...]) -> Cells | None:
    """The form, the other fields and the tag; None for a line that is not a word."""
    if not fields or fields[0].startswith("#"):
        return fields if not fields or NEW_DOCUMENT.match(fields[0]) else None
    if _OTHER_ID.fullmatch(fields[0]):
        return None
    if len(fields) != _FIELDS or not _WORD_ID.fullmatch(fields[0]):
        return fields[1:] if len(fields) == _FIELDS else fields
    tag, misc = _split_misc(fields[-1], keys)
    return (*fields[1:-1], misc, tag or OUTSIDE)


def _split_misc(misc: str, keys: tuple[str, ...]) -> tuple[str, str]:
    """The tag, if there is one, and the rest of the field."""
    items = misc.split("|")
    for item in items:
        key, _, value = item.partition("=")
        # `Entity=` also holds coreference brackets, and only `NER=` is surely ours to judge.
        is_bare = is_tag(item) and "=" not in item
        if is_bare or (key.lower() in keys and (is_tag(value) or key.lower() == keys[0])):
            items.remove(item)
            return (item if is_bare else value), "|".join(items) or "_"
    return "", misc


def write_conllu(annotation: Annotation, scheme: Scheme) -> Iterator[str]:
    corpus = annotation.corpus
    if any("|" in name for name in annotation.types):
        raise EnsembleError("CoNLL-U cannot hold a type with '|' in it", "Write another format.")
    kept = tuple(writable(column, "_") for column in corpus.columns[: _FIELDS - 2])
    if len(kept) < _FIELDS - 2:
        kept = (gather(["_"], np.zeros(len(corpus), dtype=int)),) * (_FIELDS - 2)
    rows = zip(writable(corpus.tokens), *kept, annotation.token_tags(scheme), strict=True)
    documents = {d.start: d.id for d in corpus.documents if len(corpus.documents) > 1}
    for start, end in corpus.sentence_ranges():
        if start in documents:
            yield f"# newdoc id = {' '.join(documents[start].split())}\n"
        for number, (*fields, misc, tag) in enumerate(itertools.islice(rows, end - start), start=1):
            misc = f"NER={tag}" if misc == "_" else f"{misc}|NER={tag}"
            yield "\t".join([str(number), *fields, misc]) + "\n"
        yield "\n"
