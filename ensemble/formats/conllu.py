"""CoNLL-U, with entity tags in the MISC field."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ensemble.core.annotation import Annotation
from ensemble.core.arrays import factorise, gather
from ensemble.core.errors import EnsembleError
from ensemble.core.schemes import OUTSIDE, Scheme
from ensemble.core.tags import is_tag
from ensemble.formats.columns import writable
from ensemble.formats.layout import Cells, trimmed
from ensemble.formats.reading import Reading, ReadOptions
from ensemble.formats.rows import NEW_DOCUMENT, Rows, read_rows
from ensemble.formats.text import head_lines, split_lines

_FIELDS = 10
_WORD_ID = re.compile(r"\d+")
_OTHER_ID = re.compile(r"\d+[-.]\d+")
_TAG_KEYS = ("ner", "ne", "name", "entity", "tag", "label")


def is_conllu(text: str) -> bool:
    rows = [line.split("\t") for line in head_lines(text) if line.strip() and line[0] != "#"]
    fitting = sum(len(row) == _FIELDS and row[0].isdigit() for row in rows)
    return 2 * fitting > len(rows)


def read_conllu(text: str, name: str, options: ReadOptions) -> Reading:
    lines, ids = factorise(itertools.chain.from_iterable(split_lines(text, name)))
    fields = [trimmed(line.split("\t")) for line in lines]
    keys = (str(options.tag_column).lower(),) if options.tag_column else _TAG_KEYS
    rows = [_row(cells, keys) for cells in fields]
    kept = np.array([row is not None for row in rows], dtype=bool)[ids]
    numbers = np.flatnonzero(kept).astype(np.int32) + 1
    tagged = [
        cells for cells in fields if len(cells) == _FIELDS and _split_misc(cells[-1], keys)[0]
    ]
    if tagged and not any(_WORD_ID.fullmatch(cells[0]) for cells in tagged):
        line = ids.tolist().index(fields.index(tagged[0])) + 1
        raise EnsembleError(
            f"{name}:{line}: only multiword tokens are tagged", "Put the tags on the word lines."
        )

    table = Rows(name, "conllu", [row or () for row in rows], ids[kept], numbers)
    reading = read_rows(table, replace(options, token_column=1, tag_column=_FIELDS), _FIELDS)
    corpus = reading.corpus
    if all(set(column) == {"_"} for column in corpus.columns):
        corpus = replace(corpus, columns=())
    annotation = replace(reading.tagged(), corpus=corpus) if tagged and len(corpus) else None
    return replace(reading, corpus=corpus, annotation=annotation)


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
        if is_tag(key) or (key.lower() in keys and (is_tag(value) or key.lower() == keys[0])):
            items.remove(item)
            return (item if is_tag(key) else value), "|".join(items) or "_"
    return "", misc


def write_conllu(annotation: Annotation, scheme: Scheme) -> Iterator[str]:
    corpus = annotation.corpus
    if any("|" in name for name in annotation.types):
        raise EnsembleError("CoNLL-U cannot hold a type with '|' in it", "Write another format.")
    kept = corpus.columns[: _FIELDS - 2]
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
