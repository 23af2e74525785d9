"""The combiner that a run uses until its user chooses one.

With labelled dev data it is learned on that. Otherwise it is `unsupervised`, with weights that are
settled before extraction starts, so that no result depends on the text around it. `train-all`
stores it under a hash of what it was made from, so a changed tagger cannot get an old one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ensemble.combiners.aligning import LabelledPredictions
from ensemble.combiners.base import Combiner, make_combiner
from ensemble.combiners.defaults import default_method, fit_method
from ensemble.combiners.label_maps import (
    LabelMapSpec,
    apply_label_map,
    has_mode,
    resolve,
    without_wanted_types,
)
from ensemble.combiners.label_maps.applying import as_wanted
from ensemble.combiners.label_maps.names import is_standard
from ensemble.combiners.methods.unsupervised import TaggerWeights, Unsupervised
from ensemble.common.errors import EnsembleError, warn
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.overlaps import Overlaps
from ensemble.core.predictions import LabelMap, Predictions
from ensemble.runs.models import load_tagger, read_manifest
from ensemble.runs.run import TrainedRun
from ensemble.storage.files import files_in, fingerprint, remove

_PRIOR_THRESHOLDS = 0.45, 0.7
"""The share of the taggers that a span needs, and that its edges need if the types are split."""
_PREFERRED_WEIGHT = 2.0
_USUAL_CONFIDENCE = 0.9
"""A score is read against this. Against 1, a model with no scores would win every even vote."""


def default_combiner(
    run: TrainedRun,
    taggers: tuple[str, ...],
    label_map: LabelMap | None = None,
    overlaps: Overlaps | None = None,
    prefer: str | None = None,
) -> Combiner:
    """Returns the stored default if it was made for these arguments, and otherwise fits one."""
    stored = None if prefer else _stored(run, taggers)
    if stored and (label_map is None or without_wanted_types(label_map) == stored.label_map):
        return stored
    return _fit(run, taggers, label_map, overlaps, prefer)


def store_defaults(run: TrainedRun) -> Combiner:
    """Stores the default for all the members, and for those that read raw text, which it returns.

    The caller holds the run's lock.
    """
    panels = [run.teachers(run.taggers), run.teachers(run.text_readers)]
    files = {_file(run, taggers): taggers for taggers in panels if taggers}
    for path in set(files_in(run.folder.defaults)).difference(files):
        remove(path)
    for path, taggers in files.items():
        combiner = _stored(run, taggers)
        if combiner is None:
            combiner = _fit(run, taggers)
            combiner.save(path)
    assert combiner is not None
    return combiner


def default_label_map(run: TrainedRun, taggers: tuple[str, ...]) -> LabelMap:
    """Returns the names that the default gives these taggers' types, without fitting it."""
    if stored := _stored(run, run.teachers(run.taggers)):
        return stored.label_map
    if predicted := _predictions(run, taggers, None):
        return predicted.predictions.label_map
    if len(taggers) == 1:
        return {}
    return label_map_by_names(_tag_sets(run, taggers))


def label_map_by_names(
    tag_sets: Mapping[str, Annotation], spec: LabelMapSpec = None, wanted: Sequence[str] = ()
) -> LabelMap:
    """Returns what `resolve` infers. With no spans to show it, GPE goes to another member's LOC."""
    label_map = resolve(spec, tag_sets, types=wanted, purpose="combining")
    if wanted or has_mode(spec, "none"):
        return label_map
    renamed = {name: own.renamed(label_map.get(name, {})).types for name, own in tag_sets.items()}
    for name, own in renamed.items():
        others = (types for types in renamed.values() if types != own)
        standard = sorted({kind for types in others for kind in types if is_standard(kind)})
        if broader := as_wanted([kind for kind in own if not is_standard(kind)], standard):
            label_map[name] = broader | label_map.get(name, {})
    return label_map


def with_list_types(
    combiner: Combiner, run: TrainedRun, predictions: Predictions, gold: Annotation | None
) -> Combiner:
    """Has the combiner keep what word lists find of types that it had no chance to learn.

    Dev's labels have no phone numbers, say, but the user wrote a pattern because they want them.
    """
    labels = Annotation.union(list(predictions.members.values())) if gold is None else gold
    kept = list_types(run, combiner.taggers, combiner.label_map, labels)
    return replace(combiner, always_kept=kept)


def list_types(
    run: TrainedRun, taggers: Sequence[str], label_map: LabelMap, labels: Annotation
) -> dict[str, tuple[str, ...]]:
    """Returns each word list among the taggers that has types which `labels` lack, with those."""
    known, lacking = {span.type for span in labels.spans()}, {}
    for name, own in _tag_sets(run, _word_lists(run, taggers)).items():
        renamed = own.renamed(label_map.get(name, {}))
        lacking[name] = tuple(kind for kind in renamed.types if kind not in known)
    return {name: types for name, types in lacking.items() if types}


def _file(run: TrainedRun, taggers: tuple[str, ...]) -> Path:
    members = run.record.members
    made_from = [(name, members[name].fingerprint, members[name].predicted) for name in taggers]
    return run.folder.defaults / f"{fingerprint(made_from)}.json"


def _stored(run: TrainedRun, taggers: tuple[str, ...]) -> Combiner | None:
    try:
        return replace(Combiner.load(_file(run, taggers)), path=None)
    except (EnsembleError, OSError):
        return None  # It is only a cache.


def _fit(
    run: TrainedRun,
    taggers: tuple[str, ...],
    label_map: LabelMap | None = None,
    overlaps: Overlaps | None = None,
    prefer: str | None = None,
) -> Combiner:
    if len(taggers) == 1:
        label_map = default_label_map(run, taggers) if label_map is None else label_map
        return replace(make_combiner("vote", taggers), label_map=label_map)
    predicted = _predictions(run, taggers, label_map)
    if predicted is None:
        tag_sets, lists = _tag_sets(run, taggers), _word_lists(run, taggers)
        return with_prior_weights(tag_sets, lists, label_map, prefer)
    predictions, gold = replace(predicted.predictions, overlaps=overlaps), predicted.gold
    method = default_method(len(predictions), has_gold=gold is not None)
    combiner = fit_method(method, predictions, gold, prefer)
    if gold is not None:
        combiner = replace(combiner, learned_from=predicted.provenance())
    elif isinstance(combiner, Unsupervised):
        members = dict(combiner.members)
        for name in _word_lists(run, combiner.taggers):
            silences = dict.fromkeys(members[name].silences, 0.0)
            members[name] = replace(members[name], silences=silences)
        combiner = replace(combiner, members=members)
    return with_list_types(combiner, run, predictions, gold)


def _predictions(
    run: TrainedRun, taggers: tuple[str, ...], label_map: LabelMap | None
) -> LabelledPredictions | None:
    """Returns the predictions to learn from: dev's with any gold, or else test's without."""
    if not run.splits:
        return None
    split = "dev" if "dev" in run.splits else "test"
    try:
        readings = run.readings(split, taggers)
    except EnsembleError as error:
        warn(f"going on with equal weights for the taggers: {error.cause}")
        return None
    gold = run.gold(split) if split == "dev" else None
    if gold and not len(gold.tagged()):
        gold = None
    return LabelledPredictions.of(readings, gold, saved_map=label_map, purpose="fitting")


def with_prior_weights(
    tag_sets: Mapping[str, Annotation],
    lists: Sequence[str],
    label_map: LabelMap | None,
    prefer: str | None,
) -> Unsupervised:
    """Returns a vote in which a model's silence counts only against other models, on its types.

    `tag_sets` has an annotation with the types that each tagger can give, and `lists` names those
    that are word lists.
    """
    taggers = tuple(tag_sets)
    if label_map is None:
        label_map = label_map_by_names(tag_sets)
    types = apply_label_map(tag_sets, label_map).types
    scored = [n for n, a in tag_sets.items() if not (a.scores is None and a.probabilities is None)]
    is_mixed = any(name not in scored and name not in lists for name in taggers)
    members = {}
    for name, own in tag_sets.items():
        can_give = apply_label_map({name: own}, {name: label_map.get(name, {})}).types or types
        weight = _PREFERRED_WEIGHT if name == prefer else 1.0
        members[name] = TaggerWeights(
            votes=dict.fromkeys(types, weight),
            silences={t: weight if t in can_give and name not in lists else 0.0 for t in types},
            relevance=dict.fromkeys(lists, 0.0),
            alone=dict.fromkeys(types, 1.0),
            usual_belief=_USUAL_CONFIDENCE if is_mixed and name in scored else 1.0,
        )
    return Unsupervised(taggers, members, *_PRIOR_THRESHOLDS, prefer, label_map=label_map)


def _word_lists(run: TrainedRun, taggers: Sequence[str]) -> list[str]:
    return [name for name in taggers if read_manifest(run.model(name)).kind == "gazetteer"]


def _tag_sets(run: TrainedRun, taggers: Sequence[str]) -> dict[str, Annotation]:
    """Returns each tagger's prediction for no text, whose `types` are those that it can give."""
    nothing = Corpus.from_sentences([])
    unknown = replace(Annotation.from_spans(nothing, []), task=run.record.task)
    return {
        name: load_tagger(run.model(name)).predict(nothing) if name in run.text_readers else unknown
        for name in taggers
    }
