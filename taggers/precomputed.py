"""The kind `files`: another system's predictions for dev and test, as a member of a run."""

from dataclasses import replace
from pathlib import Path

from ensemble.common.errors import EnsembleError, suggest, warn
from ensemble.core.alignment import align
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import BIO, TOKENS, Task
from ensemble.core.tagger import NameOrPath, Tagger
from ensemble.formats import read
from ensemble.formats.settings import ReadTable
from ensemble.formats.stored_labels import read_labels, write_labels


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
        given = {split: read(path, options).tagged() for split, path in sources.items() if path}
        types = sorted({name for annotation in given.values() for name in annotation.types})
        for name in self.settings.label_map.keys() - types:
            warn(f"label_map: {self.settings.dev} has no type {name!r}. {suggest(name, types)}")
        self._precomputed = {s: a.renamed(self.settings.label_map) for s, a in given.items()}

    def predict(self, corpus: Corpus) -> Annotation:
        """Returns the predictions of whichever of its files is of this text."""
        characters = _character_count(corpus)
        by_similarity = sorted(
            (
                a
                for a in self._precomputed.values()
                if not _is_other_text_of_same_length(a.corpus, corpus)
            ),
            key=lambda a: (
                a.corpus.tokens != corpus.tokens,
                abs(_character_count(a.corpus) - characters),
            ),
        )
        cause = "most of their tokens differ"
        try:
            if by_similarity:
                return align(corpus, by_similarity[:1])[0]
        except EnsembleError as error:
            cause = error.cause
        raise EnsembleError(
            f"its files hold no predictions for this text: {cause}",
            "Give it 'dev' and 'test' files for the same texts as those under [data].",
        )

    def save(self, folder: Path) -> None:
        for split, annotation in self._precomputed.items():
            write_labels(
                annotation, folder / f"{split}.conll", TOKENS if self._task == "tokens" else BIO
            )

    def load(self, folder: Path) -> None:
        paths = sorted(folder.glob("*.conll"))
        self._precomputed = {path.stem: read_labels(path, self._task).tagged() for path in paths}

    @property
    def _task(self) -> Task:
        return "tokens" if self.settings.scheme == TOKENS.name else "entities"


def _is_other_text_of_same_length(one: Corpus, other: Corpus) -> bool:
    """Such a text would align token by token, and give wrong labels with no error."""
    same = sum(map(str.__eq__, one.tokens, other.tokens))
    return len(one) == len(other) and same < len(one) / 2


def _character_count(corpus: Corpus) -> int:
    return sum(map(len, corpus.tokens))
