"""An audit's findings, each with its place in the user's own files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ensemble.auditing.suspects import Suspicion, suspicions, tags_of
from ensemble.auditing.usage import Usage
from ensemble.combiners.predictions import Predictions, align_predictions
from ensemble.core.annotation import Annotation, Span
from ensemble.core.errors import EnsembleError, warn
from ensemble.runs.config import Config
from ensemble.runs.run import Run
from ensemble.runs.run_folder import OUT_OF_FOLD
from ensemble.runs.splits import read_splits

_CONTEXT = 8


@dataclass(frozen=True)
class Suspect:
    file: str
    line: int | None
    doc: str
    sentence: int
    start: int
    end: int
    gold: list[str]
    suggested: list[str]
    """A BIO tag for each token from `start` to `end`."""
    score: float
    text: str
    context: str
    suggested_context: str
    """The words around, with the entities in question in brackets."""


@dataclass(frozen=True)
class Audit:
    predictions: Predictions
    gold: Annotation

    @classmethod
    def of(cls, members: dict[str, Annotation], gold: Annotation) -> Self:
        predictions, aligned = align_predictions(members, gold)
        assert aligned is not None
        if not np.array_equal(aligned.corpus.sentence_bounds, gold.corpus.sentence_bounds):
            raise EnsembleError(
                "some predicted spans cut the gold's tokens, or cross its sentences",
                "An audit needs predictions on the gold's own tokens, as 'ensemble predict' gives.",
            )
        return cls(predictions, aligned)

    @classmethod
    def of_run(cls, run: Run, config: Config) -> Self:
        splits = read_splits(config)
        run.require_data({name: split.record for name, split in splits.items()})
        folds = run.record.cross_validation
        if folds and run.record.current(folds):
            predicted, covered = OUT_OF_FOLD, folds.splits
        else:
            warn("only dev is audited: run 'ensemble cross-validate' first to cover train too")
            predicted, covered = "dev", ("dev",)
        gold = Annotation.concatenate([splits[name].reading.tagged() for name in covered])
        return cls.of({name: r.tagged() for name, r in run.readings(predicted).items()}, gold)

    def suspects(self, lowest_score: float) -> Iterator[Suspect]:
        ranked = suspicions(self.predictions, self.gold)
        return (self._located(suspicion) for suspicion in ranked if suspicion.score >= lowest_score)

    def inconsistencies(self) -> list[dict[str, Any]]:
        """The same words labelled in different ways, with the first place of each way."""
        return [
            {
                "text": " ".join(words),
                "labels": [
                    {
                        "type": type,
                        "count": len(starts),
                        "first": self.gold.corpus.locate(starts[0]),
                    }
                    for type, starts in places.items()
                ],
            }
            for words, places in Usage(self.gold, self.gold.spans()).inconsistencies()
        ]

    def _located(self, suspicion: Suspicion) -> Suspect:
        corpus, change = self.gold.corpus, suspicion.change
        start, end = change.start, change.end
        document = corpus.document_at(start)
        sentence = int(np.searchsorted(corpus.sentence_bounds, start, "right")) - 1
        first, last = corpus.sentence_bounds[sentence : sentence + 2].tolist()
        shown = range(max(first, start - _CONTEXT), min(last, end + _CONTEXT))
        return Suspect(
            document.file,
            None if corpus.lines is None else int(corpus.lines[start]),
            document.id,
            sentence - self._first_sentences[document.file],
            start - first,
            end - first,
            tags_of(change.gold, start, end),
            tags_of(change.predicted, start, end),
            round(suspicion.score, 6),
            " ".join(corpus.tokens[start:end]),
            *(_bracketed(corpus.tokens, shown, spans) for spans in change),
        )

    @cached_property
    def _first_sentences(self) -> dict[str, int]:
        bounds, documents = self.gold.corpus.sentence_bounds, self.gold.corpus.documents
        return {d.file: int(np.searchsorted(bounds, d.start)) for d in reversed(documents)}


def _bracketed(tokens: Sequence[str], shown: range, spans: Sequence[Span]) -> str:
    words = {position: tokens[position] for position in shown}
    for start, end, type in spans:
        words[start] = f"⟦{words[start]}"
        words[end - 1] += f"⟧{type}"
    return " ".join(words.values())
