"""PubMed XML: the baseline and update files, and what EFetch returns."""

import itertools
import re
from collections.abc import Iterator

from lxml import etree

from ensemble.references.publications.publication import (
    AUTHORS_KEPT,
    Citation,
    Deletion,
    Entry,
    Publication,
    text_of,
    timestamp,
)
from ensemble.storage.markup import PARSER_OPTIONS, Element, malformed, plain_text
from ensemble.storage.text import TextStream

_ENTRIES = ("PubmedArticle", "PubmedBookArticle", "DeleteCitation")
# Other values of `pii` are a publisher's own codes, such as S0092-8674(20)30229-4.
_ARTICLE_NUMBER = re.compile(r"[A-Za-z]{0,8}\d{1,9}(?:[a-z]{1,2}\d+)?")


def read_pubmed(stream: TextStream) -> Iterator[Entry]:
    parser = etree.XMLPullParser(tag=_ENTRIES, **PARSER_OPTIONS)
    try:
        for number, block in enumerate(stream.blocks()):
            parser.feed((block if number else block.lstrip()).encode())
            for _, entry in parser.read_events():
                if entry.tag == "DeleteCitation":
                    yield from (Deletion(id, id) for id in map(plain_text, entry.iter("PMID")))
                elif publication := _publication(entry):
                    yield publication
                entry.clear()
                while entry.getprevious() is not None:
                    del entry.getparent()[0]
        parser.close()
    except etree.XMLSyntaxError as error:
        raise malformed(error, stream.name) from None


def _publication(entry: Element) -> Publication | None:
    parts = _children(entry)
    citation = _children(parts.get("MedlineCitation"))
    if not (article := _children(citation.get("Article"))):
        return None
    journal = _children(article.get("Journal"))
    issue = _children(journal.get("JournalIssue"))
    pages = _children(article.get("Pagination"))
    locations = _by_attribute(citation["Article"], "ELocationID", "EIdType")
    ids = _by_attribute(
        _children(parts.get("PubmedData")).get("ArticleIdList"), "ArticleId", "IdType"
    )
    number = _ARTICLE_NUMBER.fullmatch(_first(locations, "pii"))
    fields = {
        "year": _first(_children(issue.get("PubDate")), "Year", "MedlineDate"),
        "journal": _first(journal, "Title"),
        "volume": _first(issue, "Volume"),
        "issue": _first(issue, "Issue"),
        "pages": _first(pages, "MedlinePgn", "StartPage") or (number and number[0]),
        "last_page": _first(pages, "EndPage"),
        "doi": _first(ids, "doi") or _first(locations, "doi"),
        "title": _first(article, "ArticleTitle", "VernacularTitle"),
    }
    names = (
        article["AuthorList"].iter("LastName", "CollectiveName") if "AuthorList" in article else ()
    )
    surnames = (text_of(plain_text(name)) or "" for name in names)
    abbreviation = _first(journal, "ISOAbbreviation") or _first(
        _children(citation.get("MedlineJournalInfo")), "MedlineTA"
    )
    pmid = _first(citation, "PMID")
    kept = Citation.of(fields, itertools.islice(surnames, AUTHORS_KEPT))
    date = _children(citation.get("DateRevised"))
    revised = "".join(_first(date, part).zfill(2) for part in ("Year", "Month", "Day"))
    return Publication(pmid, kept, abbreviation or None, pmid, timestamp(revised))


def _children(element: Element | None) -> dict[str, Element]:
    """Returns the first child of each name, which is much faster than a search for each."""
    return {} if element is None else {child.tag: child for child in reversed(element)}


def _by_attribute(element: Element | None, tag: str, attribute: str) -> dict[str, Element]:
    children = () if element is None else element.iterchildren(tag, reversed=True)
    return {child.get(attribute): child for child in children}


def _first(elements: dict[str, Element], name: str, otherwise: str = "") -> str:
    return plain_text(elements.get(name)) or plain_text(elements.get(otherwise))
