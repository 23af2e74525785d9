"""Applies taggers and their combiner to new text: a run's, an export's, or live objects."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, Self

from ensemble.api import combining
from ensemble.api.arguments import (
    FilePath,
    ReadOption,
    as_names,
    as_path,
    as_paths,
    is_path,
    public,
    wrong_argument,
)
from ensemble.api.data import SourcedAnnotation, read_and_check
from ensemble.api.inputs import HoldsRun, Labels, as_combiner, require_calibration
from ensemble.api.outputs import protect
from ensemble.api.read_options import read_options
from ensemble.combiners.base import Combiner, learner
from ensemble.combiners.label_maps import LabelMapSpec, wanted_types, with_wanted_types
from ensemble.common import machine
from ensemble.common.errors import EnsembleError, require_extra, suggest, warn
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.overlaps import Overlaps
from ensemble.core.predictions import Predictions
from ensemble.core.schemes import BIO, Scheme
from ensemble.core.text_tagger import TextTagger
from ensemble.core.tokenisers import Tokeniser
from ensemble.extraction.cascade import Cascade
from ensemble.extraction.documents import RawDocument
from ensemble.extraction.entities import Entity, find_entities
from ensemble.extraction.gate import RECALL
from ensemble.extraction.job import Extraction, ExtractionJob
from ensemble.extraction.live import as_tagger
from ensemble.extraction.members import Member
from ensemble.extraction.output import working_files
from ensemble.extraction.passages import batches, cut
from ensemble.extraction.planning import ExtractionOptions, build_cascade, live_cascade
from ensemble.extraction.saving import is_export, load_cascade, require_replaceable, save_cascade
from ensemble.extraction.sources import STDIN, TextInputs
from ensemble.extraction.task import BatchTask
from ensemble.extraction.unfitted import unfitted_combiner
from ensemble.formats import lossless_scheme
from ensemble.formats.base import Reading, ReadOptions, Tagging
from ensemble.formats.objects import read_object
from ensemble.runs.choosing import CombinerRequest, choose_combiner
from ensemble.runs.run import TrainedRun
from ensemble.storage.files import files_in
from ensemble.storage.records import InputOptions


class Extractor:
    """Taggers and their combiner, ready for new text. `ensemble.load` and `from_taggers` give one.

    Many threads may share one, even before its models are loaded.
    """

    def __init__(
        self,
        cascade: Cascade,
        tokeniser: Tokeniser,
        device: str | None,
        run: TrainedRun | None = None,
        options: ExtractionOptions = ExtractionOptions(),  # noqa: B008
    ) -> None:
        self._cascade, self._tokeniser = cascade, tokeniser
        self._device = device or machine.chosen_device()
        self._run, self._options = run, options
        self._label_map: LabelMapSpec = None
        self._follows_run = run is not None
        self._export: Path | None = None

    @classmethod
    @public
    def from_taggers(
        cls,
        taggers: Mapping[str, Any],
        *,
        types: Sequence[str] = (),
        k: int | None = None,
        method: str | None = None,
        prefer: str | None = None,
        overlaps: Overlaps | None = None,
        label_map: LabelMapSpec = None,
        combiner: Combiner | FilePath | None = None,
        exact: bool = False,
        device: str | None = None,
    ) -> Self:
        """Combines live models, with no config and no run. Until `fit`, they weigh the same.

        Args:
            taggers: Each member by its name, in tie-break order. A member is a transformers
                pipeline, a spaCy pipeline, a Flair tagger, a GLiNER model or a `Tagger`; or a
                function that takes a text and returns `(start, end, type[, score])` spans; or a
                dict of the config's keys, whose `model` may be such a model or function.
            types: The types to keep, as for `project`. They are also what a GLiNER model or a
                language model looks for, unless it has `labels`.
            k, method, prefer, overlaps, label_map: As for `project`.
            combiner: What `ensemble.fit` learned from these members' saved output, or its file.
            exact: Runs every member on all the text, even where the others settle the result.
            device: Where the members that a dict names are loaded. An object stays where it is.

        >>> def places(text):
        ...     return [(text.find("Lima"), text.find("Lima") + 4, "GPE")] if "Lima" in text else []
        >>> people = {"kind": "gazetteer", "words": {"PER": ["Ada"]}}
        >>> extractor = Extractor.from_taggers({"a": places, "b": people}, types=["PER", "LOC"])
        >>> [(entity.text, entity.type) for entity in extractor.extract("Ada saw Lima.")]
        [('Ada', 'PER'), ('Lima', 'LOC')]
        """
        if not (isinstance(taggers, Mapping) and taggers):
            raise wrong_argument("taggers", "a dict with each member by its name", taggers)
        names, wanted = as_names("taggers", taggers), as_names("types", types)
        combiner = as_combiner(combiner)
        if combiner and label_map:
            raise EnsembleError("a `combiner` has its own `label_map`", "Give one or the other.")
        with machine.using_device(device):
            live = {name: as_tagger(name, taggers[name], wanted) for name in names}
        request = CombinerRequest(method, k, "BIO", combiner, overlaps, prefer, wanted)
        if combiner:
            chosen = choose_combiner(request, names, Predictions({}))
        else:
            chosen = unfitted_combiner(live, request, label_map)
        names = tuple(name for name in names if name in chosen.taggers)
        cascade = live_cascade(chosen, {name: Member(live[name]) for name in names}, exact)
        options = ExtractionOptions(
            method, k, names, exact, overlaps=overlaps, prefer=prefer, types=wanted
        )
        extractor = cls(cascade, Tokeniser(), device, options=options)
        extractor._label_map = label_map
        return extractor

    @property
    def combiner(self) -> Combiner:
        """How it combines its members. Printed after `fit`, it shows whom it trusts."""
        return self._cascade.combiner

    @property
    def usage(self) -> dict[str, dict[str, int]]:
        """For each language model, its calls and tokens so far, and its answers from the cache."""
        loaded = {name: member.loaded for name, member in self._cascade.members.items()}
        return {
            n: dict(t.usage) for n, t in loaded.items() if isinstance(t, TextTagger) and t.usage
        }

    @public
    def fit(
        self,
        texts: Iterable[tuple[str, str] | str] | None = None,
        gold: Labels = None,
        *,
        method: str | None = None,
        metric: str = "f1",
        **options: ReadOption,
    ) -> Self:
        """Learns the label map and whom to trust from what the members find, and returns itself.

        Args:
            texts: Raw texts, as for `extract_all`. By default, those of the gold.
            gold: Labels for some or all of the texts, as `read` takes them.
            method, metric: As for `ensemble.fit`. By default, the method that it was made with.
            **options: The gold's read options.

        >>> load("runs/crf").fit(["She moved to Paris.", "He left Lima."]).combiner.method
        'unsupervised'
        """
        before, chosen = self._cascade, self._options
        labels = None
        if gold is not None:
            labels = read_object(gold, "gold", read_options(options, None).for_gold()).merged()
        corpus, in_text = self._text_to_fit_on(texts, labels)
        names = tuple(dict.fromkeys(chosen.taggers)) or before.combiner.taggers
        with machine.using_device(self._device):
            tagged = before.unmapped(corpus, names, in_text=in_text)
        k, method = (None, method) if method else (chosen.k, chosen.method)
        shared: dict[str, Any] = {
            "prefer": chosen.prefer,
            "overlaps": before.combiner.overlaps,
            "types": chosen.types or wanted_types(before.combiner.label_map),
            "label_map": self._label_map,
        }
        is_rule = (method is not None and learner(method) is None) or len(tagged) == 1
        if k is not None or (is_rule and labels is None):  # Only the label map is left to learn.
            combiner = combining.project(tagged, k, method=method, **shared).combiner
        else:
            combiner = combining.fit(tagged, labels, method=method, metric=metric, **shared)
        if before.min_probability:
            require_calibration(combiner)
        self._cascade = replace(
            live_cascade(combiner, before.members, chosen.exact),
            min_probability=before.min_probability,
            split_references=before.split_references,
        )
        self._follows_run = False
        return self

    def _text_to_fit_on(self, texts: Any, labels: Reading | None) -> tuple[Corpus, bool]:
        """Returns the text, and whether its tokens are only a guess."""
        if isinstance(texts, str | os.PathLike):
            raise wrong_argument("texts", "a list of texts", texts)
        if texts is None and labels is None:
            raise EnsembleError("there is nothing to learn from", "Give `texts`, `gold` or both.")
        if texts is None and labels is not None:
            if labels.corpus.offsets is None and labels.corpus.has_text:
                return labels.corpus, False
            texts = [document.text for document in labels.corpus.documents]
        documents = [_document(number, given) for number, given in enumerate(texts)]
        contents, names = ["".join(own.blocks) for own in documents], [own.id for own in documents]
        if not len(corpus := self._tokeniser.tokenise_all(contents, names).corpus):
            raise EnsembleError("there are no words to learn from", "Give `texts` that have some.")
        return replace(corpus, has_guessed_tokens=True), True

    @public
    def export(self, folder: FilePath) -> Path:
        """Writes the models, the tokeniser and the combiner to a folder that `load` takes.

        It holds no labelled data, predictions, cached answers or keys.

        Args:
            folder: A new or empty folder, or an earlier export, which is replaced.

        >>> load(load("runs/crf").export("shipped")).extract("She moved to Paris.")[0].text
        'Paris'
        """
        path = as_path("folder", folder)
        require_replaceable(path)
        self._save(path)
        return path

    def _save(self, folder: Path) -> None:
        save_cascade(self._cascade, self._tokeniser, folder)

    @classmethod
    def _restored(cls, folder: Path, device: str | None) -> Self:
        extractor = cls(*load_cascade(folder), device)
        extractor._export = folder
        return extractor

    def __repr__(self) -> str:
        return f"<Extractor: {self._cascade}>"

    @public
    def predict(self, corpus: Corpus) -> Annotation:
        """Tags text that is already tokenised.

        >>> corpus = Corpus.from_sentences([["She", "moved", "to", "Paris", "."]])
        >>> load("runs/crf").predict(corpus).tags()
        [['O', 'O', 'O', 'B-LOC', 'O']]
        """
        if not isinstance(corpus, Corpus):
            raise wrong_argument("corpus", "a Corpus, as from Corpus.from_sentences", corpus)
        with machine.using_device(self._device):
            return self._cascade.decide(corpus).combined

    @public
    def predict_file(self, source: Labels, **options: ReadOption) -> Annotation:
        """Tags whatever `read` takes, as `Run.predict` does, so that `write` can keep its form."""
        return tag_source(source, read_options(options, None), BIO, self.predict)

    def extract(self, text: str, doc: str = "") -> list[Entity]:
        """Returns the entities of one text, in order, with `doc` as their document's name.

        >>> [(e.start, e.text, e.type) for e in load("runs/crf").extract("She moved to Paris.")]
        [(13, 'Paris', 'LOC')]
        """
        if not isinstance(text, str):
            raise wrong_argument("text", "a string", text)
        return list(self.extract_all([(doc, text)]))

    def extract_all(self, documents: Iterable[tuple[str, str] | str]) -> Iterator[Entity]:
        """Yields the entities of many texts, in order. Short ones are tagged together.

        Args:
            documents: `(doc, text)` pairs, or bare texts, which are named "0", "1" and so on.

        >>> [e.doc for e in load("runs/crf").extract_all(["no one", "She moved to Paris."])]
        ['1']
        """
        if isinstance(documents, str):
            raise EnsembleError("`documents` is one string", "Use `extract` for a single text.")
        passages = (p for n, given in enumerate(documents) for p in cut(_document(n, given)))
        for batch in batches(passages):
            with machine.using_device(self._device):
                found, _ = find_entities(self._cascade, self._tokeniser, batch)
            yield from itertools.chain.from_iterable(found)

    @public
    def extract_files(
        self,
        inputs: FilePath | Sequence[FilePath],
        output: FilePath | BinaryIO,
        *,
        front_page: bool = False,
        jobs: int | None = None,
        ray: str | None = None,
        encoding: str | None = None,
        text_field: str | None = None,
        id_field: str | None = None,
    ) -> Extraction:
        """Writes the entities of files of any size, and returns the counts.

        A document that cannot be read is skipped with a warning. When the rest are done, an
        `IncompleteError` says how many there were.

        Args:
            inputs: Files, folders or globs of plain text, JSON Lines, tables or patents.
            output: A path, with which a stopped job resumes, or a file open for writing bytes. It
                gets JSON Lines, unless it ends in `.json`, `.csv`, `.tsv` or `.parquet`.
            front_page: Adds the references that a patent's front page lists.
            jobs: How many processes to use. By default, one for each core or GPU.
            ray: The address of a Ray cluster to run on instead.
            encoding: The inputs' encoding, if it is not detected.
            text_field: The field or column that holds a record's text. By default `text`.
            id_field: The field or column that holds its id.

        >>> load("runs/crf").extract_files("data/new-text.txt", "entities.jsonl").entities > 0
        True
        """
        if jobs and ray:
            raise EnsembleError("`jobs` and `ray` are both given", "Give one or the other.")
        if (tied := self._cascade.tied_to_process) and (ray or (jobs or 1) > 1):
            raise EnsembleError(
                f"{tied[0]} cannot be shared among processes, as it is live or is paid for",
                "Leave `jobs` and `ray` out. A language model's calls run side by side anyway.",
            )
        target: Any = output if hasattr(output, "write") else as_path("output", output)
        is_file = isinstance(target, Path)
        fields = InputOptions(encoding, text_field, id_field)
        sources = TextInputs.named(
            as_paths("inputs", inputs), fields, working_files(target) if is_file else ()
        )
        if is_file:
            read = [Path("/dev/stdin") if path == STDIN else path for path in sources.paths]
            protect(target, read, self._files)
        with ExitStack() as stack:
            stack.enter_context(machine.using_device(self._device))
            cascade = self._cascade
            if ray:
                require_extra("ray", "`ray`", "ray")
                from ensemble.extraction.cluster import connected

                on_gpus = stack.enter_context(connected(ray))
                if self._run and self._follows_run:
                    cascade = build_cascade(self._run, replace(self._options, on_gpus=on_gpus))
            job = ExtractionJob(BatchTask(cascade, self._tokeniser, front_page), sources, jobs, ray)
            counts = job.into_file(target) if is_file else job.into(target.write)
        if front_page and not sources.patents:
            warn("`front_page` added nothing, as no input is a patent's page, XML or APS file")
        return finished(sources, counts)

    def _files(self) -> list[Path]:
        """Returns the files that it was loaded from, which no output may overwrite."""
        if self._run:
            return self._run.files()
        return files_in(self._export) if self._export else []


def tag_source(
    source: Labels, reading: ReadOptions, scheme: Scheme, predict: Callable[[Corpus], Annotation]
) -> Annotation:
    """Tags what `read` takes. Any tags that it has become a column, and set the scheme."""
    given = read_and_check(source, reading)
    predicted = predict(given.corpus)
    if given.annotation is not None and given.annotation.coverage.size:
        scheme = given.scheme
        old_tags = Tagging(scheme, len(reading.levels())).columns(given.annotation)
        columns = (*given.corpus.columns, *old_tags)
        predicted = replace(predicted, corpus=replace(given.corpus, columns=columns))
    return SourcedAnnotation.of(
        predicted,
        scheme=lossless_scheme(predicted, scheme),
        source=Path(source) if is_path(source) else None,
        source_options=reading,
    )


def finished(sources: TextInputs, result: Any) -> Any:
    """Returns a job's result, or raises an error that carries it if some input was skipped."""
    sources.require_all_read(result)
    return result


def _document(number: int, given: Any) -> RawDocument:
    match given:
        case str(text):
            return RawDocument(str(number), [text])
        case (doc, str(text)):
            return RawDocument(doc, [text])
    raise wrong_argument("documents", "texts, or (doc, text) pairs", given)


@public
def load(
    run: FilePath | HoldsRun,
    *,
    k: int | None = None,
    method: str | None = None,
    prefer: str | None = None,
    overlaps: Overlaps | None = None,
    types: Sequence[str] = (),
    taggers: Sequence[str] = (),
    exact: bool = False,
    gate_recall: float = RECALL,
    min_probability: float | None = None,
    device: str | None = None,
) -> Extractor:
    """Opens a run to extract from new text, with its saved combiner or else its default one.

    Args:
        run: A run's folder, or a `Run`; or the folder of an export, whose members and way of
            combining are fixed.
        k, method, prefer: Another way to combine its taggers, as for `project`.
        overlaps: What the result may hold: `flat`, `nested` or `any`. By default, what they hold.
        types: The types to keep, as for `project`.
        taggers: Combines only these members.
        exact: Runs every tagger on all the text, with no gate, early exit or quantisation.
        gate_recall: The recall on dev that the gate and the early exit must each keep.
        min_probability: Leaves out entities that are less likely than this to be right.
        device: Where networks run: `auto`, `cpu`, `mps`, `cuda` or `cuda:N`.

    >>> load("runs/crf", taggers=["wide"])
    <Extractor: vote of wide, k = 1>
    """
    names, wanted = as_names("taggers", taggers), as_names("types", types)
    options = ExtractionOptions(
        method, k, names, exact, gate_recall, min_probability, overlaps, prefer, wanted
    )
    if not isinstance(run, HoldsRun) and is_export(as_path("run", run)):
        return _exported(as_path("run", run).absolute(), options, device)
    trained = run._trained() if isinstance(run, HoldsRun) else TrainedRun.open(as_path("run", run))
    with machine.using_device(device):
        cascade = build_cascade(trained, options)
    if min_probability:
        require_calibration(cascade.combiner)
    return Extractor(cascade, trained.record.tokeniser, device, trained, options)


def _exported(folder: Path, options: ExtractionOptions, device: str | None) -> Extractor:
    default = ExtractionOptions()
    for name in ("method", "k", "taggers", "prefer", "exact", "gate_recall"):
        if getattr(options, name) != getattr(default, name):
            raise EnsembleError(
                f"{folder}: is an export, whose members and way of combining are fixed",
                f"Give `{name}` when you export it.",
            )
    with machine.using_device(device):
        extractor = Extractor._restored(folder, device)
    cascade, combiner = extractor._cascade, extractor.combiner
    if options.min_probability:
        require_calibration(combiner)
    if options.min_probability is not None:
        cascade = replace(cascade, min_probability=options.min_probability)
    exported = wanted_types(combiner.label_map)
    if exported and (absent := [name for name in options.types if name not in exported]):
        raise EnsembleError(
            f"{folder}: was exported without the type {absent[0]!r}", suggest(absent[0], exported)
        )
    label_map = with_wanted_types(combiner.label_map, options.types)
    combiner = replace(
        combiner, label_map=label_map, overlaps=options.overlaps or combiner.overlaps
    )
    extractor._cascade = replace(cascade, combiner=combiner)
    return extractor
