"""Works out which column of a table holds what."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ensemble.common.errors import EnsembleError, excerpt, suggest
from ensemble.core.schemes import is_outside, split_tag
from ensemble.core.tags import is_tag
from ensemble.formats.base import ReadOptions, abridged

Cells = tuple[str, ...]


def _compounds(heads: str, tails: str) -> tuple[str, ...]:
    return tuple(head + tail for head in heads.split() for tail in ("", *tails.split()))


# As `normalised` spells them, and in order of preference.
TOKEN_NAMES = (*_compounds("token word form", "s text"), "text")
_TAGS = "tag tags label labels nertags ner"
_PREDICTED_NAMES = _compounds("prediction predictions predicted pred ypred guess system", _TAGS)
_PLAIN_NAMES = (
    *_compounds("ner ne bio iob iob2", _TAGS),
    *_compounds("label tag", "s"),
    *_compounds("entity", _TAGS),
    "necoarselit",
)
_GOLD_NAMES = _compounds("gold true ytrue truth groundtruth reference actual expected", _TAGS)
_POS_NAMES = ("upos", "pos", "postag", "postags", "xpos")
TAG_NAMES = (*_PREDICTED_NAMES, *_PLAIN_NAMES, *_GOLD_NAMES)
_NUMBERED = "id idx index no nr num number"
_SENTENCE_NAMES = (*_compounds("sentence sent", _NUMBERED), "sid")
_DOCUMENT_NAMES = _compounds("document doc", _NUMBERED)
_OTHER_NAMES = (*_POS_NAMES, "lemma", "chunk", "id", "index")
OPENING_ROWS = 100
_ROW_NUMBER = re.compile(r"\d+(?:[-.]\d+)?")
_PLACEHOLDERS = {"", "_", "-"}
_CHUNK = re.compile(r".-(NP|VP|PP|ADJP|ADVP|SBAR|PRT|CONJP|INTJ|LST|UCP|NC|VC|PC)")
_ROWS_COMPARED, _ENOUGH_TAGS = 20_000, 5


@dataclass(frozen=True)
class Layout:
    width: int
    token: int | None
    tag: int | None
    sentence: int | None = None
    document: int | None = None
    slot: int | None = None
    """A column that is there for tags, and holds only placeholders."""
    notes: tuple[str, ...] = ()

    @property
    def others(self) -> list[int]:
        known = (self.token, self.tag, self.sentence, self.document)
        return [column for column in range(self.width) if column not in known]


def trimmed(cells: Sequence[str]) -> Cells:
    """Returns cells without their padding. Only ASCII spaces are that: U+00A0 may be a token."""
    stripped = [cell.strip(" ") for cell in cells]
    while stripped and not stripped[-1]:
        stripped.pop()
    if stripped:
        # Joining files leaves a byte order mark mid-way; spaCy has tokens that are only spaces.
        stripped[0] = stripped[0].removeprefix("\ufeff") or cells[0]
    return () if stripped == ["\ufeff"] else tuple(stripped)


def is_header(cells: Cells, options: ReadOptions) -> bool:
    names = list(map(normalised, cells))
    chosen = [normalised(c) for c in (options.token_column, options.tag_column) if _is_name(c)]
    if chosen:
        return any(name in names for name in chosen) and not any(map(is_outside, cells))
    known = (*TAG_NAMES, *_SENTENCE_NAMES, *_DOCUMENT_NAMES, *_OTHER_NAMES)
    tagged = any(is_tag(cell) for cell in cells)
    return not tagged and any(n in TOKEN_NAMES for n in names) and any(n in known for n in names)


def infer_layout(
    name: str, header: Cells, sample: Sequence[Cells], rows: Sequence[Cells], options: ReadOptions
) -> Layout:
    """Returns the layout of a table whose distinct rows are `rows`.

    The `sample` holds well-formed rows of the header's width, the table's `OPENING_ROWS` first.
    """
    columns = list(zip(*sample, strict=True))
    width, names = len(columns), list(map(normalised, header))
    token = find_column(name, header, width, options.token_column, TOKEN_NAMES)
    tag = find_column(name, header, width, options.tag_column, _tag_names(names, columns, options))
    sentence = find_column(name, header, width, None, _SENTENCE_NAMES)
    document = find_column(name, header, width, None, _DOCUMENT_NAMES)
    if width == 1 and (tag == 0 or (all(map(is_tag, columns[0])) and _has_tags(columns[0]))):
        return Layout(1, token=None, tag=0)

    def is_blank(column: int) -> bool:
        if not set(columns[column]) <= _PLACEHOLDERS:
            return False
        whole = (c for c in rows if len(c) == width and not c[0].startswith(("#", "-DOCSTART-")))
        return all(cells[column] in _PLACEHOLDERS or cells == header for cells in whole)

    free = [c for c in range(width) if c not in (token, tag, sentence, document)]
    is_guess = tag is None
    if tag is None and options.task == "tokens":
        filled = [c for c in free if not is_blank(c) and not (c == 0 and _is_numbering(columns[c]))]
        tag = filled[-1] if len(filled) > (token is None) else None
    elif tag is None and len(free) > (token is None):  # One column must be left for the tokens.
        tag = _tag_column(columns, free, bool(options.labels))
    free = [column for column in free if column != tag]
    if token is None and free:
        token = next((c for c in free if not _is_numbering(columns[c])), free[0])
        free.remove(token)
    if token is None:
        raise EnsembleError(
            f"{name}: found no column of tokens", "Say which it is with `token_column`."
        )
    layout = Layout(width, token, tag, sentence, document)
    if tag is None:
        return replace(layout, slot=width - 1 if width - 1 in free and is_blank(-1) else None)
    siblings = (c for c in free if header and is_hipe(header[tag]) and is_hipe(header[c]))
    if is_blank(tag) and all(map(is_blank, siblings)):
        return replace(layout, tag=None, slot=tag)
    if options.tag_column is not None:
        return layout
    is_predicted = options.as_gold and not is_guess and names[tag] in _PREDICTED_NAMES
    if not (rivals := _other_tag_columns(columns, tag, free, options)):
        notes = (choice_note(header, tag, (), options),) if is_predicted else ()
        return replace(layout, notes=notes)
    rivals = sorted([*rivals, tag]) if is_guess else [*rivals, tag]
    if is_guess or is_predicted:
        compared = [
            cells for cells in rows[:: 1 + len(rows) // _ROWS_COMPARED] if len(cells) == width
        ]
        numbered = any(_is_numbering(columns[column]) for column in free)
        tag = _main_column(list(zip(*compared or sample, strict=True)), rivals, numbered, options)
    return replace(layout, tag=tag, notes=(choice_note(header, tag, rivals, options),))


def find_column(
    name: str, header: Cells, width: int, chosen: str | int | None, usual: Sequence[str]
) -> int | None:
    """Returns the column that is chosen by name or number, or else the first with a usual name."""
    names = list(map(normalised, header))
    if chosen is None:
        return next((names.index(known) for known in usual if known in names), None)
    if _is_name(chosen) and normalised(chosen) in names:
        return names.index(normalised(chosen))
    if not _is_name(chosen) and 1 <= int(chosen) <= width:
        return int(chosen) - 1
    choices = list(filter(None, header)) or [str(number + 1) for number in range(width)]
    raise EnsembleError(f"{name}: there is no column {chosen!r}", suggest(str(chosen), choices))


def choice_note(header: Cells, tag: int, columns: Sequence[int], options: ReadOptions) -> str:
    """Returns the note that says which of several columns of tags was read."""

    def called(column: int) -> str:
        return excerpt(header[column]) if header and header[column] else str(column + 1)

    unread = [called(column) for column in columns if column != tag]
    what, option = ("gold", "gold_column") if options.as_gold else ("tags", "tag_column")
    others = f", and not from {abridged(unread)}" if unread else ""
    return f"read the {what} from column {called(tag)}{others}; `{option}` chooses the column"


def commonest_width(rows: Sequence[Cells]) -> int:
    """Returns the usual width. Rows with a tag count more, as a lost tag is the usual fault."""
    votes: Counter[int] = Counter()
    for cells in rows:
        votes[len(cells) - cells.count("")] += 3 if len(cells) > 1 and is_tag(cells[-1]) else 2
    width = votes.most_common(1)[0][0]
    # Empty cells are padding, unless they stand in a column that some rows fill.
    with_empty, count = Counter(map(len, rows)).most_common(1)[0]
    return with_empty if with_empty in votes and count > 0.9 * len(rows) else width


def _tag_names(names: list[str], columns: Sequence[Cells], options: ReadOptions) -> list[str]:
    """Returns the header's names for tags, best first."""
    plain_names = (*_PLAIN_NAMES, *_POS_NAMES) if options.task == "tokens" else _PLAIN_NAMES
    groups = [_PREDICTED_NAMES, plain_names, _GOLD_NAMES][:: -1 if options.as_gold else 1]
    present = [name for group in groups for name in group if name in names]
    # A column called `tag` or `label` may hold entities, parts of speech or a sentence's class.
    if options.task == "tokens":
        return [n for n in present if not _is_mostly_tags(columns[names.index(n)])] or present
    return [n for n in present if _has_tags(columns[names.index(n)])] or present


def _tag_column(columns: Sequence[Cells], candidates: list[int], numbered: bool) -> int | None:
    """Returns the last column that is mostly tags. The first must be nearly all tags."""
    for column in reversed(candidates):
        if _share(map(is_tag, columns[column])) >= (0.5 if column else 0.9):
            return column
    last = candidates[-1]
    integers = all(cell.isdigit() for cell in columns[last]) and (numbered or "0" in columns[last])
    return last if last > 0 and (_has_tags(columns[last]) or integers) else None


def _other_tag_columns(
    columns: Sequence[Cells], tag: int, free: list[int], options: ReadOptions
) -> list[int]:
    """Returns the other columns that may hold the wanted tags; not chunks beside entities."""
    own = columns[tag]
    if options.task == "tokens" and _is_mostly_tags(own):
        return free
    agreeing = [c for c in free if _share(map(str.__eq__, columns[c], own)) > 0.5]
    return [
        column
        for column in free
        if (column in agreeing or (options.task != "tokens" and _is_mostly_tags(columns[column])))
        and (_is_chunks(own) or not _is_chunks(columns[column]))
    ]


def _main_column(
    columns: Sequence[Cells], rivals: list[int], numbered: bool, options: ReadOptions
) -> int:
    """Returns the last of the outer columns, or for the gold the first that is like it."""
    if options.task == "tokens":
        own = columns[rivals[-1]]
        alike = (c for c in rivals if _share(map(str.__eq__, columns[c], own)) > 0.5)
        return next(alike) if options.as_gold else rivals[-1]
    outer = [
        column
        for column in rivals
        if not any(
            _is_nested(columns[column], columns[c], numbered, options)
            for c in rivals
            if c != column
        )
    ] or rivals[:1]
    if not options.as_gold:
        return outer[-1]
    return next(column for column in outer if _is_alike(columns[column], columns[outer[-1]]))


def _is_nested(inner: Cells, outer: Cells, numbered: bool, options: ReadOptions) -> bool:
    """Tells an inner level, as in GermEval, from a prediction with low recall."""
    pairs = [pair for pair in zip(inner, outer, strict=True) if split_tag(pair[0])]
    inside = _share(not is_outside(theirs) for _, theirs in pairs)
    same = _share(own == theirs for own, theirs in pairs)
    # A prediction sometimes equals the gold, or marks something else, and an inner level does not.
    if inside == 1 and not same and not options.holds_both and any(map(_is_part, inner, outer)):
        return True
    if 2 * len(pairs) > sum(bool(split_tag(tag)) for tag in outer):
        return False
    if len(pairs) < _ENOUGH_TAGS:  # Scorers' files do not number their rows.
        return numbered
    return inside >= 0.5 > same


def _is_part(inner: str, outer: str) -> bool:
    """Tells whether the outer tag continues an entity, and the inner one does not."""
    own, theirs = ((split_tag(tag) or "O")[0] for tag in (inner, outer))
    return theirs in "IELM" and own not in "IELM"


def _is_alike(one: Cells, other: Cells) -> bool:
    """Returns whether two columns share a type, or have too few entities to tell."""
    types = [[(split_tag(t) or ("", t))[1] for t in tags if t != "O"] for tags in (one, other)]
    too_few = min(map(len, types)) < _ENOUGH_TAGS and _is_chunks(one) == _is_chunks(other)
    return too_few or not set(types[0]).isdisjoint(types[1])


def _is_chunks(column: Cells) -> bool:
    return _share(bool(_CHUNK.fullmatch(tag)) for tag in column if tag != "O") > 0.5


def _is_mostly_tags(column: Cells) -> bool:
    return _share(map(is_tag, column)) >= 0.5 and _has_tags(column)


def _share(truths: Iterable[bool]) -> float:
    listed = list(truths)
    return sum(listed) / max(len(listed), 1)


def _is_numbering(column: Cells) -> bool:
    """Returns whether a column numbers the rows, like `1 2 3`, or sentences, like `s1 s1 s2`."""
    if _share(bool(_ROW_NUMBER.fullmatch(cell)) for cell in column) > 0.9:
        return len(column) >= 10 or column[0] in ("0", "1")
    repeats = sum(map(str.__eq__, column[:OPENING_ROWS], column[1:]))
    is_ids = all(cell[-1:].isdigit() for cell in column) and len(set(column)) > 1
    return is_ids and 2 * repeats >= len(column[:OPENING_ROWS])


def _has_tags(column: Cells) -> bool:
    """Returns whether any cell is surely a tag. A lone `S` or `I` may be a part of speech."""
    return any(cell == "O" or (split_tag(cell) or ("", ""))[1] for cell in set(column))


def _is_name(column: str | int | None) -> bool:
    return isinstance(column, str) and not column.isdecimal()


def is_hipe(name: str) -> bool:
    """Tells whether a column is one of HIPE's for entities, in which `_` is no answer."""
    return name.startswith("NE-")


def normalised(name: object) -> str:
    """Returns a column's name in lower case, with only its letters and digits."""
    return re.sub(r"[\W_]", "", str(name)).lower()
