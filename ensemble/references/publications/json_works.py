"""Works as JSON objects or rows: OpenAlex's, Crossref's, and plain records."""

import glob
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ensemble.common.errors import warn
from ensemble.references.publications.plain import SpreadsheetErrors, plain_record
from ensemble.references.publications.publication import (
    AUTHORS_KEPT,
    Citation,
    Deletion,
    Entry,
    Publication,
    surname_of,
    text_of,
    timestamp,
)
from ensemble.storage.duckdb_settings import DUCKDB_SETTINGS
from ensemble.storage.records import json_records, strict
from ensemble.storage.text import TextStream

Work = Mapping[str, Any]
_OPENALEX_KEYS = {"authorships", "biblio", "primary_location"}
_CROSSREF_KEYS = {"container-title", "issued", "published", "published-print", "deposited"}
# References give the year in print, where there is one.
_CROSSREF_DATES = ("published-print", "issued", "published", "published-online")
_OPENALEX = "https://openalex.org/"
_OTHER_ENTITY = re.compile(rf"{_OPENALEX}(?!W\d)")
_BIBLIO = ("volume", "issue", "first_page", "last_page")
_SOURCE = "STRUCT(display_name VARCHAR)"
OPENALEX_COLUMNS = {
    **dict.fromkeys(("id", "doi", "title", "display_name", "publication_year"), "VARCHAR"),
    "updated_date": "VARCHAR",
    "ids": "STRUCT(pmid VARCHAR)",
    "biblio": f"STRUCT({', '.join(f'{key} VARCHAR' for key in _BIBLIO)})",
    "primary_location": f"STRUCT(source {_SOURCE})",
    "host_venue": _SOURCE,
    "authorships": f"STRUCT(author {_SOURCE}, raw_author_name VARCHAR)[]",
}
_OPENALEX_QUERY = f"""
    SELECT id, ids.pmid, doi, coalesce(nullif(title, ''), display_name), publication_year,
        coalesce(primary_location.source, host_venue).display_name,
        [coalesce(nullif(a.author.display_name, ''), a.raw_author_name)
            for a in authorships[:{AUTHORS_KEPT}]], updated_date, biblio.*
    FROM read_json(
        ?, columns = {OPENALEX_COLUMNS}, format = 'newline_delimited', hive_partitioning = false,
        maximum_object_size = {2**25}
    )"""
_FEWEST_BYTES_FOR_DUCKDB = 2**16


def read_works(records: Iterable[tuple[int, Any]], name: str) -> Iterator[Entry]:
    """Yields the works and deletions in records, each of which comes with its line."""
    errors = SpreadsheetErrors(name)
    for line, value in records:
        for work in _unwrap(value):
            id = str(work.get("id") or "")
            if withdrawn := work.get("deleted_date") and work.get("work_id"):
                yield Deletion(_OPENALEX + withdrawn.removeprefix(_OPENALEX))
            elif "merge_into_id" in work:
                yield Deletion(_OPENALEX + id.removeprefix(_OPENALEX))
            elif _OTHER_ENTITY.match(id):
                warn(f"{name}:{line}: {id} is not a work, so the rest of this file is passed over")
                return
            elif _OPENALEX_KEYS & work.keys() and text_of(id):
                yield _openalex(work)
            elif _CROSSREF_KEYS & work.keys() and text_of(work.get("DOI")):
                yield _crossref(work)
            else:
                yield plain_record(errors.removed(work, line), f"{name}:{line}")
    errors.report()


def is_openalex_part(stream: TextStream) -> bool:
    """Returns whether this is a large JSON Lines file of OpenAlex's works."""
    path = Path(stream.name)
    if not path.is_file() or path.stat().st_size < _FEWEST_BYTES_FOR_DUCKDB:
        return False
    line, ended, _ = stream.head.partition("\n")
    if not ended:
        return bool(re.match(rf'\{{\s*"id":\s*"{_OPENALEX}W', line))
    try:
        work = json.loads(line)
    except (ValueError, RecursionError):
        return False
    return str(_at(work, "id")).startswith(f"{_OPENALEX}W") and bool(_OPENALEX_KEYS & work.keys())


def read_openalex_part(stream: TextStream) -> Iterator[Entry]:
    """Lets DuckDB pick out the few fields that we need, which is several times faster.

    At the first unusual row it falls back to the general JSON reader, which reports any error.
    """
    import duckdb

    done = 0
    try:
        with duckdb.connect(config=DUCKDB_SETTINGS | {"threads": 1}) as connection:
            connection.execute("SET enable_progress_bar = false")
            result = connection.execute(
                _OPENALEX_QUERY, [glob.escape(str(Path(stream.name).resolve()))]
            )
            rows = itertools.chain.from_iterable(iter(lambda: result.fetchmany(2048), []))
            for row in rows:
                if not (row[0] or "").startswith(f"{_OPENALEX}W") or row[6] is None:
                    break
                yield _openalex_fields(*row)
                done += 1
            else:
                return
    except duckdb.Error:
        pass
    yield from read_works(itertools.islice(strict(json_records(stream)), done, None), stream.name)


def _unwrap(value: Any) -> Iterator[Work]:
    """The works on a page from an API, or in a file from a dump."""
    match value:
        case {"message": dict(message)}:
            yield from _unwrap(message)
        case {"items": list(works)} | {"results": list(works)} | {"records": list(works)}:
            yield from (work for work in works if isinstance(work, dict))
        case _:
            yield value


def _openalex(work: Work) -> Publication:
    names = [
        _at(entry, "author", "display_name") or _at(entry, "raw_author_name")
        for entry in _listed(work.get("authorships"))[:AUTHORS_KEPT]
    ]
    source = _at(work, "primary_location", "source") or work.get("host_venue")
    return _openalex_fields(
        work["id"],
        _at(work, "ids", "pmid"),
        work.get("doi"),
        work.get("title") or work.get("display_name"),
        work.get("publication_year"),
        _at(source, "display_name"),
        names,
        work.get("updated_date"),
        *(_at(work, "biblio", key) for key in _BIBLIO),
    )


def _openalex_fields(
    id: Any, pmid: Any, doi: Any, title: Any, year: Any, journal: Any, names: Any, updated: Any,
    *biblio: Any,
) -> Publication:  # fmt: skip
    fields = dict(
        zip(_BIBLIO, biblio, strict=True), year=year, journal=journal, doi=doi, title=title
    )
    surnames = [surname_of(text) for text in map(text_of, names) if text]
    digits = pmid and re.search(r"\d+", str(pmid))
    citation = Citation.of(fields, surnames)
    return Publication(str(id), citation, None, digits[0] if digits else None, timestamp(updated))


def _crossref(work: Work) -> Publication:
    dates = (_listed(_at(work, date, "date-parts")) for date in _CROSSREF_DATES)
    fields = {
        "authors": _listed(work.get("author"))[:AUTHORS_KEPT],
        "year": next(filter(None, map(text_of, (parts[0] for parts in dates if parts))), None),
        "journal": work.get("container-title"),
        "pages": work.get("page") or work.get("article-number"),
        "doi": work["DOI"],
        **{key: work.get(key) for key in ("volume", "issue", "title")},
    }
    abbreviation = text_of(work.get("short-container-title"))
    revised = timestamp(_at(work, "deposited", "date-time"))
    return Publication(str(work["DOI"]), Citation.of(fields), abbreviation, revised=revised)


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        if isinstance(value, list):  # pyarrow gives a Parquet map, such as `ids`, as pairs.
            value = dict(pair for pair in value if isinstance(pair, tuple) and len(pair) == 2)
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _listed(value: Any) -> list[Any]:
    value = value.tolist() if hasattr(value, "tolist") else value  # A DataFrame holds arrays.
    return value if isinstance(value, list) else []
