"""The kind `files`: another system's predictions for dev and test, as a member of a run."""

from pathlib import Path

from ensemble.core.alignment import align
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.errors import EnsembleError
from ensemble.core.schemes import BIO
from ensemble.core.tagger import NameOrPath, Tagger
from ensemble.formats.files import read
from ensemble.formats.reading import ReadOptions
from ensemble.runs.config import ReadTable
from ensemble.training.job import write_labels


class PrecomputedTagger(Tagger):
    class Settings(Tagger.Settings, ReadTable):
        dev: NameOrPath
        test: NameOrPath | None = None

    learns = False
    settings: Settings
    _precomputed: dict[str, Annotation]

    @property
    def reads_raw_text(self) -> bool:
        return False

    def fit(self, train: Annotation, dev: Annotation | None, checkpoints: Path) -> None:
        sources = {"dev": self.settings.dev, "test": self.settings.test}
        options = self.settings.read_options
        self._precomputed = {s: read(path, options).tagged() for s, path in sources.items() if path}

    def predict(self, corpus: Corpus) -> Annotation:
        """From whichever of the files is of this text."""
        letters = _letters(corpus)
        by_likeness = sorted(
            (a for a in self._precomputed.values() if not _only_looks_like(a.corpus, corpus)),
            key=lambda a: (a.corpus.tokens != corpus.tokens, abs(_letters(a.corpus) - letters)),
        )
        cause = "most of their tokens differ"
        try:
            if by_likeness:
                return align(corpus, by_likeness[:1])[0]
        except EnsembleError as error:
            cause = error.cause
        raise EnsembleError(
            f"its files hold no predictions for this text: {cause}",
            "Give it 'dev' and 'test' files for the same texts as those under [data].",
        )

    def save(self, folder: Path) -> None:
        for split, annotation in self._precomputed.items():
            write_labels(annotation, folder / f"{split}.conll", BIO)

    def load(self, folder: Path) -> None:
        paths = sorted(folder.glob("*.conll"))
        self._precomputed = {path.stem: read(path, ReadOptions()).tagged() for path in paths}


def _only_looks_like(one: Corpus, other: Corpus) -> bool:
    """Another text of the same length, which would align by position."""
    same = sum(map(str.__eq__, one.tokens, other.tokens))
    return len(one) == len(other) and same < len(one) / 2


def _letters(corpus: Corpus) -> int:
    return sum(map(len, corpus.tokens))
