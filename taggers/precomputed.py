"""The kind `files`: another system's predictions for dev and test, as a member of a run."""

from dataclasses import replace
from pathlib import Path

from ensemble.common.errors import EnsembleError, counted, suggest, warn
from ensemble.core.alignment import align
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import BIO, TOKENS, Task
from ensemble.core.tagger import NameOrPath, Tagger
from ensemble.formats import read
from ensemble.formats.settings import ReadTable
from ensemble.formats.stored_labels import read_labels, write_labels

_MIN_SHARED = 0.5
"""A file is of a text if they share more of the shorter. Any two splits may share a few lines."""


class PrecomputedTagger(Tagger):
    class Settings(Tagger.Settings, ReadTable):
        dev: NameOrPath
        test: NameOrPath | None = None
        label_map: dict[str, str] = {}  # noqa: RUF012

    learns = False
    settings: Settings
    _precomputed: dict[str, Annotation]

    @property
    def reads_raw_text(self) -> bool:
        return False

    def fit(self, train: Annotation, dev: Annotation | None, checkpoints: Path) -> None:
        sources = {"dev": self.settings.dev, "test": self.settings.test}
        options = replace(self.settings.read_options, task=self._task)
        given = {
            split: read(path, options).merged().tagged() for split, path in sources.items() if path
        }
        types = sorted({name for annotation in given.values() for name in annotation.types})
        for name in self.settings.label_map.keys() - types:
            warn(f"label_map: {self.settings.dev} has no type {name!r}. {suggest(name, types)}")
        self._precomputed = {s: a.renamed(self.settings.label_map) for s, a in given.items()}

    def predict(self, corpus: Corpus) -> Annotation:
        """Returns the predictions of its file for this text, and abstains where that has none."""
        matches, cause = {}, "they have too little of it"
        for split, given in self._precomputed.items():
            try:
                shared = _shared_tokens(given.corpus, corpus)
            except EnsembleError as error:
                cause = error.cause
                continue
            if shared > _MIN_SHARED * min(len(given.corpus), len(corpus)):
                matches[split] = (shared, -len(given.corpus))
        if not matches:
            raise EnsembleError(
                f"its files hold no predictions for this text: {cause}",
                "Give it 'dev' and 'test' files for the same texts as those under [data].",
            )
        split = max(matches, key=matches.__getitem__)
        predicted = align(corpus, [self._precomputed[split]])[0]
        if predicted.covered:
            unseen = counted(len(predicted.corpus) - predicted.covered.size, "token")
            warn(f"{getattr(self.settings, split)}: has no labels for {unseen}, and abstains there")
        return predicted

    def save(self, folder: Path) -> None:
        scheme = TOKENS if self._task == "tokens" else BIO
        for split, annotation in self._precomputed.items():
            write_labels(annotation, folder / f"{split}.conll", scheme, keep_documents=True)

    def load(self, folder: Path) -> None:
        paths = sorted(folder.glob("*.conll"))
        self._precomputed = {path.stem: read_labels(path, self._task).tagged() for path in paths}

    @property
    def _task(self) -> Task:
        return "tokens" if self.settings.scheme == TOKENS.name else "entities"


def _shared_tokens(own: Corpus, other: Corpus) -> int:
    return align(other, [Annotation.from_spans(own, [])], quiet=True)[0].coverage.size
