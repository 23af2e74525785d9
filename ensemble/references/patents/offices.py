"""The USPTO's and the EPO's XML, singly or as a bulk file of concatenated documents."""

import itertools
import re
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import NamedTuple

from ensemble.common.errors import EnsembleError, counted, warn
from ensemble.references.patents.patent import Patent, without_padding
from ensemble.storage.markup import Element, paragraphs, parse_xml, plain_text
from ensemble.storage.text import TextStream


class _Layout(NamedTuple):
    """Where a DTD keeps each part, as XPaths from the root."""

    country: str
    number: str
    kind: str
    title: str
    text: str
    front_page: str | None


_ID = "*/publication-reference/document-id"
_US_SINCE_2005 = _Layout(
    country="'US'",
    number=f"{_ID}/doc-number",
    kind=f"{_ID}/kind",
    title="*/invention-title",
    text="abstract | description | claims",
    front_page="*/references-cited//nplcit | */us-references-cited//nplcit",
)
# European grants repeat their title and claims in three languages.
_OWN_LANGUAGE = "[@lang = ../@lang or not(@lang and ../@lang)]"
_ANY_OFFICE = _US_SINCE_2005._replace(
    country=f"{_ID}/country",
    title="*//invention-title[@lang = ancestor::*[@ucid]/@lang]",
    text=f"abstract{_OWN_LANGUAGE} | description | claims{_OWN_LANGUAGE}",
    front_page="*//non-patent-citations/nplcit/text",
)
_LAYOUTS = {
    "us-patent-grant": _US_SINCE_2005,
    "us-patent-application": _US_SINCE_2005,
    "PATDOC": _Layout(
        country="'US'",
        number="SDOBI/B100/B110",
        kind="SDOBI/B100/B130",
        title="SDOBI//B540",
        text="SDOAB | SDODE | SDOCL",
        front_page="SDOBI//B562/NCIT",
    ),
    "patent-application-publication": _Layout(
        country="'US'",
        number="*/document-id/doc-number",
        kind="*/document-id/kind-code",
        title="*//title-of-invention",
        text="subdoc-abstract | subdoc-description | subdoc-claims",
        front_page=None,
    ),
    "ep-patent-document": _ANY_OFFICE._replace(
        country="'EP'",
        number="@doc-number | SDOBI/B100/B110",
        kind="@kind | SDOBI/B100/B130",
        title="SDOBI//B542[preceding-sibling::B541[1] = ancestor::ep-patent-document/@lang]",
        front_page="SDOBI//B562",
    ),
    "patent-document": _ANY_OFFICE,  # MAREC and CLEF-IP.
    "fulltext-document": _ANY_OFFICE,  # The EPO's Open Patent Services.
}
_BLOCKS = {"p", "heading", "li", "row", "dt", "claim-text", "paragraph", "PARA", "H", "CLMSTEP"}
_CELLS = {"entry", "dd", "br", "number"}
_DECLARATION = re.compile(r"(?=<\?xml\s)")
_ROOT = re.compile(r"(?s)(?:[^<]++|<!--.*?-->|<[?!])*+<([\w.:-]+)[\s>/]")
_ONLY_COMMENTS = re.compile(r"(?s)(?:[\s\ufeff\x1a]++|<!--.*?-->)*+")


def read_xml(stream: TextStream) -> Iterator[Patent | EnsembleError]:
    """Yields each patent, or an error for a document that is damaged or of an unknown kind."""
    listings = 0
    for (_, line), numbered in itertools.groupby(_pieces(stream.blocks()), itemgetter(0)):
        pieces = map(itemgetter(1), numbered)
        opening = "".join(itertools.islice(pieces, 2))  # The first may be a few characters.
        if (root := _ROOT.match(opening)) and root[1] == "sequence-cwu":
            listings += 1  # They can be huge, so they are never held.
        elif not _ONLY_COMMENTS.fullmatch(source := "".join([opening, *pieces])):
            try:
                document = parse_xml(source.rstrip("\ufeff\x1a"), stream.name, line)
            except EnsembleError as error:
                yield error
            else:
                yield from _patents_in(document, f"{stream.name}:{line}")
    if listings:
        warn(f"{stream.name}: passed over {counted(listings, 'sequence listing')}")


def _pieces(blocks: Iterable[str]) -> Iterator[tuple[tuple[int, int], str]]:
    """The text, cut before each XML declaration, with its document's count and first line."""
    document, line, held = (0, 1), 1, ""
    for block in blocks:
        text = held + block
        # A declaration may straddle two blocks.
        cut = text.find("<", -len("<?xml"))
        text, held = (text, "") if cut < 0 else (text[:cut], text[cut:])
        for position, piece in enumerate(_DECLARATION.split(text) if "<?xml" in text else [text]):
            if position:
                document = (document[0] + 1, line)
            yield document, piece
            line += piece.count("\n")
    yield document, held


def _patents_in(root: Element, place: str) -> Iterator[Patent | EnsembleError]:
    """Yields the root if it is a patent, or else the patents that it wraps."""
    if root.nsmap and root.tag not in _LAYOUTS:
        for element in root.iter("{*}*"):
            element.tag = element.tag.rpartition("}")[2]
    documents = [root] if root.tag in _LAYOUTS else list(root.iter(*_LAYOUTS))
    if not documents:
        yield _unknown(root, place)
    for document in documents:
        yield _patent(document, _LAYOUTS[document.tag], place)
    if documents and root.tag not in _LAYOUTS:
        parts = root.iter("description", "claims")
        others = (part.getparent() for part in parts if not list(part.iterancestors(*_LAYOUTS)))
        yield from (_unknown(other, place) for other in dict.fromkeys(others))


def _unknown(document: Element, place: str) -> EnsembleError:
    remedy = f"These are: {', '.join(_LAYOUTS)}."
    return EnsembleError(f"{place}: <{document.tag}> is not a known kind of patent", remedy)


def _patent(document: Element, layout: _Layout, place: str) -> Patent | EnsembleError:
    country, number, kind = (document.xpath(f"normalize-space({path})") for path in layout[:3])
    if not number:
        return EnsembleError(
            f"{place}: this patent has no publication number", f"It belongs in {layout.number}."
        )
    number = f"{country}{without_padding(number) if country == 'US' else number}{kind}"
    title, text = (
        paragraphs(plain_text(part, _BLOCKS, _CELLS) for part in document.xpath(path))
        for path in (layout.title, layout.text)
    )
    if not text:
        warn(f"{place}: {number} has no abstract, description or claims")
    cited = document.xpath(layout.front_page) if layout.front_page else []
    return Patent(number, paragraphs([title, text]), tuple(filter(None, map(plain_text, cited))))
