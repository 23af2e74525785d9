"""A Google Patents page, as the server sends it."""

from collections.abc import Iterator

from lxml import etree

from ensemble.core.errors import EnsembleError
from ensemble.references.patents.patent import Patent
from ensemble.storage.markup import Element, paragraphs, plain_text
from ensemble.storage.streams import TextStream

_SECTIONS = ("abstract", "description", "claims")
_BLOCKS = {"p", "div", "heading", "li", "tr", "dt", "pre", "claim-statement", "claim-text"}
_CELLS = {"td", "th", "dd", "br"}
# Google's own headings, and the original that a translated page puts before each sentence.
_NOT_THE_PATENT = "./h2 | .//script | .//style | .//*[@class='google-src-text']"
_REMEDY = "Download the page again, as HTML only."


def read_google(stream: TextStream) -> Iterator[Patent]:
    source = "".join(stream.blocks())
    if source.count("<section") > source.count("</section"):
        last_line = source.count("\n") + 1
        raise EnsembleError(f"{stream.name}:{last_line}: the page is cut short", _REMEDY)
    parser = etree.HTMLParser(
        encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True
    )
    page = etree.fromstring(source.encode(), parser)
    sections = [page.find(f".//section[@itemprop='{name}']") for name in _SECTIONS]
    texts = [_text_of(section) for section in sections if section is not None]
    if not (number := _number(page)) or not texts:
        lacking = "text" if number else "publication number"
        raise EnsembleError(f"{stream.name}: this patent's page has no {lacking}", _REMEDY)
    text = paragraphs([*_meta(page, "DC.title")[:1], *texts])
    yield Patent(number, text, _meta(page, "citation_reference"))


def _number(page: Element) -> str:
    """The meta tags leave out the kind, so they come second. Later numbers are other patents'."""
    listed = _meta(page, "citation_patent_number") + _meta(
        page, "citation_patent_publication_number"
    )
    own = plain_text(page.find(".//dd[@itemprop='publicationNumber']"))
    return own or "".join(listed[:1]).replace(":", "")


def _meta(page: Element, name: str) -> tuple[str, ...]:
    contents = page.xpath("//meta[@name=$name]/@content", name=name)
    return tuple(filter(None, (" ".join(content.split()) for content in contents)))


def _text_of(section: Element) -> str:
    for element in section.xpath(_NOT_THE_PATENT):
        element.clear(keep_tail=True)
    return plain_text(section, _BLOCKS, _CELLS)
