"""Patents, in the forms that offices and Google publish. lxml is imported only to read one."""

import re
from collections.abc import Iterator

from ensemble.common.errors import EnsembleError
from ensemble.references.patents.aps import is_aps, read_aps
from ensemble.references.patents.patent import Patent
from ensemble.storage.text import TextStream

__all__ = ["Patent", "read_patents"]

# A bulk file may open with a sequence listing.
_OFFICE_ROOT = re.compile(
    r"<(?:!DOCTYPE\s+)?(?:us-patent-(?:grant|application)|patent-application-publication|PATDOC"
    r"|(?:ep-patent|patent|\w*:?fulltext)-document|sequence-cwu)[\s>]"
)
_GOOGLE_MARK = re.compile(
    r"""<meta\s[^<>]*name=["']?citation_patent_|itemprop="publicationNumber"""
)


def read_patents(stream: TextStream) -> Iterator[Patent | EnsembleError] | None:
    """Returns the patents in a text, or None, having used none of it, if it is something else.

    A damaged document comes as an error in its place, and the rest are still read.
    """
    if is_aps(stream.head):
        return read_aps(stream)
    if not stream.head.lstrip().startswith("<"):
        return None
    if _OFFICE_ROOT.search(stream.head):
        from ensemble.references.patents.offices import read_xml

        return read_xml(stream)
    if _GOOGLE_MARK.search(stream.head):
        from ensemble.references.patents.google import read_google

        return read_google(stream)
    return None
