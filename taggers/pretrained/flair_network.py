import pickle
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from ensemble.core.corpus import Corpus
from ensemble.core.errors import EnsembleError
from ensemble.core.lattice import Lattice
from taggers.flair.library import Sentence, SequenceTagger, emissions
from taggers.neural.windows import Window, plan_windows
from taggers.pretrained.flair_storage import load_flair_tagger, save_flair_tagger
from taggers.pretrained.network import ForeignNetwork
from taggers.pretrained.settings import PretrainedSettings

_CHARACTERS_READ = 100


class FlairNetwork(ForeignNetwork[list[str]]):
    module: SequenceTagger

    def __init__(self, settings: PretrainedSettings, source: str | Path) -> None:
        self._window = settings.window
        self.module = load_flair_tagger(source) if isinstance(source, Path) else _named(source)
        self._labels = self.module.label_dictionary.get_items()
        super().__init__(self._labels, settings.label_map)

    def prepare(self, corpus: Corpus, *, reused: bool) -> tuple[list[str], list[Window]]:
        # Flair drops a blank token, which would shift the labels.
        words = [token.strip()[:_CHARACTERS_READ] or "-" for token in corpus.tokens]
        costs = np.ones(len(corpus), dtype=int)
        return words, plan_windows(corpus.sentence_bounds, costs, self._window)

    def scores(self, inputs: list[str], batch: Sequence[Window]) -> list[torch.Tensor]:
        sentences = [Sentence(inputs[w.start : w.end]) for w in batch]
        output = self.module(*self.module._prepare_tensors(sentences))
        scores = (
            emissions(*output) if self.module.use_crf else output.split(list(map(len, sentences)))
        )
        return list(map(self.in_our_order, scores))

    def lattice(self) -> Lattice:
        if not self.module.use_crf:
            return super().lattice()
        to_from, ours = self.module.crf.transitions.detach().cpu().numpy(), self.places
        start, stop = self._labels.index("<START>"), self._labels.index("<STOP>")
        between = to_from[np.ix_(ours, ours)].T
        first, last = to_from[ours, start], to_from[stop, ours]
        return Lattice(self.tagset, between, first, last, constrained=False)

    def save(self, folder: Path) -> None:
        save_flair_tagger(self.module, folder)


def _named(name: str) -> SequenceTagger:
    try:
        return SequenceTagger.load(name)
    except (KeyError, OSError, pickle.UnpicklingError, RuntimeError, ValueError) as error:
        raise EnsembleError(
            f"the Flair tagger {name!r} could not be loaded: {error}",
            "Give its name on huggingface.co, or the file that Flair saved.",
        ) from error
