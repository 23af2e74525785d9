"""PubTator: a title and an abstract, each on a line, and then a line for each span."""

import re
from dataclasses import replace

from ensemble.core.errors import excerpt
from ensemble.formats.offsets import TEXT_UNITS, Mention, Source, choose_unit, placed
from ensemble.formats.reading import Reading, ReadOptions, skipped_lines
from ensemble.formats.standoff import MarkedText, read_marked
from ensemble.storage.text import split_lines

_PASSAGE = re.compile(r"([^\s|]+)\|[a-z]\|(.*)")
_MENTION = re.compile(r"(\S+)\t(\d{1,12})\t(\d{1,12})\t([^\t]*)\t([^\t]+)(?:\t.*)?")
_RELATION = re.compile(r"\S+\t[^\d\s][^\t]*\t.+")
_OPENING = re.compile(r"\s*([^\s|]+)\|t\|[^\r\n]*[\r\n]+\1(\|a\||\t\d)")


def is_pubtator(text: str) -> bool:
    return bool(_OPENING.match(text))


def read_pubtator(text: str, name: str, options: ReadOptions) -> Reading:
    """Offsets run through a document's passages, with one character between each two."""
    documents: list[tuple[str, int, list[str], dict[int, Mention]]] = []
    faults = {}
    for number, line in enumerate(split_lines(text, name), start=1):
        current = documents[-1][0] if documents else None
        if passage := _PASSAGE.fullmatch(line):
            if passage[1] != current or line.startswith(f"{current}|t|"):
                documents.append((passage[1], number, [], {}))
            documents[-1][2].append(passage[2])
        elif (span := _MENTION.fullmatch(line)) and span[1] == current:
            documents[-1][3][number] = Mention(int(span[2]), int(span[3]), span[5].strip(), span[4])
        elif line.strip() and not _RELATION.fullmatch(line):
            faults[number] = f"expected a passage or one of its spans, found {excerpt(line)}"

    sources = [Source("\n".join(texts), list(spans.values())) for *_, texts, spans in documents]
    unit, notes = choose_unit(sources, TEXT_UNITS)
    marked = []
    for (id, first_line, _, spans), source in zip(documents, sources, strict=True):
        results = dict(zip(spans, placed(source, unit), strict=True))
        faults |= {line: fault for line, fault in results.items() if isinstance(fault, str)}
        mentions = [span for span in results.values() if isinstance(span, Mention)]
        marked.append(MarkedText(id, source.text, mentions, line=first_line))
    skipped = skipped_lines(faults, name, options)
    return replace(read_marked(marked, name, "pubtator", options).noting(notes), skipped=skipped)
