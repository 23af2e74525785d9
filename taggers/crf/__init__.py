"""A linear-chain CRF, trained by our own AdaGrad or by CRFsuite's L-BFGS."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from ensemble.common import progress
from ensemble.common.arrays import Bools
from ensemble.common.errors import require_extra
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import scheme_named
from ensemble.core.tagger import NameOrPath, Tagger
from ensemble.scoring.scores import score
from taggers.crf.embeddings import Embeddings
from taggers.crf.examples import Examples, around, sample_tokens
from taggers.crf.features import DEFAULT_FEATURES, FeatureName, Features
from taggers.crf.weights import Weights

if TYPE_CHECKING:
    from ensemble.core.decoding import Lattice
    from taggers.crf.word_table import WordTable

_FIRST_PASS_ITERATIONS = 25
_HARD_NEGATIVE_THRESHOLD = 0.9
_LBFGS_DEFAULTS = {"l1": 0.05, "l2": 0.05, "iterations": 150}
_ADAGRAD_KEYS = ("embeddings", "recall_margin")
_WIDE_RECALL_MARGIN = 4.0
_LOW_RECALL = 0.8
"""Recall under this share of precision is worth another training with a wide margin."""


class CrfSettings(Tagger.Settings):
    features: tuple[FeatureName, ...] = DEFAULT_FEATURES
    columns: tuple[PositiveInt, ...] = ()
    window: PositiveInt = 4
    empty_window_ratio: NonNegativeFloat | None = None
    algorithm: Literal["adagrad", "lbfgs"] | None = None
    embeddings: NameOrPath | None = None
    recall_margin: float | None = Field(None, ge=0, le=10)
    l1: NonNegativeFloat | None = None
    l2: NonNegativeFloat | None = None
    iterations: PositiveInt | None = None

    @model_validator(mode="before")
    @classmethod
    def _complete_lbfgs(cls, keys: Any) -> Any:
        """Any key of L-BFGS selects it, and it then has all three."""
        given = {key: value for key, value in dict(keys).items() if value is not None}
        if given.get("algorithm") == "lbfgs" or given.keys() & _LBFGS_DEFAULTS:
            return {"algorithm": "lbfgs", **_LBFGS_DEFAULTS, **given}
        return keys

    @model_validator(mode="after")
    def _check_algorithm(self) -> Self:
        if not self.uses_lbfgs:
            return self
        if self.algorithm == "adagrad":
            raise ValueError("'l1', 'l2' and 'iterations' are for 'lbfgs'. Leave them out.")
        for key in _ADAGRAD_KEYS:
            if getattr(self, key) is not None:
                raise ValueError(
                    f"{key!r} does not work with L-BFGS. "
                    "Leave out 'algorithm', 'l1', 'l2' and 'iterations'."
                )
        return self

    @property
    def uses_lbfgs(self) -> bool:
        return self.iterations is not None


class CrfTagger(Tagger):
    Settings = CrfSettings  # type: ignore[assignment]

    cheap = True
    settings: CrfSettings
    _weights: Weights
    _table: "WordTable"
    _lattice: "Lattice"

    def __init__(self, settings: CrfSettings) -> None:
        if settings.embeddings:
            require_extra("embeddings", "a CRF with embeddings", "huggingface_hub", "tokenizers")
        super().__init__(settings)

    @property
    def reads_raw_text(self) -> bool:
        return not self.settings.columns

    def fit(self, train: Annotation, dev: Annotation | None, checkpoints: Path) -> None:
        """With `empty_window_ratio`, subsamples O tokens, and adds hard negatives to them."""
        settings = self.settings
        chosen = np.ones(len(train.corpus), dtype=bool)
        if settings.empty_window_ratio is not None and len(train):
            in_entity = train.codes() > 0
            chosen = sample_tokens(in_entity, settings.empty_window_ratio, settings.seed)
            if not chosen.all():
                with progress.within("first pass"):
                    self._train(self._examples(train, chosen), checkpoints, is_rough=True)
                outside = self._lattice.marginals(train.corpus, self._table.scores(train.corpus))
                chosen |= around(outside[:, 0] < _HARD_NEGATIVE_THRESHOLD)
        examples = self._examples(train, chosen)
        if dev and settings.recall_margin is None and not settings.uses_lbfgs:
            self._choose_recall_margin(examples, dev, checkpoints)
        else:
            self._train(examples, checkpoints)

    def _examples(self, train: Annotation, chosen: Bools) -> Examples:
        return Examples.of(train, chosen, scheme_named(self.settings.scheme), self._features)

    def _choose_recall_margin(self, examples: Examples, dev: Annotation, scratch: Path) -> None:
        """Trains with none. If recall on dev is low, tries a wide one, and keeps the better."""
        trials = []
        for margin in (0.0, _WIDE_RECALL_MARGIN):
            self.settings = self.settings.model_copy(update={"recall_margin": margin})
            self._train(examples, scratch)
            scores = score(self._lattice.best(dev.corpus, self._table.scores(dev.corpus)), dev)
            trials.append((scores.f1, self.settings, self._weights))
            if scores.predicted >= _LOW_RECALL * scores.gold:
                break
        _, self.settings, weights = max(trials, key=lambda trial: trial[0])
        if weights is not self._weights:
            self._set_weights(weights)

    def _train(self, examples: Examples, scratch: Path, *, is_rough: bool = False) -> None:
        settings = self.settings
        if settings.uses_lbfgs:
            from taggers.crf.lbfgs import train_lbfgs

            iterations = _FIRST_PASS_ITERATIONS if is_rough else settings.iterations
            parameters = {"c1": settings.l1, "c2": settings.l2, "max_iterations": iterations}
            self._set_weights(train_lbfgs(examples, scratch, **parameters))
        else:
            from taggers.crf.adagrad import train_adagrad

            embeddings = None
            if settings.embeddings and not is_rough:
                embeddings = Embeddings.of_model(settings.embeddings, examples.matrix.words)
            margin = settings.recall_margin or 0
            self._set_weights(train_adagrad(examples, margin, settings.seed, embeddings))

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
        self._table = WordTable(
            self._features, weights.attributes, weights.states, hidden=weights.hidden
        )
        self._lattice = Lattice(weights.tagset, weights.transitions)

    @property
    def _features(self) -> Features:
        return Features(self.settings.features, self.settings.window, self.settings.columns)
