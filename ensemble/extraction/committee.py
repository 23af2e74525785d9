"""A run's taggers and their combiner, deciding on tokenised text."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ensemble.combiners.panel import seat
from ensemble.core import progress
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.errors import EnsembleError, warn
from ensemble.core.tagger import Tagger
from ensemble.pipeline.models import load_tagger
from ensemble.pipeline.trained import Run


@dataclass(frozen=True)
class Decision:
    combined: Annotation
    """Its `confidences` are always set."""
    given: Mapping[str, Annotation]
    """Each member's spans, over the same corpus."""


class Committee:
    """The combiner is chosen at once. The taggers are loaded when they are first needed."""

    def __init__(
        self, run: Run, method: str | None = None, k: int | None = None, *, raw_text: bool = True
    ) -> None:
        taggers = run.text_readers if raw_text else run.taggers
        if not taggers:
            raise EnsembleError(
                f"{run.folder.path}: none of its taggers can read raw text",
                "Use 'ensemble predict' on a file with the columns that they need.",
            )
        if left_out := [name for name in run.taggers if name not in taggers]:
            warn(f"left out, as unable to read raw text: {', '.join(left_out)}")
        self._run = run
        self._combiner = run.combiner(taggers, method, k)

    def __str__(self) -> str:
        return str(self._combiner)

    def decide(self, corpus: Corpus) -> Decision:
        predictions = {}
        for name, tagger in self._taggers.items():
            with progress.within(name):
                predictions[name] = tagger.predict(corpus)
        panel = seat(predictions)[0]
        combined = self._combiner.combine(panel)
        if combined.confidences is None:
            given = [set(member.spans()) for member in panel.predictions.values()]
            votes = [sum(span in spans for spans in given) for span in combined.spans()]
            combined = replace(combined, confidences=np.array(votes) / len(given))
        return Decision(combined, panel.predictions)

    @cached_property
    def _taggers(self) -> dict[str, Tagger]:
        return {name: load_tagger(self._run.model(name)) for name in self._combiner.taggers}
