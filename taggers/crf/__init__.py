"""A linear-chain CRF, trained by CRFsuite."""

from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import NonNegativeFloat, PositiveInt

from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import scheme_named
from ensemble.core.tagger import Tagger
from taggers.crf.features import DEFAULT_FEATURES, FeatureName, Features
from taggers.crf.weights import Weights

if TYPE_CHECKING:
    from ensemble.core.lattice import Lattice
    from taggers.crf.word_table import WordTable


class CrfTagger(Tagger):
    class Settings(Tagger.Settings):
        features: tuple[FeatureName, ...] = DEFAULT_FEATURES
        columns: tuple[PositiveInt, ...] = ()
        window: PositiveInt = 4
        l1: NonNegativeFloat = 0.05
        l2: NonNegativeFloat = 0.05
        iterations: PositiveInt = 150

    cheap = True
    settings: Settings
    _weights: Weights
    _table: "WordTable"
    _lattice: "Lattice"

    @property
    def reads_raw_text(self) -> bool:
        return not self.settings.columns

    def fit(self, train: Annotation, dev: Annotation | None, checkpoints: Path) -> None:
        from taggers.crf.training import train_weights

        weights = train_weights(
            train,
            scheme_named(self.settings.scheme),
            self._features,
            checkpoints,
            c1=self.settings.l1,
            c2=self.settings.l2,
            max_iterations=self.settings.iterations,
        )
        self._take(weights)

    def predict(self, corpus: Corpus) -> Annotation:
        return self._lattice.decode(corpus, self._table.scores(corpus))

    def save(self, folder: Path) -> None:
        self._weights.save(folder)

    def load(self, folder: Path) -> None:
        self._take(Weights.load(folder, scheme_named(self.settings.scheme)))

    def _take(self, weights: Weights) -> None:
        from ensemble.core.lattice import Lattice
        from taggers.crf.word_table import WordTable

        self._weights = weights
        self._table = WordTable(self._features, weights.attributes, weights.states)
        self._lattice = Lattice(weights.tagset, weights.transitions)

    @property
    def _features(self) -> Features:
        return Features(self.settings.features, self.settings.window, self.settings.columns)
