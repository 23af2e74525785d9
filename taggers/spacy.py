"""The kind `spacy`: the entities of a spaCy pipeline."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ensemble.common import progress
from ensemble.common.errors import EnsembleError, require_extra
from ensemble.core.annotation import Annotation
from ensemble.core.tagger import NameOrPath
from ensemble.core.text_tagger import Found, TextTagger

_BATCH_SIZE = 32


class SpacyTagger(TextTagger):
    class Settings(TextTagger.Settings):
        model: NameOrPath
        spans_key: str | None = None

    window = 20_000  # Its parser and its recogniser take memory by the length of a batch.
    settings: Settings

    def __init__(self, settings: Settings) -> None:
        require_extra("spacy", "a spaCy pipeline", "spacy")
        super().__init__(settings)

    def fit(self, train: Annotation, dev: Annotation | None, checkpoints: Path) -> None:
        self._open(self.settings.model)

    def adopt(self, nlp: Any) -> None:
        """Takes a pipeline that is already loaded."""
        self._nlp, self.window = nlp, min(self.window, nlp.max_length // 2)
        target = "doc.spans" if self.settings.spans_key else "doc.ents"
        labelling = [name for name in nlp.pipe_names if _assigns(nlp, name, target)]
        self.types = sorted({label for n in labelling for label in nlp.pipe_labels.get(n, ())})

    def find(self, texts: Sequence[str]) -> Iterator[Found]:
        key = self.settings.spans_key
        for doc in self._nlp.pipe(progress.tracked("tagging", texts), batch_size=_BATCH_SIZE):
            if key and key not in doc.spans:
                raise EnsembleError(
                    f"the pipeline fills no span group {key!r}",
                    f"Leave `spans_key` out, or choose from: {', '.join(doc.spans) or 'none'}.",
                )
            spans = doc.spans[key] if key else doc.ents
            yield [(span.start_char, span.end_char, span.label_) for span in spans]

    def save(self, folder: Path) -> None:
        self._nlp.to_disk(folder)

    def load(self, folder: Path) -> None:
        if "trust_remote_code" in (folder / "config.cfg").read_text("utf-8"):
            raise EnsembleError(
                f"{folder}: its config.cfg has trust_remote_code, which could run code when loaded",
                "Get it again from someone you trust.",
            )
        self._open(folder)

    def _open(self, source: str | Path) -> None:
        import spacy

        try:
            self.adopt(spacy.load(source))
        except (OSError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise EnsembleError(
                f"the spaCy pipeline {str(source)!r} could not be loaded: {cause}",
                "Install it with 'python -m spacy download NAME', or give its folder.",
            ) from error


def _assigns(nlp: Any, name: str, target: str) -> bool:
    """A span ruler declares only `doc.spans`, even where it is set to fill `doc.ents`."""
    fills_ents = target == "doc.ents" and getattr(nlp.get_pipe(name), "annotate_ents", False)
    return fills_ents or target in nlp.get_pipe_meta(name).assigns
