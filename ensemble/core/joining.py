"""Finds the documents of one corpus in another: by id, else by equal text, else by order.

A *unit* is what a file lists one by one: a record if it has those, and otherwise a document.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ensemble.common.arrays import Ints, ranges
from ensemble.common.errors import EnsembleError
from ensemble.core.characters import Characters
from ensemble.core.corpus import Corpus

ABSENT = -1
_MIN_SAME_TOKENS, _MIN_SAME_WORDS = 0.5, 0.8
"""The share that makes two texts one: of tokens in the same rows, or of words in any order."""
_MAX_REWRITTEN_RUN, _MIN_SIMILARITY = 8, 0.6
_MAX_OTHER_WORDS = 0.1
"""The share of a text's tokens that may be other words altogether, if more shows it to be one."""


class Placement(NamedTuple):
    """Where each token of a corpus lies in the reference's characters, or `ABSENT`."""

    starts: Ints
    ends: Ints
    rewritten: Sequence[tuple[int, str]] = ()
    """The tokens that were placed by their position alone, each with the reference's own."""


class _Unit(NamedTuple):
    id: str | None
    text: str
    characters: Characters
    start: int
    end: int

    @property
    def tokens(self) -> Sequence[str]:
        return self.characters.corpus.tokens[self.start : self.end]

    @property
    def bounds(self) -> Ints:
        """Its tokens' bounds, from its own first character."""
        bounds = self.characters.bounds[self.start : self.end + 1]
        return bounds - bounds[0]


class Joiner:
    """The text that other corpora are placed in. It can grow by the units that they add."""

    def __init__(self, reference: Characters) -> None:
        self.reference = reference
        self.added: list[Corpus] = []
        self._units: list[_Unit] = []
        self._offsets = [0]
        self._by_id: defaultdict[str | None, list[int]] = defaultdict(list)
        self._by_text: defaultdict[str, list[int]] = defaultdict(list)
        self._register(_units_of(reference))

    def place(self, other: Characters) -> Placement:
        """Returns where a corpus lies. A unit that is like one here, yet differs, is an error."""
        reference = self.reference
        if not ids_disagree(reference.corpus, other.corpus):
            if other.text != reference.text and other.other_spelling.text == reference.text:
                other = other.other_spelling
            if other.text == reference.text:
                return Placement(other.bounds[:-1], other.bounds[1:])
        units = _units_of(other)
        by_id = self._has_same_ids(units)
        found = self._find_equal(units, by_id)
        if None in found and not by_id and (whole := self._place_whole(other, units, found)):
            return whole

        starts, ends = np.full((2, len(other.corpus)), ABSENT)
        rewritten: list[tuple[int, str]] = []
        for unit, number in zip(units, self._find_rest(units, found, by_id), strict=True):
            if number is None:
                continue
            bounds, own = unit.bounds, self._units[number]
            if unit.text != own.text:
                if not _are_same_rows(own, unit):
                    raise own.characters.mismatch(other, own.start, unit.start)
                bounds = own.bounds
                rewritten += _differing(own, unit)
            bounds = bounds + self._offsets[number]
            starts[unit.start : unit.end], ends[unit.start : unit.end] = bounds[:-1], bounds[1:]
        return Placement(starts, ends, rewritten)

    def add_absent(self, other: Characters, placement: Placement) -> None:
        """Appends the units of a corpus that are not here yet."""
        absent = [unit for unit in _units_of(other) if placement.starts[unit.start] == ABSENT]
        if absent:
            starts, ends = np.array([(unit.start, unit.end) for unit in absent]).T
            self.added.append(other.corpus.take(ranges(starts, ends)))
            self._register(absent)

    def knows_any_id(self, corpus: Corpus) -> bool:
        return any(id in self._by_id for id in corpus.ids)

    def _register(self, units: list[_Unit]) -> None:
        for number, unit in enumerate(units, len(self._units)):
            self._by_id[unit.id].append(number)
            self._by_text[unit.text].append(number)
            self._offsets.append(self._offsets[-1] + len(unit.text))
        self._units += units

    def _has_same_ids(self, units: list[_Unit]) -> bool:
        """Tells whether ids name the same texts here, unlike rows that two files number from 1."""
        agree = [
            any(_are_alike(self._units[number], unit) for number in self._by_id[unit.id][:10])
            for unit in units
            if unit.id is not None and unit.id in self._by_id
        ]
        return 2 * sum(agree) > len(agree)

    def _find_equal(self, units: list[_Unit], by_id: bool) -> list[int | None]:
        """Pairs units whose texts are equal, and ids too if those count. Repeats pair in turn."""
        waiting: dict[tuple[str | None, str], Iterator[int]] = {}
        used: set[int | None] = set()

        def find(id: str | None, text: str, takes_any_id: bool = True) -> int | None:
            if (id, text) not in waiting:
                numbers = self._by_text.get(text, ()) if id is None else self._by_id.get(id, ())
                waiting[id, text] = (
                    n
                    for n in numbers
                    if self._units[n].text == text and (takes_any_id or self._units[n].id is None)
                )
            number = next((n for n in waiting[id, text] if n not in used), None)
            used.add(number)
            return number

        if not by_id:
            return [find(None, unit.text) for unit in units]
        found = [None if unit.id is None else find(unit.id, unit.text) for unit in units]
        # A text is no match for the same text under another id.
        lacks_ids = any(unit.id is None for unit in units)
        return [
            find(None, unit.text, lacks_ids) if number is None else number
            for unit, number in zip(units, found, strict=True)
        ]

    def _find_rest(
        self, units: list[_Unit], found: list[int | None], by_id: bool
    ) -> Iterator[int | None]:
        """Pairs each remaining unit by its id, or else with the next here if the two are alike."""
        used, previous = set(found), -1
        for unit, number in zip(units, found, strict=True):
            if number is None and by_id and unit.id is not None:
                number = next((n for n in self._by_id.get(unit.id, ()) if n not in used), None)
            elif number is None and previous + 1 < len(self._units) and previous + 1 not in used:
                number = previous + 1 if _are_alike(self._units[previous + 1], unit) else None
            used.add(number)
            previous = previous if number is None else number
            yield number

    def _place_whole(
        self, other: Characters, units: list[_Unit], found: list[int | None]
    ) -> Placement | None:
        """Places a corpus that is cut into other units, by its sentences or else by its rows."""
        if (placement := self._place_sentences(other)) is not None:
            return placement
        own, theirs = (_Unit(None, "", c, 0, len(c.corpus)) for c in (self.reference, other))
        is_in_order = all(number in (None, place) for place, number in enumerate(found))
        if (is_in_order or len(units) != len(self._units)) and _are_same_rows(own, theirs):
            in_place = (own._replace(start=u.start, end=u.end) for u in units)
            # Rows of tokens follow one original, while raw texts may only follow one template.
            if all(
                map(_are_same_rows if other.corpus.offsets is None else _are_alike, in_place, units)
            ):
                bounds = self.reference.bounds
                return Placement(bounds[:-1], bounds[1:], _differing(own, theirs))
        return None

    def _place_sentences(self, other: Characters) -> Placement | None:
        """Finds every sentence in the reference, trying first just after the one before."""
        text, sentence_ends = self.reference.text, self._sentence_ends
        used: set[int] = set()
        waiting: dict[str, Iterator[int]] = {}
        shifts, cursor = [], 0
        for start, end in pairwise(other.bounds[other.corpus.sentence_bounds].tolist()):
            sentence = other.text[start:end]
            follows = text.startswith(sentence, cursor) and cursor not in used
            is_prefix = cursor + len(sentence) not in sentence_ends and sentence in self._sentences
            if sentence and (is_prefix or not follows):
                places = waiting.setdefault(sentence, self._occurrences(sentence))
                place = next((place for place in places if place not in used), None)
                if place is None and not follows:
                    return None
                cursor = cursor if place is None else place
            if sentence:
                used.add(cursor)
            shifts.append(cursor - start)
            cursor += len(sentence)
        shift = np.repeat(shifts, np.diff(other.corpus.sentence_bounds))
        starts, ends = other.bounds[:-1] + shift, other.bounds[1:] + shift
        order = np.lexsort((ends, starts))
        is_disjoint = (starts[order[1:]] >= ends[order[:-1]]).all()
        # A piece of a sentence is a file that lost some tokens, and no part of the text.
        gaps = np.flatnonzero(starts[order[1:]] > ends[order[:-1]])
        edges = [*starts[order[[0, *gaps + 1]]].tolist(), *ends[order[[*gaps, -1]]].tolist()]
        return Placement(starts, ends) if is_disjoint and sentence_ends.issuperset(edges) else None

    def _occurrences(self, sentence: str) -> Iterator[int]:
        """Yields where the reference has this sentence, or else where one of its own opens so."""
        yield from self._sentences.get(sentence, ())
        place = -1
        while (place := self.reference.text.find(sentence, place + 1)) >= 0:
            if place in self._sentence_ends:
                yield place

    @cached_property
    def _sentence_ends(self) -> set[int]:
        return set(self.reference.bounds[self.reference.corpus.sentence_bounds].tolist())

    @cached_property
    def _sentences(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for start, end in pairwise(sorted(self._sentence_ends)):
            places[self.reference.text[start:end]].append(start)
        return dict(places)


def ids_disagree(one: Corpus, other: Corpus) -> bool:
    """Tells whether two corpora list some of the same ids, and not in the same places."""
    return one.ids != other.ids and not set(other.ids).isdisjoint(one.ids)


def shares_nothing(reference: Characters, other: Characters) -> EnsembleError:
    """Returns the error for a corpus of which no part is in the reference."""
    if len(reference.corpus.units) > 1 and len(other.corpus.units) > 1:
        cause = reference.mismatch(other).cause
        return EnsembleError(cause, "They have no document in common. Check that both are meant.")
    return reference.mismatch(other)


def _units_of(characters: Characters) -> list[_Unit]:
    units = characters.corpus.units
    starts = [*(unit.start for unit in units), len(characters.corpus)]
    return [
        _Unit(unit.id if unit.has_id else None, characters.between(*edges), characters, *edges)
        for unit, edges in zip(units, pairwise(starts), strict=True)
        if edges[0] < edges[1]
    ]


def _are_alike(one: _Unit, other: _Unit) -> bool:
    """Tells whether two units are versions of one text, and not one template with other names."""
    if len(one.tokens) == len(other.tokens):
        return one.text == other.text or _are_same_rows(one, other, max_other_words=0)
    words, other_words = (Counter(map(str.casefold, unit.tokens)) for unit in (one, other))
    same = 2 * (words & other_words).total() / (words + other_words).total()
    return one.text == other.text or same >= _MIN_SAME_WORDS


def _are_same_rows(one: _Unit, other: _Unit, max_other_words: float = _MAX_OTHER_WORDS) -> bool:
    """Tells whether the tokens correspond one to one, and only some were rewritten."""
    if one.end - one.start != other.end - other.start:
        return False
    own, theirs = (np.array([t.casefold() for t in unit.tokens], object) for unit in (one, other))
    differs = np.asarray(own != theirs)
    edges = np.flatnonzero(np.diff(differs, prepend=False, append=False))
    # A token that was lost, and another added further on, shift those between by one row.
    shifted = differs[1:] & differs[:-1] & ((own[1:] == theirs[:-1]) | (own[:-1] == theirs[1:]))
    return bool(
        differs.sum() <= (1 - _MIN_SAME_TOKENS) * len(differs)
        and np.diff(edges)[::2].max(initial=0) <= _MAX_REWRITTEN_RUN
        and not (shifted[1:] & shifted[:-1]).any()
        and sum(map(_is_other_word, own[differs], theirs[differs]))
        <= round(max_other_words * len(own))
    )


def _is_other_word(one: str, other: str) -> bool:
    """Tells another word or number from a respelling, or from a placeholder such as `[UNK]`."""
    if not (one.isalnum() and other.isalnum()):
        return False
    return one.isdigit() or SequenceMatcher(None, one, other).ratio() < _MIN_SIMILARITY


def _differing(own: _Unit, other: _Unit) -> list[tuple[int, str]]:
    pairs = enumerate(zip(own.tokens, other.tokens, strict=True), other.start)
    return [(position, token) for position, (token, theirs) in pairs if token != theirs]
