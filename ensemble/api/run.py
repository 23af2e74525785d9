"""Trains a run, and does everything else that starts from one."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ensemble.api import combining, evaluating
from ensemble.api.arguments import (
    FilePath,
    ReadOption,
    as_names,
    as_path,
    as_paths,
    public,
    wrong_argument,
)
from ensemble.api.configs import ConfigSource, as_config
from ensemble.api.extracting import finished, load, tag_source
from ensemble.api.inputs import Labels
from ensemble.api.read_options import read_options
from ensemble.auditing.checks import find_problems
from ensemble.combiners.base import Combiner, learner
from ensemble.common import machine, progress
from ensemble.common.errors import EnsembleError, counted, require_extra, warn
from ensemble.common.results import Result, Table
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.overlaps import Overlaps
from ensemble.core.predictions import Predictions
from ensemble.core.schemes import scheme_named
from ensemble.extraction.entities import sample_text
from ensemble.extraction.planning import ExtractionOptions, build_cascade, choose_members
from ensemble.extraction.sources import TextInputs
from ensemble.runs.config import DEFAULT_CONFIG, Config
from ensemble.runs.default_combiner import store_defaults, with_list_types
from ensemble.runs.models import load_tagger
from ensemble.runs.run import TrainedRun
from ensemble.runs.run_folder import Retraining, RunFolder
from ensemble.runs.splits import Split, read_splits
from ensemble.scoring.folds import cut_folds
from ensemble.storage.records import InputOptions
from ensemble.training.cross_validation import CrossValidation, FoldTraining
from ensemble.training.distillation import Distillation, StudentTraining, student_spec, without_dev
from ensemble.training.first import Training, first_training, recorded_training
from ensemble.training.quantisation import Quantisation, quantise_run
from ensemble.training.retraining import FinalTraining, labelled_data
from ensemble.training.stage import require_success

if TYPE_CHECKING:
    from ensemble.auditing.findings import Audit
    from ensemble.reporting.page import Report
    from ensemble.scoring.agreement import PairwiseAgreement
    from ensemble.scoring.comparison import Comparison
    from ensemble.search.results import Search


class Run(Result):
    """A folder of trained taggers, with their predictions and the combination to use.

    `ensemble.train` and `Run.open` return one. It shows each tagger's training and dev scores.
    """

    def __init__(
        self, path: Path, config_file: Path | None, training: Training | None = None
    ) -> None:
        self.path = path
        self._config_file, self._training = config_file, training

    @classmethod
    def open(cls, path: FilePath) -> Self:
        """Opens a run by its folder, or by its config.

        >>> Run.open("runs/crf").taggers[:2]
        ('wide', 'narrow')
        """
        path = as_path("path", path)
        return (
            cls.of_config(path) if path.is_file() else cls(TrainedRun.open(path).folder.path, None)
        )

    @classmethod
    def of_config(cls, config: FilePath = DEFAULT_CONFIG) -> Self:
        """Opens a config's run, and warns if the config or its data has changed since training."""
        path = as_path("config", config)
        return cls(TrainedRun.of_config(path).folder.path, path)

    def __repr__(self) -> str:
        return f"<Run at {self.path}: {', '.join(self.taggers)}>"

    @property
    def taggers(self) -> tuple[str, ...]:
        """The names of its members."""
        return self._trained().taggers

    @property
    def text_readers(self) -> tuple[str, ...]:
        """The names of those that need nothing but tokens, and so can extract from raw text."""
        return self._trained().text_readers

    def to_json(self) -> dict[str, Any]:
        return (self._training or recorded_training(self._trained())).to_json()

    def blocks(self) -> Iterable[Table | str]:
        return (self._training or recorded_training(self._trained())).blocks()

    def search_combos(self, *, save: bool = False, **options: Any) -> "Search":
        """Finds the best combination on dev. See `ensemble.search_combos` for the options.

        With `save`, the winner becomes the run's combiner, as it does on the command line. If it
        has members that cannot read raw text, the best combination of the others is saved instead.
        """
        found = combining.search_combos(self, **options)
        if save:
            self._save_for_extraction(
                options.pop("taggers", ()),
                found.best.combiner,
                lambda able: self.search_combos(taggers=able, **options).best.combiner,
            )
        return found

    def project(self, **options: Any) -> combining.Projection:
        """Combines its taggers' stored predictions. See `ensemble.project`."""
        return combining.project(self, **options)

    def compare(self, **options: Any) -> "Comparison | PairwiseAgreement":
        """Scores its ensemble against its members. See `ensemble.compare`."""
        return evaluating.compare(self, **options)

    def report(self, **options: Any) -> "Report":
        """Makes a page of its scores and errors. See `ensemble.report`."""
        return evaluating.report(self, **options)

    def audit(self, **options: Any) -> "Audit":
        """Ranks likely mistakes in its labelled data. See `ensemble.audit`."""
        return evaluating.audit(self, **options)

    def fit(
        self,
        *,
        text: FilePath | Sequence[FilePath] | None = None,
        words: int = 100_000,
        text_field: str | None = None,
        device: str | None = None,
        save: bool = False,
        **options: Any,
    ) -> Combiner:
        """Learns how to combine its taggers, on dev or on raw text.

        Args:
            text: Raw text for the taggers to label, for a method that needs no gold: files,
                folders or globs, as for `Extractor.extract_files`.
            words: How much of that text to use.
            text_field: The field or column that holds a record's text.
            device: Where networks run, as for `ensemble.load`.
            save: Makes the result the run's combiner, as for `search_combos`.
            **options: As for `ensemble.fit`. With `text`, the method is `unsupervised` by default.

        >>> Run.open("runs/crf").fit(text="data/new-text.txt").method
        'unsupervised'
        """
        if text is None or options.get("gold") is not None:
            combiner = combining.fit(self, text=text, **options)
        else:
            with machine.using_device(device):
                combiner = self._fit_on_raw_text(text, words, text_field, options)
        if save:
            self._save_for_extraction(
                options.pop("taggers", ()),
                combiner,
                lambda able: self.fit(text=text, taggers=able, **options),
            )
        return combiner

    def _fit_on_raw_text(
        self, text: Any, words: int, text_field: str | None, options: dict[str, Any]
    ) -> Combiner:
        options = options | {"method": options.get("method") or "unsupervised"}
        if not (kind := learner(options["method"])) or kind.needs_gold:
            raise EnsembleError(
                f"{options['method']} cannot learn from raw `text`", "Use unsupervised."
            )
        run = self._trained().without_students()
        fields = InputOptions(options.get("encoding"), text_field)
        sources = TextInputs.named(as_paths("text", text), fields)
        corpus = _first_words(run, sources, words)
        tagged = {}
        for name in choose_members(run, run.text_readers, ()):
            with progress.within(name):
                tagged[name] = load_tagger(run.model(name)).predict(corpus)
        combiner = combining.fit(tagged, **options)
        combiner = with_list_types(combiner, run, combiner.inputs(Predictions(tagged)), None)
        return finished(sources, replace(combiner, chosen_from=self._trained().fingerprints))

    def save_combiner(self, combiner: Combiner) -> Path:
        """Saves the combiner for `project`, `predict` and `ensemble.load`, and returns its file.

        >>> run = Run.open("runs/crf")
        >>> run.save_combiner(run.search_combos(method="vote").best.combiner).name
        'combiner.json'
        """
        if not isinstance(combiner, Combiner):
            raise wrong_argument("combiner", "a Combiner, such as `best.combiner`", combiner)
        with RunFolder(self.path).locked():
            run = self._trained()
            if foreign := [name for name in combiner.taggers if name not in run.taggers]:
                raise EnsembleError(f"{self.path}: has no tagger {', '.join(foreign)}")
            if run.text_readers and not set(combiner.taggers) <= set(run.text_readers):
                warn("this combiner has members that cannot read raw text, so cannot extract")
            chosen_from = run.fingerprints | {n: h for n, h in combiner.chosen_from.items() if h}
            replace(combiner, chosen_from=chosen_from).save(run.folder.combiner_file)
        return run.folder.combiner_file

    def _save_for_extraction(
        self,
        wanted: Sequence[str],
        combiner: Combiner,
        best_among: Callable[[Sequence[str]], Combiner],
    ) -> None:
        """Saves the combiner or, if `extract` cannot use it, the best one that it can."""
        wanted = as_names("taggers", wanted) or self.taggers
        able = [name for name in wanted if name in self.text_readers]
        if able and not set(combiner.taggers) <= set(able):
            progress.note("extract needs taggers that read raw text, so it gets the best of those")
            combiner = best_among(able)
        progress.note(f"saved in {self.save_combiner(combiner)}: {combiner}")

    @public
    def predict(
        self,
        source: Labels,
        *,
        k: int | None = None,
        method: str | None = None,
        prefer: str | None = None,
        overlaps: Overlaps | None = None,
        types: Sequence[str] = (),
        taggers: Sequence[str] = (),
        device: str | None = None,
        **options: ReadOption,
    ) -> Annotation:
        """Tags tokenised text with every member, and combines what they give.

        Args:
            source: A `Corpus`, or whatever `ensemble.read` takes. It need not have tags; if it has,
                they become a column beside the prediction.
            k, method, prefer, overlaps, types, taggers, device: As for `ensemble.load`.
            **options: The read options.

        >>> from ensemble import write
        >>> write(Run.open("runs/crf").predict("data/test.conll"), "out.conll", format="same")
        """
        run = self._trained()
        reading = read_options(options, run.record.task)
        names = as_names("taggers", taggers)
        wanted = ExtractionOptions(
            method,
            k,
            names,
            exact=True,
            overlaps=overlaps,
            prefer=prefer,
            types=as_names("types", types),
        )

        def predict(corpus: Corpus) -> Annotation:
            with machine.using_device(device):
                return build_cascade(run, wanted, raw_text=False).decide(corpus).combined

        return tag_source(source, reading, scheme_named(run.record.scheme), predict)

    def export(self, folder: FilePath, **options: Any) -> Path:
        """Writes its models and combiner, and none of its data. See `Extractor.export`.

        `options` set the ensemble up, as for `ensemble.load`.
        """
        return load(self, **options).export(folder)

    def cross_validate(self, folds: int | None = None, **options: Any) -> CrossValidation:
        """Tags train and dev with models that never saw them. See `ensemble.cross_validate`."""
        return cross_validate(self._trained().config, folds, **options)

    @public
    def distill(
        self,
        texts: FilePath | Sequence[FilePath],
        *,
        name: str = "distilled",
        like: str | None = None,
        words: int = 2_000_000,
        k: int | None = None,
        method: str | None = None,
        prefer: str | None = None,
        types: Sequence[str] = (),
        device: str | None = None,
        encoding: str | None = None,
        text_field: str | None = None,
        id_field: str | None = None,
    ) -> Distillation:
        """Has the ensemble label raw text, and trains a new member on that and on any train data.

        Args:
            texts: Files, folders or globs, as for `Extractor.extract_files`.
            name: The new member's name.
            like: The member whose settings it takes. By default it is a CRF, with the
                `embeddings` of the run's largest transformer if it has one.
            words: How much of the text to use.
            k, method, prefer, types, device: As for `ensemble.load`.
            encoding, text_field, id_field: As for `Extractor.extract_files`.

        >>> Run.open("runs/crf").distill("data/new-text.txt").student.status  # doctest: +SKIP
        'trained'
        """
        run = self._trained()
        student, splits = student_spec(run, name, like), read_splits(run.config)
        fields = InputOptions(encoding, text_field, id_field)
        sources = TextInputs.named(as_paths("texts", texts), fields)
        with RunFolder(self.path).locked(), machine.using_device(device):
            run = self._trained()
            run.require_data({split: data.record for split, data in splits.items()})
            wanted = ExtractionOptions(method, k, prefer=prefer, types=as_names("types", types))
            teachers = build_cascade(run.without_students(), wanted)
            corpora = sample_text(run.record.tokeniser, sources, words)
            if "dev" in splits:
                corpora = without_dev(corpora, splits["dev"].reading.corpus)
            parts = [teachers.decide(corpus).combined for corpus in corpora]
            if not any(map(len, parts)):
                raise EnsembleError(
                    "the ensemble finds no entity in this text",
                    "Give new text, like that which it learned from.",
                )
            pseudo_labels = Annotation.concatenate(parts)
            size = len(pseudo_labels.corpus)
            entities = counted(len(pseudo_labels), "entity", "entities")
            progress.note(f"{teachers.combiner} labelled {entities} in {size:,} words")
            stage = StudentTraining(run.folder, [student], splits, run.record, pseudo_labels)
            results = stage.run(workers=1)
        require_success(results)
        return finished(sources, Distillation(results[0], size, len(pseudo_labels)))

    @public
    def quantise(
        self,
        tolerance: float = 0.3,
        *,
        text: FilePath | Sequence[FilePath] | None = None,
        words: int = 20_000,
        min_agreement: float = 95,
        encoding: str | None = None,
        text_field: str | None = None,
        id_field: str | None = None,
    ) -> Quantisation:
        """Makes 8-bit copies of its transformers, which extraction on a CPU then uses.

        Args:
            tolerance: The points of dev F1, out of 100, that a copy may lose and still be kept.
            text: Raw text on which to judge each copy against its original, in the place of dev:
                files, folders or globs, as for `Extractor.extract_files`.
            words: How much of that text to use.
            min_agreement: The F1, out of 100, that a copy needs against the original's entities
                where no labels can judge it.
            encoding, text_field, id_field: As for `Extractor.extract_files`.

        >>> Run.open("runs/sample").quantise()  # doctest: +SKIP
        """
        require_extra("fast", "quantise", "onnx", "onnxruntime", "torch")
        run, limits = self._trained(), (tolerance / 100, min_agreement / 100)
        if not text:
            return Quantisation(list(quantise_run(run, *limits)))
        fields = InputOptions(encoding, text_field, id_field)
        sources = TextInputs.named(as_paths("text", text), fields)
        corpus = _first_words(run, sources, words)
        return finished(sources, Quantisation(list(quantise_run(run, *limits, corpus))))

    def _trained(self) -> TrainedRun:
        """Reads the record afresh, since this or another process may have added to the run."""
        folder = RunFolder(self.path)
        return TrainedRun(folder, folder.read_record(), self._config_file)


def _first_words(run: TrainedRun, sources: TextInputs, words: int) -> Corpus:
    corpus = Corpus.concatenate(list(sample_text(run.record.tokeniser, sources, words)))
    if not len(corpus):
        raise EnsembleError("there are no words in this `text`", "Check the path.")
    return corpus


@public
def train(
    config: ConfigSource = DEFAULT_CONFIG,
    *,
    jobs: int = 1,
    final: bool = False,
    with_test: bool = False,
    device: str | None = None,
) -> Run:
    """Trains every tagger of a config that is not up to date, and has each predict dev and test.

    A tagger that fails does not stop the others. When they are done, an `IncompleteError` gives
    the cause, with the run as its `result`.

    Args:
        config: A TOML file, or a dict of the same keys. In a dict, `train`, `dev` and `test` may
            also be whatever `read` takes, which is then copied into the run.
        jobs: How many taggers to train at once, sharing the cores or GPUs.
        final: Then trains each again on train and dev together, for the epochs that dev chose.
        with_test: Lets those final models learn from test too.
        device: Where networks run: `auto`, `cpu`, `mps`, `cuda` or `cuda:N`.

    >>> data = {"train": "data/train.conll", "dev": "data/dev.conll"}
    >>> train({"data": data, "taggers": {"crf": {"kind": "crf", "iterations": 5}}})
    <Run at runs/ensemble: crf>
    """
    if with_test and not final:
        raise EnsembleError("`with_test` goes with `final`", "Only final models learn from test.")
    experiment = as_config(config)
    splits = _checked_splits(experiment)
    labelled = labelled_data(splits, with_test) if final else None
    with machine.using_device(device), first_training(experiment, splits) as first:
        results, finals = first.run(jobs), []
        if not any(result.error for result in results):
            _store_defaults(first.folder)
        if labelled is not None and not any(result.error for result in results):
            plan = Retraining(with_test)
            finals = FinalTraining(first.folder, first.members, splits, plan, labelled).run(jobs)
    training = Training(experiment.run, results, finals if final else None)
    run = Run(experiment.run, None if isinstance(config, Mapping) else Path(config), training)
    require_success([*results, *finals], run)
    return run


@public
def cross_validate(
    config: ConfigSource | Config = DEFAULT_CONFIG,
    folds: int | None = None,
    *,
    leave_one_out: bool = False,
    with_test: bool = False,
    jobs: int = 1,
    device: str | None = None,
) -> CrossValidation:
    """Does what `train` has left to do, then tags train and dev with models that never saw them.

    The predictions become the run's split `out-of-fold`. Stopped, it resumes.

    Args:
        config, jobs, device: As for `train`.
        folds: How many. By default five.
        leave_one_out: Makes a fold of each document instead.
        with_test: Includes test among the folds.

    >>> cross_validate("ensemble.toml", folds=2)  # doctest: +SKIP
    """
    if folds and leave_one_out:
        raise EnsembleError("`folds` and `leave_one_out` are both given", "Give one or the other.")
    experiment = as_config(config)
    splits = _checked_splits(experiment)
    labelled = labelled_data(splits, with_test)
    plan = Retraining(with_test, cut_folds(labelled.corpus, None if leave_one_out else folds or 5))
    with machine.using_device(device), first_training(experiment, splits) as first:
        require_success(first.run(jobs))
        _store_defaults(first.folder)
        stage = FoldTraining(first.folder, first.members, splits, plan, labelled)
        results = stage.run(jobs)
        by_fold = {r.member.name: stage.fold_scores(r.member) for r in results if not r.error}
    validation = CrossValidation(experiment.run, results, by_fold)
    require_success(results, validation)
    return validation


def _store_defaults(folder: RunFolder) -> None:
    run = TrainedRun(folder, folder.read_record())
    default = store_defaults(run)
    if len(run.taggers) > 1 and not folder.combiner_file.exists():
        progress.note(f"default combiner: {default}")


def _checked_splits(config: Config) -> dict[str, Split]:
    """Reads the config's data, and warns of problems such as sentences that two splits share."""
    splits = read_splits(config)
    readings = {name: split.reading for name, split in splits.items()}
    for problem in find_problems(readings, with_notes=False):
        warn(problem)
    return splits
