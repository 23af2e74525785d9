"""How well a record fits a reference, and what follows from the fits of all its candidates."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from rapidfuzz import fuzz

from ensemble.references.journals import Journals
from ensemble.references.keys import fold, folded_words, number_in
from ensemble.references.publications import Citation, Publication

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
_CORROBORATING = {"doi", "title", "second_author", "last_page"}
_SAME_NAME, _SAME_TITLE, _OTHER_TITLE = 80, 90, 50
_SHORTEST_TITLE = 15
_MOST_CANDIDATES_SHOWN = 10


class Fit(NamedTuple):
    record: Publication
    agreeing: tuple[str, ...]
    differing: tuple[str, ...]

    @property
    def weight(self) -> int:
        return sum(_WEIGHTS.get(field, 0) for field in self.agreeing)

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
    def rank(self) -> tuple[int, int]:
        return self.weight, len(self.agreeing) - len(self.differing)


class Link(NamedTuple):
    status: Status
    fit: Fit | None = None
    candidates: tuple[str, ...] = ()


def decide(reference: Citation, records: Iterable[Publication], journals: Journals) -> Link:
    """Records that share an id are one work, as different sources give it."""
    fits = sorted(
        (compare(reference, r, journals) for r in records), key=lambda fit: fit.rank, reverse=True
    )
    possible = [fit for fit in fits if fit.weight >= _WORTH_A_LOOK and not fit.is_contradicted]
    if not possible:
        return Link("not_found")
    best = possible[0]
    works = tuple(dict.fromkeys(fit.record.id for fit in possible))
    is_alone = all(fit.record.id == best.record.id or _is_beaten(fit, best) for fit in possible)
    if best.weight >= _ENOUGH and is_alone:
        return Link("definite", best)
    return Link("ambiguous", None, works[:_MOST_CANDIDATES_SHOWN])


def _is_beaten(fit: Fit, best: Fit) -> bool:
    """Having fewer fields on record is no defeat, unless they are those that matter."""
    return fit.weight < best.weight or len(fit.differing) > len(best.differing)


def compare(cited: Citation, record: Publication, journals: Journals) -> Fit:
    """A field that either lacks, or that is too close to call, counts neither way."""
    known = record.citation
    verdicts = {
        "doi": cited.doi == known.doi if cited.doi and known.doi else None,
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
    return Fit(
        record,
        tuple(field for field, verdict in verdicts.items() if verdict),
        tuple(field for field, verdict in verdicts.items() if verdict is False),
    )


def _author(cited: Sequence[str] | None, known: Sequence[str] | None, place: int) -> bool | None:
    if not (cited and known and place < len(cited) and place < len(known)):
        return None
    if _same_name(cited[place], known[place]):
        return True
    return None if any(_same_name(cited[place], name) for name in known) else False


def _same_name(one: str, other: str) -> bool:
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
    return (number_in(cited) or fold(cited)) == (number_in(known) or fold(known))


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
