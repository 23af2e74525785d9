"""The tokens of a reference, and the columns of features that the CRF reads beside them.

Saved models name these features, so a change to their spelling needs a new `model.FORMAT`.
"""

import bisect
import functools
import re

from ensemble.references.parsing import words
from ensemble.references.parsing.authors import take_authors
from ensemble.references.parsing.numbers import Numbers, find_numbers
from ensemble.references.publications.publication import Citation

COLUMN_COUNT = 7
Token = re.Match[str]

_TOKEN = re.compile(r"[^\W\d_]+|\d+|\S")
_WITHIN_A_PHRASE = "-'&/"
_BUCKETS = (0, 1, 2, 3, 5, 9, 15)
_MAX_DIGITS = _MAX_PHRASES = 5


def tokenise(text: str) -> list[Token]:
    return list(_TOKEN.finditer(text))


def describe(text: str, tokens: list[Token], by_rules: Citation | None) -> list[tuple[str, ...]]:
    """Returns each token's features. Without `by_rules`, the rules' own labels are hidden."""
    numbers = find_numbers(text)
    labels = _rule_labels(text, numbers, by_rules) if by_rules else "?" * len(text)
    locator = sum(token.start() < numbers.start for token in tokens)
    phrases = _phrases(tokens)
    phrases_left = sum(phrase.start < locator for phrase in phrases)
    rows: list[tuple[str, ...]] = []
    is_quoted, label_before, class_before = False, "", ""
    for phrase in phrases:
        outline, ending = _outline(tokens[phrase.start : phrase.stop])
        for number in phrase:
            word, start = tokens[number][0], tokens[number].start()
            label, word_class = labels[start], _word_class(word)
            is_quoted ^= word == '"'
            distance = _bucket(locator - number) if number < locator else -1
            rows.append(
                (
                    label if label == label_before else f"{label} opens",
                    f"{label} {word_class}",
                    f"{word_class} spaced" if text[start - 1 : start] == " " else word_class,
                    f"{class_before} {word_class}",
                    f"{outline} {ending}",
                    f"{outline} {min(max(phrases_left, 0), _MAX_PHRASES)}",
                    f"{distance} quoted" if is_quoted else str(distance),
                )
            )
            label_before, class_before = label, word_class
        phrases_left -= 1
    return rows


def _rule_labels(text: str, numbers: Numbers, by_rules: Citation) -> str:
    """Returns a letter for each character: the initial of the field that the rules put it in."""
    labels = ["O"] * len(text)

    def mark(start: int, length: int, letter: str) -> None:
        if start >= 0:
            labels[start : start + length] = letter * length

    _, after_authors = take_authors(text[: numbers.start], bool(numbers.volume or numbers.pages))
    mark(0, numbers.start - len(after_authors), "A")
    mark(numbers.start, numbers.end - numbers.start, "N")
    if title := by_rules.title:
        mark(text.find(title), len(title), "T")
    if journal := by_rules.journal:
        start = text.rfind(journal, 0, numbers.start + 1)
        mark(start if start >= 0 else text.find(journal), len(journal), "J")
    for value, letter in ((numbers.volume, "V"), (numbers.issue, "I"), (numbers.pages, "P")):
        for found in _TOKEN.finditer(text, numbers.start, numbers.end):
            if value and text.startswith(value, found.start()) and labels[found.start()] == "N":
                mark(found.start(), len(value), letter)
                break
    return "".join(labels)


def _phrases(tokens: list[Token]) -> list[range]:
    """Cuts the tokens after each number and each mark of punctuation."""
    phrases, start = [], 0
    for end, token in enumerate(tokens, start=1):
        if end == len(tokens) or not (token[0].isalpha() or token[0] in _WITHIN_A_PHRASE):
            phrases.append(range(start, end))
            start = end
    return phrases


def _outline(phrase: list[Token]) -> tuple[str, str]:
    """Returns a phrase's length and whether it reads like a title or a journal, and its ending."""
    found = [token[0] for token in phrase if token[0].isalpha()]
    has_lower_case = any(word.islower() and word not in words.FUNCTION_WORDS for word in found)
    has_journal_word = any(word.lower() in words.JOURNAL_WORDS for word in found)
    ending = "0" if phrase[-1][0].isalnum() else phrase[-1][0]
    return f"{_bucket(len(found))}{has_lower_case:d}{has_journal_word:d}", ending


@functools.lru_cache(2**16)
def _word_class(word: str) -> str:
    if not word.isalpha():
        return "0" * min(len(word), _MAX_DIGITS) if word.isdigit() else word
    lower = word.lower()
    flags = (
        word.isupper(),
        word[0].isupper(),
        len(word) == 1,
        lower in words.FUNCTION_WORDS,
        lower in words.JOURNAL_WORDS,
        lower in words.JOURNAL_FIRST_WORDS,
        words.is_abbreviation(word),
        words.is_whole_word(word),
    )
    return "".join("y" if flag else "n" for flag in flags)


def _bucket(count: int) -> int:
    return bisect.bisect_left(_BUCKETS, count)
