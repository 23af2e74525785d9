"""The Python functions that `ensemble` exports."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ensemble.combiners.aligning import LabelledPredictions, name_files
from ensemble.combiners.registry import make_combiner
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.errors import EnsembleError
from ensemble.core.tags import decode_tags
from ensemble.formats.files import read
from ensemble.formats.reading import Reading, ReadOptions
from ensemble.scoring.scores import Scores, score
from ensemble.search.options import SearchOptions
from ensemble.search.results import Search
from ensemble.search.selection import search

if TYPE_CHECKING:
    from ensemble.extraction.extractor import Extractor

FilePath = str | os.PathLike[str]
Tags = Annotation | FilePath | Sequence[Sequence[str]]
"""An annotation, a file, or a list of tags for each sentence."""
Taggers = Sequence[Tags] | Mapping[str, Tags]
"""In tie-break order. Unnamed ones are named by their files' stems, or `tagger1` and so on."""


def project(
    predictions: Taggers,
    k: int | None = None,
    *,
    method: str | None = None,
    vote_scheme: str = "BIO",
    combiner: FilePath | None = None,
) -> Annotation:
    """Combines predictions: by default, each token gets the tag that a majority gives, or O.

    >>> project([[["B-LOC", "O"]], [["B-LOC", "B-PER"]], [["O", "O"]]], k=2).tags()
    [['B-LOC', 'O']]
    """
    aligned = LabelledPredictions.of(_readings(predictions, keep_places=True))
    if combiner is not None:
        if k is not None:
            raise EnsembleError("a combiner has its own k", "Give one or the other.")
        from ensemble.combiners.storage import combiner_for

        chosen = combiner_for(aligned.predictions.names, Path(combiner), method)
    else:
        chosen = make_combiner(method or "vote", aligned.predictions.names, k, vote_scheme)
    return aligned.for_output(chosen.combine(aligned.predictions))


def evaluate(prediction: Tags, gold: Tags) -> Scores:
    """Entity `precision`, `recall` and `f1`, with the same `by_type` and `by_tag`.

    >>> evaluate([["B-LOC", "B-PER"]], [["B-LOC", "O"]]).precision
    0.5
    """
    aligned = LabelledPredictions.of(_readings({"prediction": prediction}), _reading(gold, "gold"))
    return score(aligned.predictions.members["prediction"], aligned.require_gold())


def search_combos(
    predictions: Taggers,
    gold: Tags,
    *,
    method: str = "vote",
    size: int | None = None,
    k: int | None = None,
    top: int = 10,
    select: str = "f1",
    test: Taggers | None = None,
    vote_scheme: str = "BIO",
) -> Search:
    """Ranks every subset of the taggers, at every k, by F1 on `gold`, which should be dev data.

    The result has `combinations`, the `best` of them, and `held_out_f1`.
    """
    aligned = LabelledPredictions.of(_readings(predictions), _reading(gold, "gold"))
    on_test = None if test is None else LabelledPredictions.of(_readings(test)).predictions
    options = SearchOptions(method, size, k, top, select, vote_scheme=vote_scheme)
    return search(aligned.predictions, aligned.require_gold(), options, on_test)


def load(
    run: FilePath,
    *,
    k: int | None = None,
    method: str | None = None,
    taggers: Sequence[str] = (),
    exact: bool = False,
) -> "Extractor":
    """Opens a run folder to `extract` from new text, with the combination saved in it."""
    from ensemble.extraction.extractor import Extractor
    from ensemble.extraction.planning import ExtractionOptions, build_cascade
    from ensemble.runs.run import Run

    opened = Run.open(Path(run))
    names = (taggers,) if isinstance(taggers, str) else tuple(taggers)
    return Extractor(
        build_cascade(opened, ExtractionOptions(method, k, names, exact)), opened.record.tokeniser
    )


def _readings(predictions: Taggers, *, keep_places: bool = False) -> dict[str, Reading]:
    if isinstance(predictions, str | os.PathLike):
        raise EnsembleError("expected a list of predictions, found one path", "Put it in a list.")
    if not isinstance(predictions, Mapping):
        predictions = list(predictions)
        paths = [Path(tags) for tags in predictions if isinstance(tags, str | os.PathLike)]
        if len(paths) == len(predictions):
            return {name: _reading(path, name) for name, path in name_files(paths).items()}
        name_of = {path: name for name, path in name_files(paths).items()}
        named: dict[str, Tags] = {}
        for number, tags in enumerate(predictions, start=1):
            if not isinstance(tags, str | os.PathLike):
                named[f"tagger{number}"] = tags
            elif Path(tags) in name_of:
                named[name_of[Path(tags)]] = tags
        predictions = named
    return {
        name: _reading(tags, name, keep_places=keep_places) for name, tags in predictions.items()
    }


def _reading(tags: Tags, name: str, *, keep_places: bool = False) -> Reading:
    if isinstance(tags, Annotation):
        return Reading(name, "", tags.corpus, tags)
    if isinstance(tags, str | os.PathLike):
        return read(Path(tags), ReadOptions())
    try:
        sentences = [None if isinstance(s, str) else list(s) for s in tags]
    except TypeError:
        sentences = [None]
    filled = [sentence for sentence in sentences if sentence]
    flat = [tag for sentence in filled for tag in sentence]
    if None in sentences or not all(isinstance(tag, str) for tag in flat):
        raise EnsembleError(
            f"{name}: expected a list of tags for each sentence",
            "Tags are strings, as in [['B-LOC', 'O'], ['O']].",
        )
    if keep_places and [] in sentences:
        raise EnsembleError(
            f"{name}: sentence {sentences.index([]) + 1} is empty",
            "Leave empty sentences out: the result would have no place for them.",
        )
    corpus = Corpus.from_sentences(([""] * len(sentence) for sentence in filled), name)
    return Reading.of_tags(name, "", decode_tags(corpus, flat))
