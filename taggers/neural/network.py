"""A network that scores the tags of each token in a window."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
import torch

from ensemble.common import progress
from ensemble.common.arrays import Ints
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.decoding import Lattice
from ensemble.core.schemes import TagSet
from ensemble.core.windows import Window
from taggers.neural.windows import batches_by_length

Inputs = TypeVar("Inputs")
_DEFAULT_O_LOGIT = 30.0


class Network(ABC, Generic[Inputs]):
    """A network whose `Inputs` are a corpus in the form that it reads, made once and read often."""

    module: torch.nn.Module
    tagset: TagSet

    @abstractmethod
    def prepare(self, corpus: Corpus, *, reused: bool) -> tuple[Inputs, list[Window]]:
        """Returns the inputs and their windows. `reused` says that every epoch will read them."""

    @abstractmethod
    def scores(self, inputs: Inputs, batch: Sequence[Window]) -> list[torch.Tensor]:
        """Returns, for each window, a row of tag scores for each token."""

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    def lattice(self) -> Lattice:
        return Lattice(self.tagset)

    def predict(self, corpus: Corpus) -> Annotation:
        return self.decode(corpus, *self.prepare(corpus, reused=False))

    @torch.no_grad()
    def decode(self, corpus: Corpus, inputs: Inputs, windows: Sequence[Window]) -> Annotation:
        """Joins the windows' scores and decodes whole sentences, so no span breaks at a cut."""
        self.module.eval()
        joined = np.zeros((len(corpus), len(self.tagset)), dtype=np.float32)
        joined[:, 0] = _DEFAULT_O_LOGIT  # What no window reads is O.
        for batch in progress.tracked("tagging", batches_by_length(windows)):
            for window, scores in zip(batch, self.scores(inputs, batch), strict=True):
                joined[window.keep_start : window.keep_end] = window.kept(scores).cpu().numpy()
        return self.lattice().decode(corpus, joined)


class TrainableNetwork(Network[Inputs]):
    @abstractmethod
    def parameter_groups(self) -> list[dict[str, object]]:
        """Returns what is trained, and at which peak learning rates."""

    @abstractmethod
    def loss(self, inputs: Inputs, batch: Sequence[Window], codes: Ints) -> torch.Tensor:
        """Returns the mean loss of the batch's tokens."""


def codes_of(batch: Sequence[Window], codes: Ints) -> torch.Tensor:
    return torch.from_numpy(np.concatenate([codes[w.start : w.end] for w in batch])).long()
