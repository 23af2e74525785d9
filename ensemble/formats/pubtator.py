"""PubTator: a title and an abstract, each on a line, and then a line for each span."""

import re
from dataclasses import replace
from typing import NamedTuple

from ensemble.common.errors import excerpt
from ensemble.formats.base import Reading, ReadOptions, skipped_lines
from ensemble.formats.shared.offsets import TEXT_UNITS, Mention, MentionedText, choose_unit, placed
from ensemble.formats.shared.standoff import MarkedText, read_marked
from ensemble.storage.lines import split_lines

_PASSAGE = re.compile(r"([^\s|]+)\|[a-z]\|(.*)")
_MENTION = re.compile(r"(\S+)\t(\d{1,12})\t(\d{1,12})\t([^\t]*)\t([^\t]+)(?:\t.*)?")
_RELATION = re.compile(r"\S+\t[^\d\s][^\t]*\t.+")
_OPENING = re.compile(r"\s*([^\s|]+)\|t\|[^\r\n]*[\r\n]+\1(\|a\||\t\d)")


def is_pubtator(text: str) -> bool:
    return bool(_OPENING.match(text))


class Article(NamedTuple):
    id: str
    line: int
    passages: list[str]
    mentions: dict[int, Mention]
    """By their lines."""

    @property
    def text(self) -> str:
        """Offsets run through the passages, with one character between each two."""
        return "\n".join(self.passages)


def read_pubtator(text: str, name: str, options: ReadOptions) -> Reading:
    articles, faults = parse_pubtator(text, name)
    # The NCBI disease corpus quotes a quotation mark as a space.
    sources = [MentionedText(a.text.replace('"', " "), list(a.mentions.values())) for a in articles]
    unit, notes = choose_unit(sources, TEXT_UNITS)
    marked = []
    for article, source in zip(articles, sources, strict=True):
        results = dict(zip(article.mentions, placed(source, unit), strict=True))
        faults |= {line: fault for line, fault in results.items() if isinstance(fault, str)}
        mentions = [span for span in results.values() if isinstance(span, Mention)]
        marked.append(MarkedText(article.id, article.text, mentions, line=article.line))
    skipped = skipped_lines(faults, name, options)
    reading = read_marked(marked, name, "pubtator", options).noting(notes)
    return replace(reading, skipped=skipped, unit=unit)


def parse_pubtator(text: str, name: str) -> tuple[list[Article], dict[int, str]]:
    """Returns the articles, and what is wrong with each line that cannot be read."""
    articles: list[Article] = []
    faults = {}
    for number, line in enumerate(split_lines(text, name), start=1):
        current = articles[-1].id if articles else None
        if passage := _PASSAGE.fullmatch(line):
            if passage[1] != current or line.startswith(f"{current}|t|"):
                articles.append(Article(passage[1], number, [], {}))
            articles[-1].passages.append(passage[2])
        elif (span := _MENTION.fullmatch(line)) and span[1] == current:
            type, quote = span[5].strip(), span[4].replace('"', " ")
            articles[-1].mentions[number] = Mention(int(span[2]), int(span[3]), type, quote)
        elif line.strip() and not _RELATION.fullmatch(line):
            faults[number] = f"expected a passage or one of its spans, found {excerpt(line)}"
    return articles, faults
