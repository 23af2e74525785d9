"""Finds a book's imprint (edition, editors, publisher, city), so it is not taken for a journal."""

import re

_EDITION = r"""\b(?i:\d+\ ?(?:st|nd|rd|th|d|e)?\.?|first|second|third|\w{3,8}th|revised|rev\.|new)
    \ ?(?i:ed(?:n|it|ition)?|aufl(?:age)?|éd(?:ition)?)\b"""
_EDITORS = r"(?<!Int\.\ )(?<!Int\ )(?<!Chem\.\ )\b(?:[Ee]ds?\b(?!\w|-)|[Ee]dit(?:ed|ors?)\b|Hrsg\b)"
_PUBLISHER = r"""\b(?:Press|Publish(?:ers?|ing)|Pub(?:l|lications)?\.?\ Co|Verlag|Sons|Inc|Ltd|Books
    |Wiley|Springer|Elsevier|Dekker|McGraw|Prentice|Addison|Pergamon|Plenum|Blackwell
    |Freeman\ (?:and|&)|Saunders|Lippincott|Kluwer|Routledge|Butterworths?
    |Chapman\ (?:and|&)\ Hall|Nauka|Dover|Thieme
    |North-Holland|World\ Scientific|Cold\ Spring\ Harbor(?!\ (?:Symp|Proto|Persp|Conf))
    |[Tt]hesis|[Dd]issertation|Thèse|Working\ [Pp]aper|Tech(?:nical|\.)\ Rep(?:ort|\.))(?!\w)"""
_PLACE = r"""(?:New\ York|London|Paris|Berlin|Heidelberg|Amsterdam|Oxford|Cambridge|Boston|Chicago
    |Philadelphia|Washington|San\ (?:Diego|Francisco)|Boca\ Raton|Baltimore|Totowa|Hoboken|Orlando
    |Easton|Princeton|Chichester|Weinheim|Stuttgart|Leipzig|Munich|München|Wien|Vienna|Basel|Geneva
    |Dordrecht|Leiden|Bruxelles?|Madrid|Barcelona|Roma?e?|Milano?|Moscow|Tokyo|Seoul|Beijing|Singapore
    |Toronto|Sydney|New\ Delhi|England|France|Germany|Japan|(?:The\ )?Netherlands|Switzerland|U\.?K
    |N\.\ ?[YJ]|D\.\ ?C|N[YJ]|CA|M[ADNI]|PA|DC|FL|IL|WI|TX
    |Bethesda|Zurich|Calif|Mass|Fla|Pa|Md|Ill|Conn|Wis|New\ Jersey
    |[МЛ](?=\.?\ ?:|\.,\ \d)|СПб|Москва|Киев|Минск|Новосибирск|北京|上海)"""
_SOCIETY = r"(?:ASCE|ASME|ACM|AMS|IEEE|AIAA)"

_IMPRINT = re.compile(
    rf"{_EDITION}|{_EDITORS}|{_PUBLISHER}|[,.(:]\ ?{_PLACE}\ ?(?:[,.:)(]|\Z)", re.X
)
_CLOSING_IMPRINT = re.compile(
    rf"""(?:\A|,\ ?)(?:{_PLACE}|{_EDITION}|(?<=,\ ){_SOCIETY}
    |(?:[\w&'-]+\ ){{0,3}}{_PUBLISHER}(?:\ [\w&.]+){{0,3}}(?:,\ [A-Z][\w. ]*){{0,2}})
    (?:\.?,\ ?(?:{_PLACE}|USA))*[.,;:\ ]*\Z""",
    re.VERBOSE,
)
_EDITED = re.compile(rf"{_EDITION}|{_EDITORS}", re.VERBOSE)
_MAY_BE_EDITED = re.compile(r"[EeÉé][Dd](?<![^\W\d]..)|[Aa]ufl|Hrsg")
_TITLE_ENDS = re.compile(r"[,.;(]")


def has_editors(text: str) -> bool:
    return bool(_MAY_BE_EDITED.search(text) and _EDITED.search(text))


def before_imprint(text: str) -> str | None:
    """Returns the text before the imprint, or None if there is no imprint."""
    if not (found := _IMPRINT.search(text)):
        return None
    stops = list(_TITLE_ENDS.finditer(text, 0, found.start() + 1))
    return text[: stops[-1].start() if stops else found.start()]


def without_imprint(text: str) -> str:
    """Removes a place, a publisher or an edition from the end of what may name a journal."""
    found = _CLOSING_IMPRINT.search(text) if "," in text else _CLOSING_IMPRINT.match(text)
    is_periodical = found and not found.start() and re.search(r"Journal|\bJ\b|Rev|Lect", text)
    return text[: found.start()] if found and not is_periodical else text
