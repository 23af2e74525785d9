"""BRAT standoff: a `.txt` file, and an `.ann` file of spans over its characters."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ensemble.core.annotation import Annotation, Span
from ensemble.core.errors import EnsembleError, counted, excerpt, warn
from ensemble.formats.reading import Reading, ReadOptions
from ensemble.formats.standoff import MarkedText, as_marked, read_marked
from ensemble.storage.paths import brat_pair, stem_of
from ensemble.storage.text import read_text, split_lines

ENTITY = re.compile(r"T\S*\s+(\S+) +(\d{1,12} +\d{1,12}(?:; *\d{1,12} +\d{1,12})*)(?:\s(.*))?")
_OTHER_LINE = re.compile(r"[REAMN]\d|[#*]")
_UNNAMED = "_"


class _Entity(NamedTuple):
    line: int
    type: str
    fragments: list[tuple[int, int]]
    quoted: str

    def fits(self, text: str) -> bool:
        held = "".join(text[start:end] for start, end in self.fragments)
        inside = all(start <= end <= len(text) for start, end in self.fragments)
        return inside and (not self.quoted or "".join(self.quoted.split()) == "".join(held.split()))


def read_brat(path: Path, options: ReadOptions) -> Reading:
    text_file, ann_file = brat_pair(path)
    stored = read_text(text_file, options.encoding)
    entities, faults = _parse(read_text(ann_file, options.encoding).content, str(ann_file))
    # Tools differ on whether a CR or a byte order mark counts; the quoted text shows which did.
    unix = stored.content.replace("\r\n", "\n")
    readings = (stored.content, unix, f"\ufeff{stored.content}", unix.replace("\n", "\r\n"))
    text = max(readings, key=lambda text: sum(entity.fits(text) for entity in entities))
    for entity in entities:
        if not entity.fits(text):
            held = excerpt(text[entity.fragments[0][0] : entity.fragments[-1][1]])
            faults[entity.line] = (
                f"quotes {excerpt(entity.quoted)}, but {text_file.name} has {held}"
            )
    if faults and not options.skip_bad_rows:
        line = min(faults)
        raise EnsembleError(
            f"{ann_file}:{line}: {faults[line]}", "Mend the line, or pass --skip-bad-rows."
        )

    pieces = [_pieces(entity, text) for entity in entities if entity.line not in faults]
    if broken := sum(len(spans) > 1 for spans in pieces):
        warn(f"{ann_file}: read {counted(broken, 'discontinuous span')} as a span for each part")
    marked = MarkedText(stem_of(text_file), text, list(itertools.chain.from_iterable(pieces)))
    reading = read_marked([marked], str(text_file), "brat", options)
    return replace(reading, skipped=tuple(sorted(faults)), encoding=stored.encoding)


def _parse(text: str, name: str) -> tuple[list[_Entity], dict[int, str]]:
    entities, faults = [], {}
    for number, line in enumerate(split_lines(text, name), start=1):
        line = line.strip(" \t")
        if match := ENTITY.fullmatch(line):
            edges = list(map(int, re.findall(r"\d+", match[2])))
            fragments = list(zip(edges[::2], edges[1::2], strict=True))
            entity_type = "" if match[1] == _UNNAMED else match[1]
            entities.append(_Entity(number, entity_type, fragments, match[3] or ""))
        elif line and not _OTHER_LINE.match(line):
            faults[number] = f"expected a line like 'T1 LOC 0 5 Soria', found {excerpt(line)}"
    return entities, faults


def _pieces(entity: _Entity, text: str) -> list[Span]:
    """BRAT breaks a span at every line end, so fragments with only spaces between are one."""
    spans: list[Span] = []
    for start, end in sorted(entity.fragments):
        if spans and not text[spans[-1].end : start].strip():
            spans[-1] = spans[-1]._replace(end=max(end, spans[-1].end))
        else:
            spans.append(Span(start, end, entity.type))
    return spans


def brat_files(annotation: Annotation, path: Path) -> dict[Path, str]:
    """One pair of files if `path` is an `.ann`; else a pair for each document, in that folder."""
    if spaced := [name for name in annotation.types if re.search(r"\s", name)]:
        raise EnsembleError(f"BRAT cannot hold the space in {spaced[0]!r}", "Write another format.")
    texts = list(as_marked(annotation))
    groups = {path: texts}
    if ".ann" not in path.suffixes[-2:]:
        names = [re.sub(r"[^\w-]", "_", marked.id)[:100] for marked in texts]
        if names != sorted(names) or len(set(map(str.lower, names))) < len(names):
            # A folder is read in order of name.
            names = [f"{n:0{len(str(len(names)))}}-{name}" for n, name in enumerate(names, start=1)]
        groups = {path / f"{n or 'text'}.ann": [m] for n, m in zip(names, texts, strict=True)}
    files = {}
    for target, group in groups.items():
        text_file, ann_file = brat_pair(target)
        files[text_file] = "\n".join(marked.text for marked in group)
        files[ann_file] = "".join(
            f"T{n}\t{line}\n" for n, line in enumerate(_lines(group), start=1)
        )
    return files


def _lines(texts: Sequence[MarkedText]) -> Iterator[str]:
    shift = 0
    for marked in texts:
        yield from filter(None, (entity_line(span, marked.text, shift) for span in marked.spans))
        shift += len(marked.text) + 1


def entity_line(span: Span, text: str, shift: int = 0) -> str:
    """Without its id. It is empty for a span of only line breaks, which BRAT cannot mark."""
    parts = list(re.compile(r"[^\r\n]+").finditer(text, span.start, span.end))
    places = ";".join(f"{part.start() + shift} {part.end() + shift}" for part in parts)
    return places and f"{span.type or _UNNAMED} {places}\t{' '.join(part[0] for part in parts)}"
