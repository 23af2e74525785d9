"""The base class of all taggers."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, NonNegativeInt, ValidationInfo

from ensemble.common.errors import EnsembleError
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import OUTSIDE, scheme_named


class ConfigTable(BaseModel):
    """A table of the config, in which an unknown key is a mistake."""

    model_config = ConfigDict(extra="forbid", frozen=True, protected_namespaces=())


def _known_scheme(name: str) -> str:
    try:
        return scheme_named(name).name
    except EnsembleError as error:
        raise ValueError(f"{error.cause}. {error.remedy}") from None


def _resolve_from_config_folder(name: str, info: ValidationInfo) -> str:
    if info.context is None:
        return name
    path = info.context["folder"] / Path(name).expanduser()
    return str(path.resolve()) if path.exists() else name


def _valid_type(name: str) -> str:
    if name == OUTSIDE or not name or name != " ".join(name.split()):
        raise ValueError(f"{name!r} cannot name a type")
    return name


Cost = Literal["fast", "slow", "paid"]
TypeName = Annotated[str, AfterValidator(_valid_type)]
SchemeName = Annotated[str, AfterValidator(_known_scheme)]
NameOrPath = Annotated[str, AfterValidator(_resolve_from_config_folder)]
"""A published model's name, or a path relative to the config."""


class Tagger(ABC):
    """A kind of tagger. Register a subclass in the entry-point group `ensemble.taggers`.

    The constructor only stores the settings; `fit` or `load` then makes the tagger ready.
    """

    class Settings(ConfigTable):
        """The keys of a `[taggers.NAME]` table. A subclass adds its own."""

        scheme: SchemeName = "BIO"
        seed: NonNegativeInt = 0

    learns: ClassVar[bool] = True
    """Whether `fit` reads the labels. If not, the tagger is never trained again on other data."""

    cheap: ClassVar[bool] = False
    """Whether it is about as fast as a tokeniser. It then reads all text, and can be a gate."""

    cost: Cost = "slow"
    """A `fast` member reads all text. Then come `slow` and `paid`, which skip what is settled."""

    thread_safe: ClassVar[bool] = False
    """Whether several threads may be in `predict` at once. If not, they take turns."""

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    @property
    def reads_raw_text(self) -> bool:
        """Whether tokens are all it needs, so that it can take part in `extract`."""
        return True

    @property
    def reads_across_sentences(self) -> bool:
        """Whether a sentence's tags depend on its neighbours, so that none may be skipped."""
        return False

    @abstractmethod
    def fit(self, train: Annotation, dev: Annotation | None, checkpoints: Path) -> None:
        """Learns from `train`, and may use `dev` to decide when to stop.

        A number that `dev` decides goes back into `self.settings`: `train-all --final` and
        `cross-validate` train again with it, and with no `dev`.

        `checkpoints` is a folder that holds whatever an interrupted `fit` with the same settings
        and data left in it.
        """

    @abstractmethod
    def predict(self, corpus: Corpus) -> Annotation: ...

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Writes what `fit` learned into an empty folder, in files that hold no code."""

    @abstractmethod
    def load(self, folder: Path) -> None:
        """Reads what `save` wrote."""

    def quantise(self) -> None:  # noqa: B027
        """Quantises the model in place, for speed. Only some kinds override this."""
