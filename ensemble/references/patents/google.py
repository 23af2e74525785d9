"""Google Patents pages, as the server sends them, singly or one after another."""

import re
from collections.abc import Iterator

from lxml import etree

from ensemble.common.errors import EnsembleError
from ensemble.references.patents.patent import Patent
from ensemble.storage.markup import Element, paragraphs, plain_text
from ensemble.storage.text import TextStream

_SECTIONS = ("abstract", "description", "claims")
_BLOCKS = {"p", "div", "heading", "li", "tr", "dt", "pre", "claim-statement", "claim-text"}
_CELLS = {"td", "th", "dd", "br"}
# Google's own headings, and the original that a translated page puts before each sentence.
_NOT_THE_PATENT = "./h2 | .//script | .//style | .//*[@class='google-src-text']"
_REMEDY = "Download the page again, as HTML only."
_PAGE_START = re.compile(r"(?i)(?=<!doctype html)")


def read_google(stream: TextStream) -> Iterator[Patent | EnsembleError]:
    """Yields each page's patent, or an error for a page that is damaged."""
    for line, source in _pages(stream):
        yield _patent(source, stream.name, line)


def _pages(stream: TextStream) -> Iterator[tuple[int, str]]:
    """Yields each page with its first line. What precedes the first `<html` belongs to it."""
    first_line, held, has_begun = 1, list[str](), False
    for number, line in enumerate(stream.lines(), start=1):
        for piece in _PAGE_START.split(line):
            if has_begun and _PAGE_START.match(piece):
                yield first_line, "".join(held)
                first_line, held, has_begun = number, [], False
            held.append(piece)
            has_begun = has_begun or "<html" in piece.lower()
    yield first_line, "".join(held)


def _patent(source: str, name: str, first_line: int) -> Patent | EnsembleError:
    if source.count("<section") > source.count("</section"):
        last_line = first_line + source.rstrip().count("\n")
        return EnsembleError(f"{name}:{last_line}: the page is cut short", _REMEDY)
    parser = etree.HTMLParser(
        encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True
    )
    page = etree.fromstring(source.encode(), parser)
    if page is None:
        return EnsembleError(f"{name}:{first_line}: the page is empty", _REMEDY)
    sections = [page.find(f".//section[@itemprop='{part}']") for part in _SECTIONS]
    texts = [_text_of(section) for section in sections if section is not None]
    if not (number := _number(page)) or not texts:
        lacking = "text" if number else "publication number"
        return EnsembleError(f"{name}:{first_line}: this patent's page has no {lacking}", _REMEDY)
    text = paragraphs([*_meta(page, "DC.title")[:1], *texts])
    return Patent(number, text, _meta(page, "citation_reference"))


def _number(page: Element) -> str:
    """The meta tags leave out the kind, so they come second. Later numbers are other patents'."""
    listed = _meta(page, "citation_patent_number")
    listed += _meta(page, "citation_patent_publication_number")
    own = plain_text(page.find(".//dd[@itemprop='publicationNumber']"))
    return own or "".join(listed[:1]).replace(":", "")


def _meta(page: Element, name: str) -> tuple[str, ...]:
    contents = page.xpath("//meta[@name=$name]/@content", name=name)
    return tuple(filter(None, (" ".join(content.split()) for content in contents)))


def _text_of(section: Element) -> str:
    for element in section.xpath(_NOT_THE_PATENT):
        element.clear(keep_tail=True)
    return plain_text(section, _BLOCKS, _CELLS)
