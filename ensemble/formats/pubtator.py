"""PubTator: a title and an abstract, each on a line, and then a line for each span."""

import re
from dataclasses import replace
from typing import NamedTuple

from ensemble.common.errors import counted, excerpt
from ensemble.formats.base import (
    File,
    Patched,
    Reading,
    ReadOptions,
    Relabelling,
    TextFormat,
    skipped_lines,
)
from ensemble.formats.shared.editing import (
    LineEditor,
    span_changes,
    warn_of_removed,
)
from ensemble.formats.shared.offsets import TEXT_UNITS, Mention, MentionedText, choose_unit, placed
from ensemble.formats.shared.quotes import MOVED, moved_to_quote
from ensemble.formats.shared.standoff import MarkedText, read_marked
from ensemble.storage.lines import split_lines

_PASSAGE = re.compile(r"([^\s|]+)\|[a-z]\|(.*)")
_MENTION = re.compile(r"(\S+)\t(\d{1,12})\t(\d{1,12})\t([^\t]*)\t([^\t]+)(?:\t.*)?")
_RELATION = re.compile(r"(?m)^\S+\t[^\d\s][^\t\n]*\t.+")
_CONCEPT = re.compile(r"(?m)^\S+\t\d+\t(?:[^\t\n]*\t){3}\w")
_OPENING = re.compile(r"\s*([^\s|]+)\|t\|[^\r\n]*[\r\n]+\1(\|a\||\t\d)")


class PubTator(TextFormat):
    name = "pubtator"
    other_suffixes = (".pubtator",)
    holds_overlaps = True

    def detect(self, file: File) -> bool:
        return bool(_OPENING.match(file.text))

    def parse(self, text: str, name: str, options: ReadOptions) -> Reading:
        articles, faults = parse_pubtator(text, name)
        sources = [MentionedText(a.text, list(a.mentions.values())) for a in articles]
        unit, notes = choose_unit(sources, TEXT_UNITS)
        marked, moved = [], 0
        for article, source in zip(articles, sources, strict=True):
            results = dict(zip(article.mentions, placed(source, unit), strict=True))
            mentions = [span for span in results.values() if isinstance(span, Mention)]
            for line, fault in results.items():
                if not isinstance(fault, str):
                    continue
                span = moved_to_quote(source.text, article.mentions[line], mentions)
                if span and options.skip_bad_rows:
                    mentions.append(span)
                    moved += 1
                else:
                    faults[line] = fault
            marked.append(MarkedText(article.id, article.text, mentions, line=article.line))
        skipped = skipped_lines(faults, name, options)
        if moved:
            notes.append(MOVED.format(counted(moved, "span")))
        extras = {
            "concept id": len(_CONCEPT.findall(text)),
            "relation": len(_RELATION.findall(text)),
        }
        reading = read_marked(marked, name, "pubtator", options).with_notes(notes)
        return replace(reading, skipped=skipped, unit=unit.name, extras=extras)

    def patch(self, text: str, change: Relabelling) -> Patched:
        """Returns the text with its lines of spans changed. A new span has `-` for its concept."""
        reading = change.reading
        lines = LineEditor(text)
        articles = parse_pubtator(text.removeprefix("\ufeff"), reading.name)[0]
        removed = 0
        filled = (article for article in articles if article.text.strip())
        for article, own in zip(filled, span_changes(change), strict=True):
            spans = {line: own.read(*mention[:3]) for line, mention in article.mentions.items()}
            for line, span in spans.items():
                if span not in own.new:
                    lines.remove(line)
            named = (article.concepts[line] for line, span in spans.items() if span in own.new)
            gone = set().union(*article.concepts.values()).difference(*named)
            for line, concepts in article.relations.items():
                if concepts & gone:
                    lines.remove(line)
                    removed += 1
            for span in sorted(own.new.difference(spans.values())):
                earlier = (line for line, other in spans.items() if other < span)
                start, end = own.ruler.offsets(span.start, span.end)
                quote = re.sub(r"\s", " ", own.text[span.start : span.end])
                lines.add(
                    max(earlier, default=article.line + len(article.passages) - 1),
                    f"{article.id}\t{start}\t{end}\t{quote}\t{span.type}\t-",
                )
        warn_of_removed(reading.name, removed)
        return lines.joined(), change.options


class Article(NamedTuple):
    id: str
    line: int
    passages: list[str]
    mentions: dict[int, Mention]
    """By their lines."""
    concepts: dict[int, set[str]]
    """The ids that each mention names, by its line."""
    relations: dict[int, set[str]]
    """The ids that each relation links, by its line."""

    @property
    def text(self) -> str:
        """Offsets run through the passages, with one character between each two."""
        return "\n".join(self.passages)


def parse_pubtator(text: str, name: str) -> tuple[list[Article], dict[int, str]]:
    """Returns the articles, and what is wrong with each line that cannot be read."""
    articles: list[Article] = []
    faults = {}
    for number, line in enumerate(split_lines(text, name), start=1):
        current = articles[-1].id if articles else None
        if passage := _PASSAGE.fullmatch(line):
            if passage[1] != current or line.startswith(f"{current}|t|"):
                articles.append(Article(passage[1], number, [], {}, {}, {}))
            articles[-1].passages.append(passage[2])
        elif (span := _MENTION.fullmatch(line)) and span[1] == current:
            type, quote = span[5].strip(), span[4]
            articles[-1].mentions[number] = Mention(int(span[2]), int(span[3]), type, quote)
            articles[-1].concepts[number] = _concept_ids(line.split("\t")[5:6])
        elif _RELATION.fullmatch(line):
            if articles:
                articles[-1].relations[number] = _concept_ids(line.split("\t")[2:4])
        elif line.strip():
            faults[number] = f"expected a passage or one of its spans, found {excerpt(line)}"
    return articles, faults


def _concept_ids(cells: list[str]) -> set[str]:
    """A mention of several concepts lists them in one cell."""
    return {id for cell in cells for id in re.findall(r"[^,;|\s]+", cell)}
