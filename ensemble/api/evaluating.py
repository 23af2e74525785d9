"""Scores predictions, shows their errors, and finds mistakes in the gold labels."""

from pathlib import Path
from typing import TYPE_CHECKING

from ensemble.api.arguments import FilePath, ReadOption, as_path, is_path, public
from ensemble.api.inputs import Labels, PredictionSource, Taggers
from ensemble.api.read_options import read_options
from ensemble.combiners.base import Combiner
from ensemble.combiners.label_maps import LabelMapSpec
from ensemble.formats import data_files
from ensemble.scoring.scores import Scores, score
from ensemble.storage.paths import stem_of

if TYPE_CHECKING:
    from ensemble.auditing.applying import Corrections
    from ensemble.auditing.findings import Audit
    from ensemble.reporting.page import Report
    from ensemble.scoring.comparison import Comparison

_ENSEMBLE = "/ensemble"  # No file's stem can be this.


@public
def evaluate(
    prediction: Labels,
    gold: Labels,
    *,
    label_map: LabelMapSpec = None,
    strict: bool = False,
    **options: ReadOption,
) -> Scores:
    """Scores one prediction: entity `precision`, `recall` and `f1`, also `by_type` and `by_tag`.

    Args:
        prediction: Whatever `read` takes.
        gold: The gold labels, in any of the same forms.
        label_map: New names for the prediction's types, as for `project`.
        strict: Drops ill-formed entities, as seqeval's strict mode does, instead of repairing them.
        **options: The read options.

    >>> evaluate([["B-LOC", "B-PER"]], [["B-LOC", "O"]]).precision
    0.5
    """
    source = PredictionSource.of({"prediction": prediction}, gold, label_map, options)
    source.merges_annotators = True
    labelled = source.strictly("", {}) if strict else source.aligned("")
    return score(labelled.predictions.members["prediction"], labelled.require_gold())


@public
def compare(
    predictions: Taggers,
    gold: Labels = None,
    *,
    k: int | None = None,
    method: str | None = None,
    vote_scheme: str = "BIO",
    combiner: Combiner | FilePath | None = None,
    label_map: LabelMapSpec = None,
    split: str | None = None,
    strict: bool = False,
    **options: ReadOption,
) -> "Comparison":
    """Scores each system with an interval, and tests the first against the best of the others.

    On a run, or given `k`, `method` or `combiner`, the first system is the taggers' ensemble.

    Args:
        predictions: A list or a dict with each tagger's labels, as `read` takes them; or a `Run`.
        gold: The right labels. A run has its own.
        k, method, vote_scheme, combiner, label_map: How to combine, as for `project`.
        split: Which of a run's predictions. By default test, if that has labels.
        strict: Drops ill-formed entities, as for `evaluate`.
        **options: The read options.

    >>> taggers = {"crf": [["B-LOC", "O"]], "bert": [["B-LOC", "B-PER"]]}
    >>> compare(taggers, [["B-LOC", "O"]], k=2).to_json()["f1"]
    1.0
    """
    from ensemble.scoring.comparison import compare_systems

    source = PredictionSource.of(predictions, gold, label_map, options, combiner)
    split = source.split_to_score(split)
    is_combined = source.run or k or method or combiner
    chosen = source.combiner(split, k, method, vote_scheme) if is_combined else None
    labelled = source.aligned(split)
    combined = {_ENSEMBLE: chosen.combine(labelled.predictions)} if chosen else {}
    if strict:
        labelled, combined = source.strictly(split, combined), {}
    members = (combined | dict(labelled.predictions.members)).items()
    systems = [("ensemble" if name == _ENSEMBLE else name, spans) for name, spans in members]
    # A run's best member is chosen where its combination was: on dev.
    rivals = [name for name, _ in systems[1:]]
    rival = ((split != "dev" and source.dev()) or labelled).best(rivals) if rivals else None
    return compare_systems(
        systems,
        labelled.require_gold(),
        rival=rival,
        split=split,
        ensemble=str(chosen or ""),
        strict=strict,
    )


@public
def report(
    predictions: Taggers,
    gold: Labels = None,
    *,
    k: int | None = None,
    method: str | None = None,
    vote_scheme: str = "BIO",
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

    source = PredictionSource.of(predictions, gold, label_map, options, combiner)
    split = source.split_to_score(split)
    chosen = source.combiner(split, k, method, vote_scheme)
    dev = source.dev() if split in ("test", "final-test") else None
    title = stem_of(Path(gold)) if is_path(gold) else "Predictions"
    if source.run:
        title = f"{source.run.folder.path.resolve().name}: {split}"
    return make_report(ReportData(title, split, source.aligned(split), chosen, dev))


@public
def audit(
    predictions: Taggers,
    gold: Labels = None,
    *,
    top: int | None = None,
    min_score: float = 0.5,
    review: FilePath | None = None,
    label_map: LabelMapSpec = None,
    **options: ReadOption,
) -> "Audit":
    """Ranks the places where the gold labels are probably wrong.

    Args:
        predictions: Each tagger's labels for text that it did not learn from; or a `Run`, whose
            out-of-fold predictions are used if it has them, and otherwise dev.
        gold: The labels to audit. A run has its own.
        top: Lists only this many suspects.
        min_score: Lists only suspects that score at least this.
        review: A CSV file to list them in, for `apply_corrections`. Decisions in it are kept, and
            a suspect that was rejected there is not listed again.
        label_map: New names for the taggers' types, as for `project`.
        **options: The read options.

    >>> found = audit(["runs/crf/predictions/dev/wide.conll"], "data/dev.conll", top=3)
    >>> len(found.suspects)
    3
    """
    from ensemble.auditing.findings import audit_labels, labelled_by_run

    source = PredictionSource.of(predictions, gold, label_map, options)
    if source.run and gold is None:
        labelled = labelled_by_run(source.run, label_map)
    else:
        labelled = source.aligned(source.splits(None)[0])
    return audit_labels(labelled, top, min_score, Path(review) if review else None)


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
