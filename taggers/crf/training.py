"""Trains with CRFsuite, and takes the weights out of its model."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pycrfsuite

from ensemble.common import progress
from ensemble.common.arrays import Bools, Ints, ints
from ensemble.common.errors import EnsembleError
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import Scheme, TagSet
from taggers.crf.features import Features
from taggers.crf.weights import Weights

_UNSEEN_TAG_SCORE = -100.0
_TASK = "training"
_MARGIN = 6
_SAMPLED_RUN_LENGTH = 24


def train_weights(
    train: Annotation,
    chosen: Bools,
    scheme: Scheme,
    features: Features,
    scratch: Path,
    **parameters: Any,
) -> Weights:
    """Learns from the chosen tokens, which still see all their neighbours."""
    if not chosen.any():
        raise EnsembleError("there are no tokens to train on")  # CRFsuite would segfault.
    # CRFsuite is given numbers for names: its model dump cannot quote arbitrary text.
    attributes, sequences = numbered_features(train.corpus, features, chosen)
    codes = train.codes(scheme)
    trainer = _ReportingTrainer("lbfgs", {"feature.possible_transitions": True, **parameters})
    for positions, sequence in sequences:
        trainer.append(sequence, codes[positions].astype(str).tolist())
    model = scratch / "model.crfsuite"
    trainer.train(str(model))
    progress.report(_TASK, 1, 1)
    _check_complete(model)
    with pycrfsuite.Tagger().open(str(model)) as tagger:
        learned = tagger.info()

    tagset = TagSet(scheme, train.types)
    bias = attributes.index("bias") * len(features.offsets) + features.window
    unseen = np.flatnonzero(np.bincount(codes, minlength=len(tagset)) == 0)
    weights = {key: weight for key, weight in learned.state_features.items() if weight}
    weights |= {(bias, tag): _UNSEEN_TAG_SCORE for tag in unseen.tolist()}
    rows, offsets = divmod(ints(int(feature) for feature, _ in weights), len(features.offsets))
    used, rows = np.unique(rows, return_inverse=True)
    states = np.zeros((len(used) + 1, len(features.offsets), len(tagset)), dtype=np.float32)
    states[rows, offsets, ints(int(tag) for _, tag in weights)] = list(weights.values())
    transitions = np.zeros((len(tagset), len(tagset)), dtype=np.float32)
    for (before, after), weight in learned.transitions.items():
        transitions[int(before), int(after)] = weight
    return Weights(tagset, [attributes[row] for row in used], states, transitions)


def around(marked: Bools) -> Bools:
    """Marks the tokens near a marked one too."""
    return np.convolve(marked, np.ones(2 * _MARGIN + 1, dtype=bool))[_MARGIN:-_MARGIN]


def sample_tokens(in_entity: Bools, empty_ratio: float, seed: int) -> Bools:
    """Marks every entity with its surroundings, and `empty_ratio` times as much of the rest."""
    chosen = around(in_entity)
    share = empty_ratio * chosen.sum() / max((~chosen).sum(), 1)
    drawn = np.random.default_rng(seed).random(len(chosen) // _SAMPLED_RUN_LENGTH + 1) < share
    return chosen | np.repeat(drawn, _SAMPLED_RUN_LENGTH)[: len(chosen)]


def numbered_features(
    corpus: Corpus, features: Features, chosen: Bools
) -> tuple[list[str], Iterator[tuple[Ints, list[list[str]]]]]:
    """Returns the attributes, and the positions and features of each run of chosen tokens.

    A feature is a place in a table of attributes by offsets.
    """
    positions = np.flatnonzero(chosen)
    described, neighbours, cues = features.describe(corpus)
    # Words and cues alike become numbers into `seen`, which holds the features that each gives.
    seen: list[list[str]] = []
    rows: dict[str, int] = {}
    columns = []

    def number(attribute: str, offset: int) -> str:
        row = rows.setdefault(attribute, len(rows))
        return str(row * len(features.offsets) + features.window + offset)

    for offset, words in zip(features.offsets, neighbours, strict=True):
        distinct, ids = np.unique(words[positions], return_inverse=True)
        columns.append(ids + len(seen))
        seen += (
            [number(name, offset) for name, reach in described[word] if reach >= abs(offset)]
            for word in distinct.tolist()
        )
    for cue, values in cues:
        distinct, ids = np.unique(values[positions], return_inverse=True)
        columns.append(ids + len(seen))
        seen += ([number(f"{cue}={value}", 0)] for value in distinct.tolist())

    table = np.column_stack(columns)
    opens = corpus.opens_sentence[positions] | (np.diff(positions, prepend=-2) != 1)
    return list(rows), (
        (
            positions[start:end],
            [[f for part in token for f in seen[part]] for token in table[start:end].tolist()],
        )
        for start, end in itertools.pairwise([*np.flatnonzero(opens).tolist(), len(positions)])
    )


class _ReportingTrainer(pycrfsuite.Trainer):
    def message(self, message: str) -> None:
        if self.logparser.feed(message) == "iteration":
            progress.report(_TASK, len(self.logparser.iterations) - 1, self.get("max_iterations"))


def _check_complete(model: Path) -> None:
    """CRFsuite ignores failed writes, and then crashes on what it wrote."""
    content = model.read_bytes() if model.exists() else b""
    if content[:4] != b"lCRF" or int.from_bytes(content[4:8], "little") != len(content):
        raise EnsembleError(f"{model}: could not be written whole", "Is the disk full?")
