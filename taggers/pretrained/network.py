"""Runs a network that has labels of its own, and reads those as our tags."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch

from ensemble.common.arrays import Ints
from ensemble.common.errors import EnsembleError, suggest
from ensemble.core.corpus import Corpus
from ensemble.core.decoding import Lattice
from ensemble.core.schemes import BIOES, IN_BIOES, OUTSIDE, TOKENS, TagSet, is_outside, split_tag
from ensemble.core.windows import Window
from taggers.neural.encoder import Encoder, Subwords
from taggers.neural.hardware import choose_device
from taggers.neural.network import Inputs, Network
from taggers.pretrained import PretrainedSettings
from taggers.transformer.int8 import Int8Model, model_class_for

ABSENT = -1
_FLAIRS_OWN = ("<unk>", "<START>", "<STOP>")
_IMPOSSIBLE = -1e4


def read_labels(labels: Sequence[str], label_map: Mapping[str, str]) -> tuple[TagSet, Ints]:
    """Returns a BIOES tag set, which can spell any scheme, and each tag's place among the labels.

    The map may turn a whole label, such as `LABEL_1`, into a tag.
    """
    places: dict[tuple[str, str], int] = {}
    for place, label in enumerate(labels):
        tag = label_map.get(label, label)
        if is_outside(tag) and (OUTSIDE not in labels or label == OUTSIDE):
            places.setdefault((OUTSIDE, ""), place)
        elif label not in _FLAIRS_OWN:
            prefix, name = split_tag(tag) or split_tag(label) or ("I", label)
            places.setdefault((IN_BIOES.get(prefix, prefix), name), place)
    if (OUTSIDE, "") not in places:
        raise EnsembleError(
            f"the model has no label O among {', '.join(labels[:9])}",
            'Give a map such as label_map = { LABEL_0 = "O" }; for parts of speech and the like, '
            'set task = "tokens" in [data].',
        )
    tagset = TagSet(BIOES, sorted({name for prefix, name in places if prefix != OUTSIDE}))
    _check_map(label_map, labels, tagset)
    tags = [(OUTSIDE, ""), *((p, name) for name in tagset.types for p in BIOES.prefixes)]
    return tagset, np.array([places.get(tag, ABSENT) for tag in tags])


def _read_token_labels(labels: Sequence[str], label_map: Mapping[str, str]) -> tuple[TagSet, Ints]:
    """Does the same for the task `tokens`, whose labels stand as they are."""
    places = {label: place for place, label in enumerate(labels) if label not in _FLAIRS_OWN}
    tagset = TagSet(TOKENS, sorted(places))
    _check_map(label_map, labels, tagset)
    return tagset, np.array([ABSENT, *map(places.get, tagset.types)])


def _check_map(label_map: Mapping[str, str], labels: Sequence[str], tagset: TagSet) -> None:
    for key in label_map:
        if key not in labels and key not in tagset.types:
            raise EnsembleError(f"label_map: the model has no {key!r}", suggest(key, tagset.types))


class ForeignNetwork(Network[Inputs]):
    """A network decoded without constraints, since its labels do not tell BIO from IOB1."""

    def __init__(self, labels: Sequence[str], settings: PretrainedSettings) -> None:
        read = _read_token_labels if settings.scheme == TOKENS.name else read_labels
        self.tagset, self.places = read(labels, settings.label_map)

    def in_our_order(self, scores: torch.Tensor) -> torch.Tensor:
        absent = torch.from_numpy(self.places == ABSENT)
        return scores.cpu()[:, self.places].masked_fill(absent, _IMPOSSIBLE)

    def lattice(self) -> Lattice:
        return Lattice(self.tagset, constrained=self.tagset.scheme == TOKENS)


class TransformerNetwork(ForeignNetwork[list[Subwords]]):
    def __init__(self, settings: PretrainedSettings, source: str | Path) -> None:
        self._window = settings.window
        self._encoder = Encoder(source, model_class_for(source), settings.precision)
        self.module = self._encoder.model.to(choose_device())
        labels = self._encoder.model.config.id2label
        super().__init__([labels[number] for number in sorted(labels)], settings)

    def prepare(self, corpus: Corpus, *, reused: bool) -> tuple[list[Subwords], list[Window]]:
        return self._encoder.windows(corpus.tokens, corpus.sentence_bounds, self._window)

    def scores(self, inputs: list[Subwords], batch: Sequence[Window]) -> list[torch.Tensor]:
        outputs = self._encoder.first_subword_outputs([inputs[w.start : w.end] for w in batch])
        return list(map(self.in_our_order, outputs))

    def quantise(self) -> None:
        self.module = self._encoder.model = Int8Model.of(self._encoder.model)

    def save(self, folder: Path) -> None:
        self._encoder.save(folder)
