"""The run folder's layout, and its `run.json`, which records what is finished."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import StringConstraints

from ensemble.common.errors import EnsembleError
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import TOKENS, Scheme, Task
from ensemble.core.tagger import SchemeName
from ensemble.core.tokenisers import Tokeniser
from ensemble.formats.stored_labels import has_own_documents, write_labels, write_lossless
from ensemble.runs.config import TAGGER_NAME, RecordedConfig, TaggerSpec
from ensemble.storage.files import fingerprint, locked, remove, sha256
from ensemble.storage.paths import LOSSLESS_SUFFIX, PROBABILITIES_SUFFIX
from ensemble.storage.versioned import restore, store, validated

EXPORT_FILE = "extractor.json"
FORMAT_VERSION = 2
"""Version 2 added nested taggers, lossless copies of labels, and the splits' documents."""
OUT_OF_FOLD, FINAL_TEST = "out-of-fold", "final-test"
TaggerName = Annotated[str, StringConstraints(pattern=f"^{TAGGER_NAME}$")]


@dataclass(frozen=True)
class SplitRecord:
    files: dict[str, str]
    """Each file's SHA-256."""
    fingerprint: str
    """A hash of the tokens and the labels, however they were stored."""
    tagged: bool


@dataclass(frozen=True)
class MemberRecord:
    fingerprint: str
    reads_raw_text: bool
    training_seconds: float
    predicted: dict[str, str]
    """A hash of its predictions for each split."""


@dataclass(frozen=True)
class Retraining:
    """A later stage, which trains the same taggers on train and dev together."""

    with_test: bool
    folds: tuple[int, ...] = ()
    """The folds' boundaries, as token positions."""
    taggers: dict[TaggerName, MemberRecord] = field(default_factory=dict)

    @property
    def splits(self) -> tuple[str, ...]:
        """The splits that it learns from."""
        return ("train", "dev", "test") if self.with_test else ("train", "dev")


@dataclass(frozen=True)
class RunRecord:
    """The content of `run.json`."""

    config: RecordedConfig
    data: dict[str, SplitRecord]
    scheme: SchemeName
    tokeniser: Tokeniser
    versions: dict[str, str]
    taggers: dict[TaggerName, MemberRecord] = field(default_factory=dict)
    """The finished members, in the config's order."""
    final: Retraining | None = None
    cross_validation: Retraining | None = None
    distilled: dict[TaggerName, MemberRecord] = field(default_factory=dict)
    """Members that `distill` added, which the config does not name."""
    outdated: dict[TaggerName, MemberRecord] = field(default_factory=dict)
    """Members whose settings or data have changed, and whose old models serve in the meantime."""

    @property
    def members(self) -> dict[str, MemberRecord]:
        trained = self.outdated | self.taggers
        ordered = {name: trained[name] for name in self.config.taggers if name in trained}
        return ordered | trained | self.distilled

    @property
    def task(self) -> Task:
        return "tokens" if self.scheme == TOKENS.name else "entities"

    def fingerprint(self, choices: Mapping[str, Any]) -> str:
        """Returns the hash of a tagger with these settings, trained on this run's data."""
        learned = [self.data[split].fingerprint for split in ("train", "dev") if split in self.data]
        return fingerprint(choices, learned)

    def member_fingerprint(self, member: TaggerSpec) -> str:
        """Returns `fingerprint` for a member. If it is unchanged, that is the one on record.

        The two differ where a release has changed which of its settings are defaults.
        """
        if member.name in self.taggers and member.matches(self.config.taggers.get(member.name, {})):
            return self.taggers[member.name].fingerprint
        return self.fingerprint(member.choices)

    def later_fingerprint(self, name: str, later: Retraining) -> str:
        learned = [self.data[split].fingerprint for split in later.splits if split in self.data]
        return fingerprint(self.taggers[name].fingerprint, learned, later.folds)

    def current(self, later: Retraining | None) -> dict[str, MemberRecord]:
        """Returns the taggers of a later stage whose settings and data have not changed since."""
        return {
            name: later.taggers[name]
            for name in self.taggers
            if later
            and name in later.taggers
            and later.taggers[name].fingerprint == self.later_fingerprint(name, later)
        }


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def record_file(self) -> Path:
        return self.path / "run.json"

    @property
    def combiner_file(self) -> Path:
        return self.path / "combiner.json"

    @property
    def defaults(self) -> Path:
        """The folder of the combiners that serve while there is no `combiner_file`."""
        return self.path / "defaults"

    @property
    def parts(self) -> list[Path]:
        """The folders in which `train-all` replaces and removes files."""
        names = ("taggers", "final", "quantised", "folds", "checkpoints", "predictions")
        return [self.path / name for name in (*names, "gold", "documents", "defaults")]

    def tagger(self, name: str) -> Path:
        return self.path / "taggers" / name

    def final(self, name: str) -> Path:
        return self.path / "final" / name

    def quantised(self, name: str) -> Path:
        return self.path / "quantised" / name

    def folds(self, name: str) -> Path:
        """Returns where an unfinished cross-validation keeps what it has done so far."""
        return self.path / "folds" / name

    def checkpoints(self, name: str, *, final: bool = False) -> Path:
        return self.path / "checkpoints" / (f"{name} (final)" if final else name)

    def predictions(self, split: str, name: str) -> Path:
        return self.path / "predictions" / split / f"{name}.conll"

    def predictions_hash(self, split: str, name: str, data: SplitRecord) -> str:
        """Returns a hash of a tagger's predictions as they now are, and of their data."""
        tags = self.predictions(split, name)
        files = (tags, tags.with_suffix(PROBABILITIES_SUFFIX), tags.with_suffix(LOSSLESS_SUFFIX))
        return fingerprint(data.fingerprint, [sha256(file) for file in files if file.exists()])

    def log(self, name: str) -> Path:
        """Returns where the traceback of a tagger's last crash is kept."""
        return self.path / "logs" / f"{name}.log"

    def gold(self, split: str) -> Path:
        return self.path / "gold" / f"{split}.conll"

    def documents(self, split: str) -> Path:
        """Returns where a split's ids, text and offsets are kept, if it has any."""
        return self.path / "documents" / f"{split}{LOSSLESS_SUFFIX}"

    def given_data(self, split: str) -> Path:
        """Returns where a split that was given in memory is kept."""
        return self.path / "data" / f"{split}.conll"

    def write_split(
        self, split: str, corpus: Corpus, gold: Annotation | None, scheme: Scheme
    ) -> None:
        """Keeps a split's labels and documents, so that the run is whole wherever it is moved."""
        if gold is not None:
            write_labels(gold, self.gold(split), scheme)
        if has_own_documents(corpus):
            bare = replace(corpus, columns=(), padded_columns=0)
            write_lossless(Annotation.from_spans(bare, []), self.documents(split), scheme)
        else:
            remove(self.documents(split))

    def read_record(self) -> RunRecord:
        if (self.path / EXPORT_FILE).is_file() and not self.record_file.is_file():
            raise EnsembleError(
                f"{self.path}: this is an export, which has models but no data or predictions",
                "It serves to extract, to predict and to serve. For this, give its run.",
            )
        if not self.record_file.is_file():
            raise EnsembleError(
                f"{self.path}: there is no run here", "Train one with 'ensemble train-all'."
            )
        remedy = "Delete it and run 'ensemble train-all', which keeps the trained taggers."
        fields = restore(self.record_file, dict, FORMAT_VERSION, remedy)
        return validated(self.record_file, RunRecord, _migrated(fields), remedy)

    def write_record(self, record: RunRecord) -> None:
        store(self.record_file, record, FORMAT_VERSION)

    @contextmanager
    def locked(self) -> Iterator[Self]:
        with locked(self.path / ".lock", self.path):
            yield self


def _migrated(fields: dict[str, Any]) -> dict[str, Any]:
    """Adds what the first release's `run.json` lacks. Both releases numbered theirs 1.

    The keys that `[data]` has gained since need nothing here: each defaults to the old behaviour.
    """
    config = fields.get("config")
    if isinstance(config, dict) and "folder" not in config:
        return fields | {"config": config | {"folder": None}}
    return fields
