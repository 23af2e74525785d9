"""The USPTO's grants of 1976 to 2001, in its APS text format (the "Green Book").

A line opens with a key of up to four characters, or with spaces if it continues the one above.
"""

import re
from collections.abc import Iterator

from ensemble.common.errors import EnsembleError
from ensemble.references.patents.patent import Patent, without_padding
from ensemble.storage.text import TextStream

_OPENING = re.compile(r"\s*(?:HHHHHT.*\s+)?PATN\s+WKU\s")
_TEXT_SECTIONS = {"ABST", "GOVT", "PARN", "BSUM", "DRWD", "DETD", "CLMS", "DCLM"}
_SECTIONS = {*_TEXT_SECTIONS, "INVT", "ASSG", "PRIR", "REIS", "RLAP", "CLAS", "UREF", "FREF"}
_SECTIONS |= {"OREF", "LREP", "PCTA"}


def is_aps(head: str) -> bool:
    return bool(_OPENING.match(head))


def read_aps(stream: TextStream) -> Iterator[Patent | EnsembleError]:
    fields: list[tuple[str, str, list[str]]] = []
    section, first_line = "", 0
    for number, line in enumerate(stream.lines(), start=1):
        key, words = line[:4].strip(), line[4:].strip("\x1a").split()
        if key == "PATN":
            if first_line:
                yield _patent(fields, f"{stream.name}:{first_line}")
            fields, section, first_line = [], key, number
        elif key in _SECTIONS:
            section = key
        elif key:
            fields.append((section, key, words))
        elif fields:
            fields[-1][2].extend(words)
    yield _patent(fields, f"{stream.name}:{first_line}")


def _patent(fields: list[tuple[str, str, list[str]]], place: str) -> Patent | EnsembleError:
    filled = [(section, key, " ".join(words)) for section, key, words in fields if words]
    if not (numbers := [value for _, key, value in filled if key == "WKU"]):
        return EnsembleError(f"{place}: this patent has no number", "It belongs in a line WKU.")
    paragraphs = [
        value
        for section, key, value in filled
        if key == "TTL" or (section in _TEXT_SECTIONS and key != "NUM")
    ]
    cited = tuple(value for section, _, value in filled if section == "OREF")
    # The ninth character is a check digit.
    return Patent(f"US{without_padding(numbers[0][:8])}", "\n\n".join(paragraphs), cited)
