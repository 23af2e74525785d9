"""A CRF that labels a reference's fields, stacked on the rules: their reading is a feature.

The rules still split lists, tell publications from patents, and find the year and the DOI.
"""

import bisect
import dataclasses
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Self

from ensemble.common.errors import EnsembleError
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.tagger import Tagger
from ensemble.references.folding import fold
from ensemble.references.parsing.authors import take_authors
from ensemble.references.parsing.cleaning import clean, take_doi
from ensemble.references.parsing.features import COLUMN_COUNT, Token, describe, tokenise
from ensemble.references.parsing.labelled import LabelledReference
from ensemble.references.parsing.reference import MAX_REFERENCE_LENGTH, parse_fields
from ensemble.references.parsing.titles import as_journal, as_title
from ensemble.references.publications.publication import Citation, split_pages
from ensemble.runs.kinds import tagger_class
from ensemble.runs.models import load_tagger, read_manifest, save_tagger

FORMAT = "reference fields 1"
"""Saved as the tagger's fingerprint, it tells this model and its features from any other."""
FIELDS = ("author", "title", "booktitle", "journal", "volume", "issue", "pages", "date")

_LOCATOR = ("volume", "issue", "pages")
_SERIES_LETTER = re.compile(r"\b[A-Z]\Z")
_KIND, _MANIFEST = "crf", "tagger.json"
_SETTINGS = {"columns": range(1, COLUMN_COUNT + 1), "window": 3}
_REMEDY = "Train one with 'ensemble refs train'."


class ParserModel:
    def __init__(self, tagger: Tagger) -> None:
        self._tagger = tagger

    @classmethod
    def trained_on(cls, labelled: Iterable[LabelledReference]) -> Self:
        labels = _annotation(labelled)
        if "journal" not in labels.types:
            raise EnsembleError(
                "no reference has a span labelled 'journal'", f"The labels are {', '.join(FIELDS)}."
            )
        kind = tagger_class(_KIND)
        tagger = kind(kind.Settings.model_validate(_SETTINGS))
        with tempfile.TemporaryDirectory() as scratch:
            tagger.fit(labels, None, Path(scratch))
        return cls(tagger)

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not _holds_model(folder):
            raise EnsembleError(f"{folder}: this is not a model for parsing references", _REMEDY)
        try:
            return cls(load_tagger(folder))
        except EnsembleError as error:
            raise EnsembleError(error.cause, _REMEDY) from None

    def save(self, folder: Path) -> None:
        save_tagger(self._tagger, _KIND, FORMAT, folder)

    def revise(self, text: str, by_rules: Citation) -> Citation:
        """Returns the fields of a cleaned text: the CRF's where it finds a journal."""
        tokens = tokenise(text)
        labels = self._tagger.predict(_corpus([tokens], describe(text, tokens, by_rules)))
        found: dict[str, str] = {}
        for start, end, field in labels.spans():
            if field in _LOCATOR and "journal" not in found:
                continue  # The title of a book review may give the book's pages.
            found.setdefault(field, text[tokens[start].start() : tokens[end - 1].end()])
        if not (journal := as_journal(found.get("journal", ""))):
            return by_rules
        if by_rules.journal and fold(journal).startswith(fold(by_rules.journal)):
            # The rules know what ends a name, such as `Vol` or an article number, and its last dot.
            journal = by_rules.journal
        elif by_rules.journal and _has_series_letter(by_rules.journal, journal):
            # Labels put the D of `Phys. Rev. D72` on either side, and the index has it in the name.
            journal = by_rules.journal
            found.pop("volume", None)
        first_page, last_page = split_pages(found.get("pages"))
        authors, _ = take_authors(found.get("author", "") + ".", needs_journal=False)
        citation = by_rules._replace(
            authors=authors or by_rules.authors,
            journal=journal,
            volume=found.get("volume", by_rules.volume),
            issue=found.get("issue", by_rules.issue),
        )
        if first_page and first_page != by_rules.first_page:
            citation = citation._replace(first_page=first_page, last_page=last_page)
        title = as_title(found.get("title", ""))
        if title or journal != by_rules.journal:
            citation = citation._replace(title=title)
        return citation


def check_replaceable(folder: Path) -> None:
    """Raises an error if saving a model there would delete anything but an earlier model."""
    own = {_MANIFEST, *read_manifest(folder).files} if _holds_model(folder) else set()
    if folder.is_file() or (folder.is_dir() and {path.name for path in folder.iterdir()} - own):
        raise EnsembleError(f"{folder}: the model would replace other files", "Name a new folder.")


def _has_series_letter(journal: str, stem: str) -> bool:
    """Tells whether a journal's name is this one with a series, as in `Phys. Res., Sect. A`."""
    return fold(journal).startswith(fold(stem)) and bool(_SERIES_LETTER.search(journal))


def _holds_model(folder: Path) -> bool:
    return (folder / _MANIFEST).is_file() and read_manifest(folder).fingerprint == FORMAT


def _annotation(labelled: Iterable[LabelledReference]) -> Annotation:
    sentences: list[list[Token]] = []
    rows: list[tuple[str, ...]] = []
    spans = []
    for reference in labelled:
        text = take_doi(clean(reference.text))[1]
        if len(text) > MAX_REFERENCE_LENGTH or not (tokens := tokenise(text)):
            continue
        for start, end, field in _token_spans(tokens, reference.fields):
            spans.append((len(rows) + start, len(rows) + end, field))
        # Dropout: the rules err more on new text than on what they were written for, so the CRF
        # sees their labels on only half of the references, and learns to do without them too.
        by_rules = parse_fields(text) if len(sentences) % 2 else None
        rows += describe(text, tokens, by_rules)
        sentences.append(tokens)
    return Annotation.from_spans(_corpus(sentences, rows), spans)


def _corpus(sentences: Sequence[list[Token]], rows: Sequence[tuple[str, ...]]) -> Corpus:
    corpus = Corpus.from_sentences([token[0] for token in tokens] for tokens in sentences)
    return dataclasses.replace(corpus, columns=tuple(zip(*rows, strict=True)))


def _token_spans(
    tokens: list[Token], fields: Iterable[tuple[str, str]]
) -> Iterator[tuple[int, int, str]]:
    """Finds each field by its letters and digits, since cleaning has changed the offsets."""
    letters, token_of = "", []
    for number, token in enumerate(tokens):
        folded = fold(token[0])
        letters += folded
        token_of += [number] * len(folded)
    position = 0
    for field, value in fields:
        if (wanted := fold(value)) and (start := letters.find(wanted, position)) >= 0:
            last = token_of[start + len(wanted) - 1]
            position = bisect.bisect_right(token_of, last)
            if field in FIELDS:
                yield token_of[start], last + 1, field
