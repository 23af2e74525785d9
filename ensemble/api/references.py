"""The public functions of `ensemble.references`."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, overload

from ensemble.api.arguments import FilePath, as_path, as_paths, is_path, public
from ensemble.common import machine
from ensemble.common.errors import EnsembleError, require_extra
from ensemble.references.inputs import files_among, names_a_file, read_linked, read_references
from ensemble.references.results import IndexContents, ParsedReference, References, TrainedParser
from ensemble.references.summary import CitationCounts, Summary
from ensemble.storage.files import refuse_to_overwrite
from ensemble.storage.paths import expand
from ensemble.storage.records import InputOptions

__all__ = [
    "IndexContents", "ParsedReference", "References", "Summary", "TrainedParser",
    "build_index", "link", "parse", "summarise", "train_parser",
]  # fmt: skip

Years = str | int | range | tuple[int, int]
_MAX_LINKING_JOBS = 8  # The one process that reads and writes the rows cannot feed more.


@overload
def parse(references: str, *, model: FilePath | None = None) -> ParsedReference: ...  # type: ignore[overload-overlap]
@overload
def parse(
    references: FilePath | Iterable[Any],
    *,
    model: FilePath | None = None,
    text_field: str | None = None,
    id_field: str | None = None,
    encoding: str | None = None,
    lazy: bool = False,
) -> References: ...
@public
def parse(
    references: FilePath | Iterable[Any],
    *,
    model: FilePath | None = None,
    text_field: str | None = None,
    id_field: str | None = None,
    encoding: str | None = None,
    lazy: bool = False,
) -> ParsedReference | References:
    """Finds the authors, year, journal and other fields of one reference, or of many.

    Args:
        references: One string gives a `ParsedReference`. A file, a DataFrame, or a list of
            strings, dicts or `Entity` objects gives `References`, with a row for each.
        model: A folder that `train_parser` made. By default, the rules alone do the parsing.
        text_field: The column or dotted path that holds the reference, if it is not `text`.
        id_field: The column or dotted path that holds the patent's id, if it is not `doc`.
        encoding: The file's encoding. By default, it is detected.
        lazy: Whether to produce the rows only as they are read or saved, in constant memory.

    >>> parse("Zuker, Nucleic Acids Res. 31:3406 (2003)").year
    2003
    >>> [row["volume"] for row in parse(["Ito, Gene 12:34 (1999)", "Roe, Cell 5:6 (2000)"])]
    ['12', '5']
    """
    # Its patterns are slow to compile.
    from ensemble.references.parsing.rows import load_reviser, parse_rows

    options = InputOptions(encoding, text_field, id_field)
    revise = load_reviser(None if model is None else as_path("model", model))
    rows = parse_rows(read_references(references, options, linking=False), revise, reparse=True)
    if isinstance(references, str) and not names_a_file(references):
        return ParsedReference.of(next(rows).row)
    return References((parsed.row for parsed in rows), files_among(references), lazy)


@public
def train_parser(
    labelled: FilePath | Iterable[Any], output: FilePath, *, encoding: str | None = None
) -> TrainedParser:
    """Trains a CRF that corrects the rules' reading of references, for `parse` and `link` to use.

    Args:
        labelled: Files, folders or globs of GROBID's TEI or of JSON Lines, or dicts. A record has
            `text`, and `spans` of `[start, end, label]`. The labels learned are `author`, `title`,
            `booktitle`, `journal`, `volume`, `issue`, `pages` and `date`.
        output: The model's folder. It must be new or empty, or hold an earlier model.
        encoding: The files' encoding. By default, it is detected.

    Example:
        train_parser("labelled.jsonl", "parser")
        parse("references.jsonl", model="parser")
    """
    from ensemble.references.parsing.labelled import read_labelled
    from ensemble.references.parsing.model import FIELDS, ParserModel, check_replaceable

    folder = as_path("output", output)
    check_replaceable(folder)
    references = list(read_labelled(labelled, encoding))
    ParserModel.trained_on(references).save(folder)
    counts = Counter(label for each in references for label, value in each.fields if value)
    spans = {label: counts.pop(label, 0) for label in FIELDS}
    return TrainedParser(folder, len(references), spans, dict(counts.most_common()))


@public
def build_index(
    records: FilePath | Iterable[Any],
    index: FilePath,
    *,
    journals: FilePath | Iterable[FilePath] = (),
    years: Years | None = None,
    jobs: int | None = None,
    memory_limit: str = "2GB",
    encoding: str | None = None,
) -> IndexContents:
    """Builds an index of publications, or adds to one.

    Each file is added whole or not at all, and one that the index already has is skipped. So after
    an interruption, the same call resumes where it stopped.

    Args:
        records: Files, folders or globs from PubMed, OpenAlex, Crossref or Web of Science, or
            your own records: files, dicts or a DataFrame, with an `id` and the parser's fields.
        index: The index file to create or add to.
        journals: Tables of journals' titles and their abbreviations.
        years: Keep only records of these years: `"1980-2010"`, `(1980, 2010)` or a range.
        jobs: How many files to read at once. By default, one for each core.
        memory_limit: Memory that the database may use before it spills to disk, such as `"8GB"`.
        encoding: The files' encoding. By default, it is detected.

    Example:
        build_index(["pubmed/", "savedrecs.txt"], "publications.duckdb").works
    """
    require_extra("link", "an index", "duckdb", "rapidfuzz")
    from ensemble.references.index import building
    from ensemble.references.publications.sources import shards_of

    path = as_path("index", index)
    lists = [file for name in as_paths("journals", journals) for file in expand(name)]
    sources = shards_of(records, path)
    if not (sources.files or sources.rows or lists):
        raise EnsembleError("there is nothing to index", "Give `records`, or `journals`.")
    refuse_to_overwrite(path, [*sources.files, *lists])
    jobs = machine.workers(jobs or machine.threads())
    options = building.IndexOptions(span_of_years(years), jobs, memory_limit, encoding)
    return building.build_index(path, sources, lists, options)


@public
def link(
    references: FilePath | Iterable[Any],
    index: FilePath,
    *,
    years: Years | None = None,
    model: FilePath | None = None,
    text_field: str | None = None,
    id_field: str | None = None,
    encoding: str | None = None,
    jobs: int | None = None,
    lazy: bool = False,
) -> References:
    """Finds the publication that each reference cites, and returns a row for each.

    Args:
        references: A file, a DataFrame, or a list of strings, dicts or `Entity` objects. Those
            that have not been parsed yet are parsed first.
        index: The file that `build_index` made.
        years: Link only references of these years: `"1980-2010"`, `(1980, 2010)` or a range.
        model: A folder that `train_parser` made. By default, the rules alone do the parsing.
        text_field: The column or dotted path that holds the reference, if it is not `text`.
        id_field: The column or dotted path that holds the patent's id, if it is not `doc`.
        encoding: The file's encoding. By default, it is detected.
        jobs: How many processes share a large input. By default, one for each core, up to 8.
        lazy: Whether to produce the rows only as they are read or saved, in constant memory.

    Example:
        linked = link(["Zuker, Nucleic Acids Res. 31:3406 (2003)"], "publications.duckdb")
        linked[0]["status"], linked[0]["match"]
    """
    require_extra("link", "linking", "duckdb", "rapidfuzz")
    from ensemble.references.linking import link_rows

    path = as_path("index", index)
    rows = read_references(references, InputOptions(encoding, text_field, id_field), linking=True)
    jobs = machine.workers(jobs or min(machine.threads(), _MAX_LINKING_JOBS))
    folder = None if model is None else as_path("model", model)
    linked = link_rows(rows, path, span_of_years(years), jobs, text_field is not None, folder)
    return References(linked, [*files_among(references), path], lazy)


@public
def summarise(linked: FilePath | Iterable[Any] | Mapping[str, Any]) -> Summary:
    """Counts which patent cites which publication, in its text and on its front page.

    Args:
        linked: What `link` returned, its rows, or a file of them. To compare several, give a
            list of files, or a dict of any of these by name.

    Example:
        summary = summarise(link("references.jsonl", "publications.duckdb"))
        summary.save("citations.csv")
    """
    from ensemble.combiners.aligning import name_files

    named: Mapping[str, Any] = {"linked": linked}
    if isinstance(linked, Mapping):
        named = linked
    elif is_path(linked) or (isinstance(linked, list | tuple) and any(map(is_path, linked))):
        named = name_files(as_paths("linked", linked))
    return Summary(
        {name: CitationCounts.of(read_linked(rows)) for name, rows in named.items()},
        [file for rows in named.values() for file in files_among(rows)],
    )


def span_of_years(years: Years | None) -> range | None:
    """Returns `"1980-2010"`, `(1980, 2010)` or one year as a range that includes both ends."""
    if years is None or (isinstance(years, range) and years and years.step == 1):
        return years
    text = "-".join(map(str, years)) if isinstance(years, tuple | list) else str(years)
    found = re.fullmatch(r"(\d{4})(?: ?[-–] ?(\d{4}))?", text)
    if found and (span := range(int(found[1]), int(found[2] or found[1]) + 1)):
        return span
    raise EnsembleError(f"`years`: {text!r} is not a span of years such as 1980-2010")
