"""Normalises a reference's text before parsing, and removes DOIs, URLs and other identifiers."""

import re
import unicodedata

from ensemble.references.publications.publication import bare_doi, text_of

_ASCII_PUNCTUATION = str.maketrans(
    dict.fromkeys("‐‑‒–—―−", "-")
    | dict.fromkeys("’‘`", "'")
    | dict.fromkeys("“”„«»", '"')
    | dict.fromkeys("´¨˜ˆˇ¸\xad\u200b\ufeff", "")
)
_EMPHASIS = re.compile(r"(?<![^\s(\[])(_{1,2}|\*{1,2})(\w[^_*]*?)\1(?!\w)")  # Markdown's.
_SPACE_AT_PUNCTUATION = re.compile(r" (?:(?=[.,;:)\]]|'s\b)|(?<=[(\[] ))")
_SPACED_APOSTROPHE = re.compile(r"(?<=\b[ODLdl]) ' ?(?=\w)|(?<=t) ' ?(?=l\b)")
_SPACED_RANGE = re.compile(
    r"[-± ](?:(?<=\d.)|(?<=\d[A-Za-z].))(?:(?<= )[-±]|(?<! ))[- ]*(?=[A-Za-z]{0,2}\d)"
)
# Elsevier's dash comes out of a PDF as an e.
_MISREAD_RANGE = re.compile(r"e(?<=\d\de)(?<![^\W\d]\d\de)(?<![^\W\d]\d\d\de)(?=\d{2,}\b)")
_EAST_ASIAN_CUES = {
    "vol.": re.compile(r"(?:통권|總)? ?[제第]? ?(\d+) ?[권卷巻집輯]"),
    "no.": re.compile(r"(?:통권|總)? ?[제第]? ?(\d+) ?[월月]?[호号號期]"),
    "pp.": re.compile(r"第? ?(\d+(?:-\d+)?) ?[쪽頁页]"),
}
_HAS_EAST_ASIAN_CUE = re.compile("[권卷巻집輯호号號期쪽頁页]").search
# GOST's words, some of which are typed with Latin letters that look alike. NFKC makes № into No.
_RUSSIAN_CUES = {
    "vol. ": re.compile(r"(?<=[.,] )(?:[ТтT]\.?|[Тт]ом) ?(?=\d)"),
    "no. ": re.compile(r"\b[Вв][ыи]п(?:\.|уск) ?(?=\d)"),
    "pp. ": re.compile(r"(?<=[\d.,][ .,])(?:[СсCc]|[Сс]тр)\. ?(?=\d)"),
    "et al.": re.compile(r"\[?\b(?:и др|та ін)\b\.?\]?"),
    "": re.compile(r"(?<=\d{4}) ?г\b|(?<=\.)[- ]*\d+ ?с\.(?! ?\d)| ?\[(?:Текст|Электрон[^\]]*)\]"),
}
_HAS_CYRILLIC = re.compile("[а-яА-Я]").search
_GOST_DASH = re.compile(r"(?<=\.) ?- (?=\w)")
_SPACED_VOLUME_LETTER = re.compile(r" (?<=\d )(?=[a-c], ?\d)")
# Errata, preprints, dates of access and journals' lifetimes: their numbers would mislead.
_TRAILING_NOTE = re.compile(
    r"(?<=\d{4}\))[,;. ]*\[[A-Za-z].*|\[?ar[Xx]iv:? ?\d+\. ?\d+.*|\bdoi:.*\[pii\].*|\(\d+ ?pp\)"
    r"| ?\[(?:cited [^\]]*|Internet)\]|(?<=[a-z] )\((?:\d+ ?- ?|1\d{3}-\d{4})\)"
)
_LEAD_IN = re.compile(
    r"""(?:\[\w{1,8}\]|\d{1,3}\ (?=[A-Z][a-z][^\d.]{0,30}\bet\ al)
    |\(\S{1,2}\)|\d{1,3}[.)](?=\ ?[A-Z])|[-(\[\ ,;:.*•]
    |(?i:see|also|citation:|cf\.|e\.\ ?g\.|for\ example|reviewed\ in|and)(?=[ ,]))+""",
    re.VERBOSE,
)
_DOI = re.compile(
    r"""(?:\bdoi[:.\ ]*)?(?:https?:[/\ ]*)?(?:(?:dx\.\ ?)?doi\.\ ?org\ ?/\ ?)?
    (?: (10\.\ ?\d{4,9}(?:/|%2F)(?:[a-z.]+\ (?=[a-z.]*\d))?(?:[^\s"]
        # A line may have been broken inside it.
        | \ (?=\(\d\d\)\ ?\d) | (?<=\(\d\d\))\ (?=\d) | (?<=[/_-])\ (?=\w) | \ (?=[/_-]\w)
        | (?<=\.)\ (?!(?:19|20)\d\d\W*(?:\ |\Z)|\d\d?\.\ |pmid|pmc|e?pub|arxiv|pp?\.|vol)
          (?=(?-i:[a-z\d])[\w.-]*\d[\w.-]*(?:[\ ,;)\]]|\Z)) )+)
      | (10\.\ ?\d{4,9}\ /\ \w+(?:\ ?[-./()_]\ ?(?-i:[a-z\d]\w*|[A-Z]+\d*\b))*) )""",
    re.VERBOSE | re.IGNORECASE,
)
_IDENTIFIER = re.compile(
    r"""(?:URL:?\ )?(?:https?:[/\ ]*|www\.)\S+
    | (?:ar[Xx]iv:?\ ?)?\b(?:(?:hep|nucl|astro|gr|cond|quant|math)\ ?-\ ?[a-z]{2,3}|physics|math)
      \ ?/\ ?\d{7}(?:v\d)?
    | (?:ar[Xx]iv:?\ ?)?\b[012]\d[01]\d\.\d{4,5}(?:v\d)?\b
    | \b(?:IS[BS]N|PMID|PMCID|PubMed|XP|MR)[-:\ ]*(?:PMC)?\d[-\dX]{5,}
    | \bEpub\b[^.]*""",
    re.VERBOSE,
)
# A fast pre-check: every match of `_TRAILING_NOTE` or `_IDENTIFIER` contains one of these.
_MAY_HAVE_NOTE_OR_IDENTIFIER = re.compile(
    r"\[|/|http|ww\.|Xiv|xiv|\.\d{4}|\(\d+ ?(?:pp|- ?\)|-\d{4}\))|IS[BS]N|PM|PubMed|XP|MR|Epub"
).search


def clean(text: str) -> str:
    """Undoes markup, typography and tokenisation, and drops a lead-in such as `[3]` or `See`."""
    text = text_of(text) or ""
    if "_" in text or "*" in text:
        text = _EMPHASIS.sub(r"\2", text)
    if not text.isascii() or "`" in text:
        text = " ".join(unicodedata.normalize("NFKC", text.translate(_ASCII_PUNCTUATION)).split())
    text = _SPACE_AT_PUNCTUATION.sub("", text).replace("''", '"')
    is_russian = not text.isascii() and _HAS_CYRILLIC(text)
    if is_russian or "// " in text:
        text = _GOST_DASH.sub(" ", text).replace("[et al.]", "et al.")
    if is_russian:
        for cue, russian in _RUSSIAN_CUES.items():
            text = russian.sub(cue, text)
    if "'" in text:
        text = _SPACED_APOSTROPHE.sub("'", text)
    text = _SPACED_VOLUME_LETTER.sub("", _SPACED_RANGE.sub("-", _MISREAD_RANGE.sub("-", text)))
    if not text.isascii() and _HAS_EAST_ASIAN_CUE(text):
        for cue, suffixed in _EAST_ASIAN_CUES.items():
            text = suffixed.sub(rf" {cue} \1", text)
    if "MoI" in text:  # As OCR reads `Mol`.
        text = re.sub(r"\bMoI\b", "Mol", text)
    lead_in = _LEAD_IN.match(text)
    return text[lead_in.end() :] if lead_in else text


def take_doi(text: str) -> tuple[str | None, str]:
    """Returns the DOI, and the text without identifiers, whose digits could pass for pages."""
    doi = None
    if "10." in text and (found := _DOI.search(text)):
        doi = (found[1] or found[2]).replace(" ", "").rstrip(".,;:]")
        if doi.endswith(")") and doi.count(")") > doi.count("("):
            doi = doi[:-1].rstrip(".")
        text = text[: found.start()] + text[found.end() :]
    if _MAY_HAVE_NOTE_OR_IDENTIFIER(text):
        text = _IDENTIFIER.sub("", _TRAILING_NOTE.sub("", text))
    return doi and bare_doi(doi), text
