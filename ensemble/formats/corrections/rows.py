"""Mends a file that has a token a line."""

import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ensemble.core.annotation import Annotation
from ensemble.core.tags import split_tag
from ensemble.formats.reading import Reading, ReadOptions

LINE = re.compile(r"[^\r\n]*(?:\r\r\n|\r\n?|\n)|[^\r\n]+")
_SPELLINGS = ("{P}-{type}", "{P}_{type}", "{p}-{type}", "{p}_{type}", "{type}-{P}", "{type}_{P}")
_MOST_TAG_COLUMNS = 4
_MISC_KEY = re.compile(r"(?i)[\t|](ner|ne|name|entity|tag|label)=(?:O\b|[BIESLUM][-_])")


def correct_rows(
    text: str, reading: Reading, wanted: Annotation, options: ReadOptions
) -> Iterator[str]:
    """A text for each cell that might be the tag's, from the last."""
    changes = new_tags(reading, wanted, speller(text, reading, options.labels))
    assert reading.corpus.lines is not None
    names = "|".join(
        map(re.escape, sorted(filter(None, wanted.types + reading.tagged().types), key=len)[::-1])
    )
    typed = rf"|(?:[BIESLUMbieslum][-_])?(?:{names})(?:[-_][BIESLUM])?" if names else ""
    any_tag = r"\d+" if options.labels else rf"[OoBIESLUM]{typed}"
    cell = re.compile(rf'(?<![^\s,;|"=\ufeff])(?:{any_tag})(?![^\s,;|"])')
    key = _MISC_KEY.search(text) if reading.format == "conllu" else None

    for from_last in range(_MOST_TAG_COLUMNS):
        lines = LINE.findall(text)
        for position, tag in changes.items():
            number = reading.corpus.lines[position] - 1
            line = lines[number]
            if key and not re.search(rf"[\t|]{key[1]}=", line):  # CoNLL-U may leave O unsaid.
                lines[number] = _with_item(line, f"{key[1]}={tag}")
            elif len(found := list(cell.finditer(line))) > from_last:
                start, end = found[-1 - from_last].span()
                lines[number] = line[:start] + tag + line[end:]
        yield "".join(lines)


def new_tags(reading: Reading, wanted: Annotation, spell: Callable[[str], str]) -> dict[int, str]:
    """By position. An ill-formed tag beside a change is repaired, or it would change meaning."""
    old, new = (a.token_tags(reading.scheme) for a in (reading.tagged(), wanted))
    changed = np.flatnonzero(np.fromiter(map(str.__ne__, old, new), dtype=bool))
    opens = np.append(reading.corpus.opens_sentence, True)
    neighbours = np.append(changed[~opens[changed]] - 1, changed[~opens[changed + 1]] + 1)
    beside = np.intersect1d(reading.repairs, neighbours)
    return {position: spell(new[position]) for position in np.union1d(changed, beside).tolist()}


def speller(text: str, reading: Reading, labels: Sequence[str]) -> Callable[[str], str]:
    """Spells our tags as the file spells its own."""
    if labels:
        return lambda tag: str(labels.index(tag)) if tag in labels else tag

    def spelt(tag: str, spelling: str) -> str:
        prefix, type = split_tag(tag) or ("", "")
        return spelling.format(P=prefix, p=prefix.lower(), type=type) if type else tag

    in_use = set(reading.tagged().token_tags(reading.scheme)) - {"O"}
    uses = {s: sum(text.count(spelt(tag, s)) for tag in in_use) for s in _SPELLINGS}
    usual = max(uses, key=uses.__getitem__) if any(uses.values()) else "{type}"
    return lambda tag: spelt(tag, usual)


def _with_item(line: str, item: str) -> str:
    body = line.rstrip("\r\n")
    fields, _, misc = body.rpartition("\t")
    return f"{fields}\t{item if misc in ('_', '') else f'{misc}|{item}'}{line[len(body) :]}"
