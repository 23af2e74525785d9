"""Hugging Face datasets: Parquet files, and the Arrow files of `save_to_disk`."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ensemble.common.errors import EnsembleError, require_extra
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Document
from ensemble.formats.base import File, Format, Reading, ReadOptions, Tagging
from ensemble.formats.jsonl import TokenRecords
from ensemble.formats.sentences import Sentences, holds_sentences
from ensemble.formats.shapes import read_records
from ensemble.formats.shared.answers import span_fields
from ensemble.formats.shared.labels import label_names, label_names_beside
from ensemble.formats.shared.records import LabelledRecords
from ensemble.formats.spreadsheets import Csv
from ensemble.storage.output import open_output
from ensemble.storage.records import Record

_PARQUET, _ARROW_FILE, _ARROW_STREAM = b"PAR1\x15", b"ARROW1\0", b"\xff\xff\xff\xff"


class Datasets(Format):
    name = "datasets"
    suffixes = (".parquet",)
    is_binary = True
    holds_abstentions = True

    def holds_fields(self, record: Document) -> bool:
        return TokenRecords().holds_fields(record)

    def detect(self, file: File) -> bool:
        return file.magic.startswith((_PARQUET, _ARROW_FILE, _ARROW_STREAM))

    def read(self, file: File) -> Reading:
        """Reads a file's rows, naming integer tags from the features stored in it or beside it."""
        path, options = file.path, file.options
        require_extra("datasets", f"reading {path}", "pyarrow")
        import pyarrow as pa
        import pyarrow.parquet

        try:
            with path.open("rb") as source:
                if file.magic.startswith(_ARROW_STREAM):
                    table = pa.ipc.open_stream(source).read_all()
                elif file.magic.startswith(_ARROW_FILE):
                    table = pa.ipc.open_file(source).read_all()
                else:
                    table = pa.parquet.ParquetFile(source).read(use_threads=False)
        except (pa.ArrowException, OSError) as error:
            raise EnsembleError(
                f"{path}: this is not a whole Parquet or Arrow file ({error})",
                "Copy the file again.",
            ) from None
        names = label_names_beside(path)
        with suppress(LookupError, TypeError, ValueError, AttributeError):
            names |= label_names(
                json.loads(table.schema.metadata[b"huggingface"])["info"]["features"]
            )
        rows = (row for batch in table.to_batches(1000) for row in batch.to_pylist())
        return replace(read_frame(rows, str(path), options, names), format="datasets")

    def write(self, annotation: Annotation, path: Path, tagging: Tagging) -> None:
        """Writes a row for each sentence, with the fields of the format `jsonl`."""
        require_extra("datasets", f"writing {path}", "pyarrow")
        import pyarrow as pa
        import pyarrow.parquet

        records = list(TokenRecords().to_records(annotation, tagging))
        names = dict.fromkeys(name for record in records for name in record)
        try:
            table = pa.table({name: [record.get(name) for record in records] for name in names})
        except pa.ArrowException as error:
            raise EnsembleError(
                f"{path}: a field's values are of several types ({error})", "Write JSON Lines."
            ) from None
        with open_output(path) as file:
            pyarrow.parquet.write_table(table, file)

    def data_files(self, paths: Sequence[Path]) -> Sequence[Path]:
        """Leaves out what a saved dataset keeps beside its data: its state and cache."""
        for path in paths:
            if path.name == "dataset_dict.json":
                splits = sorted(state.parent for state in path.parent.glob("*/state.json"))
                if len(splits) > 1:
                    names = ", ".join(split.name for split in splits)
                    raise EnsembleError(
                        f"{path.parent}: this dataset has the splits {names}",
                        f"Name one of them, as in {splits[0]}.",
                    )
        saved = {path.parent for path in paths if path.suffix == ".arrow"}
        return [
            path
            for path in paths
            if not (saved and path.name == "dataset_dict.json")
            and not (
                path.parent in saved and (path.name == "state.json" or path.match("cache-*.arrow"))
            )
        ]


def read_frame(
    rows: Iterable[Record], name: str, options: ReadOptions, names: Mapping[str, Sequence[str]]
) -> Reading:
    """Reads a table as records if its cells hold lists or spans, and otherwise as its CSV."""
    records = LabelledRecords(enumerate(rows, start=1), name, options, names)
    cells = (cell for row in records.sample for cell in row.values())
    if any(isinstance(cell, list | dict) for cell in cells) or span_fields(records.sample):
        return read_records(records)
    table = io.StringIO()
    csv.writer(table).writerows(_cells(records.parse(dict), names))
    text = table.getvalue()
    return (Sentences() if holds_sentences(text, options) else Csv()).parse(text, name, options)


def _cells(
    rows: Iterable[tuple[int, Record]], names: Mapping[str, Sequence[str]]
) -> Iterator[Iterable[Any]]:
    by_number = {column: dict(enumerate(labels)) for column, labels in names.items()}
    for number, row in rows:
        if number == 1 and all(isinstance(column, str) for column in row):
            yield row.keys()
        yield [by_number.get(column, {}).get(cell, cell) for column, cell in row.items()]
