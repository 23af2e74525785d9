"""Describes a change of labels for a person: where it is, and the words around it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ensemble.auditing.review import Subject, Suspect
from ensemble.auditing.tags import tags_of
from ensemble.core.annotation import Span
from ensemble.core.corpus import Corpus
from ensemble.scoring.extent import record_id

_CONTEXT = 8


@dataclass(frozen=True)
class Locator:
    corpus: Corpus
    subject: Subject

    def suspect(
        self, start: int, end: int, current: Sequence[Span], suggested: Sequence[Span], score: float
    ) -> Suspect:
        """Takes all the spans between two tokens, as they are and as they would be."""
        corpus, document = self.corpus, self.corpus.document_at(start)
        sentence = int(np.searchsorted(corpus.sentence_bounds, start, "right")) - 1
        first, last = corpus.sentence_bounds[sentence : sentence + 2].tolist()
        shown = range(max(first, start - _CONTEXT), min(last, end + _CONTEXT))
        if self.subject == "gold":  # It is corrected file by file, and an ensemble as a whole.
            sentence -= self._first_sentences[document.file]
        return Suspect(
            document.file,
            None if corpus.lines is None else int(corpus.lines[start]),
            record_id(corpus, start) or document.id,
            sentence,
            start - first,
            end - first,
            tags_of(current, start, end),
            tags_of(suggested, start, end),
            round(score, 6),
            " ".join(corpus.tokens[start:end]),
            _bracketed(corpus.tokens, shown, current),
            _bracketed(corpus.tokens, shown, suggested),
            self.subject,
        )

    @cached_property
    def _first_sentences(self) -> dict[str, int]:
        bounds, documents = self.corpus.sentence_bounds, self.corpus.documents
        return {d.file: int(np.searchsorted(bounds, d.start)) for d in reversed(documents)}


def _bracketed(tokens: Sequence[str], shown: range, spans: Sequence[Span]) -> str:
    words = {position: tokens[position] for position in shown}
    outer_first = sorted(spans, key=lambda span: span.start - span.end)
    for start, end, type in reversed(outer_first):
        words[start] = f"⟦{words[start]}"
        words[end - 1] += f"⟧{type}"
    return " ".join(words.values())
