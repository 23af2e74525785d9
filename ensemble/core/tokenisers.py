"""Cuts raw text into tokens and sentences, keeping every token's place in the text."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from ensemble.common.arrays import Bools, Ints, bounds_of, ints
from ensemble.core.corpus import PARAGRAPH_BREAK, Corpus, Document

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
_LAST_SPACE = 0xFEFF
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
_STOPS = ".!?…。！？।؟"
_STOP = re.compile(f"[{_STOPS}]")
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
        tokens, starts, ends = self._cut(text)
        bounds = ints(sorted({0, *self.sentence_starts(text, tokens, starts), len(tokens)}))
        documents = (Document(document, 0, text=text),) if tokens else ()
        corpus = Corpus(
            tokens, bounds, documents, offsets=starts, breaks=breaks_before(text, starts)
        )
        return TokenisedText(corpus, starts, ends)

    def offsets(self, text: str) -> list[tuple[int, int]]:
        _, starts, ends = self._cut(text)
        return list(zip(starts.tolist(), ends.tolist(), strict=True))

    def sentence_starts(self, text: str, tokens: Sequence[str], starts: Ints) -> Iterable[int]:
        if self.splitting == "documents":
            return
        breaks = [match.end() for match in _LAYOUT_BREAKS[self.splitting].finditer(text)]
        yield from np.searchsorted(starts, breaks).tolist()
        if self.splitting == "lines":
            return
        stops = np.isin(starts, ints(match.start() for match in _STOP.finditer(text)))
        for stop in np.flatnonzero(stops).tolist():
            if tokens[stop].strip(_STOPS):
                continue
            for position in range(stop + 1, len(tokens)):
                token = tokens[position]
                if token not in _CLOSERS or text[starts[position] - 1].isspace():
                    if token.strip(_STOPS) and not (token[0].islower() or token in ",;:"):
                        yield position
                    break

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        # Most tokens are plain words before a space, on which all the patterns agree.
        return re.compile(rf"[{_SPACE}]*+([A-Za-z]++(?= )|{_PATTERNS[self.name]}|{_ANY})")

    def _cut(self, text: str) -> tuple[list[str], Ints, Ints]:
        """Tokens hold everything but the spaces, so their lengths alone say where they lie."""
        codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), dtype="<u4")
        inked = np.flatnonzero(_non_whitespace_table().take(codes, mode="clip"))
        tokens = self._pattern.findall(text, 0, inked[-1] + 1 if len(inked) else 0)
        lengths = np.fromiter(map(len, tokens), np.int64, len(tokens))
        starts = inked[np.cumsum(lengths) - lengths]
        ends = starts + lengths

        clings = (codes[starts[1:]] == ord(".")) & (lengths[1:] == 1) & (starts[1:] == ends[:-1])
        keepers = [i for i in np.flatnonzero(clings).tolist() if self._keeps_stop(tokens[i])]
        if not keepers:
            return tokens, starts, ends
        stays = np.ones(len(tokens), dtype=bool)
        for position in keepers:
            tokens[position] += "."
            stays[position + 1] = False
        ends[keepers] += 1
        return list(itertools.compress(tokens, stays.tobytes())), starts[stays], ends[stays]

    def _keeps_stop(self, word: str) -> bool:
        return word in self._abbreviations or (self.initials and _is_initials(word))

    @cached_property
    def _abbreviations(self) -> frozenset[str]:
        return frozenset(self.abbreviations)


def breaks_before(text: str, starts: Ints) -> Ints:
    """Returns `Corpus.breaks` for the tokens that start at these places in the text."""
    codes = np.frombuffer(text.replace("\r\n", " \n").encode("utf-32-le", "surrogatepass"), "<u4")
    weights = _break_weights().take(codes, mode="clip")
    places = np.flatnonzero(weights)
    lines = np.bincount(np.searchsorted(starts, places), weights[places], len(starts) + 1)
    return np.minimum(lines[:-1], PARAGRAPH_BREAK).astype(np.int8)


@cache
def _break_weights() -> Ints:
    """How many line ends each code point counts as. The last entry stands for all higher ones."""
    weights = np.zeros(ord("\u2029") + 2, dtype=np.int8)
    weights[list(map(ord, "\r\n\x85\u2028"))] = 1
    weights[list(map(ord, "\f\u2029"))] = PARAGRAPH_BREAK
    return weights


@cache
def _non_whitespace_table() -> Bools:
    """Whether each code point belongs in a token. The last entry stands for all the higher ones."""
    is_ink = np.ones(_LAST_SPACE + 2, dtype=bool)
    characters = np.arange(len(is_ink), dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    is_ink[list(map(ord, re.findall(f"[{_SPACE}]", characters)))] = False
    return is_ink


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
    return word.isupper() and bool(_INITIALS.fullmatch(word))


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
