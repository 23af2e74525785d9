"""The bibliographic fields of a record or a reference, and how each is normalised."""

import html
import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote

PARTICLE = r"(?:van|von|vom|der|den|del|della|dos|das|de|da|di|do|du|la|le|el|al|ter|ten|zu|af)"
AUTHORS_KEPT = 10
ARXIV_DOI_PREFIX = "10.48550/arxiv."

_YEAR = re.compile(r"(?<!\d)(?:1[5-9]|20)\d\d(?!\d)")
_DOI = re.compile(r"10\.\d{4,9}/\S+")
_TAG = re.compile(r"</?(?:i|b|u|em|strong|sub|sup|scp|sc|span|italic|mml:\w+)\b[^<>]*>", re.I)
_PAGES = re.compile(r"([A-Za-z]*)(\d+)([A-Za-z]?) ?[-‐‑‒–—−]+ ?([A-Za-z]*)(\d+)([A-Za-z]?)")
_INITIALS = re.compile(r"(?:[^\W\d_]\.-?)+[^\W\d_]?|[^\W\d_]|[JS]r\.?|II+|\drd")
_GIVEN_NAME_FIRST = re.compile(
    r"(?!.*Jr)[^\s,]+(?: [A-Z]\.?)* ((?!Sr)[^\W\d_][a-z][^\s,.]*)"
).fullmatch
_MISSING_VALUES = {"", "na", "n/a", "nan", "null", "none", "#n/a", "-"}


class Citation(NamedTuple):
    authors: tuple[str, ...] | None = None
    """Surnames."""
    year: int | None = None
    journal: str | None = None
    volume: str | None = None
    issue: str | None = None
    first_page: str | None = None
    last_page: str | None = None
    doi: str | None = None
    title: str | None = None

    @classmethod
    def of(cls, fields: Mapping[str, Any], surnames: Iterable[str] | None = None) -> "Citation":
        """Reads fields as a file has them. A range may stand in `pages`, or in `first_page`."""
        first, last = split_pages(_number(fields.get("first_page")) or text_of(fields.get("pages")))
        if first and (given := _number(fields.get("last_page"))):
            last = split_pages(f"{first}-{given}")[1]
        year = _YEAR.search(_number(fields.get("year")) or "")
        return cls(
            tuple(filter(None, _surnames(fields.get("authors")) if surnames is None else surnames))
            or None,
            int(year[0]) if year else None,
            text_of(fields.get("journal")),
            _number(fields.get("volume")),
            text_of(fields.get("issue")),
            first,
            last,
            bare_doi(text_of(fields.get("doi"))),
            text_of(fields.get("title")),
        )


class Publication(NamedTuple):
    id: str
    citation: Citation
    journal_abbreviation: str | None = None
    pmid: str | None = None
    revised: int | None = None
    """When its publisher last revised it, from `timestamp`. The latest record replaces the others
    of its id. None if the source issues no revisions, as a user's own file does not."""


class Deletion(NamedTuple):
    """A publisher's notice that the records with this id are withdrawn."""

    id: str
    pmid: str | None = None
    """PubMed's ids are bare numbers, which a user's own records may have too."""


Entry = Publication | Deletion


def text_of(value: Any) -> str | None:
    """Returns a field as plain text. A list stands for its first item."""
    if not isinstance(value, str):
        if isinstance(value, list):
            value = value[0] if value else None
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if value is None or isinstance(value, dict):
            return None
    text = str(value)
    if "&" in text or "<" in text:
        text = _TAG.sub("", html.unescape(text))
    text = " ".join(text.split())
    if text.endswith(".0") and text[:-2].isdigit():  # A column of numbers that had gaps.
        return text[:-2]
    return None if len(text) < 5 and text.lower() in _MISSING_VALUES else text


def _number(value: Any) -> str | None:
    """Returns a number without the separator that a spreadsheet puts in `3,406`."""
    if isinstance(value, str) and value.isascii() and value.isdecimal():
        return value
    text = unicodedata.normalize("NFKC", text_of(value) or "") or None
    return re.sub(r"\D", "", text) if text and re.fullmatch(r"\d\d?[,. ]\d{3}", text) else text


def timestamp(date: object) -> int:
    """Returns an ISO date or time as the number YYYYMMDDhhmmss, or 0 if there is none."""
    return int(re.sub("[^0-9]", "", str(date))[:14].ljust(14, "0"))


def bare_doi(text: str | None) -> str | None:
    if text and "%" in text:
        text = unquote(text)
    found = _DOI.search(text or "")
    return found[0].lower() if found else None


def split_pages(pages: str | None) -> tuple[str | None, str | None]:
    """Returns the first and last page, written out: `S217-64` is S217 to S264."""
    if not pages or pages.isdecimal():
        return pages or None, None
    if not (found := _PAGES.match(pages)):
        first, _, last = re.split("[,;]", pages)[0].partition("-")
        return first.strip() or None, last.strip() or None
    prefix, first, suffix, last_prefix, last, last_suffix = found.groups()
    if 0 < (shared := len(first) - len(last)) < 9:
        carry = last < first[shared:]  # 198-02
        last = f"{int(first[:shared]) + carry:0{shared}}{last}"
    return prefix + first + suffix, (last_prefix or prefix) + last + last_suffix


def surname_of(full_name: str) -> str:
    """Returns the surname of `Loon, J.`, `Loon JA` or `Jan van Loon`."""
    if plain := _GIVEN_NAME_FIRST(full_name):
        return plain[1]
    words = full_name.partition(",")[0].split()
    while len(words) > 1 and _is_initials(words[-1], words[0]):
        words.pop()
    if "," in full_name or len(words) < len(full_name.split()) - ("Jr" in full_name):
        return " ".join(word for word in words if not word.endswith(".")) or " ".join(words)
    particles = (n for n, word in enumerate(words) if n and re.fullmatch(PARTICLE, word, re.I))
    return " ".join(words[next(particles, -1) :])


def _is_initials(word: str, first_word: str) -> bool:
    is_bare = len(word) <= 3 and word.isupper() and not first_word.isupper()
    return is_bare or bool(_INITIALS.fullmatch(word))


def _surnames(authors: Any) -> Iterable[str]:
    authors = authors.tolist() if hasattr(authors, "tolist") else authors
    if not isinstance(authors, list | tuple):
        authors = _split_names(text_of(authors) or "")
    return map(_surname, authors)


def _split_names(names: str) -> list[str]:
    if names.startswith("["):  # A list, as Python or JSON prints it.
        return [name for _, name in re.findall(r"""(["'])(.+?)\1""", names)]
    if re.search(r"[;|]", names):
        return re.split(r"[;|]", names)
    parts = [part.strip() for part in re.split(r",| and | & ", names)]
    return [part for part in parts if not all(map(_INITIALS.fullmatch, part.split()))]


def _surname(author: Any) -> str:
    """A name in a list is taken for a surname, unless a comma or initials show it to be more."""
    if isinstance(author, dict):
        family = author.get("family") or author.get("surname")
        return text_of(family) or surname_of(text_of(author.get("name")) or "")
    name = " ".join(str(author or "").split())
    if " " not in name and "," not in name:
        return name
    words = name.split()
    is_full = "," in name or "." in name or _is_initials(words[-1], words[0])
    return surname_of(name) if is_full else name
