"""Parses the national standards whose marks delimit the title: GOST and GB/T 7714.

GOST: `Ito A.B. Title / A.B. Ito, C. Roe // Journal. 2008. Vol. 53, No. 4. P. 601-607.`
GB/T 7714: `ITO A B, ROE C. Title[J]. Journal, 2015, 40(3): 211-215.`
"""

import re

from ensemble.references.parsing.authors import take_authors
from ensemble.references.parsing.numbers import YEAR, Numbers, find_numbers
from ensemble.references.parsing.titles import as_journal, as_title
from ensemble.references.publications.publication import Citation, split_pages

_CLOSING_YEAR = re.compile(rf"[.,] ?{YEAR}\b.*")
# As in `. Moscow: Nauka`. A journal's own colon follows more than one word.
_IMPRINT = re.compile(r"[.。] ?(?:[^\s.:,]+|New York|\[S\. ?l\.\])\.?: ?[^.:]*\W*\Z")
_TYPE_CODE = re.compile(
    r" ?\[(?P<type>[ACDGJMNRSZ]|EB|DB|CP|DS|CM)(?: ?/ ?(?:OL|CD|DK|MT))?\]"
    r"(?:[.。, ]*(?P<part>// ?)|[.。,] ?|(?<=J\]) ?(?![a-z]))"
)
_GBT_LOCATOR = re.compile(
    rf"""[,.]\ ?(?P<year>{YEAR})(?:-\d\d-\d\d)?
    (?:,\ ?(?P<volume>\d+))?,?\ ?(?:\((?P<issue>[\w/-]+)\))?
    (?:\ ?:\ ?(?P<pages>\w+(?:-\w+)?))?(?=\ ?[.。\[+]|(?<=\d),\ ?\d+\W*\Z|\Z)""",
    re.VERBOSE,
)
_PINYIN_SURNAME = r"(?i:(?:[zcs]h|[bpmfdtnlgkhjqxrzcsyw])?[aeiou]{1,3}(?:ng?)?)"
_PINYIN_NAME = rf"{_PINYIN_SURNAME} [A-Z][a-z]+(?:-[A-Za-z][a-z]+)?"
_PINYIN_NAMES = re.compile(rf"({_PINYIN_NAME}(?:, ?{_PINYIN_NAME})*)(?:, ?et al)?\. ?")


def parse_gost(text: str) -> Citation | None:
    """`//` precedes the journal, and `/` the full list of authors, of whom the first may lead."""
    article, slashes, source = text.partition("//")
    numbers = find_numbers(source) if slashes else None
    if not (numbers and numbers.year and re.match(r" ?[^\W\d]", source)):
        return None
    heading, *statements = re.split(r" / ?(?=[^\W\d]{1,2}\.|\w+,? [^\W\d]\.)", article, maxsplit=1)
    authors, title = take_authors(heading.strip(), needs_journal=False)
    if statements and (listed := take_authors(statements[0].strip(), needs_journal=False)[0]):
        authors, title = listed, title if authors[:1] == listed[:1] else heading
    journal = _IMPRINT.sub("", _CLOSING_YEAR.sub("", source[: numbers.start]))
    return Citation(
        authors or None, numbers.year, as_journal(journal), numbers.volume, numbers.issue,
        *split_pages(numbers.pages), title=as_title(title),
    )  # fmt: skip


def parse_gbt(text: str) -> Citation | None:
    """A code after the title gives the type of work, such as `[J]` for a journal's article."""
    if not ("[" in text and (code := _TYPE_CODE.search(text))):
        return None
    heading, source = text[: code.start()], text[code.end() :].replace("~", "-")
    if names := _PINYIN_NAMES.match(heading):  # The standard puts the surname first.
        authors = tuple(name.split()[0] for name in names[1].split(","))
        title = heading[names.end() :]
    else:
        authors, title = take_authors(heading, needs_journal=False)
    if not as_title(title):
        authors, title = (), heading
    numbers = find_numbers(source)
    if (found := _GBT_LOCATOR.search(source)) and found.start() <= numbers.start:
        numbers = Numbers(
            *found.span(), int(found["year"]), *found.group("volume", "issue", "pages")
        )
    journal = _CLOSING_YEAR.sub("", source[: numbers.start])
    if code["part"] or code["type"] == "C":  # The editors may precede the collection's title.
        journal = _IMPRINT.sub("", f".{journal}")[1:]
        journal = re.split(r"(?<=[\u3040-\ud7af])[.。](?=.*\w)", journal)[-1]
    elif code["type"] not in "JN":
        journal = ""
    return Citation(
        authors or None, numbers.year, as_journal(journal), numbers.volume, numbers.issue,
        *split_pages(numbers.pages), title=as_title(title),
    )  # fmt: skip
