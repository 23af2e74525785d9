"""Reads what a notebook holds. Another library's object is known by its class, not by importing."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ensemble.core.annotation import Annotation
from ensemble.core.arrays import factorise
from ensemble.core.corpus import Corpus
from ensemble.core.errors import EnsembleError
from ensemble.core.tags import decode_distinct_tags
from ensemble.formats.files import _reader, read
from ensemble.formats.labels import name_labels
from ensemble.formats.reading import Reading, ReadOptions
from ensemble.formats.spreadsheets import read_csv

PADDING = -100
"""The integer tag that PyTorch's losses ignore: padding, special tokens and later subwords."""


def read_object(value: Any, name: str, options: ReadOptions) -> Reading:
    """Reads a path or a Python object. Messages call it `name`: a parameter's, or a tagger's."""
    if isinstance(value, Reading):
        return value
    if isinstance(value, Annotation):
        return Reading(name, "", value.corpus, value)
    if isinstance(value, Corpus):
        return Reading(name, "", value)
    if isinstance(value, str | os.PathLike):
        return read(Path(value), options)
    if _is(value, "datasets", "DatasetDict", "IterableDatasetDict"):
        raise EnsembleError(
            f"{name}: this dataset has the splits {', '.join(map(str, value))}",
            f"Give one of them, as in dataset[{next(iter(value), 'test')!r}].",
        )
    if _is(value, "datasets", "Dataset", "IterableDataset"):
        fields = (
            [str(options.tag_column)]
            if options.tag_column
            else ["ner_tags", "ner", "tags", "labels"]
        )
        names = next((_class_names(value.features[f]) for f in fields if f in value.features), ())
        return _read_records(value, name, replace(options, labels=options.labels or names))
    if _is(value, "datasets", "Column"):
        options = replace(options, labels=options.labels or _class_names(value.features))
    if _is(value, "pandas", "DataFrame"):
        return _read_frame(value, name, options)
    if _is(value, "spacy", "Doc") or isinstance(value, Mapping):
        value = [value]
    if isinstance(value, bytes) or not isinstance(value, Iterable):
        raise _not_tags(name, value)
    items = list(value)
    if items and all(_is(item, "spacy", "Doc") for item in items):
        return _read_records((doc.to_json() for doc in items), name, options)
    if items and all(isinstance(item, Mapping) for item in items):
        return _read_records(items, name, options)
    return _read_tags(items, name, options)


def _is(value: object, library: str, *classes: str) -> bool:
    return any(
        base.__name__ in classes and base.__module__.partition(".")[0] == library
        for base in type(value).__mro__
    )


def _class_names(feature: Any) -> tuple[str, ...]:
    return tuple(getattr(getattr(feature, "feature", None), "names", ()))


def _read_records(records: Iterable[Any], name: str, options: ReadOptions) -> Reading:
    text = "\n".join(json.dumps(record, default=lambda v: v.tolist()) for record in records)
    return _reader(text, Path("records.jsonl"), options)(text, name, options)


def _read_frame(frame: Any, name: str, options: ReadOptions) -> Reading:
    """Cells that hold lists make each row a record. Otherwise the frame is read as its CSV is."""
    frame = frame.reset_index(drop=not any(frame.index.names))
    cells = frame.head(100).to_numpy().flat
    if any(isinstance(cell, Iterable) and not isinstance(cell, str) for cell in cells):
        filled = frame.astype(object).where(frame.notna(), None)
        return _read_records(filled.to_dict("records"), name, options)
    has_header = all(isinstance(column, str) for column in frame.columns)
    return read_csv(frame.convert_dtypes().to_csv(index=False, header=has_header), name, options)


def _read_tags(items: Sequence[Any], name: str, options: ReadOptions) -> Reading:
    sentences = []
    for item in items:
        tags = item.tolist() if hasattr(item, "tolist") else item
        if isinstance(tags, str | bytes | Mapping) or not isinstance(tags, Iterable):
            raise _not_tags(name, item)
        plain = (tag.tolist() if hasattr(tag, "tolist") else tag for tag in tags)
        sentences.append([tag for tag in plain if tag != PADDING])
    flat = [tag for sentence in sentences for tag in sentence]
    if strays := [tag for tag in flat if type(tag) not in (str, int)]:
        raise _not_tags(name, strays[0])
    corpus = Corpus.from_sentences(([""] * len(sentence) for sentence in sentences), name)
    distinct, ids = factorise(map(str, flat))
    if options.task == "tokens" and not options.labels:
        names = distinct
    else:
        names = name_labels(distinct, ids, corpus, options.labels)
    reading = Reading.of_tags(name, "", decode_distinct_tags(corpus, names, ids))
    empty = tuple(number for number, sentence in enumerate(sentences, start=1) if not sentence)
    return replace(reading, empty_sentences=empty)


def _not_tags(name: str, found: object) -> EnsembleError:
    remedy = "Tags are strings, as in [['B-LOC', 'O'], ['O']], or integers with `labels`."
    if isinstance(found, Mapping):
        remedy = "Give spans with their text, as in [{'text': text, 'entities': spans}]."
    elif isinstance(found, list | float):
        remedy = "For probabilities or logits, use Annotation.from_probabilities."
    return EnsembleError(
        f"{name}: expected a list of tags for each sentence, found {type(found).__name__}", remedy
    )
