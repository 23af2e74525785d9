"""USPTO grants and applications in XML, singly or as a bulk file of concatenated documents."""

import itertools
import re
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import NamedTuple

from lxml import etree

from ensemble.core.errors import EnsembleError
from ensemble.references.patents.patent import Patent
from ensemble.storage.markup import PARSER_OPTIONS, Element, malformed, paragraphs, plain_text
from ensemble.storage.streams import TextStream


class _Layout(NamedTuple):
    """Where a DTD keeps each part, as paths from the root."""

    number: str
    kind: str
    text: str
    front_page: str | None


_SINCE_2005 = _Layout(
    number="*/publication-reference/document-id/doc-number",
    kind="*/publication-reference/document-id/kind",
    text="*/invention-title | abstract | description | claims",
    front_page="*/references-cited//nplcit | */us-references-cited//nplcit",
)
_LAYOUTS = {
    "us-patent-grant": _SINCE_2005,
    "us-patent-application": _SINCE_2005,
    "PATDOC": _Layout(
        number="SDOBI/B100/B110",
        kind="SDOBI/B100/B130",
        text="SDOBI//B540 | SDOAB | SDODE | SDOCL",
        front_page="SDOBI//B562/NCIT",
    ),
    "patent-application-publication": _Layout(
        number="*/document-id/doc-number",
        kind="*/document-id/kind-code",
        text="*//title-of-invention | subdoc-abstract | subdoc-description | subdoc-claims",
        front_page=None,
    ),
}
_BLOCKS = {"p", "heading", "li", "row", "dt", "claim-text", "paragraph", "PARA", "H", "CLMSTEP"}
_CELLS = {"entry", "dd", "br", "number"}
_DECLARATION = re.compile(r"(?=<\?xml\s)")
_ROOT = re.compile(r"(?:[^<]|<\?.*?\?>|<!--.*?-->)*+<(?:!DOCTYPE\s+)?([\w.-]+)[\s>/]", re.DOTALL)


def read_uspto(stream: TextStream) -> Iterator[Patent | EnsembleError]:
    for (_, line), numbered in itertools.groupby(_pieces(stream.blocks()), itemgetter(0)):
        pieces = map(itemgetter(1), numbered)
        opening = "".join(itertools.islice(pieces, 2))  # The first may be a few characters.
        root = _ROOT.match(opening)
        # Sequence listings can be huge, so they are passed over without being held.
        if (root and root[1] not in _LAYOUTS) or not opening.strip():
            continue
        source = "".join([opening, *pieces]).rstrip("\ufeff\x1a")
        try:
            document = etree.fromstring(source.encode(), etree.XMLParser(**PARSER_OPTIONS))
        except etree.XMLSyntaxError as error:
            if root or opening.startswith("<?xml"):  # Otherwise a comment above the first.
                yield malformed(error, stream.name, line)
        else:
            if layout := _LAYOUTS.get(document.tag):
                yield _patent(document, layout, f"{stream.name}:{line}")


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


def _patent(document: Element, layout: _Layout, place: str) -> Patent | EnsembleError:
    if not (padded := plain_text(document.find(layout.number))):
        return EnsembleError(
            f"{place}: this patent has no publication number", f"It belongs in {layout.number}."
        )
    number = re.sub(r"^(\D*)0+", r"\1", padded)
    cited = document.xpath(layout.front_page) if layout.front_page else []
    return Patent(
        f"US{number}{plain_text(document.find(layout.kind))}",
        paragraphs(plain_text(part, _BLOCKS, _CELLS) for part in document.xpath(layout.text)),
        tuple(filter(None, map(plain_text, cited))),
    )
