"""BRAT standoff: a `.txt` file, and an `.ann` file of spans over its characters."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ensemble.common.errors import EnsembleError, counted, excerpt
from ensemble.core.annotation import Annotation, Span
from ensemble.formats.base import (
    File,
    Format,
    Patched,
    Reading,
    Relabelling,
    Tagging,
    skipped_lines,
)
from ensemble.formats.shared.editing import (
    LINE,
    LineEditor,
    is_rewritten,
    span_changes,
    warn_of_removed,
)
from ensemble.formats.shared.offsets import (
    TEXT_UNITS,
    Mention,
    MentionedText,
    Offsets,
    Ruler,
    choose_unit,
    quote_matches,
)
from ensemble.formats.shared.quotes import MOVED, moved_to_quote
from ensemble.formats.shared.standoff import MarkedText, as_marked, read_marked
from ensemble.storage.lines import split_lines
from ensemble.storage.output import write_text
from ensemble.storage.paths import COMPRESSIONS, stem_of, suffix_of
from ensemble.storage.text import read_text

_ENTITY = re.compile(r"(T\S*)\s+(\S+) +(\d{1,12} +\d{1,12}(?:; *\d{1,12} +\d{1,12})*)(?:\s(.*))?")
_OTHER_LINE = re.compile(r"[REAMN]\d|[#*]")
_OTHER_KINDS = {
    **dict.fromkeys("R*", "relation"),
    **dict.fromkeys("AM", "attribute"),
    **{"E": "event", "N": "normalisation", "#": "note"},
}
_UNNAMED = "_"
_SETTINGS = ("annotation.conf", "kb_shortcuts.conf", "tools.conf", "visual.conf")


class Brat(Format):
    name = "brat"
    suffixes = (".ann",)
    holds_tags = False
    holds_overlaps = True

    def detect(self, file: File) -> bool:
        return bool(self.companions(file.path))

    def companions(self, path: Path) -> list[Path]:
        if suffix_of(path) == ".ann":
            return [_sibling(path, ".txt")]
        is_annotated = suffix_of(path) == ".txt" and self.label_file(path).exists()
        return [self.label_file(path)] if is_annotated else []

    def label_file(self, path: Path) -> Path:
        return _sibling(path, ".ann")

    def data_files(self, paths: Sequence[Path]) -> Sequence[Path]:
        """A pair is known by its text, if that is listed."""
        labels = {self.label_file(path) for path in paths if suffix_of(path) == ".txt"}
        return [path for path in paths if path not in labels and path.name not in _SETTINGS]

    def read(self, file: File) -> Reading:
        options = file.options
        text_file, ann_file = _sibling(file.path, ".txt"), self.label_file(file.path)
        stored = read_text(text_file, options.encoding)
        lines = read_text(ann_file, options.encoding).content
        entities, faults = parse_brat(lines, str(ann_file))
        text = stored.content
        source = MentionedText(text, [entity.first_fragment() for entity in entities])
        unit, notes = choose_unit([source], TEXT_UNITS)
        ruler, pieces, moved = unit.ruler(source), [], 0
        for entity in entities:
            places = [place for fragment in entity.fragments if (place := ruler.place(*fragment))]
            held = " ".join(text[start:end] for start, end in places)
            if len(places) == len(entity.fragments) and quote_matches(entity.quoted or None, held):
                pieces.append(_joined(places, entity.type, text))
            elif options.skip_bad_rows and (span := moved_to_quote(text, entity.whole(), ())):
                pieces.append([Span(*span[:3])])
                moved += 1
            else:
                found = excerpt(held) if places else "nothing there"
                faults[entity.line] = (
                    f"quotes {excerpt(entity.quoted)}, but {text_file.name} has {found}"
                )
        skipped = skipped_lines(faults, str(ann_file), options)

        if moved:
            notes.append(MOVED.format(counted(moved, "span")))
        if broken := sum(len(spans) > 1 for spans in pieces):
            notes.append(f"read {counted(broken, 'discontinuous span')} as a span for each part")
        marked = MarkedText(stem_of(text_file), text, list(itertools.chain.from_iterable(pieces)))
        reading = read_marked([marked], str(text_file), "brat", options).with_notes(notes)
        others = (line[0] for line in LINE.findall(lines) if _OTHER_LINE.match(line))
        extras = Counter(map(_OTHER_KINDS.__getitem__, others))
        return replace(
            reading, skipped=skipped, encoding=stored.encoding, unit=unit.name, extras=extras
        )

    def write(self, annotation: Annotation, path: Path, tagging: Tagging) -> None:
        files = _files(annotation, path)
        for target, content in files.items():
            # Nobody named these files, so one that is someone else's must not be replaced.
            is_ours = target == path or (path.is_file() and target in self.companions(path))
            if not is_ours and target.exists() and target.read_bytes() != content.encode():
                raise EnsembleError(
                    f"{target}: already exists", "Move it, or choose another output."
                )
        for target, content in files.items():
            write_text(target, [content])

    def render(self, annotation: Annotation, tagging: Tagging) -> Iterator[str]:
        raise EnsembleError(
            "BRAT is a pair of files", "Name an .ann file, or a folder, as the `output`."
        )

    def patch(self, text: str, change: Relabelling) -> Patched:
        """A span that only moves or changes type keeps its id, and so its relations."""
        reading = change.reading
        (own,), lines = span_changes(change), LineEditor(text)
        added, gone = set(own.new), []
        for entity in parse_brat(text.removeprefix("\ufeff"), reading.name)[0]:
            whole = own.read(entity.fragments[0][0], entity.fragments[-1][1], entity.type)
            parts = {own.read(*fragment, entity.type) for fragment in entity.fragments}
            spans = {whole} if whole in own.old else parts
            if spans <= own.new or not (is_rewritten(reading) or spans & own.old):
                added -= spans
            else:
                gone.append((entity, whole))
        removed = set()
        for entity, old in gone:
            lines.remove(entity.line)
            overlapping = (span for span in added if span.start < old.end and old.start < span.end)
            if successor := min(overlapping, default=None):
                added.remove(successor)
                lines.add(
                    entity.line, f"{entity.id}\t{entity_line(successor, own.text, own.ruler)}"
                )
            else:
                removed.add(entity.id)
        dangling = _lines_naming(removed, text)
        for number in dangling:
            lines.remove(number)
        warn_of_removed(reading.name, len(dangling))
        last = max(map(int, re.findall(r"\bT(\d+)\s", text)), default=0)
        for number, span in enumerate(sorted(added), last + 1):
            lines.add(-1, f"T{number}\t{entity_line(span, own.text, own.ruler)}")
        return lines.joined(), change.options


def _lines_naming(ids: set[str], text: str) -> set[int]:
    """Returns the lines that name these ids, and those that name such lines in turn."""
    names = {
        number: (cells[0], set(re.split(r"[\s:]+", cells[1])))
        for number, line in enumerate(LINE.findall(text.removeprefix("\ufeff")), start=1)
        if _OTHER_LINE.match(line) and (cells := line.split("\t"))[1:]
    }
    found: set[int] = set()
    while ids:
        naming = {number for number, (_, named) in names.items() if named & ids} - found
        found, ids = found | naming, {names[number][0] for number in naming}
    return found


def _sibling(path: Path, suffix: str) -> Path:
    """Returns the pair's file with this ending. Either may be compressed."""
    if suffix_of(path) == suffix:
        return path
    plain = path.with_name(stem_of(path) + suffix)
    compressed = (Path(f"{plain}.{ending}") for ending in COMPRESSIONS)
    return next(filter(Path.exists, [plain, *compressed]), plain)


class _Entity(NamedTuple):
    line: int
    id: str
    type: str
    fragments: list[tuple[int, int]]
    quoted: str

    def whole(self) -> Mention:
        return Mention(self.fragments[0][0], self.fragments[-1][1], self.type, self.quoted)

    def first_fragment(self) -> Mention:
        start, end = self.fragments[0]
        quote = self.quoted[: end - start] if len(self.fragments) > 1 else self.quoted
        return Mention(start, end, self.type, quote or None)


def parse_brat(text: str, name: str) -> tuple[list[_Entity], dict[int, str]]:
    """Returns the entities, and what is wrong with each line that cannot be read."""
    entities, faults = [], {}
    for number, line in enumerate(split_lines(text, name), start=1):
        line = line.strip(" \t")
        if match := _ENTITY.fullmatch(line):
            edges = list(map(int, re.findall(r"\d+", match[3])))
            fragments = list(zip(edges[::2], edges[1::2], strict=True))
            entity_type = "" if match[2] == _UNNAMED else match[2]
            entities.append(_Entity(number, match[1], entity_type, fragments, match[4] or ""))
        elif line and not _OTHER_LINE.match(line):
            faults[number] = f"expected a line like 'T1 LOC 0 5 Soria', found {excerpt(line)}"
    return entities, faults


def _joined(fragments: Offsets, type: str, text: str) -> list[Span]:
    """BRAT breaks a span at every line end, so fragments with only spaces between are one."""
    spans: list[Span] = []
    for start, end in sorted(fragments):
        if spans and not text[spans[-1].end : start].strip():
            spans[-1] = spans[-1]._replace(end=max(end, spans[-1].end))
        else:
            spans.append(Span(start, end, type))
    return spans


def _files(annotation: Annotation, path: Path) -> dict[Path, str]:
    """Returns one pair of files for an `.ann`, or a pair for each document for a folder."""
    if spaced := [name for name in annotation.types if re.search(r"\s", name)]:
        raise EnsembleError(f"BRAT cannot hold the space in {spaced[0]!r}", "Write another format.")
    texts = list(as_marked(annotation))
    groups = {path: texts}
    if suffix_of(path) != ".ann":
        names = [re.sub(r"[^\w-]", "_", marked.id)[:100] for marked in texts]
        if names != sorted(names) or len(set(map(str.lower, names))) < len(names):
            # A folder is read in order of name.
            names = [f"{n:0{len(str(len(names)))}}-{name}" for n, name in enumerate(names, start=1)]
        groups = {path / f"{n or 'text'}.ann": [m] for n, m in zip(names, texts, strict=True)}
    files = {}
    for target, group in groups.items():
        files[_sibling(target, ".txt")] = "\n".join(marked.text for marked in group)
        files[target] = "".join(f"T{n}\t{line}\n" for n, line in enumerate(_lines(group), start=1))
    return files


def _lines(texts: Sequence[MarkedText]) -> Iterator[str]:
    shift = 0
    for marked in texts:
        places = range(-shift, len(marked.text) + 1)
        lines = (entity_line(span, marked.text, Ruler(places, places)) for span in marked.spans)
        yield from filter(None, lines)
        shift += len(marked.text) + 1


def entity_line(span: Span | Mention, text: str, ruler: Ruler) -> str:
    """Returns a span's line without its id, or nothing for a span of only line breaks."""
    parts = list(re.compile(r"[^\r\n]+").finditer(text, span.start, span.end))
    places = ";".join(" ".join(map(str, ruler.offsets(*part.span()))) for part in parts)
    return places and f"{span.type or _UNNAMED} {places}\t{' '.join(part[0] for part in parts)}"
