"""Cuts raw text into tokens and sentences, keeping every token's place in the text."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from ensemble.core.arrays import Ints, bounds_of, ints
from ensemble.core.corpus import Corpus, Document

TokeniserName = Literal["punctuation", "hyphens", "words", "treebank", "tweets", "whitespace"]
Splitting = Literal["sentences", "lines", "documents"]

# A letter is whatever is not a mark, because \w leaves out accents and Indic vowel signs.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_MARKS = (
    r"!-/:-@\[-^`{-~"
    "\u00a1-\u00a9\u00ab\u00ac\u00ae-\u00b1\u00b4\u00b6-\u00b8\u00bb\u00bf\u00d7\u00f7"
    "\u060c\u061b\u061f\u0964\u0965\u2010-\u205e\u20a0-\u20cf\u2122\u2190-\u2bff"
    "\u3001-\u303f\uff01-\uff0f\uff1a-\uff20\U0001f000-\U0001faff"
)
_SPACE = "\\s\u200b\ufeff"
_LETTER = rf"[^{_SPACE}{_MARKS}{_UNSPACED}]"
_ANY = rf"[^{_SPACE}]"
_CLOSERS = "\"'”’»)]}"
_CLITIC = r"['’](?i:s|m|d|ll|re|ve)\b"
_NEGATION = r"(?i:n['’]t)\b"
_OWN_TOKENS = rf"\.\.\.+|--+|(?<=\w){_CLITIC}|{_NEGATION}|[A-Za-z]{{2,6}}(?={_NEGATION})"
_TREEBANK_LETTER = rf"""[^{_SPACE}()\[\]{{}}<>;@#$%&?!"“”‘’'«»¿¡,:.{_UNSPACED}]"""


def _words(joiners: str) -> str:
    joint = rf"[{joiners}]|(?<=\d)[,:](?=\d)|(?!{_CLITIC})['’]"
    return rf"{_OWN_TOKENS}|{_LETTER}+(?:(?:{joint}){_LETTER}+)*"


_PATTERNS: dict[TokeniserName, str] = {  # From the finest to the coarsest.
    "punctuation": rf"{_LETTER}+",
    "hyphens": _words("."),
    "words": _words(r".&\-"),
    "treebank": (
        rf"{_OWN_TOKENS}|(?:{_TREEBANK_LETTER}+|[,:](?=\d)"
        rf"|\.(?={_TREEBANK_LETTER}|[,;:])|(?<=\w)(?!{_CLITIC})'(?=\w))+"
    ),
    "tweets": (
        rf"https?://{_ANY}+|&\w+;|[:;=]-?[()DPp/](?!\w)|[.!?]+|--+|(?<=\w)['’]s\b"
        rf"|[@#]?{_LETTER}+(?:(?:[-./&]|(?<=\d)[,:](?=\d)|['’](?!s\b)){_LETTER}+)*"
    ),
    "whitespace": rf"{_ANY}+",
}

_INITIALS = re.compile(r"[^\W\d_]|(?:[^\W\d_]\.)+[^\W\d_]")
_COMMON_ABBREVIATIONS = ("Dr", "Jr", "Mr", "Mrs", "Ms", "Mt", "Prof", "Sr", "St", "vs")
_SENTENCE_END = re.compile(r"[.!?…。！？।؟]+")
_LINE_BREAK = r"(?:\r\n|\r(?!\n)|[\n\x85\u2028])"
_LAYOUT_BREAKS = {
    "lines": re.compile(rf"{_LINE_BREAK}|[\f\u2029]"),
    "sentences": re.compile(rf"{_LINE_BREAK}[ \t]*{_LINE_BREAK}|[\f\u2029]"),
}
_LONGEST_MEAN_SENTENCE = 300
_TOKENS_TO_CHOOSE_BY = 50_000


class TokenisedText(NamedTuple):
    corpus: Corpus
    starts: Ints
    ends: Ints
    """Token `i` is `text[starts[i]:ends[i]]`."""


@dataclass(frozen=True)
class Tokeniser:
    name: TokeniserName = "words"
    splitting: Splitting = "sentences"
    initials: bool = True
    """Whether `J.` and `U.S.` keep their full stops."""
    abbreviations: tuple[str, ...] = _COMMON_ABBREVIATIONS
    """The other words that do."""

    @classmethod
    def imitating(
        cls, corpus: Corpus, name: TokeniserName | None = None, splitting: Splitting | None = None
    ) -> Self:
        """The tokeniser that best gives back the corpus's tokens from its rejoined text."""
        if splitting is None:
            unsplit = len(corpus) > _LONGEST_MEAN_SENTENCE * corpus.sentence_count
            splitting = "documents" if unsplit else "sentences"
        initials, abbreviations = _full_stop_habits(corpus.tokens)
        sample = corpus.tokens[:_TOKENS_TO_CHOOSE_BY]
        text, starts = rejoin(sample)
        wanted = set(zip(starts.tolist(), (starts + ints(map(len, sample))).tolist(), strict=True))
        names = [name] if name else _PATTERNS
        return min(
            (cls(name, splitting, initials, abbreviations) for name in names),
            key=lambda tokeniser: len(wanted.symmetric_difference(tokeniser.offsets(text))),
        )

    def __call__(self, text: str, document: str = "") -> TokenisedText:
        offsets = self.offsets(text)
        tokens = [text[start:end] for start, end in offsets]
        starts, ends = np.array(offsets, dtype=np.int64).reshape(-1, 2).T
        bounds = np.unique(ints([0, *self.sentence_starts(text, tokens, starts), len(tokens)]))
        corpus = Corpus(tokens, bounds, (Document(document, 0),) if tokens else ())
        return TokenisedText(corpus, starts, ends)

    def offsets(self, text: str) -> list[tuple[int, int]]:
        offsets = [match.span() for match in self._pattern.finditer(text)]
        kept: list[tuple[int, int]] = []
        for start, end in offsets:
            is_stop = text[start] == "." and end - start == 1
            if is_stop and kept and kept[-1][1] == start and self._keeps_stop(text, *kept[-1]):
                kept[-1] = (kept[-1][0], end)
            else:
                kept.append((start, end))
        return kept

    def sentence_starts(self, text: str, tokens: Sequence[str], starts: Ints) -> Iterable[int]:
        if self.splitting == "documents":
            return
        breaks = [match.end() for match in _LAYOUT_BREAKS[self.splitting].finditer(text)]
        yield from np.searchsorted(starts, breaks).tolist()
        if self.splitting == "lines":
            return
        after_stop = False
        for position, (token, start) in enumerate(zip(tokens, starts.tolist(), strict=True)):
            if after_stop and token in _CLOSERS and not text[start - 1].isspace():
                continue
            stops = bool(_SENTENCE_END.fullmatch(token))
            if after_stop and not (stops or token[0].islower() or token in ",;:"):
                yield position
            after_stop = stops

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(f"{_PATTERNS[self.name]}|{_ANY}")

    def _keeps_stop(self, text: str, start: int, end: int) -> bool:
        word = text[start:end]
        return word in self.abbreviations or (self.initials and _is_initials(word))


def rejoin(tokens: Sequence[str]) -> tuple[str, Ints]:
    """Tokens as ordinary text, with normal spacing, and where each of them starts in it."""
    pieces, previous, in_quotes = [], "(", False
    for token in tokens:
        closes_quote = token == '"' and in_quotes
        follows_opener = previous in tuple("([{“‘«¿¡$") or (previous == '"' and in_quotes)
        clings = token in tuple(".,;:!?%)]}”’»") or re.fullmatch(f"{_CLITIC}|{_NEGATION}", token)
        pieces.append(token if closes_quote or follows_opener or clings else f" {token}")
        previous, in_quotes = token, in_quotes != (token == '"')
    return "".join(pieces), bounds_of(map(len, pieces))[1:] - ints(map(len, tokens))


def _is_initials(word: str) -> bool:
    return bool(_INITIALS.fullmatch(word)) and word.isupper()


def _full_stop_habits(tokens: Sequence[str]) -> tuple[bool, tuple[str, ...]]:
    """Whether a corpus leaves initials their full stops, and which other words keep theirs."""
    kept_more: Counter[str] = Counter()
    for token, following in zip(tokens, [*tokens[1:], ""], strict=True):
        if following == ".":
            kept_more[token] -= 1
        elif token.endswith(".") and token[-2:-1].isalpha() and following not in (",", ";", ":"):
            kept_more[token[:-1]] += 1
    initials = sum(lead for word, lead in kept_more.items() if _is_initials(word)) > 0
    usual = [word for word in _COMMON_ABBREVIATIONS if initials and word not in kept_more]
    # One sighting may be a slip, unless the word looks like `Feb`.
    learned = [w for w, lead in kept_more.items() if lead > (len(w) > 4 or not w.istitle())]
    return initials, tuple(sorted(usual + learned))
