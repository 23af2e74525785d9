"""Changes the spans in BRAT's and PubTator's files, which list one on each line."""

import re

from ensemble.common.errors import warn
from ensemble.core.annotation import Annotation
from ensemble.formats.base import Reading, ReadOptions
from ensemble.formats.brat import entity_line, parse_brat
from ensemble.formats.pubtator import parse_pubtator
from ensemble.formats.shared.editing import LINE, span_changes


def correct_brat(
    text: str, reading: Reading, wanted: Annotation, options: ReadOptions, keeps_unread: bool
) -> str:
    """Returns the `.ann`. A span that only moves or changes type keeps its id and relations."""
    (change,), lines = span_changes(reading, wanted, keeps_unread), _Lines(text)
    added, gone = set(change.new), []
    for entity in parse_brat(text.removeprefix("\ufeff"), reading.name)[0]:
        whole = change.read(entity.fragments[0][0], entity.fragments[-1][1], entity.type)
        parts = {change.read(*fragment, entity.type) for fragment in entity.fragments}
        spans = {whole} if whole in change.old else parts
        if all(map(change.keeps, spans)):
            added -= spans
        else:
            gone.append((entity, whole))
    for entity, old in gone:
        lines.remove(entity.line)
        heirs = (span for span in added if span.start < old.end and old.start < span.end)
        if heir := min(heirs, default=None):
            added.remove(heir)
            lines.add(entity.line, f"{entity.id}\t{entity_line(heir, change.text, change.ruler)}")
        elif len(re.findall(rf"\b{re.escape(entity.id)}\b", text)) > 1:
            warn(f"{reading.name}: the span {entity.id} is removed, and other lines still name it")
    last = max(map(int, re.findall(r"\bT(\d+)\s", text)), default=0)
    for number, span in enumerate(sorted(added), last + 1):
        lines.add(-1, f"T{number}\t{entity_line(span, change.text, change.ruler)}")
    return lines.joined()


def correct_pubtator(
    text: str, reading: Reading, wanted: Annotation, options: ReadOptions, keeps_unread: bool
) -> str:
    """Returns the text with its lines of spans changed. A new span has `-` for its concept."""
    lines = _Lines(text)
    articles = parse_pubtator(text.removeprefix("\ufeff"), reading.name)[0]
    filled = (article for article in articles if article.text.strip())
    for article, change in zip(filled, span_changes(reading, wanted, keeps_unread), strict=True):
        spans = {line: change.read(*mention[:3]) for line, mention in article.mentions.items()}
        for line, span in spans.items():
            if not change.keeps(span):
                lines.remove(line)
        for span in sorted(change.new.difference(spans.values())):
            earlier = (line for line, other in spans.items() if other < span)
            start, end = change.ruler.offsets(span.start, span.end)
            quote = re.sub(r"\s", " ", change.text[span.start : span.end])
            lines.add(
                max(earlier, default=article.line + len(article.passages) - 1),
                f"{article.id}\t{start}\t{end}\t{quote}\t{span.type}\t-",
            )
    return lines.joined()


class _Lines:
    """A text's lines, numbered from 1, which keep their numbers while others come and go."""

    def __init__(self, text: str) -> None:
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._lines = ["\ufeff" * text.startswith("\ufeff"), *LINE.findall(text.lstrip("\ufeff"))]

    def remove(self, number: int) -> None:
        self._lines[number] = ""

    def add(self, after: int, line: str) -> None:
        is_open = self._lines[after][-1:] not in "\ufeff\r\n"
        self._lines[after] += self._newline * is_open + line + self._newline

    def joined(self) -> str:
        return "".join(self._lines)
