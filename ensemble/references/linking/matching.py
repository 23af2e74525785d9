"""How well a record fits a reference, and what follows from the fits of all its candidates."""

import functools
import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from rapidfuzz import fuzz
from rapidfuzz.distance import OSA

from ensemble.references.index.keys import fold, folded_words, number_in
from ensemble.references.linking.journals import Journals
from ensemble.references.publications.publication import Citation, Publication

Status = Literal["definite", "ambiguous", "not_found", "unparsed"]

_WEIGHTS = {
    "doi": 4,
    "title": 2,
    "first_author": 1,
    "year": 1,
    "journal": 1,
    "volume": 1,
    "first_page": 1,
}
_ENOUGH, _WORTH_A_LOOK = 4, 3
_STRONG = {"doi", "first_author", "year", "volume", "first_page"}
_NUMBERS = {"year", "volume", "first_page"}
_WHO_AND_WHERE = {"first_author", "journal"}
_CORROBORATING = {"doi", "title", "second_author", "last_page"}
_DOUBTS = {"title", "last_page"}
_SAME_NAME, _VERY_TITLE, _SAME_TITLE, _OTHER_TITLE = 80, 97, 90, 50
_SHORTEST_TITLE = 15
_PART_NUMBERS = re.compile(r"\d+|\b[IVX]+\b|\b[Pp]art \w+").findall
MOST_CANDIDATES_SHOWN = 10


class Fit(NamedTuple):
    record: Publication
    agreeing: tuple[str, ...]
    differing: tuple[str, ...]
    weight: int

    @property
    def is_contradicted(self) -> bool:
        """Among millions, another Wang has this volume and page, so another journal counts."""
        if "doi" in self.agreeing:
            return len(_STRONG.intersection(self.differing)) > 1
        if _STRONG.intersection(self.differing) or len(self.differing) > 2:
            return True
        is_doubted = "journal" in self.differing or (
            "first_page" not in self.agreeing and bool(self.differing)
        )
        return is_doubted and _CORROBORATING.isdisjoint(self.agreeing)

    @property
    def has_one_wrong_number(self) -> bool:
        """Whether the author, the journal and two of year, volume and first page agree."""
        wrong = _NUMBERS.intersection(self.differing)
        return len(wrong) == 1 and (_NUMBERS - wrong) | _WHO_AND_WHERE <= set(self.agreeing)

    @property
    def rank(self) -> tuple[int, int]:
        return self.weight, len(self.agreeing) - len(self.differing)


class Link(NamedTuple):
    status: Status
    fit: Fit | None = None
    candidates: tuple[str, ...] = ()


def decide(cited: Citation, records: Iterable[Publication], journals: Journals) -> Link:
    """Chooses among candidates. Records that share an id are one work, from different sources."""
    fits = [compare(cited, record, journals) for record in records]
    if len(fits) > 1:
        fits.sort(key=lambda fit: fit.rank, reverse=True)
    possible = [fit for fit in fits if fit.weight >= _WORTH_A_LOOK and not fit.is_contradicted]
    if not possible or possible[0].weight < _ENOUGH:
        near = [fit for fit in fits if fit.has_one_wrong_number]
        forgiven = [fit for fit in near if _is_overwhelming(cited, fit)]
        if len(_works(forgiven)) == 1:
            return Link("definite", forgiven[0])
        if not (possible or forgiven):
            return Link("not_found", None, _works(near))
        return Link("ambiguous", None, _works(forgiven + possible))
    best = possible[0]
    if rivals := [fit for fit in fits if _explains_a_doubt(fit, best)]:
        return Link("ambiguous", None, _works([best, *rivals]))
    if all(fit.record.id == best.record.id or _is_beaten(fit, best) for fit in possible):
        return Link("definite", best)
    return Link("ambiguous", None, _works(possible))


def _works(fits: Iterable[Fit]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(fit.record.id for fit in fits))[:MOST_CANDIDATES_SHOWN]


def _is_overwhelming(cited: Citation, fit: Fit) -> bool:
    """Tells whether one wrong number must be a slip, and not another paper by the same authors."""
    if set(fit.differing) - _NUMBERS - {"issue"}:
        return False
    known = fit.record.citation
    if cited.title and known.title:  # Part II has almost the title of part I.
        if _PART_NUMBERS(cited.title) != _PART_NUMBERS(known.title):
            return False
        if "title" in fit.agreeing:
            is_same = fuzz.ratio(fold(cited.title), fold(known.title)) >= _VERY_TITLE
            return is_same or "first_page" in fit.agreeing
    if "issue" in fit.differing:
        return False
    if "first_page" in fit.differing:  # A letter on one page may follow the paper that ends there.
        is_letter = known.first_page == known.last_page
        is_slip = _is_slip(cited.first_page, known.first_page)
        return "last_page" in fit.agreeing and is_slip and not is_letter
    return "last_page" in fit.agreeing or "second_author" in fit.agreeing


def _is_slip(cited: str | None, known: str | None) -> bool:
    """Tells whether one digit is wrong, missing or out of order, in a number that has several."""
    return len(known or "") > 2 and OSA.distance(cited or "", known or "") == 1


def _explains_a_doubt(fit: Fit, best: Fit) -> bool:
    """Tells whether a slip in a number may have led to `best`, whose title or end is another's."""
    doubts = _DOUBTS.intersection(best.differing) if "doi" not in best.agreeing else None
    if not doubts or fit.record.id == best.record.id:
        return False
    return fit.has_one_wrong_number and doubts.issubset(fit.agreeing)


def _is_beaten(fit: Fit, best: Fit) -> bool:
    """Having fewer fields on record is no defeat, unless they are those that matter."""
    return fit.weight < best.weight or len(fit.differing) > len(best.differing)


def compare(cited: Citation, record: Publication, journals: Journals) -> Fit:
    """A field that either lacks, or that is too close to call, counts neither way."""
    known = record.citation
    verdicts = {
        "doi": _doi(cited.doi, known.doi),
        "first_author": _author(cited.authors, known.authors, 0),
        "second_author": _author(cited.authors, known.authors, 1),
        "year": _year(cited.year, known.year),
        "journal": _journal(cited, record, journals),
        "volume": _number(cited.volume, known.volume),
        "issue": _number(cited.issue, known.issue),
        "first_page": _page(cited.first_page, known.first_page),
        "last_page": _number(cited.last_page, known.last_page),
        "title": _title(cited.title, known.title),
    }
    agreeing, differing, weight = [], [], 0
    for field, verdict in verdicts.items():
        if verdict:
            agreeing.append(field)
            weight += _WEIGHTS.get(field, 0)
        elif verdict is False:
            differing.append(field)
    return Fit(record, tuple(agreeing), tuple(differing), weight)


def _doi(cited: str | None, known: str | None) -> bool | None:
    """A break in a line may have cut the DOI short, or joined the next word to it."""
    if not (cited and known):
        return None
    shorter, longer = sorted((cited, known), key=len)
    is_cut = longer.startswith(shorter) and not longer[len(shorter) - 1 :][:2].isdigit()
    return cited == known or (None if is_cut else False)


def _author(cited: Sequence[str] | None, known: Sequence[str] | None, place: int) -> bool | None:
    if not (cited and known and place < len(cited) and place < len(known)):
        return None
    if same_name(cited[place], known[place]):
        return True
    return None if any(same_name(cited[place], name) for name in known) else False


@functools.lru_cache(2**16)
def same_name(one: str, other: str) -> bool:
    if one == other or fuzz.ratio(fold(one), fold(other)) >= _SAME_NAME:
        return True
    shorter, longer = sorted((set(folded_words(one)), set(folded_words(other))), key=len)
    return bool(shorter) and shorter <= longer


def _year(cited: int | None, known: int | None) -> bool | None:
    """A work often appears online the year before it does in print."""
    if cited is None or known is None or abs(cited - known) == 1:
        return None
    return cited == known


def _journal(cited: Citation, record: Publication, journals: Journals) -> bool | None:
    """The parser may have cut a long name in two, or left an author on it."""
    known = [name for name in (record.citation.journal, record.journal_abbreviation) if name]
    if not (cited.journal and known):
        return None
    if any(journals.are_one(cited.journal, name) for name in known):
        return True
    given, folded = fold(cited.journal), list(map(fold, known))
    return None if any(name.endswith(given) or given.endswith(name) for name in folded) else False


def _number(cited: str | None, known: str | None) -> bool | None:
    if not (cited and known):
        return None
    return cited == known or (number_in(cited) or fold(cited)) == (number_in(known) or fold(known))


def _page(cited: str | None, known: str | None) -> bool | None:
    """S12 is in a supplement, and is not page 12, though citers often drop the letter."""
    if not (verdict := _number(cited, known)) or cited == known:
        return verdict
    one, other = ("".join(filter(str.isalpha, fold(page or ""))) for page in (cited, known))
    return one == other if one and other else (None if one or other else True)


def _title(cited: str | None, known: str | None) -> bool | None:
    if not (cited and known) or len(cited) < _SHORTEST_TITLE:
        return None
    likeness = fuzz.ratio(fold(cited), fold(known))
    return None if _OTHER_TITLE < likeness < _SAME_TITLE else likeness >= _SAME_TITLE
