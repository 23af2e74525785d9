"""Tells `[string, type]` from `[type, string]`, in a model's answers that are lists of pairs."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

from ensemble.formats.shared.quotes import is_quote, occurrences

_ANSWERS_SAMPLED = 100
_SETTLING_LEAD = 5
"""With this many more answers in one order, a type that the text holds turns no answer round."""


@dataclass(frozen=True)
class PairOrder:
    """What a file's answers show. By default nothing, so that each is judged by its own text."""

    lead: int = 0
    """How many more answers put the type first than the string."""
    types: frozenset[str] = frozenset()
    """The types of the answers in the commoner order."""

    @classmethod
    def of(cls, answers: Iterable[tuple[list[Any], str]]) -> Self:
        """Learns from the first answers, each its items and its text, whose order is plain."""
        listed = ((_pairs_in(items), text) for items, text in answers)
        judged = ((pairs, _type_first_lead(pairs, text)) for pairs, text in listed if pairs)
        plain = list(islice(((pairs, own > 0) for pairs, own in judged if own), _ANSWERS_SAMPLED))
        lead = sum(1 if is_type_first else -1 for _, is_type_first in plain)
        usual = (pairs for pairs, is_type_first in plain if is_type_first == (lead > 0))
        return cls(lead, frozenset(pair[0 if lead > 0 else 1] for own in usual for pair in own))

    def strings_first(self, items: list[Any], text: str) -> list[Any]:
        """Returns one answer's items, with its pairs as `[string, type, ...]`."""
        if not (pairs := _pairs_in(items)):
            return items
        lead = sum((pair[0] in self.types) - (pair[1] in self.types) for pair in pairs)
        if not lead and abs(self.lead) < _SETTLING_LEAD:
            lead = _type_first_lead(pairs, text)
        if (lead or self.lead) <= 0:
            return items
        return [[item[1], item[0], *item[2:]] if _is_pair(item) else item for item in items]


def _type_first_lead(pairs: list[list[Any]], text: str) -> int:
    """Counts the pairs whose second string is in the text, less those whose first is."""
    lead = sum(is_quote(pair[1], text) - is_quote(pair[0], text) for pair in pairs)
    return lead or sum(
        bool(occurrences(text, pair[1])) - bool(occurrences(text, pair[0])) for pair in pairs
    )


def _pairs_in(items: list[Any]) -> list[list[Any]]:
    return list(filter(_is_pair, items))


def _is_pair(item: Any) -> bool:
    """A pair that was made from a named type is a tuple, whose order is not in doubt."""
    if type(item) is not list or len(item) < 2 or not (type(item[0]) is type(item[1]) is str):
        return False
    return not (item[0].isdecimal() and item[1].isdecimal())
