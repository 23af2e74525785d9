"""Parses the list of authors that starts a reference.

A form is a pattern for one way to write a name, such as `J. Smith` or `Smith, J.`. The first form
that matches the first name is tried first on the others.
"""

import re

from ensemble.references.parsing.numbers import YEAR
from ensemble.references.parsing.words import (
    JOURNAL_WORDS,
    has_journal_word,
    has_word,
    is_abbreviation,
    words_in,
)
from ensemble.references.publications.publication import PARTICLE, surname_of

_LOWER = "a-zß-öø-ÿ" + "".join(c for c in map(chr, range(0x100, 0x530)) if c.islower())
_CAPITAL = rf"[^\W\d_{_LOWER}]"
_LETTER = r"(?:[^\W\d_]|\ufffd)"
_WORD = rf"(?:[dl]'|[ae]l-)?{_CAPITAL}'?{_LETTER}+(?:(?: ?- ?|'){_LETTER}+)*"
_SURNAME = rf"(?:{PARTICLE} )*{_WORD}(?: (?:(?:{PARTICLE}|[yieI]) )*{_WORD}){{0,2}}?"
_INITIAL = rf"(?:{_CAPITAL}|Yu|Ya|Th|Ch|Ph|Zh)(?:\.? ?- ?{_LETTER})?\.(?: ?[a-z]\.)?"
_UNDOTTED = rf"{_CAPITAL}(?:-?{_CAPITAL}){{0,2}}\b(?!['-])"
_JUNIOR = r"(?:(?:,? |(?<=\. ))(?:[JS]r\b\.?|II+\b|[23][nr]d\b))?"
_AND = r"(?:and\b|And(?= [A-Z])|and(?=[A-Z])|&|et(?! ?\.? ?al)\b|et(?=[A-Z])|und\b)"
_ET_AL = r"\bat al\b\.?|et\.? ?al+(?:ia)?\b\.?|and (?:others|co-?workers|colleagues)|et coll\b\.?"
_JOURNAL_WORD = "|".join(sorted(word.title() for word in JOURNAL_WORDS if len(word) > 2))
# What may follow a name. Text from a PDF loses spaces, but `Holland Brain Res.` has no `and`.
_END = rf"""(?=[,;:.]| ?["(\[&]| {_AND}|{_AND} ?[A-Z]\.| ?(?:{_ET_AL})| {YEAR}| in |\Z"""
_END += rf"| (?:{_JOURNAL_WORD})\b| J\. ?[A-Z][a-z]+\.|(?<=[a-z]) (?:[A-Z]{{4,}}|ApJ\w?|A&A)\W*\Z)"

_INITIALS_FIRST = re.compile(
    rf"(?:{_INITIAL} ?|{_CAPITAL} ){{1,4}}(?P<surname>{_SURNAME}){_JUNIOR}{_END}"
)
_LAST_BEFORE_JOURNAL = re.compile(rf"(?:{_INITIAL} ?){{1,3}}(?P<surname>{_WORD})(?= [A-Z])")
_SURNAME_FIRST = re.compile(
    rf"(?P<surname>{_SURNAME}){_JUNIOR}(?:, ?| )"
    rf"(?P<initials>(?:{_INITIAL} ?){{1,4}}(?:{_CAPITAL}(?=[,;]))?"
    rf"|{_UNDOTTED}(?: {_CAPITAL}\b){{0,3}})"
    rf"(?: ?{PARTICLE}(?=[,;.]))?{_JUNIOR}"
)
_GIVEN_NAMES = rf"{_WORD}(?: ?{_INITIAL}| [A-IK-Z](?= [A-Z][a-z]+[.,])){{0,2}}"
_GIVEN_NAME_LAST = re.compile(r"(?P<surname>[A-Z]{2,}) [A-Z][a-z]+(?:-[A-Za-z][a-z]+)?(?=[,.])")
_FULL_NAME_FORM = re.compile(rf"(?P<name>(?:{_GIVEN_NAMES} )?{_SURNAME}){_JUNIOR}{_END}")
_INVERTED = re.compile(
    rf"(?P<surname>{_SURNAME}), {_GIVEN_NAMES}(?=,? ?(?:{_ET_AL})|;|,? {_AND}|[.,]? ?[\"(])"
)
_NAME_AND_GIVEN = rf"{_SURNAME}, {_GIVEN_NAMES}(?: {_WORD})?"
_ALL_INVERTED = re.compile(
    rf"(?:{_NAME_AND_GIVEN}, )+and {_NAME_AND_GIVEN}(?=[,.]? \(?{YEAR}\W+[^\W\d])"
)
_FULL_NAME = rf"(?:{_INITIAL}|{_WORD} (?:{_INITIAL}|(?:{PARTICLE} )*{_WORD}\b(?! [^\W\d])))"
_MIDDLE_INITIAL = re.compile(
    rf"{_WORD} {_INITIAL} ({_WORD})(?:, ?[A-Z]| {_AND} ?{_FULL_NAME}| ?(?:{_ET_AL}))"
)
_CASED_WORD = rf"(?![JS]r\b)(?={_CAPITAL}(?:[{_LOWER}]|'{_CAPITAL})){_WORD}"
_FORENAMES = (
    rf"(?:(?:{_INITIAL} ?){{0,2}}(?:{_CASED_WORD} ){{1,2}}(?:{_INITIAL} ?){{0,2}}"
    rf"|(?:{_INITIAL} ?){{1,3}})"
)
_GIVEN_NAME_FIRST = rf"{_FORENAMES}(?:{PARTICLE} )*{_CASED_WORD}(?![\w'-])"
# `K. Mira Dunst, O. Plisk, and Bram Olvet`. The Chicago style inverts the first name alone.
_GIVEN_NAMES_LIST = re.compile(
    rf"(?:(?P<inverted>(?i:{PARTICLE} )*{_CASED_WORD}), "
    rf"{_CASED_WORD}(?: {_CASED_WORD})?(?: ?{_INITIAL}){{0,2}})?"
    rf"(?P<names>(?(inverted)|{_GIVEN_NAME_FIRST})(?:, {_GIVEN_NAME_FIRST})*"
    rf"(?P<last>,? (?:and|&) {_GIVEN_NAME_FIRST})?)(?:,? [JS]r\b)?"
    rf"""(?=(?P<closed>[,.:]? ?"|,? (?:{_ET_AL})|\. {YEAR}[a-z]?\. )"""
    rf"|[.:] |[,.]?\Z|,? \(?{YEAR}|(?(last), |(?!)))"
)
# A fast pre-check: a name that opens with a whole word, with room for a journal after it.
_MAY_HAVE_GIVEN_NAME = re.compile(r"(?:\A|, |and |& )[^\W\d][\w'-]++ [^,.:(\"]*+..+\w").search
_EAST_ASIAN_NAMES = re.compile(
    r"([\u4e00-\u9fff]{2,4}?(?:[,、;] ?[\u4e00-\u9fff]{2,4}?)*)(?:[ ,]*等[.。,:]?|[.。:]) ?"
)
_SEPARATOR = re.compile(rf" ?[,;]? ?(?P<last>{_AND} ?)| ?[,;] ?")
_LIST_END = re.compile(rf"[,;. ]*(?:(?P<others>{_ET_AL})[,. ]*)?(?:\(?[Ee]d(?:itor)?s?[.)]+)?")
_HAS_ET_AL = re.compile(r"t\.? ?al|and (?:others|co)|et coll").search
_PLAIN_NAME = r"[A-Z][a-zß-öø-ÿ]++(?:-?[A-Z][a-zß-öø-ÿ]++)?"
_ONE_ET_AL = re.compile(rf"({_PLAIN_NAME}) et al\.,? (?=[A-Z]|\(?\d)(?!Ed|.*ollab)").match
_MEDLINE_STYLE = re.compile(
    rf"(?:{_PLAIN_NAME} [A-Z]{{1,3}}, )*{_PLAIN_NAME} (?!J\.)[A-Z]{{1,3}}\. "
    r"(?!Ed)(?=(?:[A-Z][a-z]{2,}|An|On|In)[- :])"
).match
_BEFORE_ET_AL = re.compile(rf"([^\d\"]{{2,60}}?)[,; ]*\b(?:{_ET_AL})")
_NEVER_AFTER_J = r"Proc|Acta|Ann|Nat\b|Adv|Arch|Bull|Curr|Angew|Int\. J|Eur\. J|Am\. J"
_OFTEN_AFTER_J = (
    r"(?:High Energy|Mass Spec|Solid State|Low Temp|Fluid Mech|Sound Vib|Power Sources|Pure Appl"
    r"|Cell (?:Bio|Sci|Phys)|Food (?:Sci|Eng|Prot)|Number Th|Alloys|Colloid|Differential|Fluorine"
    r"|Lipid|Plasma|Raman)"
)
_WORD_BEFORE_J = (
    r"(?:Afr|African|American|Asian|Aust|Braz|British|Can|Canadian|Chin|Chinese|Egypt|European"
    r"|Indian|Intl|Iran|Isr|Ital|Japanese|Korean|New|Pak|Pol|Russ|Scand|Turk|World|AIAA|AIChE|ASME|SIAM)"
)
_JOURNAL_WITH_J = re.compile(
    rf"(?:J\.? ?{_OFTEN_AFTER_J}|{_WORD_BEFORE_J}\.? J\b|J [^.,;]+\Z)[^,;]*\W*\Z"
)
_PLACE_IN_BRACKETS = re.compile(r" ?\([^()\d]+\)\W*\Z")
_CLOSES_NAMES = re.compile(rf"""[,;]|:(?! Part)| ?["(\[]|\.? ?(?:{_ET_AL})| {YEAR}|\Z""")
_SURNAME_AND_JOURNAL = re.compile(
    rf"{_SURNAME}, (?:J [A-Z][a-z]|J\. ?(?!{_NEVER_AFTER_J})[A-Z][a-z]+\.)"
)
_JOURNAL_AFTER_J = re.compile(
    rf"\AJ\. [A-Z][a-z]+\.|(?<!and )(?<!& )J\. ?[A-Z][a-z]+"
    rf"(?:\. ?(?!J\b|{_NEVER_AFTER_J})\w+\.|(?: [A-Z][a-z]+)* (?:{_JOURNAL_WORD})\b)"
)
# As in `Chothia and Lesk J. Mol. Biol.`, where no mark ends the names.
_NAMES_THEN_JOURNAL = re.compile(
    rf"""(?!{_WORD_BEFORE_J}\b)([A-Z][a-z]+)(?:\ (?:and|&)\ ([A-Z][a-z]+))?
    \ (?=J\.\ ?(?!{_NEVER_AFTER_J})[A-Z]\w+\.|Proc\.?\ Nat|Nat(?:ure|\.?\ [A-Z])|PNAS
    |(?:Int|Eur|Am)\.?\ J\b|Nucleic|EMBO|FEBS
    |(?(2)(?:Cell|Gene|Genomics|Science|Biochemistry|[A-Z]{{4,}})\W*\Z|(?!)))
    [^,;]{{3,40}}\W*\Z""",
    re.VERBOSE,
)
_COLLABORATION = re.compile(r"\([^\d()]+\)|[: ]*[\w-]+ [Cc]ollab(?:oration)?\b")
_GROUP = re.compile(
    r"[\w -]{2,40}?(?:[Cc]ollab(?:oration\b|\.)|(?:Consortium|Group|Committee|Organization)\b)"
)
_MAY_BE_GROUP = re.compile("ollab|Consortium|Group|Committee|Organization").search
_J_OF_JOURNAL = re.compile(rf"(?<=\. )J\. ?(?:{_OFTEN_AFTER_J}|(?!{_NEVER_AFTER_J})\w+\.)")
_INITIAL_OF_JOURNAL = re.compile(
    r"(?<=\. )(?:C\. ?R\. ?(?:Acad|Chim|Phys|Math|Biol|Hebd)"
    r"|Z\. ?(?:Phys(?!\w|\. ?(?:Re|Lett))|Natur|[Aa]norg|Krist))"
)


def take_authors(text: str, needs_journal: bool) -> tuple[tuple[str, ...], str]:
    """Returns the surnames, and the text after them.

    `needs_journal` says that a volume or page follows, so `text` must end in a journal's name.
    """
    return take_authors_fast(text) or take_authors_general(text, needs_journal)


def take_authors_fast(text: str) -> tuple[tuple[str, ...], str] | None:
    """A fast path for `Ito et al.` and `Ito K, Roe JA. A title`. Returns None for other forms."""
    if _MAY_BE_GROUP(text, 0, 60):
        return None
    if found := _ONE_ET_AL(text):
        return (found[1],), text[found.end() :]
    if (found := _MEDLINE_STYLE(text)) and not _HAS_ET_AL(text, found.end()):
        surnames = tuple(found[0].split()[::2])
        if not (any(map(has_journal_word, surnames)) or _MIDDLE_INITIAL.match(text)):
            return surnames, text[found.end() :]
    return None


def take_authors_general(text: str, needs_journal: bool) -> tuple[tuple[str, ...], str]:
    group = _MAY_BE_GROUP(text, 0, 60) and _GROUP.match(text)
    if group and not has_journal_word(group[0]):
        rest = text[group.end() :].lstrip(",:( ")
        people, after = take_authors(rest, needs_journal)
        return (people, after) if people and "et al" in rest else ((group[0],), rest)
    if not text.isascii() and (chinese := _EAST_ASIAN_NAMES.match(text)):
        return tuple(words_in(chinese[1])), text[chinese.end() :]
    if " and " in text and (pairs := _ALL_INVERTED.match(text)) and not has_journal_word(pairs[0]):
        return tuple(pairs[0].replace(" and ", " ").split(", ")[::2]), text[pairs.end() :]
    if needs_journal and (run_on := _NAMES_THEN_JOURNAL.match(text)):
        names = tuple(filter(None, run_on.groups()))
        if not has_journal_word(" ".join(names)):
            return names, text[run_on.end(len(names)) :]
    surnames, end = _take_given_names_list(text, needs_journal)
    for form in (_INITIALS_FIRST, _SURNAME_FIRST, _INVERTED, _GIVEN_NAME_LAST, _FULL_NAME_FORM):
        if surnames:
            break
        surnames, end = _take_list(text, form, needs_journal)
    close = _LIST_END.match(text, end)
    has_later_et_al = not (close and close["others"]) and _HAS_ET_AL(text, end)
    if has_later_et_al and (unparsed_names := _BEFORE_ET_AL.match(text, end)):
        return tuple(surnames or [surname_of(unparsed_names[1])]), text[unparsed_names.end() :]
    rest = text[close.end() if close and surnames else 0 :]
    team = _COLLABORATION.match(rest) if close and close["others"] else None
    return tuple(surnames), rest[team.end() :] if team else rest


def _take_given_names_list(text: str, needs_journal: bool) -> tuple[list[str], int]:
    """Reads two or more names, of which some have given names in full, and others may not."""
    if needs_journal and not _MAY_HAVE_GIVEN_NAME(text):
        return [], 0
    if not (found := _GIVEN_NAMES_LIST.match(text)) or has_journal_word(found[0]):
        return [], 0
    names = list(filter(None, re.split(r",? (?:and|&) |, ", found["names"])))
    surnames = [_surname_in(name.rpartition(".")[2].strip()) for name in names]
    in_full = [not re.match(_INITIAL, name) for name in names]
    if found["inverted"]:
        surnames.insert(0, found["inverted"])
        is_sure = bool(found["last"] or found["closed"]) and any(in_full)
    else:
        # In `J. Holland, Hidden Order and Chaos`, the rest is a title.
        is_long = (len(names) > 3 and any(in_full[:-1])) or ", and " in found[0]
        is_sure = in_full[0] or (any(in_full) and bool(found["closed"] or is_long))
    ends_abbreviated = is_abbreviation(surnames[-1]) and not found["closed"]
    leaves_no_journal = needs_journal and not has_word(text, found.end())
    if not is_sure or len(surnames) < 2 or ends_abbreviated or leaves_no_journal:
        return [], 0
    return surnames, found.end()


def _take_list(text: str, form: re.Pattern[str], needs_journal: bool) -> tuple[list[str], int]:
    surnames: list[str] = []
    bounds: list[tuple[int, int]] = []
    start, is_last, forms = 0, False, [form]
    while name := _name_at(text, start, forms, needs_journal):
        surnames.append(name[0])
        bounds.append((start, name[1]))
        if is_last or not (separator := _SEPARATOR.match(text, name[1])):
            break
        start, is_last = separator.end(), bool(separator["last"])
        # `Loon, J., and R. Wahl`
        forms = [form, _INITIALS_FIRST, _SURNAME_FIRST]
        if is_last or form is _INVERTED:
            forms.append(_FULL_NAME_FORM)
        if is_last and form is _INITIALS_FIRST:
            forms[1:1] = [_LAST_BEFORE_JOURNAL]
    while needs_journal and bounds and _is_start_of_journal(text, form, *bounds[-1]):
        del surnames[-1], bounds[-1]
    return surnames, bounds[-1][1] if bounds else 0


def _is_start_of_journal(text: str, form: re.Pattern[str], start: int, end: int) -> bool:
    """True if what matched as a name starts a journal, as in `Brain Research`, `J. Pestic. Sci.`"""
    if _JOURNAL_WITH_J.match(text, start):
        return True
    if form is _FULL_NAME_FORM:
        if _PLACE_IN_BRACKETS.match(text, end):
            return True
        if start and _SURNAME_AND_JOURNAL.match(text):
            return True
        is_whole = " " in text[start:end] or text[:start].endswith(("and ", "& "))
        return not (_CLOSES_NAMES.match(text, end) or (is_whole and text.startswith(".", end)))
    if form is _SURNAME_FIRST:
        return not start and bool(_SURNAME_AND_JOURNAL.match(text))
    return bool(_JOURNAL_AFTER_J.match(text, start))


def _name_at(
    text: str, start: int, forms: list[re.Pattern[str]], needs_journal: bool
) -> tuple[str, int] | None:
    """Returns the surname of the name at `start` and where that name ends, or None."""
    for form in forms:
        if not (found := form.match(text, start)):
            continue
        end = found.end()
        if form is _SURNAME_FIRST:
            follows_same_form = start and forms[0] is form
            longer = not follows_same_form and _MIDDLE_INITIAL.match(text, start)
            if longer and not has_journal_word(longer[1]):
                continue
            last_initial = text.rfind("J.", found.start("initials") + 1, end)
            if last_initial >= end - 3 and _J_OF_JOURNAL.match(text, last_initial):
                end = last_initial
            elif initial := _INITIAL_OF_JOURNAL.search(text, found.start("initials") + 1, end + 6):
                end = min(end, initial.start())
        name = found["name" if form is _FULL_NAME_FORM else "surname"]
        if form is _INITIALS_FIRST and " " in name and text.startswith(".", end):
            shorter, last = name.rsplit(" ", 1)
            if is_abbreviation(last):  # As in `L. Volkova Yad. Fiz.`
                name, end = shorter, found.start("surname") + len(shorter)
        if _is_name(name, text[end:], needs_journal):
            return (_surname_in(name) if form is _FULL_NAME_FORM else name.replace(" - ", "-")), end
    return None


def _is_name(name: str, after: str, needs_journal: bool) -> bool:
    if not has_journal_word(name) and (has_word(after) or not needs_journal):
        return True
    close = _LIST_END.match(after)
    return bool(close and close["others"])


def _surname_in(name: str) -> str:
    return name if re.match(rf"(?i){PARTICLE} ", name) else surname_of(name.replace(" - ", "-"))
