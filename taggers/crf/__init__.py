"""A linear-chain CRF, trained by CRFsuite."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from ensemble.common import progress
from ensemble.common.arrays import Bools
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import scheme_named
from ensemble.core.tagger import Tagger
from taggers.crf.features import DEFAULT_FEATURES, FeatureName, Features
from taggers.crf.weights import Weights

if TYPE_CHECKING:
    from ensemble.core.decoding import Lattice
    from taggers.crf.word_table import WordTable

_FIRST_PASS_ITERATIONS = 25
_HARD_NEGATIVE_THRESHOLD = 0.9


class CrfTagger(Tagger):
    class Settings(Tagger.Settings):
        features: tuple[FeatureName, ...] = DEFAULT_FEATURES
        columns: tuple[PositiveInt, ...] = ()
        window: PositiveInt = 4
        l1: NonNegativeFloat = 0.05
        l2: NonNegativeFloat = 0.05
        iterations: PositiveInt = 150
        empty_window_ratio: NonNegativeFloat | None = None

    cheap = True
    settings: Settings
    _weights: Weights
    _table: "WordTable"
    _lattice: "Lattice"

    @property
    def reads_raw_text(self) -> bool:
        return not self.settings.columns

    def fit(self, train: Annotation, dev: Annotation | None, checkpoints: Path) -> None:
        """With `empty_window_ratio`, subsamples O tokens, and adds hard negatives to them."""
        from taggers.crf.training import around, sample_tokens

        settings = self.settings
        chosen = np.ones(len(train.corpus), dtype=bool)
        if settings.empty_window_ratio is not None and len(train):
            in_entity = train.codes() > 0
            chosen = sample_tokens(in_entity, settings.empty_window_ratio, settings.seed)
            if not chosen.all():
                with progress.within("first pass"):
                    self._train(train, chosen, _FIRST_PASS_ITERATIONS, checkpoints)
                outside = self._lattice.marginals(train.corpus, self._table.scores(train.corpus))
                chosen |= around(outside[:, 0] < _HARD_NEGATIVE_THRESHOLD)
        self._train(train, chosen, settings.iterations, checkpoints)

    def _train(self, train: Annotation, chosen: Bools, iterations: int, scratch: Path) -> None:
        from taggers.crf.training import train_weights

        settings, scheme = self.settings, scheme_named(self.settings.scheme)
        parameters = {"c1": settings.l1, "c2": settings.l2, "max_iterations": iterations}
        self._set_weights(
            train_weights(train, chosen, scheme, self._features, scratch, **parameters)
        )

    def predict(self, corpus: Corpus) -> Annotation:
        return self._lattice.decode(corpus, self._table.scores(corpus))

    def save(self, folder: Path) -> None:
        self._weights.save(folder)

    def load(self, folder: Path) -> None:
        self._set_weights(Weights.load(folder, scheme_named(self.settings.scheme)))

    def _set_weights(self, weights: Weights) -> None:
        from ensemble.core.decoding import Lattice
        from taggers.crf.word_table import WordTable

        self._weights = weights
        self._table = WordTable(self._features, weights.attributes, weights.states)
        self._lattice = Lattice(weights.tagset, weights.transitions)

    @property
    def _features(self) -> Features:
        return Features(self.settings.features, self.settings.window, self.settings.columns)
