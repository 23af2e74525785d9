"""XML and HTML as plain text. No DTD or external entity is ever loaded."""

import re
from collections.abc import Collection, Iterable
from html.entities import html5
from typing import Any

from lxml import etree

from ensemble.common.errors import EnsembleError

Element = Any
PARSER_OPTIONS: dict[str, Any] = {
    "encoding": "utf-8",  # The text has been decoded, whatever it declares.
    "load_dtd": False,
    "no_network": True,
    "resolve_entities": False,
    "remove_comments": True,
    "remove_pis": True,
}
_BREAK = "\0"  # No XML or HTML text can hold it.
# The unread DTDs share their entities' names with HTML, but for ISO 8879's Greek, such as `&agr;`.
_GREEK = "a b g d e z ee th i k l m n x o p r sf s t u ph kh ps oh"
_SMALL_GREEK = {name: chr(code) for code, name in enumerate(_GREEK.split(), start=ord("α"))}
_ENTITIES = {
    **html5,
    **{f"{name}gr;": letter for name, letter in _SMALL_GREEK.items()},
    **{f"{name.upper()}gr;": letter.upper() for name, letter in _SMALL_GREEK.items()},
}


def plain_text(
    element: Element | None, blocks: Collection[str] = (), cells: Collection[str] = ()
) -> str:
    """Returns the text, with a blank line around `blocks` tags and a space around `cells` tags."""
    if element is None:
        return ""
    if not len(element):
        return " ".join((element.text or "").split())
    pieces: list[str] = []
    for event, node in etree.iterwalk(element, ("start", "end")):
        gap = _BREAK if node.tag in blocks else " " if node.tag in cells else ""
        if event == "end":
            pieces += gap, "" if node is element else node.tail or ""
        else:
            pieces += gap, own_text(node)
    return paragraphs(" ".join(block.split()) for block in "".join(pieces).split(_BREAK))


def own_text(node: Element) -> str:
    """Returns the text before a node's first child, or the character that an entity names."""
    if node.tag is etree.Entity:
        return _ENTITIES.get(f"{node.name};") or node.text
    return node.text or ""


def parse_xml(source: str, name: str, first_line: int = 1) -> Element:
    """Returns the root of a document that starts on `first_line` of the file `name`."""
    try:
        return etree.fromstring(source.encode(), etree.XMLParser(**PARSER_OPTIONS))
    except etree.XMLSyntaxError as error:
        raise malformed(error, name, first_line) from None


def paragraphs(texts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, texts))


def malformed(error: Any, name: str, first_line: int = 1) -> EnsembleError:
    cause = re.sub(r",? line \d+(, column \d+)?", "", error.msg).strip()
    return EnsembleError(
        f"{name}:{first_line + max(error.lineno or 1, 1) - 1}: this is not sound XML: {cause}",
        "Download the file again, or fix it.",
    )
