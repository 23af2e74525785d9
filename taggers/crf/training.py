"""Trains with sklearn-crfsuite, and takes the weights out of its model."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pycrfsuite
from sklearn_crfsuite import CRF

from ensemble.core import progress
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.errors import EnsembleError
from ensemble.core.schemes import Scheme, TagSet
from taggers.crf.features import Features
from taggers.crf.weights import Weights

_UNSEEN_TAG_SCORE = -100.0
_TASK = "training"


def train_weights(
    train: Annotation, scheme: Scheme, features: Features, scratch: Path, **parameters: Any
) -> Weights:
    if not len(train.corpus):
        raise EnsembleError("there are no tokens to train on")  # CRFsuite would segfault.
    # CRFsuite is given numbers for names: its model dump cannot quote arbitrary text.
    attributes, sentences = numbered_features(train.corpus, features)
    codes = train.codes(scheme)
    labels = (
        codes[start:end].astype(str).tolist() for start, end in train.corpus.sentence_ranges()
    )
    crf = CRF(
        all_possible_transitions=True,
        model_filename=str(scratch / "model.crfsuite"),
        trainer_cls=_ReportingTrainer,
        **parameters,
    ).fit(sentences, labels)
    progress.report(_TASK, 1, 1)
    _check_complete(scratch / "model.crfsuite")

    tagset = TagSet(scheme, train.types)
    states = np.zeros((len(attributes), len(features.offsets), len(tagset)), dtype=np.float32)
    for (feature, tag), weight in crf.state_features_.items():
        states.reshape(-1, len(tagset))[int(feature), int(tag)] = weight
    unseen = np.bincount(codes, minlength=len(tagset)) == 0
    states[attributes.index("bias"), features.window, unseen] = _UNSEEN_TAG_SCORE
    transitions = np.zeros((len(tagset), len(tagset)), dtype=np.float32)
    for (before, after), weight in crf.transition_features_.items():
        transitions[int(before), int(after)] = weight

    used = np.flatnonzero(states.any(axis=(1, 2)))
    states = np.concatenate([states[used], np.zeros_like(states[:1])])
    return Weights(tagset, [attributes[row] for row in used], states, transitions)


def numbered_features(
    corpus: Corpus, features: Features
) -> tuple[list[str], Iterator[list[list[str]]]]:
    """The attributes, and each sentence's features as places in an attribute-by-offset table."""
    described, neighbours = features.describe(corpus)
    attributes = list(dict.fromkeys(name for word in described for name, _ in word))
    row = {name: number * len(features.offsets) for number, name in enumerate(attributes)}
    seen_at = [
        [
            [str(row[name] + column) for name, reach in word if reach >= abs(offset)]
            for word in described
        ]
        for column, offset in enumerate(features.offsets)
    ]
    windows = np.column_stack(list(neighbours))

    def sentence(start: int, end: int) -> list[list[str]]:
        return [
            [feature for seen, word in zip(seen_at, window, strict=True) for feature in seen[word]]
            for window in windows[start:end].tolist()
        ]

    return attributes, itertools.starmap(sentence, corpus.sentence_ranges())


class _ReportingTrainer(pycrfsuite.Trainer):
    def message(self, message: str) -> None:
        if self.logparser.feed(message) == "iteration":
            progress.report(_TASK, len(self.logparser.iterations) - 1, self.get("max_iterations"))


def _check_complete(model: Path) -> None:
    """CRFsuite ignores failed writes, and then crashes on what it wrote."""
    content = model.read_bytes() if model.exists() else b""
    if content[:4] != b"lCRF" or int.from_bytes(content[4:8], "little") != len(content):
        raise EnsembleError(f"{model}: could not be written whole", "Is the disk full?")
