"""Scores predictions, shows their errors, and finds mistakes in the gold or the ensemble."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ensemble.api.arguments import FilePath, ReadOption, as_path, is_path, public
from ensemble.api.data import SourcedAnnotation
from ensemble.api.inputs import HoldsRun, Labels, PredictionSource, Taggers
from ensemble.api.read_options import read_options
from ensemble.combiners.base import Combiner
from ensemble.combiners.label_maps import LabelMapSpec, Purpose
from ensemble.common import progress
from ensemble.common.errors import EnsembleError, warn
from ensemble.core.annotation import Annotation
from ensemble.core.overlaps import Overlaps
from ensemble.core.predictions import Predictions
from ensemble.formats import data_files
from ensemble.runs.choosing import CombinerRequest
from ensemble.scoring.extent import extents
from ensemble.scoring.scores import Scores, score
from ensemble.storage.paths import stem_of

if TYPE_CHECKING:
    from ensemble.auditing.applying import Corrections
    from ensemble.auditing.findings import Audit
    from ensemble.reporting.page import Report
    from ensemble.scoring.agreement import PairwiseAgreement
    from ensemble.scoring.comparison import Comparison

_ENSEMBLE = "/ensemble"  # No file's stem can be this.


@public
def evaluate(
    prediction: Labels,
    gold: Labels,
    *,
    types: Sequence[str] = (),
    label_map: LabelMapSpec = None,
    strict: bool = False,
    **options: ReadOption,
) -> Scores:
    """Scores one prediction: entity `precision`, `recall` and `f1`, also `by_type` and `by_tag`.

    What the prediction left out counts as missed, with a warning. Text with no gold is not scored.

    Args:
        prediction: Whatever `read` takes.
        gold: The gold labels, in any of the same forms.
        types: The types to score. Others are left out, from the gold too.
        label_map: New names for the prediction's types, as for `project`. Only the case of a name
            is inferred, so that no system is flattered.
        strict: Drops ill-formed entities, as seqeval's strict mode does, instead of repairing them.
        **options: The read options.

    >>> evaluate([["B-LOC", "B-PER"]], [["B-LOC", "O"]]).precision
    0.5
    """
    source = PredictionSource.of(
        {"prediction": prediction}, gold, label_map, options, purpose="scoring", types=types
    )
    source.merges_annotators = True
    labelled = source.strictly("", {}) if strict else source.aligned("")
    predicted, labels = labelled.predictions.members["prediction"], labelled.require_gold()
    if labels.covered is not None:
        progress.note(extents([labels])[0].as_gold())
    if predicted.covered is not None:
        (coverage,) = extents([predicted], labels.covered)
        if coverage.left_out:
            warn(coverage.omissions("the prediction"))
    return score(predicted, labels)


@public
def compare(
    predictions: Taggers,
    gold: Labels = None,
    *,
    k: int | None = None,
    method: str | None = None,
    prefer: str | None = None,
    vote_scheme: str = "BIO",
    overlaps: Overlaps | None = None,
    types: Sequence[str] = (),
    combiner: Combiner | FilePath | None = None,
    label_map: LabelMapSpec = None,
    split: str | None = None,
    strict: bool = False,
    **options: ReadOption,
) -> "Comparison | PairwiseAgreement":
    """Scores each system with an interval, and tests the first against the best of the others.

    On a run, or given `k`, `method` or `combiner`, the first system is the taggers' ensemble. If
    its combiner learned from this gold, the ensemble's predictions are cross-validated.
    With no gold, the result is each member's coverage, and how far each two agree.

    Args:
        predictions: A list or a dict with each tagger's labels, as `read` takes them; or a `Run`.
        gold: The right labels. A run has its own.
        k, method, prefer, vote_scheme, overlaps, types, combiner, label_map: As for `project`.
        split: Which of a run's predictions. By default test, if that has labels.
        strict: Drops ill-formed entities, as for `evaluate`.
        **options: The read options.

    >>> taggers = {"crf": [["B-LOC", "O"]], "bert": [["B-LOC", "B-PER"]]}
    >>> compare(taggers, [["B-LOC", "O"]], k=2).to_json()["f1"]
    1.0
    >>> compare(taggers).pairs
    [Pair(first='crf', second='bert', tokens=2, f1=0.6666666666666666, kappa=0.3333333333333333)]
    """
    from ensemble.scoring.comparison import compare_systems

    request = CombinerRequest(method, k, vote_scheme, overlaps=overlaps, prefer=prefer)
    asks_to_combine = bool(request or combiner or overlaps)
    combines = asks_to_combine or isinstance(predictions, HoldsRun)
    purpose: Purpose = "combining" if combines or gold is None else "scoring"
    source = PredictionSource.of(
        predictions, gold, label_map, options, combiner, purpose=purpose, types=types
    )
    split = source.split_to_score(split)
    chosen = source.combiner(split, request) if combines else None
    labelled = source.aligned(split)
    if labelled.gold is None and len(labelled.predictions) > 1 and not (asks_to_combine or strict):
        from ensemble.scoring.agreement import measure_agreement

        return measure_agreement(labelled.predictions)
    (gold_coverage,) = extents([labelled.require_gold()])
    combined, held_out = {}, None
    if chosen:
        held_out = source.held_out(chosen, split)
        combined[_ENSEMBLE] = chosen.combine(labelled.predictions) if held_out is None else held_out
    if strict:
        labelled, combined = source.strictly(split, combined), {}
    everyone = Predictions(combined | dict(labelled.predictions.members))
    labelled = replace(labelled, predictions=everyone).on_gold()
    members = labelled.predictions.members.items()
    systems = [("ensemble" if name == _ENSEMBLE else name, spans) for name, spans in members]
    # A run's best member is chosen where its combination was: on dev.
    rivals = [name for name, _ in systems[1:]]
    rival = ((split != "dev" and source.dev()) or labelled).best(rivals) if rivals else None
    comparison = compare_systems(
        systems,
        labelled.require_gold(),
        rival=rival,
        split=split,
        ensemble=str(chosen or ""),
        strict=strict,
        gold_coverage=gold_coverage,
    )
    return replace(comparison, held_out=held_out is not None)


@public
def report(
    predictions: Taggers,
    gold: Labels = None,
    *,
    k: int | None = None,
    method: str | None = None,
    prefer: str | None = None,
    vote_scheme: str = "BIO",
    overlaps: Overlaps | None = None,
    types: Sequence[str] = (),
    combiner: Combiner | FilePath | None = None,
    label_map: LabelMapSpec = None,
    split: str | None = None,
    **options: ReadOption,
) -> "Report":
    """Makes one HTML page of scores, errors and disagreements, which a notebook shows.

    The arguments are those of `compare`. Without gold, the page shows how the taggers differ.

    >>> report({"crf": [["B-LOC", "O"]], "bert": [["B-LOC", "B-PER"]]}).save("report.html")
    """
    from ensemble.reporting.data import ReportData
    from ensemble.reporting.page import make_report

    source = PredictionSource.of(
        predictions, gold, label_map, options, combiner, purpose="combining", types=types
    )
    request = CombinerRequest(method, k, vote_scheme, overlaps=overlaps, prefer=prefer)
    split = source.split_to_score(split)
    chosen = source.combiner(split, request)
    dev = source.dev() if split in ("test", "final-test") else None
    title = stem_of(Path(gold)) if is_path(gold) else "Predictions"
    if source.run:
        title = f"{source.run.folder.path.resolve().name}: {split}"
    held_out = source.held_out(chosen, split)
    return make_report(ReportData(title, split, source.aligned(split), chosen, dev, held_out))


@public
def audit(
    predictions: Taggers,
    gold: Labels = None,
    *,
    top: int | None = None,
    min_score: float | None = None,
    review: FilePath | None = None,
    k: int | None = None,
    method: str | None = None,
    prefer: str | None = None,
    vote_scheme: str = "BIO",
    overlaps: Overlaps | None = None,
    types: Sequence[str] = (),
    combiner: Combiner | FilePath | None = None,
    label_map: LabelMapSpec = None,
    **options: ReadOption,
) -> "Audit":
    """Ranks the places where the gold labels, or with no gold the ensemble's, are probably wrong.

    Args:
        predictions: Each tagger's labels for text that it did not learn from; or a `Run`, whose
            out-of-fold predictions are used if it has them, and otherwise dev.
        gold: The labels to audit. A run has its own.
        top: Lists only this many suspects.
        min_score: Lists only suspects that score at least this: by default 0.5, or with no gold 0.
        review: A CSV file to list them in, for `apply_corrections` or `apply_decisions`. Decisions
            in it are kept, and a suspect that was rejected there is not listed again.
        k, method, prefer, vote_scheme, overlaps, combiner: As for `project`, with no gold.
        types, label_map: The types to audit, and new names for types, as for `project`.
        **options: The read options.

    >>> found = audit(["runs/crf/predictions/dev/wide.conll"], "data/dev.conll", top=3)
    >>> len(found.suspects)
    3
    """
    from ensemble.auditing.findings import audit_ensemble, audit_labels, labelled_by_run

    source = PredictionSource.of(
        predictions, gold, label_map, options, combiner, purpose="fitting", types=types
    )
    request = CombinerRequest(method, k, vote_scheme, overlaps=overlaps, prefer=prefer)
    review_file = as_path("review", review) if review else None
    if gold is None and not source.run:
        chosen = source.combiner("", request)
        aligned = source.aligned("").predictions
        inputs, combined = chosen.inputs(aligned), chosen.combine(aligned)
        return audit_ensemble(inputs, combined, top, min_score or 0, review_file)
    if request or overlaps or combiner:
        raise EnsembleError(
            "an audit of gold labels uses no combiner",
            "Leave out `k`, `method` and the like, or give prediction files with no `gold`.",
        )
    if source.run and gold is None:
        labelled = labelled_by_run(source.run, label_map, source.types)
    else:
        labelled = source.aligned(source.splits(None)[0])
    return audit_labels(labelled, top, 0.5 if min_score is None else min_score, review_file)


@public
def apply_decisions(
    review: FilePath,
    predictions: Taggers,
    *,
    k: int | None = None,
    method: str | None = None,
    prefer: str | None = None,
    vote_scheme: str = "BIO",
    overlaps: Overlaps | None = None,
    types: Sequence[str] = (),
    combiner: Combiner | FilePath | None = None,
    label_map: LabelMapSpec = None,
    **options: ReadOption,
) -> Annotation:
    """Returns the labels that `project` gives, with a reviewer's decisions, ready for `write`.

    Args:
        review: The CSV file that `audit` wrote with no gold, with decisions beside some places.
        predictions: The taggers' labels that were audited.
        k, method, prefer, vote_scheme, overlaps, types, combiner, label_map: As for `project`.
        **options: The read options.

    >>> taggers = {"crf": [["B-LOC", "O"]], "bert": [["B-LOC", "B-PER"]]}
    >>> found = audit(taggers, k=2, review="doubts.csv")
    >>> found.review.decide(found.suspects[0], "accept")
    >>> apply_decisions("doubts.csv", taggers, k=2).tags()
    [['B-LOC', 'B-PER']]
    """
    from ensemble.auditing.applying import apply_to_ensemble

    source = PredictionSource.of(
        predictions, None, label_map, options, combiner, purpose="combining", types=types
    )
    request = CombinerRequest(method, k, vote_scheme, overlaps=overlaps, prefer=prefer)
    if source.run:
        raise EnsembleError("an audit of a run is of its gold", "Use apply_corrections.")
    chosen, labelled = source.combiner("", request), source.aligned("")
    decided = apply_to_ensemble(as_path("review", review), chosen.combine(labelled.predictions))
    original, original_options = source.original("")
    return SourcedAnnotation.of(
        labelled.for_output(decided),
        scheme=labelled.scheme_for(decided),
        source=original,
        source_options=original_options,
    )


@public
def apply_corrections(
    review: FilePath,
    gold: FilePath | None = None,
    *,
    config: FilePath | None = None,
    output: FilePath = "mended",
    **options: ReadOption,
) -> "Corrections":
    """Writes a copy of labelled files, changed only by the corrections that a review accepts.

    Args:
        review: The CSV file that `audit` wrote, with `accept` beside some suspects.
        gold: The files that were audited.
        config: Without `gold`, the config whose data was audited. By default `ensemble.toml`.
        output: The folder for the copy.
        **options: The read options for `gold`.

    >>> apply_corrections("review.csv", "data/dev.conll", output="corrected")  # doctest: +SKIP
    """
    from ensemble.auditing.applying import apply_review
    from ensemble.runs.config import DEFAULT_CONFIG, read_config

    if gold is None:
        experiment = read_config(as_path("config", config or DEFAULT_CONFIG))
        files = [path for paths in experiment.files().values() for path in paths]
        reading = experiment.data.read_options
    else:
        files, reading = data_files(as_path("gold", gold)), read_options(options).for_gold()
    return apply_review(Path(review), files, reading, as_path("output", output))
