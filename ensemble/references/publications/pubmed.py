"""PubMed XML: the baseline and update files, and what EFetch returns."""

from collections.abc import Iterator

from lxml import etree

from ensemble.references.publications.publication import Citation, Publication
from ensemble.storage.markup import PARSER_OPTIONS, Element, malformed, plain_text
from ensemble.storage.streams import TextStream

_ENTRIES = ("PubmedArticle", "PubmedBookArticle", "DeleteCitation")
_IN_ARTICLE = {
    "year": ("Journal/JournalIssue/PubDate/Year", "Journal/JournalIssue/PubDate/MedlineDate"),
    "journal": ("Journal/Title",),
    "volume": ("Journal/JournalIssue/Volume",),
    "issue": ("Journal/JournalIssue/Issue",),
    "pages": ("Pagination/MedlinePgn", "Pagination/StartPage"),
    "last_page": ("Pagination/EndPage",),
    "doi": ("../../PubmedData/ArticleIdList/*[@IdType='doi']", "ELocationID[@EIdType='doi']"),
    "title": ("ArticleTitle", "VernacularTitle"),
}


def read_pubmed(stream: TextStream) -> Iterator[Publication]:
    parser = etree.XMLPullParser(tag=_ENTRIES, **PARSER_OPTIONS)
    try:
        for number, block in enumerate(stream.blocks()):
            parser.feed((block if number else block.lstrip()).encode())
            for _, entry in parser.read_events():
                if (article := entry.find("MedlineCitation/Article")) is not None:
                    yield _publication(article)
                entry.clear()
                while entry.getprevious() is not None:
                    del entry.getparent()[0]
        parser.close()
    except etree.XMLSyntaxError as error:
        raise malformed(error, stream.name) from None


def _publication(article: Element) -> Publication:
    fields = {field: _first(article, *paths) for field, paths in _IN_ARTICLE.items()}
    authors = [
        {"family": _first(author, "LastName", "CollectiveName")}
        for author in article.iterfind("AuthorList/Author")
    ]
    pmid = _first(article, "../PMID")
    abbreviation = _first(article, "Journal/ISOAbbreviation", "../MedlineJournalInfo/MedlineTA")
    return Publication(pmid, Citation.of(fields | {"authors": authors}), abbreviation or None, pmid)


def _first(element: Element, *paths: str) -> str:
    return next(filter(None, (plain_text(element.find(path)) for path in paths)), "")
