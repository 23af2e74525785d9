"""Works in JSON: OpenAlex's, Crossref's, and plain records."""

import re
from collections.abc import Iterator
from typing import Any

from ensemble.references.publications.plain import plain_record
from ensemble.references.publications.publication import Citation, Publication, text_of
from ensemble.storage.json_stream import json_objects
from ensemble.storage.streams import TextStream

Work = dict[str, Any]
_OPENALEX_KEYS = {"authorships", "biblio", "primary_location"}
_CROSSREF_KEYS = {"container-title", "issued", "published", "published-print", "deposited"}
# References give the year in print, where there is one.
_CROSSREF_DATES = ("published-print", "issued", "published", "published-online")


def read_json_works(stream: TextStream) -> Iterator[Publication]:
    for line, value in json_objects(stream):
        for work in _unwrap(value):
            if _OPENALEX_KEYS & work.keys() and text_of(work.get("id")):
                yield _openalex(work)
            elif _CROSSREF_KEYS & work.keys() and text_of(work.get("DOI")):
                yield _crossref(work)
            else:
                yield plain_record(work, f"{stream.name}:{line}")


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
    authors = [
        {"name": _at(entry, "author", "display_name") or _at(entry, "raw_author_name")}
        for entry in _listed(work.get("authorships"))
    ]
    source = _at(work, "primary_location", "source") or work.get("host_venue")
    fields = {
        "authors": authors,
        "year": work.get("publication_year"),
        "journal": _at(source, "display_name"),
        "doi": work.get("doi"),
        "title": work.get("title") or work.get("display_name"),
        **{key: _at(work, "biblio", key) for key in ("volume", "issue", "first_page", "last_page")},
    }
    pmid = re.search(r"\d+", str(_at(work, "ids", "pmid")))
    return Publication(str(work["id"]), Citation.of(fields), pmid=pmid[0] if pmid else None)


def _crossref(work: Work) -> Publication:
    dates = (_listed(_at(work, date, "date-parts")) for date in _CROSSREF_DATES)
    fields = {
        "authors": work.get("author"),
        "year": next(filter(None, map(text_of, (parts[0] for parts in dates if parts))), None),
        "journal": work.get("container-title"),
        "pages": work.get("page") or work.get("article-number"),
        "doi": work["DOI"],
        **{key: work.get(key) for key in ("volume", "issue", "title")},
    }
    abbreviation = text_of(work.get("short-container-title"))
    return Publication(str(work["DOI"]), Citation.of(fields), abbreviation)


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
