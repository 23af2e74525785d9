"""What a corpus holds, and what may be wrong with it."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ensemble.common.errors import EnsembleError, EnsembleWarning, counted, excerpt
from ensemble.common.results import Result, Table, printable
from ensemble.core.corpus import Corpus
from ensemble.formats import read_all
from ensemble.formats.base import Reading, ReadOptions, abridged

_TOKENS_TRIED = 200
# A stray full stop recurs in any corpus, and leaks nothing.
_SHORTEST_SENTENCE_COMPARED = 2


@dataclass(frozen=True)
class FileSummary:
    name: str
    format: str
    encoding: str
    scheme: str | None
    documents: int
    sentences: int
    tokens: int
    entities: int
    by_type: dict[str, int]
    ill_formed: list[str]
    """The place of each tag that was repaired."""
    skipped_rows: int


@dataclass(frozen=True)
class Check(Result):
    """What some files hold, what may be wrong with them, and which could not be read."""

    files: list[FileSummary]
    problems: list[str]
    errors: list[str]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def blocks(self) -> Iterator[Table | str]:
        if not self.files:
            return
        keys = ("format", "encoding", "scheme", "documents", "sentences", "tokens", "skipped_rows")
        rows = [
            [key.replace("_", " "), *(getattr(file, key) for file in self.files)]
            for key in (*keys, "entities")
        ]
        for kind in sorted({kind for file in self.files for kind in file.by_type}):
            rows.append([f"  {kind or '(unnamed)'}", *(f.by_type.get(kind, 0) for f in self.files)])
        yield Table(["", *(file.name for file in self.files)], rows)
        yield ""
        yield from map(printable, self.problems or ["No problems found in these."])


def check_files(sources: Mapping[str, Sequence[Path]], options: ReadOptions) -> Check:
    """Reads each named group of files, and compares the others with the first."""
    readings, errors = {}, []
    for name, paths in sources.items():
        try:
            readings[name] = _read_quietly(paths, name, options)
        except EnsembleError as error:
            errors.append(str(error))
    return Check(list(map(summarise, readings.values())), list(find_problems(readings)), errors)


def summarise(reading: Reading) -> FileSummary:
    corpus, annotation = reading.corpus, reading.annotation
    has_tags = annotation is not None and corpus.offsets is None
    return FileSummary(
        reading.name,
        reading.format,
        reading.encoding,
        reading.scheme.name if has_tags else None,
        len(corpus.documents),
        corpus.sentence_count,
        len(corpus),
        len(annotation or ()),
        _entities(reading),
        list(map(corpus.locate, reading.repairs.tolist())),
        len(reading.skipped),
    )


def find_problems(splits: Mapping[str, Reading], *, with_notes: bool = True) -> Iterator[str]:
    """Yields the problems within each split, and between them. The first is the training data.

    Without `with_notes`, it passes over what was guessed, left unread or not found.
    """
    names = list(splits)
    sentences = {name: _sentences(splits[name].corpus) for name in names if len(names) > 1}
    for number, (name, reading) in enumerate(splits.items()):
        if with_notes:
            yield from _unread(name, reading)
        if len(reading.repairs):
            yield _ill_formed(name, reading)
        spellings = Counter(map(str.casefold, _entities(reading)))
        if alike := [kind for kind in _entities(reading) if spellings[kind.casefold()] > 1]:
            yield f"{name} has types that differ only in case: {', '.join(alike)}"
        kinds = _entities(reading)
        if "" in kinds and len(kinds) > 1:
            yield f"{name} has tags with no type among typed ones, from {_first(reading, '')}"
        if joined := [kind for kind in kinds if re.search(r"[|+,; ][BIESLU]-", kind)]:
            yield (
                f"{name} has several tags in one, read as the type {excerpt(joined[0])}, "
                f"at {_first(reading, joined[0])}"
            )
        if number and splits[names[0]].annotation is not None:
            yield from _unseen_types(name, reading, names[0], splits[names[0]])
        for earlier in names[:number]:
            if shared := sentences[name].keys() & sentences[earlier].keys():
                first = min(shared, key=sentences[name].__getitem__)
                here, there = (
                    splits[n].corpus.locate(sentences[n][first]) for n in (name, earlier)
                )
                count = counted(len(shared), "sentence")
                yield f"{name} shares {count} with {earlier}, such as {here} and {there}"


def _read_quietly(paths: Sequence[Path], name: str, options: ReadOptions) -> Reading:
    """Reads files, and gives all their warnings as notes, to be listed among the problems."""
    with warnings.catch_warnings(record=True, action="always", category=EnsembleWarning) as given:
        reading = read_all(paths, name, options)
    ours = (str(each.message) for each in given if each.category is EnsembleWarning)
    return replace(reading, notes=tuple(ours))


def _unread(name: str, reading: Reading) -> Iterator[str]:
    yield from (
        note if note.startswith(reading.name) else f"{name}: {note}" for note in reading.notes
    )
    if reading.annotation is None:
        yield (
            f"{name} has no tags that could be found; `tag_column` says where they are, "
            "and parts of speech need `task` to be tokens"
        )
    elif not len(reading.annotation):
        yield f"{name} has no entities"
    opening = reading.corpus.tokens[:_TOKENS_TRIED]
    if 2 * sum(token.count(" ") > 2 for token in opening) > len(opening):
        yield f"{name} has tokens that look like whole sentences, such as {excerpt(opening[0])}"


def _entities(reading: Reading) -> dict[str, int]:
    if reading.annotation is None:
        return {}
    types = reading.annotation.types
    counts = np.bincount(reading.annotation.type_ids, minlength=len(types)).tolist()
    return {name: count for name, count in zip(types, counts, strict=True) if count}


def _ill_formed(name: str, reading: Reading) -> str:
    places = abridged(list(map(reading.corpus.locate, reading.repairs[:10].tolist())))
    return (
        f"{name} has {counted(len(reading.repairs), 'tag')} ill-formed in {reading.scheme.name}, "
        f"read as conlleval would: {places}"
    )


def _unseen_types(name: str, reading: Reading, train_name: str, train: Reading) -> Iterator[str]:
    known = _entities(train)
    for kind, count in _entities(reading).items():
        if kind not in known:
            yield (
                f"{name} has the type {excerpt(kind)} {counted(count, 'time')}, from "
                f"{_first(reading, kind)}, and {train_name} never does"
            )


def _first(reading: Reading, kind: str) -> str:
    labels = reading.tagged()
    return reading.corpus.locate(int(labels.starts[labels.type_ids == labels.types.index(kind)][0]))


def _sentences(corpus: Corpus) -> dict[tuple[str, ...], int]:
    """Returns where each distinct sentence first starts."""
    return {
        tuple(corpus.tokens[start:end]): start
        for start, end in reversed(list(corpus.sentence_ranges()))
        if end - start >= _SHORTEST_SENTENCE_COMPARED and corpus.tokens[start]
    }
