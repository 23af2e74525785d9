"""Reads several taggers' labels of one text, each from a file or an object."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from ensemble.formats.base import Reading, ReadOptions
from ensemble.formats.objects import read_object
from ensemble.formats.shared.records import MissingTextError


def read_each(
    taggers: Mapping[str, Any], options: ReadOptions, gold: Any = None
) -> dict[str, Reading]:
    """Reads each tagger's labels. One that has only ids takes the others' texts, or the gold's."""
    readings: dict[str, Reading] = {}
    for name, labels in taggers.items():
        try:
            reading = read_object(labels, name, options)
        except MissingTextError:
            continue
        # Tokens fill most of the memory, so equal ones are held once.
        tokens = next(iter(readings.values()), reading).corpus.tokens
        is_copy = reading.corpus.tokens is not tokens and reading.corpus.tokens == tokens
        if is_copy and reading.annotation is not None and not reading.annotators:
            corpus = replace(reading.corpus, tokens=tokens)
            annotation = replace(reading.annotation, corpus=corpus)
            reading = replace(reading, corpus=corpus, annotation=annotation)
        readings[name] = reading
    if len(readings) == len(taggers):
        return readings
    sources = list(readings.values())
    if gold is not None:
        with warnings.catch_warnings(action="ignore"):  # It is read again, as the gold.
            sources.append(read_object(gold, "gold", options.for_gold()))
    options = replace(options, known_texts=_texts_by_id(sources))
    return {
        name: readings.get(name) or read_object(labels, name, options)
        for name, labels in taggers.items()
    }


def _texts_by_id(readings: Iterable[Reading]) -> dict[str, str]:
    """Returns the raw text of each id on which the readings agree."""
    texts = defaultdict(set)
    for reading in readings:
        for unit in reading.corpus.units:
            if unit.has_id and reading.corpus.offsets is not None:
                texts[unit.id].add(unit.text)
    return {id: own.pop() for id, own in texts.items() if len(own) == 1}


def by_annotator(readings: Mapping[str, Reading]) -> dict[str, Reading]:
    """Makes a tagger of each annotator, named `file/annotator` unless there is just one file."""
    taggers = {}
    for name, reading in readings.items():
        if not reading.annotators:
            taggers[name] = reading
        for annotator, labels in reading.annotators.items():
            own_name = f"{name}/{annotator}" if len(readings) > 1 else annotator
            taggers[own_name] = replace(reading, annotation=labels, annotators={})
    return taggers
