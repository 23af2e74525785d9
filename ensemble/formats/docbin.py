"""spaCy's documents: `Doc` objects, and the DocBin files that hold them."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ensemble.common.errors import EnsembleError, require_extra
from ensemble.formats.base import Reading, ReadOptions
from ensemble.formats.shapes import read_records
from ensemble.formats.shared.records import LabelledRecords
from ensemble.storage.records import Record

DOCBIN_MAGIC = b"\x78\x9c"
"""A DocBin is a zlib stream."""


def read_docbin(path: Path, options: ReadOptions) -> Reading:
    require_extra("spacy", f"reading the DocBin {path}", "spacy")
    from spacy.tokens import DocBin
    from spacy.vocab import Vocab

    try:
        docs = list(DocBin().from_disk(path).get_docs(Vocab()))
    except (ValueError, LookupError, TypeError, OSError, zlib.error):
        raise EnsembleError(
            f"{path}: this is not a whole spaCy DocBin", "Save it again with DocBin.to_disk."
        ) from None
    return replace(read_docs(docs, str(path), options), format="docbin")


def read_docs(docs: Iterable[Any], name: str, options: ReadOptions) -> Reading:
    """Reads the Docs' entities or span groups; or their parts of speech, for the task `tokens`."""
    numbered = enumerate(docs, start=1)
    if options.task == "tokens":
        records = ((number, record) for number, doc in numbered for record in _sentences(doc))
    else:
        records = ((number, _with_spans(doc, options)) for number, doc in numbered)
    return read_records(LabelledRecords(records, name, replace(options, input_format=None)))


def _with_spans(doc: Any, options: ReadOptions) -> Record:
    record: Record = doc.to_json()
    if not options.splitting:
        record.setdefault("sents", [{"start": 0, "end": len(doc.text)}])
    return dict(record.get("spans", {})) | record if options.tag_column else record


def _sentences(doc: Any) -> Iterator[Record]:
    for sentence in doc.sents if doc.has_annotation("SENT_START") else [doc]:
        words = [token for token in sentence if not token.text.isspace()]
        record = {"tokens": [word.text for word in words]}
        for field in ("pos", "tag"):
            if doc.has_annotation(field.upper()):
                record[field] = [getattr(word, f"{field}_") for word in words]
        yield record
