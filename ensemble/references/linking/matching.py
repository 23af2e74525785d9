"""Compares a reference with its candidate records field by field, and classifies the link.

Each field agrees, conflicts, or is inconclusive (missing on one side, or too close to call). A
candidate's match weight is the sum of `_MATCH_WEIGHTS` over the fields that agree.
"""

import functools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rapidfuzz import fuzz
from rapidfuzz.distance import OSA

from ensemble.references.folding import fold, folded_words, number_in
from ensemble.references.linking.journals import JournalMatcher
from ensemble.references.publications.publication import ARXIV_DOI_PREFIX, Citation, Publication
from ensemble.references.rows import LinkStatus

MAX_CANDIDATES_LISTED = 10

_MATCH_WEIGHTS = {
    "doi": 4,
    "title": 2,
    **dict.fromkeys(("first_author", "year", "journal", "volume", "first_page"), 1),
}
_DEFINITE_WEIGHT, _POSSIBLE_WEIGHT = 4, 3  # The least for a link, and for an ambiguous candidate.
_NUMBER_FIELDS = {"year", "volume", "first_page"}
_VETO_FIELDS = {"doi", "first_author", *_NUMBER_FIELDS}  # A conflict rules a record out.
_CORROBORATING_FIELDS = {"doi", "title", "second_author", "last_page"}
# Thresholds on `fuzz.ratio`, a string similarity from 0 to 100.
_SAME_NAME, _IDENTICAL_TITLE, _SAME_TITLE, _DIFFERENT_TITLE = 80, 97, 90, 50
_MIN_TITLE_LENGTH = 15
_find_part_numbers = re.compile(r"\d+|\b[IVX]+\b|\b[Pp]art \w+").findall

Agreement = bool | None
"""True if a field agrees, False if it conflicts, and None if the comparison is inconclusive."""


class Candidate(NamedTuple):
    """A record, and the outcome of comparing the reference with it."""

    record: Publication
    agreeing: tuple[str, ...]
    conflicting: tuple[str, ...]
    weight: int

    @property
    def is_ruled_out(self) -> bool:
        """True if the conflicts show this to be another work, whatever its match weight."""
        vetoes = _VETO_FIELDS.intersection(self.conflicting)
        if "doi" in self.agreeing:
            return len(vetoes) > 1
        if vetoes or len(self.conflicting) > 2:
            return True
        # Among millions of records, a common name recurs at one volume and page of another journal.
        needs_corroboration = "journal" in self.conflicting or (
            "first_page" not in self.agreeing and bool(self.conflicting)
        )
        return needs_corroboration and _CORROBORATING_FIELDS.isdisjoint(self.agreeing)

    @property
    def has_one_wrong_number(self) -> bool:
        """True if the first author, the journal and two of year, volume and first page agree."""
        wrong = _NUMBER_FIELDS.intersection(self.conflicting)
        required = (_NUMBER_FIELDS - wrong) | {"first_author", "journal"}
        return len(wrong) == 1 and required.issubset(self.agreeing)


class Link(NamedTuple):
    status: LinkStatus
    match: Candidate | None = None
    """Set only if the status is `definite`."""
    candidate_ids: tuple[str, ...] = ()


def classify(cited: Citation, records: Iterable[Publication], journals: JournalMatcher) -> Link:
    """Links a reference to one of the records, or to none. Records with one id are one work."""
    candidates = [compare(cited, record, journals) for record in records]
    candidates.sort(key=lambda c: (c.weight, len(c.agreeing) - len(c.conflicting)), reverse=True)
    possible = [c for c in candidates if c.weight >= _POSSIBLE_WEIGHT and not c.is_ruled_out]
    if not possible or possible[0].weight < _DEFINITE_WEIGHT:
        near_misses = [c for c in candidates if c.has_one_wrong_number]
        mistyped = [c for c in near_misses if _wrong_number_is_typo(cited, c)]
        if len(_ids(mistyped)) == 1:
            return Link("definite", mistyped[0])
        if not (possible or mistyped):
            return Link("not_found", None, _ids(near_misses))
        return Link("ambiguous", None, _ids(mistyped + possible))
    best = possible[0]
    rivals = [c for c in candidates if _explains_conflicts(c, best)]
    if rivals:
        return Link("ambiguous", None, _ids([best, *rivals]))
    if all(c.record.id == best.record.id or _is_worse(c, best) for c in possible):
        return Link("definite", best)
    return Link("ambiguous", None, _ids(possible))


def _ids(candidates: Iterable[Candidate]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(c.record.id for c in candidates))[:MAX_CANDIDATES_LISTED]


def _wrong_number_is_typo(cited: Citation, candidate: Candidate) -> bool:
    """True if other fields show that this is the cited work, and not another by its authors."""
    known = candidate.record.citation
    agreeing, conflicting = candidate.agreeing, candidate.conflicting
    if set(conflicting) - _NUMBER_FIELDS - {"issue"}:
        return False
    if cited.title and known.title:  # Part II has almost the title of part I.
        if _find_part_numbers(cited.title) != _find_part_numbers(known.title):
            return False
        if "title" in agreeing:
            is_identical = fuzz.ratio(fold(cited.title), fold(known.title)) >= _IDENTICAL_TITLE
            return is_identical or "first_page" in agreeing
    if "issue" in conflicting:
        return False
    if "first_page" in conflicting:
        page = known.first_page or ""
        is_one_edit_away = len(page) > 2 and OSA.distance(cited.first_page or "", page) == 1
        # A one-page letter may share its last page with the paper before it.
        return "last_page" in agreeing and is_one_edit_away and page != known.last_page
    return "last_page" in agreeing or "second_author" in agreeing


def _explains_conflicts(rival: Candidate, best: Candidate) -> bool:
    """True if `best` has the wrong title or last page, and a near miss has the right one."""
    conflicts = {"title", "last_page"}.intersection(best.conflicting)
    if not conflicts or "doi" in best.agreeing or rival.record.id == best.record.id:
        return False
    return rival.has_one_wrong_number and conflicts.issubset(rival.agreeing)


def _is_worse(candidate: Candidate, best: Candidate) -> bool:
    """True if `candidate` has a lower match weight or more conflicting fields than `best`."""
    return candidate.weight < best.weight or len(candidate.conflicting) > len(best.conflicting)


def compare(cited: Citation, record: Publication, journals: JournalMatcher) -> Candidate:
    known = record.citation
    comparison = {
        "doi": _compare_dois(cited.doi, known.doi),
        "first_author": _compare_authors(cited.authors or (), known.authors or (), 0),
        "second_author": _compare_authors(cited.authors or (), known.authors or (), 1),
        "year": _compare_years(cited.year, known.year),
        "journal": _compare_journals(cited.journal, record, journals),
        "volume": _compare_numbers(cited.volume, known.volume),
        "issue": _compare_numbers(cited.issue, known.issue),
        "first_page": _compare_pages(cited.first_page, known.first_page),
        "last_page": _compare_numbers(cited.last_page, known.last_page),
        "title": _compare_titles(cited.title, known.title),
    }
    agreeing, conflicting, weight = [], [], 0
    for field, agrees in comparison.items():
        if agrees:
            agreeing.append(field)
            weight += _MATCH_WEIGHTS.get(field, 0)
        elif agrees is False:
            conflicting.append(field)
    return Candidate(record, tuple(agreeing), tuple(conflicting), weight)


def _compare_dois(cited: str | None, known: str | None) -> Agreement:
    """A prefix is inconclusive: a line break may cut a DOI short, or join the next word to it."""
    if not (cited and known):
        return None
    if cited == known:
        return True
    if cited.startswith(ARXIV_DOI_PREFIX) != known.startswith(ARXIV_DOI_PREFIX):
        return None  # A work has one DOI as a preprint, and another in its journal.
    shorter, longer = sorted((cited, known), key=len)
    splits_number = longer[len(shorter) - 1 : len(shorter) + 1].isdigit()  # `.12` is not `.123`.
    return None if longer.startswith(shorter) and not splits_number else False


def _compare_authors(cited: Sequence[str], known: Sequence[str], position: int) -> Agreement:
    """The same name at another position in the record's list is inconclusive."""
    if position >= len(cited) or position >= len(known):
        return None
    if same_name(cited[position], known[position]):
        return True
    return None if any(same_name(cited[position], name) for name in known) else False


@functools.lru_cache(2**16)
def same_name(one: str, other: str) -> bool:
    """True if two surnames are spelled alike, or one has all the words of the other."""
    if one == other or fuzz.ratio(fold(one), fold(other)) >= _SAME_NAME:
        return True
    shorter, longer = sorted((set(folded_words(one)), set(folded_words(other))), key=len)
    return bool(shorter) and shorter <= longer


def _compare_years(cited: int | None, known: int | None) -> Agreement:
    """One year apart is inconclusive, since works often appear online before they do in print."""
    if cited is None or known is None or abs(cited - known) == 1:
        return None
    return cited == known


def _compare_journals(cited: str | None, record: Publication, matcher: JournalMatcher) -> Agreement:
    """A suffix is inconclusive: the parser may have cut a name short, or left an author on it."""
    known = [name for name in (record.citation.journal, record.journal_abbreviation) if name]
    if not (cited and known):
        return None
    if any(matcher.are_same(cited, name) for name in known):
        return True
    given, folded = fold(cited), map(fold, known)
    return None if any(name.endswith(given) or given.endswith(name) for name in folded) else False


def _compare_numbers(cited: str | None, known: str | None) -> Agreement:
    if not (cited and known):
        return None
    return cited == known or (number_in(cited) or fold(cited)) == (number_in(known) or fold(known))


def _compare_pages(cited: str | None, known: str | None) -> Agreement:
    """`S12` against `12` is inconclusive: it is in a supplement, but citers often drop the S."""
    agrees = _compare_numbers(cited, known)
    if not agrees or cited == known:
        return agrees
    letters = ["".join(filter(str.isalpha, fold(page or ""))) for page in (cited, known)]
    if letters[0] == letters[1]:
        return True
    return False if all(letters) else None


def _compare_titles(cited: str | None, known: str | None) -> Agreement:
    if not (cited and known) or len(cited) < _MIN_TITLE_LENGTH:
        return None
    similarity = fuzz.ratio(fold(cited), fold(known))
    return None if _DIFFERENT_TITLE < similarity < _SAME_TITLE else similarity >= _SAME_TITLE
