"""Raw text as documents: plain files, JSON Lines and patents, each streamed."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from ensemble.core.errors import EnsembleError, suggest
from ensemble.storage.json_stream import holds_json, json_objects
from ensemble.storage.streams import TextStream

_ID_FIELDS = ("id", "doc", "doc_id", "_id")
_NO_ROW = re.compile(r"[\s\ufeff\x1a]*(?:\Z|#|//|```)")
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class DocumentOptions:
    encoding: str | None = None
    text_field: str = "text"
    id_field: str | None = None


class RawDocument(NamedTuple):
    id: str
    blocks: Iterable[str]
    """Its text. Reading this can fail, as reading any file can."""
    front_page: tuple[str, ...] = ()


def read_documents(
    stream: TextStream, name: str, options: DocumentOptions
) -> Iterator[RawDocument | EnsembleError]:
    """A row that cannot be read comes as an error in its place. `name` is for what has no id."""
    ending = re.search(r"\.(jsonl?|ndjson)(?:\.gz)?\Z", stream.name.lower())
    first_row = _row(re.split(r"[\r\n]", stream.head.lstrip(), maxsplit=1)[0], "")
    opens_with_a_row = isinstance(first_row, dict) and options.text_field in first_row
    is_array = stream.head.lstrip().startswith("[")
    rows: Iterable[tuple[int, dict[str, Any] | EnsembleError]]
    if opens_with_a_row or (ending and ending[1] != "json" and not is_array):
        lines = (pair for pair in enumerate(stream.lines(), 1) if not _NO_ROW.match(pair[1]))
        rows = ((number, _row(line, f"{stream.name}:{number}")) for number, line in lines)
    elif holds_json(stream) and (ending or _opens_a_long_row(stream.head, options)):
        rows = json_objects(stream)
    else:
        yield RawDocument(name, stream.blocks())
        return
    for line, row in rows:
        if isinstance(row, EnsembleError):
            yield row
        else:
            yield _document(row, f"{stream.name}:{line}", f"{name}:{line}", options)


def _opens_a_long_row(head: str, options: DocumentOptions) -> bool:
    return head.startswith('{"') and "\n" not in head and f'"{options.text_field}"' in head


def _row(line: str, place: str) -> dict[str, Any] | EnsembleError:
    try:
        row = json.loads(line.strip("\ufeff, \t\n"), strict=False)
    except (ValueError, RecursionError) as error:
        return EnsembleError(
            f"{place}: this is not JSON ({getattr(error, 'msg', 'too deep')})", "Mend the line."
        )
    if isinstance(row, dict):
        return row
    return EnsembleError(f"{place}: expected an object in braces", 'Write {"text": "..."}.')


def _document(
    row: dict[str, Any], place: str, fallback: str, options: DocumentOptions
) -> RawDocument | EnsembleError:
    for field, flag in ((options.text_field, "--text-field"), (options.id_field, "--id-field")):
        if field is not None and field not in row:
            return EnsembleError(f"{place}: has no {field!r}", f"Set {flag}. {suggest(field, row)}")
    if not isinstance(text := row[options.text_field], str):
        return EnsembleError(f"{place}: its {options.text_field!r} is not text", "Mend the row.")
    ids = (row.get(field) for field in ([options.id_field] if options.id_field else _ID_FIELDS))
    own = next((str(id) for id in ids if id not in (None, "")), fallback)
    return RawDocument(_whole(own), [_whole(text)])


def _whole(text: str) -> str:
    return text if text.isascii() else _HALF_A_CHARACTER.sub("\ufffd", text)
