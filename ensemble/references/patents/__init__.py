"""Patents, from Google Patents pages and USPTO XML. lxml is imported only to read one."""

import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Literal

from ensemble.core.errors import EnsembleError
from ensemble.references.patents.patent import Patent
from ensemble.storage.streams import NotTextError, TextStream, text_streams

__all__ = ["Patent", "holds_patents", "read_patents"]

# A bulk file may open with a sequence listing.
_USPTO_ROOT = re.compile(
    r"<(?:!DOCTYPE\s+)?(?:us-patent-(?:grant|application)|patent-application-publication|PATDOC"
    r"|sequence-cwu)[\s>]"
)
_GOOGLE_MARK = re.compile(
    r"""<meta\s[^<>]*name=["']?citation_patent_|itemprop="publicationNumber"""
)


def holds_patents(path: Path) -> bool:
    """Judged by the first block of the file, or of each member of a zip."""
    if not path.is_file():  # Looking into a pipe would use it up.
        return False
    try:
        with closing(text_streams(path)) as streams:
            return any(map(_publisher, streams))
    except EnsembleError:
        return False


def read_patents(path: Path) -> Iterator[Patent | EnsembleError]:
    """A damaged document comes as an error in its place, and the rest are still read."""
    from ensemble.references.patents.google import read_google
    from ensemble.references.patents.offices import read_uspto

    readers = {"google": read_google, "uspto": read_uspto}
    try:
        for stream in text_streams(path):
            try:
                if publisher := _publisher(stream):
                    yield from readers[publisher](stream)
            except EnsembleError as error:
                yield error
    except EnsembleError as error:
        yield error


def _publisher(stream: TextStream) -> Literal["google", "uspto"] | None:
    try:
        head = stream.head
    except NotTextError:  # Zips also hold drawings.
        return None
    if not head.lstrip().startswith("<"):
        return None
    return "uspto" if _USPTO_ROOT.search(head) else "google" if _GOOGLE_MARK.search(head) else None
