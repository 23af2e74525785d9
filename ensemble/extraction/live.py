"""Makes taggers of the models and functions that a caller holds in memory."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any

from pydantic import Field

from ensemble.combiners.label_maps.names import is_standard, word_of
from ensemble.common import progress
from ensemble.common.errors import EnsembleError
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.tagger import Cost, Tagger
from ensemble.core.text_tagger import Found, Labels, TextTagger, checked_span
from ensemble.formats.objects import is_instance, plain
from ensemble.formats.shared.mentions import parts_of, shape_of
from ensemble.formats.shared.offsets import Mention
from ensemble.formats.shared.subwords import joined_subwords, tags_among
from ensemble.runs.config import tagger_settings
from ensemble.runs.kinds import tagger_class
from ensemble.runs.models import LOADING

_KINDS_BY_CLASS: dict[tuple[str, str], dict[str, str]] = {
    ("transformers", "TokenClassificationPipeline"): {"kind": "pipeline"},
    ("spacy", "Language"): {"kind": "spacy"},
    ("flair", "SequenceTagger"): {"kind": "pretrained", "library": "flair"},
    ("gliner", "BaseGLiNER"): {"kind": "gliner"},
}
"""The keys for a library's own object. Each of these kinds has `adopt`, which takes it."""
_TAKE_NO_TEXT = (("torch", "Module"), ("transformers", "Pipeline"))
_SPAN_PARTS = itemgetter(0, 1, 2, 4)
"""The start, end, type and score, of what `parts_of` gives."""
_IN_MEMORY = "(in memory)"


class FunctionTagger(TextTagger):
    """A function that takes a text, and returns its spans."""

    class Settings(TextTagger.Settings):
        labels: Labels | None = None
        window: int = Field(TextTagger.window, ge=32)
        cost: Cost = "fast"

    def __init__(self, function: Callable[[str], Any], settings: Any) -> None:
        super().__init__(settings)
        self._function = function
        self.types, self.window = tuple(settings.labels or ()), settings.window
        self.cost = settings.cost

    def find(self, texts: Sequence[str]) -> Iterator[Found]:
        for text in progress.tracked("tagging", texts):
            found = self._function(text)
            is_listed = isinstance(found, Iterable) and not isinstance(found, str | Mapping)
            yield _as_tuples(text, list(map(plain, found))) if is_listed else found


def _as_tuples(text: str, spans: list[Any]) -> list[Any]:
    """Spans may also be a library's dicts. A pipeline's are joined, as its saved output is."""
    tuples = [_SPAN_PARTS(parts_of(span)) if isinstance(span, dict) else span for span in spans]
    if not all(isinstance(span, dict) and shape_of(span).is_subword for span in spans):
        return tuples
    checked = (checked_span(span, len(text)) for span in tuples)
    pieces = [Mention(start, end, label, score=score) for start, end, label, score in checked]
    words = joined_subwords(text, pieces, tags_among({piece.type for piece in pieces}))
    return [(word.start, word.end, word.type, word.score) for word in words]


def as_tagger(name: str, given: Any, types: Sequence[str]) -> Tagger:
    """Returns a tagger that is ready to predict.

    Args:
        name: The member's name, for messages.
        given: A `Tagger`, a library's model or a function; or a table of the config's keys, whose
            `model` may be either of the last two.
        types: The wanted types, which are the `labels` of a kind that needs some and has none.
    """
    if isinstance(given, Tagger):
        return given
    table = dict(given) if isinstance(given, Mapping) else {"model": given}
    model = table.get("model")
    keys = next((keys for cls, keys in _KINDS_BY_CLASS.items() if is_instance(model, *cls)), None)
    if keys:
        table |= keys | {"model": _IN_MEMORY}
    elif "kind" not in table:
        if not callable(model) or any(is_instance(model, *cls) for cls in _TAKE_NO_TEXT):
            raise EnsembleError(
                f"{name}: a {type(model).__name__} cannot be a member",
                "Give a token-classification pipeline, a spaCy pipeline, a Flair tagger, a GLiNER "
                "model, a function of a text, or a dict with a `kind` as in the config.",
            )
        del table["model"]
        return FunctionTagger(model, tagger_settings(name, FunctionTagger, table))

    kind = tagger_class(str(table.pop("kind")))
    if kind.learns:
        raise EnsembleError(f"{name}: this kind must be trained", "Use `ensemble.train`.")
    if "labels" in kind.Settings.model_fields and "labels" not in table:
        if not types:
            raise EnsembleError(
                f"{name}: must be told which types to find",
                "Give `types`, or this member as a dict with `model` and `labels`.",
            )
        table["labels"] = {t: word_of(t) if is_standard(t) else t for t in types}
    with LOADING, tempfile.TemporaryDirectory() as scratch:
        tagger: Any = kind(tagger_settings(name, kind, table))
        if keys:
            tagger.adopt(model)
        else:
            tagger.fit(Annotation.from_spans(Corpus.from_sentences([]), []), None, Path(scratch))
    return tagger
