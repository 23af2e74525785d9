"""Trains with CRFsuite's L-BFGS, and takes the weights out of its model."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pycrfsuite

from ensemble.common import progress
from ensemble.common.errors import EnsembleError
from taggers.crf.examples import Examples
from taggers.crf.weights import Weights

_TASK = "training"


def train_lbfgs(examples: Examples, scratch: Path, **parameters: Any) -> Weights:
    trainer = _ReportingTrainer("lbfgs", {"feature.possible_transitions": True, **parameters})
    for features, tags in sequences(examples):
        trainer.append(features, tags)
    model = scratch / "model.crfsuite"
    trainer.train(str(model))
    progress.report(_TASK, 1, 1)
    _check_complete(model)
    with pycrfsuite.Tagger().open(str(model)) as tagger:
        learned = tagger.info()

    tag_count = len(examples.tagset)
    states = np.zeros((len(examples.matrix.places), tag_count), dtype=np.float32)
    transitions = np.zeros((tag_count, tag_count), dtype=np.float32)
    for table, weights in ((states, learned.state_features), (transitions, learned.transitions)):
        for (row, tag), weight in weights.items():
            table[int(row), int(tag)] = weight
    return examples.weights(states, transitions)


def sequences(examples: Examples) -> Iterator[tuple[list[list[str]], list[str]]]:
    """Yields each sequence's features and tags, as numbers: CRFsuite's dump cannot quote text."""
    matrix = examples.matrix
    names = list(map(str, matrix.features.tolist()))
    by_group = [names[a:b] for a, b in itertools.pairwise(matrix.group_bounds.tolist())]
    for start, end in itertools.pairwise(examples.bounds.tolist()):
        tokens = matrix.groups[start:end].tolist()
        features = [[name for group in token for name in by_group[group]] for token in tokens]
        yield features, examples.codes[start:end].astype(str).tolist()


class _ReportingTrainer(pycrfsuite.Trainer):
    def message(self, message: str) -> None:
        if self.logparser.feed(message) == "iteration":
            progress.report(_TASK, len(self.logparser.iterations) - 1, self.get("max_iterations"))


def _check_complete(model: Path) -> None:
    """CRFsuite ignores failed writes, and then crashes on what it wrote."""
    content = model.read_bytes() if model.exists() else b""
    if content[:4] != b"lCRF" or int.from_bytes(content[4:8], "little") != len(content):
        raise EnsembleError(f"{model}: could not be written whole", "Is the disk full?")
