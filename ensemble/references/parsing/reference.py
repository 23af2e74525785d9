"""Parses one reference with rules.

It first finds the locator: the volume, issue and pages. It then takes the authors from the start,
and splits the text between the two into a title and a journal.
"""

import functools
import re
from collections.abc import Callable
from typing import Literal, NamedTuple

from ensemble.references.parsing.authors import take_authors
from ensemble.references.parsing.books import before_imprint, has_editors
from ensemble.references.parsing.cleaning import clean, take_doi
from ensemble.references.parsing.numbers import YEAR, Numbers, find_numbers
from ensemble.references.parsing.preprints import parse_preprint
from ensemble.references.parsing.standards import parse_gbt, parse_gost
from ensemble.references.parsing.titles import (
    book_title,
    split_title_and_journal,
    title_after_numbers,
)
from ensemble.references.parsing.words import has_journal_word, has_word
from ensemble.references.publications.publication import Citation, split_pages, surname_of

ReferenceKind = Literal["publication", "patent", "other"]
MAX_REFERENCE_LENGTH = 5000

_PATENT = re.compile(
    r"""\b(?: (?i: pat(?:ent)?s?\.?\ ?(?:nos?\b|appl|publ|specif|\#|\d[\d,\ ]{5})
                | (?:appl(?:ication|n)?|ser(?:ial)?|publ?(?:ication)?)\.?\ nos?\.?\ ?\d+\ ?[-/]\ ?\d
                | office\ action | (?:search|examination)\ report | notice\ of\ allowance
                | written\ opinion | report\ on\ patentability )
            | PCT\ ?/ | WO[-\ ]?\d{2,4}\ ?/?\ ?\d{4}
            | (?:U\.?\ ?S\.?|EP|JP|DE|GB|FR|CN|KR|CA|AU)(?:[-\ ]+[AB]\d?\b)?[-:\ ]*
              (?:\d{6}|\d{1,2},\ ?\d{3},\ ?\d{3}|\d?\ ?\d{3}\ \d{3}|\d{4}\ ?[-/]\ ?\d{6}) )
    | \[P(?:/OL)?\](?:[.,]|\Z)  # GB/T 7714's code for a patent""",
    re.VERBOSE,
)
_DATABASE = re.compile(r"(?i)\b(?:accession n|genbank|uniprot|swiss-?prot\b)")
_JOURNAL_WITH_PART_NUMBER = re.compile(r"(?i)(?:perkin|faraday) trans\w*\.?\Z")
# Proceedings of Science names each volume after its meeting, as in `PoS LATTICE 2014`.
_MEETING = re.compile(r"P[oO]S\W*([A-Z][\w-]+)\)?")
IBID = re.compile(
    r"(?i)\W*(?:see\W+(?:also\W+)?)?(?:id|idem|ibid|ibidem)\b"
    r"(?:\W*(?:at|pp?|pages?)\b[-–\d\s.,]*+)?\W*"
)
_CROSS_REFERENCE = re.compile(
    r"\b(?:supra|infra|op\. ?cit|loc\. ?cit|ibid(?=\W*\Z))(?![-\w]| [a-z]{3})"
)
_MAY_HAVE_CROSS_REFERENCE = re.compile(r"upra|nfra|\. ?cit|ibid").search
_WEB_OF_SCIENCE = re.compile(
    rf"""(?:(?P<author>[^,\d]+),\ )?(?P<year>{YEAR}),\ (?P<journal>[^,]+)(?=,\ [VP]\w*\d)
    (?:,\ V(?P<volume>[\w-]+))?(?:,\ (?:P|p|ARTN\ )(?P<page>\w+))?
    (?:,\ ?(?:DOI|ARTN|UNSP|PII).*)?\W*""",
    re.VERBOSE,
)
_ARTICLE_NUMBER = re.compile(r"[A-Za-z]\d{5,}")
_SERIES = re.compile(r"([A-Z])(\d+)")


class ClassifiedCitation(NamedTuple):
    citation: Citation
    kind: ReferenceKind


Reviser = Callable[[str, Citation], Citation]
"""Given a cleaned text and the rules' reading of it, returns a better one."""
_OTHER = ClassifiedCitation(Citation(), "other")


@functools.lru_cache(2**15)  # A family of patents cites the same works in the same words.
def parse_reference(text: str, revise: Reviser | None = None) -> ClassifiedCitation:
    """Returns the fields of one reference. Only a publication has any."""
    if len(text) > MAX_REFERENCE_LENGTH:
        return _OTHER
    doi, text = take_doi(cleaned := clean(text))
    if IBID.fullmatch(text):
        return ClassifiedCitation(Citation(), "publication")
    if _MAY_HAVE_CROSS_REFERENCE(text) and (pointer := _CROSS_REFERENCE.search(text)):
        cited = parse_fields(text[: pointer.start()].rstrip(" ,("), doi)
        if cited.authors and not any(map(str.isalpha, text[pointer.end() + 12 :])):
            return ClassifiedCitation(cited, "publication")
    delimited = _parse_web_of_science(text) or parse_gbt(text) or parse_gost(text)
    citation = delimited._replace(doi=doi) if delimited else parse_fields(text, doi)
    if preprint := parse_preprint(cleaned, citation):
        return ClassifiedCitation(preprint, "publication")
    journal = citation.journal and not _PATENT.search(f"{citation.journal} No")
    has_locator = journal and citation.volume and citation.first_page
    if not (doi or (has_locator and citation.authors and citation.year)):
        if _PATENT.search(text):
            return ClassifiedCitation(Citation(), "patent")
        if not has_locator and _DATABASE.search(text):
            return _OTHER
    if not _is_publication(citation, text):
        return _OTHER
    if revise and not delimited and has_word(text):
        citation = revise(text, citation)
    return ClassifiedCitation(citation, "publication")


def _parse_web_of_science(text: str) -> Citation | None:
    """Reads a cited reference such as `Okada N, 1999, J BIOL CHEM, V12, P34`."""
    if not ((", V" in text or ", P" in text) and (found := _WEB_OF_SCIENCE.fullmatch(text))):
        return None
    author, year, journal, volume, page = found.groups()
    authors = (surname_of(author),) if author and "Anonymous" not in author else None
    return Citation(authors, int(year), journal, volume, first_page=page)


def parse_fields(text: str, doi: str | None = None) -> Citation:
    numbers = find_numbers(text)
    has_locator = bool(numbers.volume or numbers.pages)
    authors, between = take_authors(text[: numbers.start], needs_journal=has_locator)
    title, journal = split_title_and_journal(between)
    is_article = journal and numbers.volume and has_journal_word(journal)
    if not (is_article and numbers.pages) and (book := _parse_book(between, text, numbers)):
        title, journal = book
    elif not journal and has_locator and not title:
        journal = split_title_and_journal(text[numbers.end :])[1]
    elif not journal and numbers.volume and '"' in between:
        title, journal = None, title
    elif not title:
        title = title_after_numbers(text[numbers.end :])
    volume = numbers.volume
    if journal and volume in ("1", "2") and _JOURNAL_WITH_PART_NUMBER.search(journal):
        journal, volume = f"{journal} {volume}", None
    pages = numbers.pages
    if volume and not pages and _ARTICLE_NUMBER.fullmatch(volume):
        volume, pages = None, volume
    if journal and volume and (series := _SERIES.fullmatch(volume)):
        journal, volume = f"{journal} {series[1]}", series[2]
    if journal and (meeting := _MEETING.fullmatch(journal)):
        journal, volume = "PoS", meeting[1] + (volume or "")
    first_page, last_page = split_pages(pages)
    return Citation(
        authors or None, numbers.year, journal, volume, numbers.issue, first_page, last_page, doi,
        title,
    )  # fmt: skip


def _parse_book(between: str, text: str, numbers: Numbers) -> tuple[str | None, str | None] | None:
    """Returns a book's title and series, or None if no publisher, place or editor marks a book."""
    if numbers.volume and numbers.pages and not has_editors(between):
        return None  # An article's title may hold a place, or a `Press`.
    before = before_imprint(between)
    if before is None and before_imprint(text[numbers.end :]) is None:
        return None
    title, series = split_title_and_journal(before := between if before is None else before)
    if series and numbers.volume and has_journal_word(series):
        return title, series
    return book_title(before), None


def _is_publication(citation: Citation, text: str) -> bool:
    """True if enough fields were found to take the text for a reference to a publication."""
    if citation.doi or (citation.volume and (citation.first_page or citation.journal)):
        return True
    if citation.authors:
        return bool(citation.year or citation.volume or citation.title or "et al" in text)
    return bool((citation.journal or citation.title) and citation.year)
