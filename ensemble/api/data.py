"""Reads, writes, converts and checks labelled data, and brings data and configs to start from."""

from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, BinaryIO, Self

from ensemble import formats
from ensemble.api.arguments import (
    FilePath,
    ReadOption,
    as_path,
    as_paths,
    is_path,
    public,
    wrong_argument,
)
from ensemble.api.inputs import Labels
from ensemble.api.outputs import protect
from ensemble.api.read_options import read_options
from ensemble.auditing.checks import Check, check_files, find_problems
from ensemble.common import progress
from ensemble.common.errors import EnsembleError, IncompleteError, counted, suggest, warn
from ensemble.core.annotation import Annotation
from ensemble.core.schemes import BIO, Scheme, scheme_named
from ensemble.formats import data_files, without_companions
from ensemble.formats.base import Reading, ReadOptions, Tagging
from ensemble.formats.converting import rewrite, warn_of_losses
from ensemble.formats.objects import read_object
from ensemble.formats.shared.records import JSON_SUFFIXES
from ensemble.storage.paths import suffix_of

SAME = "same"
OUTPUT_FORMATS = (*formats.OUTPUT_FORMATS, SAME)


@dataclass(frozen=True, eq=False, repr=False)
class SourcedAnnotation(Annotation):
    """An annotation that remembers the input that it labels, so that `write` can follow it."""

    scheme: Scheme = field(default=BIO, kw_only=True)
    source: Path | None = field(default=None, kw_only=True)
    source_options: ReadOptions = field(default=ReadOptions(), kw_only=True)

    @classmethod
    def of(cls, annotation: Annotation, **more: Any) -> Self:
        return cls(**{f.name: getattr(annotation, f.name) for f in fields(Annotation)}, **more)


@public
def read(source: Labels, *, as_gold: bool = False, **options: ReadOption) -> Annotation:
    """Reads labelled data, or a tagger's predictions.

    Args:
        source: A file, folder or glob in any format; or a list of tags for each sentence, a list
            of records, a Hugging Face `Dataset`, a pandas `DataFrame` or spaCy `Doc`s.
        as_gold: Of a source that has both gold and predicted labels, read the gold.
        **options: The read options, such as `tag_column`, `labels` or `task`.

    >>> read([[1, 2, 0]], labels=["O", "B-LOC", "I-LOC"]).spans()
    [Span(start=0, end=2, type='LOC')]
    """
    reading = read_options(options)
    if as_gold or reading.gold_column:
        reading = reading.for_gold()
    return read_object(source, "source", reading).merged().tagged()


@public
def write(
    annotation: Annotation,
    output: FilePath | BinaryIO,
    *,
    scheme: str | None = None,
    format: str | None = None,
    levels: int | None = None,
    like: FilePath | None = None,
    **options: ReadOption,
) -> None:
    """Writes an annotation, whole or not at all.

    Args:
        annotation: What `read`, `project` or `Run.predict` returned, or any other.
        output: A path, whose ending picks the format, or a file open for writing bytes.
        scheme: The tag scheme. By default, that of the input behind the annotation, or BIO.
        format: The format, if the ending does not say. `same` writes the input file of `project`
            or `Run.predict` byte for byte, with only its tags changed.
        levels: How many columns of tags a table gets, for nested entities. By default, as many
            as were read.
        like: Another file of the same text to write in that way.
        **options: The read options for `like`.

    >>> write(read([["B-LOC", "I-LOC"]]), "tags.conll", scheme="BIOES")
    >>> read("tags.conll").tags("BIOES")
    [['B-LOC', 'E-LOC']]
    """
    if not isinstance(annotation, Annotation):
        raise wrong_argument("annotation", "an Annotation, as `read` returns", annotation)
    if format not in (None, *OUTPUT_FORMATS):
        raise EnsembleError(f"unknown `format` {format!r}", suggest(str(format), OUTPUT_FORMATS))
    target: Any = output if hasattr(output, "write") else as_path("output", output)
    if not isinstance(annotation, SourcedAnnotation):
        annotation = SourcedAnnotation.of(annotation)
    if like or format == SAME:
        if format not in (None, SAME):
            raise EnsembleError("`like` keeps that file's format", "Leave `format` out.")
        reading = read_options(options) if like else annotation.source_options
        like = like or annotation.source
        _write_like(annotation, target, like, reading, scheme_named(scheme) if scheme else None)
        return
    spelling = scheme_named(scheme) if scheme else annotation.scheme
    if annotation.task == "tokens" and scheme:
        raise EnsembleError("the task 'tokens' has no `scheme`", "Leave it out.")
    levels = levels or len(annotation.source_options.levels())
    format = _format_name(annotation, target, format, wants_tags=bool(scheme or levels > 1))
    if isinstance(target, Path):
        formats.write(annotation, target, spelling, format, levels)
    else:
        target.writelines(map(str.encode, formats.render(annotation, spelling, format, levels)))


def _format_name(labels: Annotation, target: Any, name: str | None, wants_tags: bool) -> str | None:
    """Records of spans give records of spans, where nothing else is asked for."""
    came_as_spans = labels.corpus.records and labels.corpus.offsets is not None
    may_be_json = not isinstance(target, Path) or suffix_of(target) in JSON_SUFFIXES
    return name or ("spans" if came_as_spans and may_be_json and not wants_tags else None)


def _write_like(
    annotation: Annotation, target: Any, like: Any, options: ReadOptions, scheme: Scheme | None
) -> None:
    from ensemble.formats.patching import same_text, write_same

    if like is None:
        raise EnsembleError(
            "no one file lies behind these labels, so there is none to write the same as",
            "Choose another format, or in Python name the file as `like`.",
        )
    source = as_path("like", like)
    if isinstance(target, Path):
        write_same(annotation, source, target, options, scheme)
    else:
        target.write(same_text(annotation, source, options, scheme))


@public
def convert(
    source: Labels,
    output: FilePath | BinaryIO,
    *,
    scheme: str | None = None,
    format: str | None = None,
    levels: int | None = None,
    **options: ReadOption,
) -> None:
    """Writes labelled data in another format or scheme, and warns of whatever is odd in it.

    Args:
        source: Whatever `read` takes.
        output: A path, whose ending picks the format, or a file open for writing bytes.
        scheme: The tag scheme. By default it is kept.
        format: The format, if the ending does not say.
        levels: How many columns of tags a table gets, for nested entities. By default, as many
            as were read.
        **options: The read options.

    >>> convert("data/dev.conll", "dev.jsonl", scheme="BIOES")
    """
    how = read_options(options)
    if is_path(source) and is_path(output):
        protect(as_path("output", output), [Path(source), how.text])
    reading = read_and_check(source, replace(how, converting=True))
    labels = SourcedAnnotation.of(reading.tagged(), scheme=reading.scheme, source_options=how)
    format = format or (None if is_path(output) else "columns")
    if format not in (None, *formats.OUTPUT_FORMATS):
        write(labels, output, scheme=scheme, format=format)
        return
    target: Any = output if hasattr(output, "write") else as_path("output", output)
    count = levels or len(how.levels())
    has_levels = count > 1
    name = _format_name(labels, target, format, wants_tags=bool(scheme or has_levels))
    written = formats.output_format(target if isinstance(target, Path) else Path("-"), name)
    if is_path(source) and written.name == reading.format:
        tagging = Tagging(scheme_named(scheme) if scheme else reading.scheme, count)
        if rewrite(reading, Path(source), target, how, tagging):
            return
    write(labels, output, scheme=scheme, format=format, levels=levels)
    warn_of_losses(reading, written)


def read_and_check(source: Labels, options: ReadOptions) -> Reading:
    reading = read_object(source, "source", options).merged()
    for problem in find_problems({reading.name: reading}, with_notes=False):
        warn(problem)
    return reading


@public
def check(*files: FilePath, config: FilePath | None = None, **options: ReadOption) -> Check:
    """Says what files hold, and what is wrong with them.

    Args:
        *files: The first is taken as training data, and the others are compared with it.
        config: Without files, the config whose data to check. By default `ensemble.toml`.
        **options: The read options for `files`.

    >>> check("data/train.conll", "data/dev.conll").to_json()["files"][0]["scheme"]
    'BIO'
    """
    paths = [path for given in files for path in as_paths("files", given)]
    sources = {str(file): data_files(file) for file in without_companions(paths)}
    reading = read_options(options)
    if not files:
        from ensemble.runs.config import DEFAULT_CONFIG, read_config

        experiment = read_config(as_path("config", config or DEFAULT_CONFIG))
        sources, reading = experiment.files(), experiment.data.read_options
    found = check_files(sources, reading)
    if found.errors:
        cause = f"could not read {counted(len(found.errors), 'input')} of {len(sources)}"
        raise IncompleteError(cause, "\n  ".join(found.errors), found)
    return found


@public
def init(folder: FilePath = ".", preset: str = "sample") -> list[Path]:
    """Writes a config, with the sample data if it uses that, and returns the files, config first.

    Args:
        folder: Where to write. Nothing there is overwritten.
        preset: Which config, such as `sample`, `crf` or `off-the-shelf`.

    >>> init("experiment", preset="crf")[0].name
    'ensemble.toml'
    """
    from ensemble.runs.presets import write_preset

    return write_preset(preset, Path(folder))


@public
def fetch(name: str, output: FilePath | None = None, *, mirror: str | None = None) -> list[Path]:
    """Downloads a public corpus, checks it against its hashes, and returns its files.

    Args:
        name: `wnut17`, `conll2002-es`, `patents` or `grobid-patents`.
        output: The folder to fill. By default it has the corpus's name.
        mirror: The address of a copy of raw.githubusercontent.com.

    >>> fetch("wnut17")  # doctest: +SKIP
    """
    from ensemble.runs.corpora import GITHUB, public_corpus

    corpus = public_corpus(name)
    progress.note(f"{corpus.credit}\nTerms: {corpus.terms}")
    return corpus.download(as_path("output", output or name), mirror or GITHUB)
