"""Reads what a notebook holds. Another library's object is known by its class, not by importing."""

import glob
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ensemble.common.arrays import factorise
from ensemble.common.errors import EnsembleError, suggest
from ensemble.common.memory import collector_paused
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.formats import data_files, read, read_all
from ensemble.formats.base import Reading, ReadOptions
from ensemble.formats.datasets import read_frame
from ensemble.formats.docbin import read_docs
from ensemble.formats.shapes import read_records
from ensemble.formats.shared.joining import join_levels
from ensemble.formats.shared.labels import label_names, with_tags
from ensemble.formats.shared.records import LabelledRecords, rank_fields, unread_note

PADDING = -100
"""The integer tag that PyTorch's losses ignore: padding, special tokens and later subwords."""
_SCALARS = (str, int, float, bool, type(None))


def read_object(value: Any, name: str, options: ReadOptions) -> Reading:
    """Reads paths or a Python object. Messages call it `name`: a parameter's, or a tagger's."""
    if isinstance(value, Reading):
        return value
    if isinstance(value, Annotation):
        return Reading(name, "", value.corpus, value)
    if isinstance(value, Corpus):
        return Reading(name, "", value)
    if isinstance(value, str | os.PathLike):
        return read(Path(value), options)
    if isinstance(value, list | tuple) and value and all(map(_names_files, value)):
        return read_all([file for path in value for file in data_files(path)], name, options)
    levels = [_read_collection(value, name, level) for level in options.levels()]
    return (join_levels(levels) if levels[1:] else levels[0]).with_skipped_note().warn_of_notes()


@collector_paused()
def _read_collection(value: Any, name: str, options: ReadOptions) -> Reading:
    if is_instance(value, "datasets", "DatasetDict", "IterableDatasetDict"):
        raise EnsembleError(
            f"{name}: this dataset has the splits {', '.join(map(str, value))}",
            f"Give one of them, as in dataset[{str(next(iter(value), 'test'))!r}].",
        )
    if is_instance(value, "datasets", "Dataset", "IterableDataset"):
        names = label_names(value.features.to_dict()) if value.features else {}
        return read_frame(map(plain, value.with_format(None)), name, options, names)
    if is_instance(value, "datasets", "Column"):
        classes = getattr(value.features, "feature", None)
        options = replace(options, labels=options.labels or tuple(getattr(classes, "names", ())))
    if is_instance(value, "pandas", "DataFrame"):
        frame = value.reset_index(drop=not any(value.index.names)).convert_dtypes().astype(object)
        rows = frame.where(frame.notna(), None).to_dict("records")
        return read_frame(map(plain, rows), name, options, {})
    if is_instance(value, "spacy", "DocBin"):
        from spacy.vocab import Vocab

        value = value.get_docs(Vocab())
    if is_instance(value, "spacy", "Doc") or isinstance(value, Mapping):
        value = [value]
    if isinstance(value, bytes) or not isinstance(value, Iterable):
        raise _not_tags(name, value)
    items = list(value)
    if items and all(is_instance(item, "spacy", "Doc") for item in items):
        return read_docs(items, name, options)
    if items and all(is_instance(item, "flair", "Sentence") for item in items):
        return _read_flair(items, name, options)
    if items and all(_is_record(item) for item in items):
        return read_records(LabelledRecords(enumerate(map(plain, items), start=1), name, options))
    return _read_tags(items, name, options)


def _names_files(item: object) -> bool:
    """A string in a list may be a tag, so it counts only if something has that name."""
    return isinstance(item, os.PathLike) or (isinstance(item, str) and any(glob.iglob(item)))  # noqa: PTH207


def is_instance(value: object, library: str, *classes: str) -> bool:
    return any(
        base.__name__ in classes and base.__module__.partition(".")[0] == library
        for base in type(value).__mro__
    )


def _is_record(item: Any) -> bool:
    match item:
        case {} | [str(), {}]:  # The second is one of spaCy's training examples.
            return True
    return False


def _read_flair(sentences: Sequence[Any], name: str, options: ReadOptions) -> Reading:
    """Reads one layer of spans: the one named as `tag_column`, or else `ner`, or else the first."""
    layers = sorted({n for s in sentences for n in s.annotation_layers if s.get_spans(n)})
    ranked = rank_fields(layers, ["ner"], options)
    layer = str(options.tag_column or next(iter(ranked), "ner"))
    if layers and layer not in layers:
        raise EnsembleError(f"{name}: no span has the layer {layer!r}", suggest(layer, layers))
    values = enumerate((plain(sentence.to_dict(layer)) for sentence in sentences), start=1)
    reading = read_records(LabelledRecords(values, name, replace(options, tag_column=None)))
    return reading.with_notes(unread_note([layer], ranked[1:], [layer], options))


def plain(value: Any) -> Any:
    """Returns a value as JSON would hold it: without tuples, arrays or a library's own objects."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    for method in ("tolist", "to_dict", "model_dump"):
        if hasattr(value, method):
            return plain(getattr(value, method)())
    return value


def _read_tags(items: Sequence[Any], name: str, options: ReadOptions) -> Reading:
    sentences = []
    for item in items:
        tags = item.tolist() if hasattr(item, "tolist") else item
        if isinstance(tags, str | bytes | Mapping) or not isinstance(tags, Iterable):
            raise _not_tags(name, item)
        sentences.append([tag for tag in map(plain, tags) if tag != PADDING])
    flat = [tag for sentence in sentences for tag in sentence]
    words: Iterable[Sequence[str]] = ([""] * len(sentence) for sentence in sentences)
    if flat and all(type(tag) is list and len(tag) == 2 and type(tag[0]) is str for tag in flat):
        words, flat = ([word for word, _ in pairs] for pairs in sentences), [tag for _, tag in flat]
    if strays := [tag for tag in flat if type(tag) not in (str, int)]:
        raise _not_tags(name, strays[0])
    reading = Reading(name, "", Corpus.from_sentences(words, name))
    reading = with_tags(reading, *factorise(map(str, flat)), options.labels, options.task)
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
