"""Parses a reference to a preprint, which has a server's number in place of a volume and pages."""

import re

from ensemble.references.parsing.authors import take_authors
from ensemble.references.parsing.cleaning import take_doi
from ensemble.references.parsing.numbers import MONTH, YEAR
from ensemble.references.parsing.titles import as_title
from ensemble.references.parsing.words import has_journal_word, is_abbreviation, words_in
from ensemble.references.publications.publication import ARXIV_DOI_PREFIX, Citation

_LABEL = r"(?:arxiv|corr|e-?prints?|preprint(?: at)?|in(?=:? arxiv)|available(?: at)?|url)\b"
_NEW_ID = r"\d\d[01]\d\. ?\d{4,5}"
_OLD_ID = r"(?:[a-z]{1,5} ?- ?[a-z]{2,3}|physics|math|cs|nlin)(?:\.[a-z]{2})? ?/ ?\d{7}"
_MAY_HAVE_OLD_ID = re.compile(r"/(?<=[A-Za-z ]/) ?\d{7}").search
_ARXIV = re.compile(
    rf"\b(?:{_LABEL}[ ,.:(\[]*+(?:{YEAR}\)?[,.;] |vol\. )?){{0,4}}"
    r"(?:(?:https?://)?(?:www\.)?arxiv\. ?org/(?:abs|pdf)/|abs ?/ ?"
    r"|(?:doi: ?|https?://doi\.org/)?10\.48550/arxiv\.)?"
    rf"(?P<id>(?<!\d)(?<![\d/-]\.){_NEW_ID}|{_OLD_ID})(?!\d)",
    re.IGNORECASE,
)
_BIORXIV = re.compile(r"\b(?:Preprint at )?(?P<server>(?:bio|med|Chem)Rxiv)\b")
_NAMES_A_SERVER = re.compile(r"(?i)r?xiv|\bcorr\b|\babs\Z|print").search
_DATE = rf"(?:{MONTH}\.?,? )?{YEAR}[a-z]?\b"
_DATE_AT_EDGE = re.compile(rf"\A[ ,;:.(]*{_DATE}[).,]*|[,.;(\"] ?{_DATE}[).]*\Z")
_YEAR = re.compile(rf"(?<![\w/-])(?<!\d\.){YEAR}(?![\d-]|\.\d)")


def parse_preprint(text: str, usual: Citation) -> Citation | None:
    """Returns None if no preprint is cited, or if the `usual` reading finds it in a journal."""
    if not ("rxiv" in text.lower() or "CoRR" in text or _MAY_HAVE_OLD_ID(text)):
        return None
    found = _ARXIV.search(text) or _BIORXIV.search(text)
    if not found or _is_published(usual):
        return None
    before = take_doi(text[: found.start()])[1].rstrip(" ,([")
    authors, rest = take_authors(before, needs_journal=False)
    title, year = as_title(_DATE_AT_EDGE.sub("", rest)), usual.year
    if (not year or str(year) in (title or "")) and (later := _YEAR.search(text, found.start())):
        year = int(later[0])
    server, doi = "arXiv", usual.doi
    if found.re is _BIORXIV:
        server = found["server"]
    elif not doi:
        doi = ARXIV_DOI_PREFIX + re.sub(r" |\.[a-z]{2}(?= ?/)", "", found["id"].lower())
    return Citation(authors or None, year, server, doi=doi, title=title)


def _is_published(usual: Citation) -> bool:
    journal = usual.journal
    if not journal or _NAMES_A_SERVER(journal):
        return False
    if usual.last_page or (usual.volume and (usual.first_page or "." in journal)):
        return True
    is_abbreviated = "." in journal and is_abbreviation(words_in(journal)[0])
    return has_journal_word(journal) and bool(usual.title or usual.volume or is_abbreviated)
