"""Rule-based tokenisation and sentence splitting, which keep character offsets."""

import itertools
import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from ensemble.common.arrays import Bools, Ints, bounds_of, ints
from ensemble.core.corpus import PARAGRAPH_BREAK, Corpus, Document

TokeniserName = Literal["punctuation", "hyphens", "words", "treebank", "tweets", "whitespace"]
Splitting = Literal["sentences", "lines", "documents"]

# A letter is whatever is not punctuation, because \w leaves out accents and Indic vowel signs.
_CJK = "\u3040-\u30ff\u3400-\u9fff"
_PUNCTUATION = (
    r"!-/:-@\[-^`{-~"
    "\u00a1-\u00a9\u00ab\u00ac\u00ae-\u00b1\u00b4\u00b6-\u00b8\u00bb\u00bf\u00d7\u00f7"
    "\u060c\u061b\u061f\u0964\u0965\u2010-\u205e\u20a0-\u20cf\u2122\u2190-\u2bff"
    "\u3001-\u303f\uff01-\uff0f\uff1a-\uff20\U0001f000-\U0001faff"
)
_SPACE = "\\s\u200b\ufeff"
_LAST_SPACE = 0xFEFF
_LETTER = rf"[^{_SPACE}{_PUNCTUATION}{_CJK}]"
_ANY = rf"[^{_SPACE}]"
_CLOSERS = "\"'”’»)]}"
_CLITIC = r"['’](?i:s|m|d|ll|re|ve)\b"
_NEGATION = r"(?i:n['’]t)\b"
_SPECIAL_TOKENS = rf"\.\.\.+|--+|(?<=\w){_CLITIC}|{_NEGATION}|[A-Za-z]{{2,6}}(?={_NEGATION})"
_TREEBANK_LETTER = rf"""[^{_SPACE}()\[\]{{}}<>;@#$%&?!"“”‘’'«»¿¡,:.{_CJK}]"""


def _words(joiners: str) -> str:
    joint = rf"[{joiners}]|(?<=\d)[,:](?=\d)|(?!{_CLITIC})['’]"
    return rf"{_SPECIAL_TOKENS}|{_LETTER}+(?:(?:{joint}){_LETTER}+)*"


_PATTERNS: dict[TokeniserName, str] = {  # From the finest to the coarsest.
    "punctuation": rf"{_LETTER}+",
    "hyphens": _words("."),
    "words": _words(r".&\-"),
    "treebank": (
        rf"{_SPECIAL_TOKENS}|(?:{_TREEBANK_LETTER}+|[,:](?=\d)"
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
_LINE_ENDS = "\r\n\x85\u2028\f\u2029"
_LAYOUT_BREAKS = {
    "lines": re.compile(rf"{_LINE_BREAK}|[\f\u2029]"),
    "sentences": re.compile(rf"{_LINE_BREAK}[ \t]*{_LINE_BREAK}|[\f\u2029]"),
}
_MAX_MEAN_SENTENCE_LENGTH = 300
_SAMPLE_TOKENS = 50_000


class TokenisedText(NamedTuple):
    corpus: Corpus
    starts: Ints
    ends: Ints
    """Token `i` is `text[starts[i]:ends[i]]`."""


class TokenisedTexts(NamedTuple):
    corpus: Corpus
    bounds: Ints
    """Text `i` has the tokens from `bounds[i]` up to `bounds[i + 1]`."""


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
        """Returns the tokeniser that best reproduces the tokens from the detokenised text."""
        if splitting is None:
            unsplit = len(corpus) > _MAX_MEAN_SENTENCE_LENGTH * corpus.sentence_count
            splitting = "documents" if unsplit else "sentences"
        initials, abbreviations = _learn_abbreviations(corpus.tokens)
        sample = corpus.tokens[:_SAMPLE_TOKENS]
        text, starts = rejoin(sample)
        wanted = set(zip(starts.tolist(), (starts + ints(map(len, sample))).tolist(), strict=True))
        names = [name] if name else _PATTERNS
        return min(
            (cls(name, splitting, initials, abbreviations) for name in names),
            key=lambda tokeniser: len(wanted.symmetric_difference(tokeniser.offsets(text))),
        )

    def __call__(self, text: str, document: str = "") -> TokenisedText:
        corpus = self.tokenise_all([text], [document]).corpus
        assert corpus.offsets is not None
        return TokenisedText(corpus, corpus.offsets, corpus.offsets + ints(map(len, corpus.tokens)))

    def tokenise_all(self, texts: Sequence[str], names: Sequence[str]) -> TokenisedTexts:
        """Tokenises each text as if alone, but in one pass. Blank texts get no document."""
        joined, shifts = " ".join(texts), bounds_of([len(text) + 1 for text in texts])
        tokens, starts, _ = self.split(joined)
        bounds = starts.searchsorted(shifts)
        edges = bounds.tolist()
        documents = tuple(
            Document(name, first, text=text)
            for name, text, first, end in zip(names, texts, edges, edges[1:], strict=False)
            if first < end
        )
        sentence_bounds = set(edges)
        sentence_bounds.update(list(self.sentence_starts(joined, tokens, starts, sentence_bounds)))
        own_shifts = shifts[:-1].repeat(bounds[1:] - bounds[:-1])
        corpus = Corpus(
            tokens,
            ints(sorted(sentence_bounds)),
            documents,
            offsets=starts - own_shifts,
            breaks=breaks_before(joined, starts, own_shifts),
        )
        return TokenisedTexts(corpus, bounds)

    def offsets(self, text: str) -> list[tuple[int, int]]:
        _, starts, ends = self.split(text)
        return list(zip(starts.tolist(), ends.tolist(), strict=True))

    def sentence_starts(
        self, text: str, tokens: Sequence[str], starts: Ints, known: Container[int] = ()
    ) -> Iterable[int]:
        """Yields the tokens that open a sentence. No rule looks past one that is `known` to."""
        if self.splitting == "documents":
            return
        if any(map(text.__contains__, _LINE_ENDS)):  # Far quicker than the search that it spares.
            breaks = map(re.Match.end, _LAYOUT_BREAKS[self.splitting].finditer(text))
            yield from starts.searchsorted(ints(breaks)).tolist()
        if self.splitting == "lines":
            return
        stops = ints(map(re.Match.start, _STOP.finditer(text)))
        holders = starts.searchsorted(stops, "right") - 1
        for stop in holders[starts[holders] == stops].tolist():
            if tokens[stop].strip(_STOPS):
                continue
            for position in range(stop + 1, len(tokens)):
                if position in known:
                    break
                token = tokens[position]
                if token not in _CLOSERS or text[starts[position] - 1].isspace():
                    if token.strip(_STOPS) and not (token[0].islower() or token in ",;:"):
                        yield position
                    break

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        # Most tokens are plain words before a space, on which all the patterns agree.
        return re.compile(rf"[{_SPACE}]*+([A-Za-z]++(?= )|{_PATTERNS[self.name]}|{_ANY})")

    def split(self, text: str) -> tuple[list[str], Ints, Ints]:
        """Returns tokens, starts and ends. Only whitespace is skipped, so lengths give offsets."""
        codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), dtype="<u4")
        nonspace = _non_whitespace_table().take(codes, mode="clip").nonzero()[0]
        tokens = self._pattern.findall(text, 0, nonspace[-1] + 1 if len(nonspace) else 0)
        lengths = np.fromiter(map(len, tokens), np.int64, len(tokens))
        starts = nonspace[lengths.cumsum() - lengths]
        ends = starts + lengths

        attached = (codes[starts[1:]] == ord(".")) & (lengths[1:] == 1) & (starts[1:] == ends[:-1])
        to_join = [i for i in attached.nonzero()[0].tolist() if self._is_abbreviation(tokens[i])]
        if not to_join:
            return tokens, starts, ends
        kept = np.ones(len(tokens), dtype=bool)
        for position in to_join:
            tokens[position] += "."
            kept[position + 1] = False
        ends[to_join] += 1
        return list(itertools.compress(tokens, kept.tobytes())), starts[kept], ends[kept]

    def _is_abbreviation(self, word: str) -> bool:
        return word in self._abbreviations or (self.initials and _is_initials(word))

    @cached_property
    def _abbreviations(self) -> frozenset[str]:
        return frozenset(self.abbreviations)


def breaks_before(text: str, starts: Ints, document_starts: Ints) -> Ints:
    """Returns `Corpus.breaks` for the tokens that start at these places in the text.

    The text may join several documents. A token counts only the line ends in its own, which begins
    at its entry in `document_starts`.
    """
    codes = np.frombuffer(text.replace("\r\n", " \n").encode("utf-32-le", "surrogatepass"), "<u4")
    weights = _break_weights().take(codes, mode="clip")
    places = weights[: starts[-1] + 1 if len(starts) else 0].nonzero()[0]
    following = starts.searchsorted(places)
    is_own = places >= document_starts[following]
    lines = np.bincount(following, weights[places] * is_own, len(starts))
    return np.minimum(lines, PARAGRAPH_BREAK).astype(np.int8)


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
    table = np.ones(_LAST_SPACE + 2, dtype=bool)
    characters = np.arange(len(table), dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    table[list(map(ord, re.findall(f"[{_SPACE}]", characters)))] = False
    return table


def rejoin(tokens: Sequence[str]) -> tuple[str, Ints]:
    """Detokenises: returns the text with normal spacing, and each token's offset in it."""
    pieces, previous, in_quotes = [], "(", False
    for token in tokens:
        closes_quote = token == '"' and in_quotes
        follows_opener = previous in tuple("([{“‘«¿¡$") or (previous == '"' and in_quotes)
        is_clitic = re.fullmatch(f"{_CLITIC}|{_NEGATION}", token)
        attached = is_clitic or token in tuple(".,;:!?%)]}”’»")
        pieces.append(token if closes_quote or follows_opener or attached else f" {token}")
        previous, in_quotes = token, in_quotes != (token == '"')
    return "".join(pieces), bounds_of(map(len, pieces))[1:] - ints(map(len, tokens))


def _is_initials(word: str) -> bool:
    return word.isupper() and bool(_INITIALS.fullmatch(word))


def _learn_abbreviations(tokens: Sequence[str]) -> tuple[bool, tuple[str, ...]]:
    """Whether a corpus leaves initials their full stops, and which other words keep theirs."""
    # How much more often each word has a full stop attached than after it as a token.
    margins: Counter[str] = Counter()
    for token, following in zip(tokens, [*tokens[1:], ""], strict=True):
        if following == ".":
            margins[token] -= 1
        elif token.endswith(".") and token[-2:-1].isalpha() and following not in (",", ";", ":"):
            margins[token[:-1]] += 1
    initials = sum(margin for word, margin in margins.items() if _is_initials(word)) > 0
    usual = [word for word in _COMMON_ABBREVIATIONS if initials and word not in margins]
    # One occurrence may be a mistake, unless the word looks like `Feb`.
    learned = [w for w, margin in margins.items() if margin > (len(w) > 4 or not w.istitle())]
    return initials, tuple(sorted(usual + learned))
