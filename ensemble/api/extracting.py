"""Applies a run's taggers and their combiner to new text."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, Self

from ensemble.api.arguments import FilePath, as_names, as_path, as_paths, public, wrong_argument
from ensemble.api.inputs import HoldsRun, require_calibration
from ensemble.api.outputs import protect
from ensemble.common import machine
from ensemble.common.errors import EnsembleError, require_extra, warn
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.overlaps import Overlaps
from ensemble.core.tokenisers import Tokeniser
from ensemble.extraction.cascade import Cascade
from ensemble.extraction.documents import RawDocument
from ensemble.extraction.entities import Entity, find_entities
from ensemble.extraction.gate import RECALL
from ensemble.extraction.job import Extraction, ExtractionJob
from ensemble.extraction.output import working_files
from ensemble.extraction.passages import batches, cut
from ensemble.extraction.planning import ExtractionOptions, build_cascade
from ensemble.extraction.saving import load_cascade, save_cascade
from ensemble.extraction.sources import STDIN, TextInputs
from ensemble.extraction.task import BatchTask
from ensemble.runs.run import TrainedRun
from ensemble.storage.records import InputOptions


class Extractor:
    """A run's taggers and their combiner, ready for new text. `ensemble.load` returns one.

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

    def _save(self, folder: Path) -> None:
        save_cascade(self._cascade, self._tokeniser, folder)

    @classmethod
    def _restored(cls, folder: Path, device: str | None) -> Self:
        return cls(*load_cascade(folder), device)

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
        target: Any = output if hasattr(output, "write") else as_path("output", output)
        is_file = isinstance(target, Path)
        fields = InputOptions(encoding, text_field, id_field)
        sources = TextInputs.named(
            as_paths("inputs", inputs), fields, working_files(target) if is_file else ()
        )
        if is_file:
            read = [Path("/dev/stdin") if path == STDIN else path for path in sources.paths]
            protect(target, read, self._run.files if self._run else list)
        with ExitStack() as stack:
            stack.enter_context(machine.using_device(self._device))
            cascade = self._cascade
            if ray:
                require_extra("ray", "`ray`", "ray")
                from ensemble.extraction.cluster import connected

                on_gpus = stack.enter_context(connected(ray))
                if self._run:
                    cascade = build_cascade(self._run, replace(self._options, on_gpus=on_gpus))
            job = ExtractionJob(BatchTask(cascade, self._tokeniser, front_page), sources, jobs, ray)
            counts = job.into_file(target) if is_file else job.into(target.write)
        if front_page and not sources.patents:
            warn("`front_page` added nothing, as no input is a patent's page, XML or APS file")
        return finished(sources, counts)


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
        run: A run's folder, or a `Run`.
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
    trained = run._trained() if isinstance(run, HoldsRun) else TrainedRun.open(as_path("run", run))
    names, wanted = as_names("taggers", taggers), as_names("types", types)
    options = ExtractionOptions(
        method, k, names, exact, gate_recall, min_probability, overlaps, prefer, wanted
    )
    with machine.using_device(device):
        cascade = build_cascade(trained, options)
    if min_probability:
        require_calibration(cascade.combiner)
    return Extractor(cascade, trained.record.tokeniser, device, trained, options)
